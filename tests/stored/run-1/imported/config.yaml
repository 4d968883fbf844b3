format: 1
range:
  x: [0.0, 26.88]
  y: [-10.24, 10.24]
  z: [-3.0, 1.0]
voxel_size: [0.16, 0.16, 4.0]
stride: 2
placement: edge_to_edge
classes:
  Car:
    sizes: [[3.9, 1.6, 1.56]]
    yaws_rad: [0.0, 1.57]
    bottom_z: -1.78
    positive_iou: 0.6
    negative_iou: 0.45
  Pedestrian:
    sizes: [[0.8, 0.6, 1.73]]
    yaws_rad: [0.0, 1.57]
    bottom_z: -0.6
    positive_iou: 0.5
    negative_iou: 0.35
  Cyclist:
    sizes: [[1.76, 0.6, 1.73]]
    yaws_rad: [0.0, 1.57]
    bottom_z: -0.6
    positive_iou: 0.5
    negative_iou: 0.35
matching:
  iou: nearest_axis
  forced: best_box
coding:
  extra_columns: 0
  direction_offset: 0.78539
loss:
  divide_by: frame
detection:
  nms_threshold: 0.01
  nms_across_classes: true
