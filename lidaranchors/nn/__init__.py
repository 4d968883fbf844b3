"""PyTorch: an anchor head with its loss, IoU losses, and assignment in DataLoader workers."""

from ..files import require

require("torch", "torch", "lidaranchors.nn")

from .collate import Collate  # noqa: E402
from .head import AnchorHead, HeadOutput  # noqa: E402
from .iou_losses import distance_iou_loss, iou_loss  # noqa: E402

__all__ = ["AnchorHead", "Collate", "HeadOutput", "distance_iou_loss", "iou_loss"]
