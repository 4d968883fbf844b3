format: 1
range:
  x: [0.0, 31.0]
  y: [-20.5, 20.5]
  z: [-4.0, 2.0]
voxel_size: [0.5, 0.5, 6.0]
stride: 2
classes:
  Truck:
    sizes: [[6.93, 2.44, 2.58]]
    yaws_deg: [0.0, 90.0]
    bottom_z: -1.73
    positive_iou: 0.6
    negative_iou: 0.45
    paste: 12
  <b>$Crate$:
    sizes: [[1.59, 1.18, 1.22]]
    yaws_deg: [0.0, 90.0]
    bottom_z: -1.73
    positive_iou: 0.5
    negative_iou: 0.35
    paste: 11
loss:
  scores: quality
  beta: 0.03
detection:
  top_k: 2000
  vote_iou: 0.5
augmentation:
  shift: [0.5, 0.5, 0.145]
  shuffle: false
