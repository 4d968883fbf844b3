# The anchors, targets, loss and detections of OpenPCDet's PointPillars on nuScenes.
format: 1
range:
  x: [-51.2, 51.2]
  y: [-51.2, 51.2]
  z: [-5.0, 3.0]
voxel_size: [0.2, 0.2, 8.0]
stride: 4
placement: edge_to_edge
row_order: by_anchor
heads: [[car], [truck, construction_vehicle], [bus, trailer], [barrier], [motorcycle, bicycle], [pedestrian, traffic_cone]]
classes:
  car:
    sizes: [[4.63, 1.97, 1.74]]
    yaws_rad: [0.0, 1.57]
    bottom_z: -0.95
    positive_iou: 0.6
    negative_iou: 0.45
  truck:
    sizes: [[6.93, 2.51, 2.84]]
    yaws_rad: [0.0, 1.57]
    bottom_z: -0.6
    positive_iou: 0.55
    negative_iou: 0.4
  construction_vehicle:
    sizes: [[6.37, 2.85, 3.19]]
    yaws_rad: [0.0, 1.57]
    bottom_z: -0.225
    positive_iou: 0.5
    negative_iou: 0.35
  bus:
    sizes: [[10.5, 2.94, 3.47]]
    yaws_rad: [0.0, 1.57]
    bottom_z: -0.085
    positive_iou: 0.55
    negative_iou: 0.4
  trailer:
    sizes: [[12.29, 2.9, 3.87]]
    yaws_rad: [0.0, 1.57]
    bottom_z: 0.115
    positive_iou: 0.5
    negative_iou: 0.35
  barrier:
    sizes: [[0.5, 2.53, 0.98]]
    yaws_rad: [0.0, 1.57]
    bottom_z: -1.33
    positive_iou: 0.55
    negative_iou: 0.4
  motorcycle:
    sizes: [[2.11, 0.77, 1.47]]
    yaws_rad: [0.0, 1.57]
    bottom_z: -1.085
    positive_iou: 0.5
    negative_iou: 0.3
  bicycle:
    sizes: [[1.7, 0.6, 1.28]]
    yaws_rad: [0.0, 1.57]
    bottom_z: -1.18
    positive_iou: 0.5
    negative_iou: 0.35
  pedestrian:
    sizes: [[0.73, 0.67, 1.77]]
    yaws_rad: [0.0, 1.57]
    bottom_z: -0.935
    positive_iou: 0.6
    negative_iou: 0.4
  traffic_cone:
    sizes: [[0.41, 0.41, 1.07]]
    yaws_rad: [0.0, 1.57]
    bottom_z: -1.285
    positive_iou: 0.6
    negative_iou: 0.4
matching:
  iou: nearest_axis
  forced: best_box
coding:
  yaw: sincos
  extra_columns: 2
  direction_bins: 0
loss:
  box_weight: 0.25
  negative_weight: 2.0
  box: l1
  code_weights: [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.2, 0.2]
  divide_by: frame
detection:
  candidates: every_class
  top_k: 1000
  nms_threshold: 0.2
  max_per_class: 83
  max_detections: null
