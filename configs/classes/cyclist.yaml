sizes: [[1.76, 0.6, 1.73]]  # length, width, height
yaws_deg: [0, 90]
bottom_z: -1.6
positive_iou: 0.5
negative_iou: 0.35
