"""PyTorch: heads with their losses, IoU losses, and assignment in DataLoader workers."""

from ..files import require

require("torch", "torch", "lidaranchors.nn")

from .anchor_losses import anchor_loss  # noqa: E402
from .centre_head import CenterHead, CenterOutput, SparseCenterOutput  # noqa: E402
from .centre_losses import center_loss  # noqa: E402
from .collate import Collate  # noqa: E402
from .head import AnchorHead, HeadOutput, SparseOutput  # noqa: E402
from .iou_losses import distance_iou_loss, iou_loss  # noqa: E402

__all__ = [
    "AnchorHead",
    "CenterHead",
    "CenterOutput",
    "Collate",
    "HeadOutput",
    "SparseCenterOutput",
    "SparseOutput",
    "anchor_loss",
    "center_loss",
    "distance_iou_loss",
    "iou_loss",
]
