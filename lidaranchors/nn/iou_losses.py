"""Losses on the exact rotated IoU of paired boxes."""

import torch
from torch import Tensor

from ..boxes import tensors
from ..boxes.iou import iou_3d, iou_bev


def iou_loss(predicted: Tensor, target: Tensor, *, bev: bool = False) -> Tensor:
    """Return 1 - IoU for each of N pairs. It has no gradient for boxes that do not meet.

    Parameters
    ----------
    predicted, target : (N, 7+) tensors
        Boxes, in metres and radians.
    bev : bool
        Compare the footprints alone.

    Returns
    -------
    (N,) tensor
        From 0 to 1.

    Examples
    --------
    >>> import torch
    >>> box = torch.tensor([[0.0, 0, 0, 4, 2, 1, 0]])
    >>> iou_loss(box + torch.eye(7)[0], box)
    tensor([0.4000])
    """
    return 1 - (iou_bev if bev else iou_3d)(predicted, target, paired=True)


def distance_iou_loss(predicted: Tensor, target: Tensor, *, bev: bool = False) -> Tensor:
    """Return 1 - IoU + d² / c² for each pair, which also draws disjoint boxes together.

    d is the distance between the centres, and c the diagonal of the upright box around both.

    Parameters
    ----------
    predicted, target : (N, 7+) tensors
        Boxes, in metres and radians.
    bev : bool
        Compare the footprints alone.

    Returns
    -------
    (N,) tensor
        From 0 to 2.

    Examples
    --------
    >>> import torch
    >>> box = torch.tensor([[0.0, 0, 0, 4, 2, 1, 0]])
    >>> distance_iou_loss(box + torch.eye(7)[0], box)
    tensor([0.4333])
    """
    placement = tensors.Placement(a=predicted, b=target)
    first, second = placement.rows("a"), placement.rows("b")
    if len(first) != len(second):
        raise ValueError(
            f"there must be as many targets as predictions, not {len(second)} and {len(first)}"
        )
    return placement.result(unchecked_distance_iou_loss(first, second, not bev))


def unchecked_distance_iou_loss(predicted: Tensor, target: Tensor, with_height: bool) -> Tensor:
    loss, axes = 1 - tensors.paired_iou(predicted, target, with_height), slice(2 + with_height)
    first, second = tensors.corners(predicted)[..., axes], tensors.corners(target)[..., axes]
    both = torch.cat([first, second], dim=1)
    diagonal = (both.amax(dim=1) - both.amin(dim=1)).square().sum(dim=1)
    return loss + (first - second).mean(dim=1).square().sum(dim=1) / diagonal.clamp(min=1e-12)
