sizes: [[3.9, 1.6, 1.56]]  # length, width, height
yaws_deg: [0, 90]
bottom_z: -1.78
positive_iou: 0.6
negative_iou: 0.45
