"""Anchors, IoU, targets and NMS for 3D LiDAR detectors.

A box is (x, y, z, length, width, height, yaw): its geometric centre and size in metres, z up, and
its heading in radians from +x towards +y. Further columns, such as velocity, are kept.
"""

import lazy_loader

__version__ = "0.1.0"

# The public names are listed in `__init__.pyi`. Each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
