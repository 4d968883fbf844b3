format: 1
layout: openpcdet
labels: labels
columns: [track_id, name, _, x, y, z, length, width, height, yaw]
units: cm
axes: [x, -y, z]
z: bottom
sizes: [width, length, height]
half_sizes: true
yaw_units: degrees
yaw_clockwise: true
yaw_zero_deg: -90
classes: {Car: [Van]}
labelled_area: {x: [0, 50], y: [-20, 20]}
sweeps: clouds
point_columns: [intensity, x, y, z]
point_type: int16
point_units: mm
