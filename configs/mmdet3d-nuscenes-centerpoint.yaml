# The targets, loss and detections of MMDetection3D 1.4's CenterPoint on nuScenes, for a CenterGrid.
format: 1
range:
  x: [-51.2, 51.2]
  y: [-51.2, 51.2]
  z: [-5.0, 3.0]
voxel_size: [0.1, 0.1, 0.2]
stride: 8
heads: [[car], [truck, construction_vehicle], [bus, trailer], [barrier], [motorcycle, bicycle], [pedestrian, traffic_cone]]
classes:
  car: {}
  truck: {}
  construction_vehicle: {}
  bus: {}
  trailer: {}
  barrier: {}
  motorcycle: {}
  bicycle: {}
  pedestrian: {}
  traffic_cone: {}
centres:
  yaw_order: sin_cos
  limit_range:
    x: [-61.2, 61.2]
    y: [-61.2, 61.2]
    z: [-10.0, 10.0]
coding:
  extra_columns: 2
loss:
  code_weights: [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.2, 0.2]
  box_count_offset: 0.0001
detection:
  strict_threshold: true
  candidates: every_class
  top_k: 500
  nms_threshold: 0.2
  nms_across_classes: true
  max_detections: 83
