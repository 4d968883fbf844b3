# The anchors, targets, loss and detections of MMDetection3D 1.4's PointPillars on nuScenes.
format: 1
range:
  x: [-50.0, 50.0]
  y: [-50.0, 50.0]
  z: [-5.0, 3.0]
voxel_size: [0.25, 0.25, 8.0]
stride: [2, 4, 8]
level_scales: [1.0, 2.0, 4.0]
classes:
  car: {}
  truck: {}
  trailer: {}
  bus: {}
  construction_vehicle: {}
  bicycle: {}
  motorcycle: {}
  pedestrian: {}
  traffic_cone: {}
  barrier: {}
shared_anchors:
- sizes: [[2.5981, 0.866, 1.0]]
  yaws_rad: [0.0, 1.57]
  bottom_z: -1.8
  positive_iou: 0.6
  negative_iou: 0.3
  min_forced_iou: 0.3
- sizes: [[1.7321, 0.5774, 1.0]]
  yaws_rad: [0.0, 1.57]
  bottom_z: -1.8
  positive_iou: 0.6
  negative_iou: 0.3
  min_forced_iou: 0.3
- sizes: [[1.0, 1.0, 1.0]]
  yaws_rad: [0.0, 1.57]
  bottom_z: -1.8
  positive_iou: 0.6
  negative_iou: 0.3
  min_forced_iou: 0.3
- sizes: [[0.4, 0.4, 1.0]]
  yaws_rad: [0.0, 1.57]
  bottom_z: -1.8
  positive_iou: 0.6
  negative_iou: 0.3
  min_forced_iou: 0.3
matching:
  iou: nearest_axis
  forced: last_box
  scope: pooled
  swap_at_45_deg: false
coding:
  extra_columns: 2
  direction_offset: -0.7854
loss:
  box_weight: 1.0
  code_weights: [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.2, 0.2]
detection:
  score_threshold: 0.05
  strict_threshold: true
  candidates: every_class
  first: top_k
  top_k: 1000
  nms_threshold: 0.2
