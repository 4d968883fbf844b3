# The anchors, targets, loss and detections of MMDetection3D 1.4's PointPillars on Waymo.
format: 1
range:
  x: [-74.88, 74.88]
  y: [-74.88, 74.88]
  z: [-2.0, 4.0]
voxel_size: [0.32, 0.32, 6.0]
classes:
  Car:
    sizes: [[4.73, 2.08, 1.77]]
    yaws_rad: [0.0, 1.57]
    bottom_z: -0.0345
    positive_iou: 0.55
    negative_iou: 0.4
    min_forced_iou: 0.4
  Pedestrian:
    sizes: [[0.91, 0.84, 1.74]]
    yaws_rad: [0.0, 1.57]
    bottom_z: 0.0
    positive_iou: 0.5
    negative_iou: 0.3
    min_forced_iou: 0.3
  Cyclist:
    sizes: [[1.81, 0.84, 1.77]]
    yaws_rad: [0.0, 1.57]
    bottom_z: -0.1188
    positive_iou: 0.5
    negative_iou: 0.3
    min_forced_iou: 0.3
matching:
  iou: nearest_axis
  forced: last_box
  scope: any_class
  swap_at_45_deg: false
coding:
  extra_columns: 0
  direction_offset: -0.7854
loss:
  box_weight: 1.0
detection:
  strict_threshold: true
  candidates: every_class
  first: top_k
  nms_threshold: 0.25
