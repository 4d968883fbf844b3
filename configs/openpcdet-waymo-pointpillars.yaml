# The anchors, targets, loss and detections of OpenPCDet's PointPillars on Waymo.
format: 1
range:
  x: [-74.88, 74.88]
  y: [-74.88, 74.88]
  z: [-2.0, 4.0]
voxel_size: [0.32, 0.32, 6.0]
placement: edge_to_edge
classes:
  Vehicle:
    sizes: [[4.7, 2.1, 1.7]]
    yaws_rad: [0.0, 1.57]
    bottom_z: 0.0
    positive_iou: 0.55
    negative_iou: 0.4
  Pedestrian:
    sizes: [[0.91, 0.86, 1.73]]
    yaws_rad: [0.0, 1.57]
    bottom_z: 0.0
    positive_iou: 0.5
    negative_iou: 0.35
  Cyclist:
    sizes: [[1.78, 0.84, 1.78]]
    yaws_rad: [0.0, 1.57]
    bottom_z: 0.0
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
  nms_threshold: 0.7
  nms_across_classes: true
