format: 1
network:
  head: anchors
  levels:
  - channels: 8
    blocks_down: 0
    blocks_up: 0
  - channels: 8
    blocks_down: 1
    blocks_up: 1
  - channels: 12
    blocks_down: 1
    blocks_up: 0
  head_channels: 12
  closeup_points: 32
  closeup_channels: [8, 16]
inputs:
  ground: -1.73
  height: 2.315
  units: [1.652, 0.548]
  means: [0.20940161173539432]
  scales: [0.1726357136157341]
  highs: [0.6930062174797058]
training:
  seed: 0
  epochs: 50
  batch_size: 2
  processes: 1
  learning_rate: 0.005
  labels: 944240b3453723ec
