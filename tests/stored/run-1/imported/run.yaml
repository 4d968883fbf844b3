format: 1
pillars:
  columns: 4
  max_points: 32
  max_pillars: 40000
  features: [xyz, columns, from_mean, from_centre, distance]
  centres: null
  canvas: null
  encoder:
  - channels: 4
    kernel: 1
    stride: 1
    padding: 0
    transposed: false
    bias: false
    norm_eps: 0.001
    relu: true
  - channels: 8
    kernel: 1
    stride: 1
    padding: 0
    transposed: false
    bias: false
    norm_eps: 0.001
    relu: true
  stages: [[{channels: 8, kernel: 3, stride: 2, padding: 1, transposed: false, bias: false, norm_eps: 0.001, relu: true}, {channels: 8, kernel: 3, stride: 1, padding: 1, transposed: false, bias: false, norm_eps: 0.001, relu: true}], [{channels: 8, kernel: 3, stride: 2, padding: 1, transposed: false, bias: false, norm_eps: 0.001, relu: true}, {channels: 8, kernel: 3, stride: 1, padding: 1, transposed: false, bias: false, norm_eps: 0.001, relu: true}], [{channels: 12, kernel: 3, stride: 2, padding: 1, transposed: false, bias: false, norm_eps: 0.001, relu: true}, {channels: 12, kernel: 3, stride: 1, padding: 1, transposed: false, bias: false, norm_eps: 0.001, relu: true}]]
  resize:
  - channels: 8
    kernel: 1
    stride: 1
    padding: 0
    transposed: true
    bias: false
    norm_eps: 0.001
    relu: true
  - channels: 8
    kernel: 2
    stride: 2
    padding: 0
    transposed: true
    bias: false
    norm_eps: 0.001
    relu: true
  - channels: 8
    kernel: 4
    stride: 4
    padding: 0
    transposed: true
    bias: false
    norm_eps: 0.001
    relu: true
  lateral: []
  smooth: []
  trunk: []
  branches: null
