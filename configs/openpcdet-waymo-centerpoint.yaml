# The targets, loss and detections of OpenPCDet's CenterPoint on Waymo, for a CenterGrid.
format: 1
range:
  x: [-75.2, 75.2]
  y: [-75.2, 75.2]
  z: [-2.0, 4.0]
voxel_size: [0.1, 0.1, 0.15]
stride: 8
heads: [[Vehicle, Pedestrian, Cyclist]]
classes:
  Vehicle: {}
  Pedestrian: {}
  Cyclist: {}
centres:
  off_map: clamp
  limit_range: {x: [-75.2, 75.2], y: [-75.2, 75.2], z: [-2.0, 4.0]}
coding:
  extra_columns: 0
loss:
  box_weight: 2.0
detection:
  strict_threshold: true
  candidates: every_class
  top_k: 500
  nms_threshold: 0.7
  nms_across_classes: true
