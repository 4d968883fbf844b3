"""Importing this registers our heads and our augmentation with MMDetection3D 1.x.

custom_imports = dict(imports=["lidaranchors.integrations.mmdet3d"])
model = dict(bbox_head=dict(type="FastAnchor3DHead"))
"""

from .anchor_head import FastAnchor3DHead
from .augmentation import FastAugmentation
from .centre_head import FastCenterHead

__all__ = ["FastAnchor3DHead", "FastAugmentation", "FastCenterHead"]
