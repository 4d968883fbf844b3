# KITTI with 0.32 m cells, and the toolkit's own defaults for matching and detection.
format: 1
range: {x: [0, 69.12], y: [-39.68, 39.68], z: [-3, 1]}
voxel_size: [0.16, 0.16, 4]
stride: 2
classes:
  Car: classes/car.yaml
  Pedestrian: classes/pedestrian.yaml
  Cyclist: classes/cyclist.yaml
