"""Pictures of anchors over points: one scene description, drawn by Open3D or matplotlib."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
