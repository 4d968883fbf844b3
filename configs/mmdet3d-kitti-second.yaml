# The anchors, targets, loss and detections of MMDetection3D 1.4's SECOND on KITTI.
format: 1
range:
  x: [0.0, 70.4]
  y: [-40.0, 40.0]
  z: [-3.0, 1.0]
voxel_size: [0.05, 0.05, 0.1]
stride: 8
placement: edge_to_edge
classes:
  Pedestrian:
    sizes: [[0.8, 0.6, 1.73]]
    yaws_rad: [0.0, 1.57]
    bottom_z: -0.6
    positive_iou: 0.35
    negative_iou: 0.2
    min_forced_iou: 0.2
  Cyclist:
    sizes: [[1.76, 0.6, 1.73]]
    yaws_rad: [0.0, 1.57]
    bottom_z: -0.6
    positive_iou: 0.35
    negative_iou: 0.2
    min_forced_iou: 0.2
  Car:
    sizes: [[3.9, 1.6, 1.56]]
    yaws_rad: [0.0, 1.57]
    bottom_z: -1.78
    positive_iou: 0.6
    negative_iou: 0.45
    min_forced_iou: 0.45
matching:
  iou: nearest_axis
  forced: last_box
  scope: any_class
  swap_at_45_deg: false
coding:
  extra_columns: 0
  direction_offset: -1.5707963267948966
detection:
  strict_threshold: true
  candidates: every_class
  first: top_k
  top_k: 100
  nms_threshold: 0.01
  max_detections: 50
