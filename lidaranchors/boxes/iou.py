"""Exact IoU of rotated boxes."""

from __future__ import annotations

import numpy as np

from ..aliases import ArrayOrTensor
from ..kernels.iou import iou_matrix, iou_paired, to_intersections
from ..kernels.overlap import shared_by
from ..kernels.shapes import BEV, VOLUME
from ..kernels.threads import run_split
from .arrays import as_boxes, like_input, result_dtype, stays_in_torch, to_numpy
from .devices import is_for_gpu_kernels

MAX_MATRIX_ENTRIES = 2**30


def iou_bev(a: ArrayOrTensor, b: ArrayOrTensor, paired: bool = False) -> ArrayOrTensor:
    """Return the exact IoU of the footprints of rotated boxes.

    Parameters
    ----------
    a, b : (N, 7+) and (M, 7+) arrays or tensors
        Boxes, in metres and radians.
    paired : bool
        Compare only `a[k]` with `b[k]`. Then tensors keep a first derivative.

    Returns
    -------
    (N, M) or (N,) array or tensor
        In [0, 1], and exactly 0 for disjoint boxes and boxes without area. It is float32 and within
        1e-6 of exact if both inputs are float32 or narrower; otherwise float64, within 1e-9.

    Examples
    --------
    >>> iou_bev([[0, 0, 0, 4, 2, 1, 0]], [[1, 0, 5, 4, 2, 1, 0], [9, 0, 0, 4, 2, 1, 0]])
    array([[0.6, 0. ]])
    """
    return _iou(a, b, paired, BEV)


def iou_3d(a: ArrayOrTensor, b: ArrayOrTensor, paired: bool = False) -> ArrayOrTensor:
    """Return the IoU of the volumes of boxes; in all else like `iou_bev`.

    Parameters
    ----------
    a, b : (N, 7+) and (M, 7+) arrays or tensors
        Boxes, in metres and radians.
    paired : bool
        Compare only `a[k]` with `b[k]`. Then tensors keep a first derivative.

    Returns
    -------
    (N, M) or (N,) array or tensor
        In [0, 1].

    Examples
    --------
    >>> iou_3d([[0, 0, 0, 4, 2, 2, 0]], [[0, 0, 0.5, 4, 2, 2, 0]], paired=True)
    array([0.6])
    """
    return _iou(a, b, paired, VOLUME)


def intersection_bev(a: ArrayOrTensor, b: ArrayOrTensor, paired: bool = False) -> ArrayOrTensor:
    """Return the area in m² that the footprints share; in all else like `iou_bev`.

    Parameters
    ----------
    a, b : (N, 7+) and (M, 7+) arrays or tensors
        Boxes, in metres and radians.
    paired : bool
        Compare only `a[k]` with `b[k]`. Then tensors keep a first derivative.

    Returns
    -------
    (N, M) or (N,) array or tensor
        In m².

    Examples
    --------
    >>> intersection_bev([[0, 0, 0, 4, 2, 1, 0]], [[2, 0, 5, 4, 2, 1, 0]])
    array([[4.]])
    """
    return _iou(a, b, paired, BEV, as_size=True)


def intersection_3d(a: ArrayOrTensor, b: ArrayOrTensor, paired: bool = False) -> ArrayOrTensor:
    """Return the volume in m³ that boxes share; in all else like `iou_3d`.

    Parameters
    ----------
    a, b : (N, 7+) and (M, 7+) arrays or tensors
        Boxes, in metres and radians.
    paired : bool
        Compare only `a[k]` with `b[k]`. Then tensors keep a first derivative.

    Returns
    -------
    (N, M) or (N,) array or tensor
        In m³.

    Examples
    --------
    >>> intersection_3d([[0, 0, 0, 4, 2, 2, 0]], [[0, 0, 1, 4, 2, 2, 0]], paired=True)
    array([8.])
    """
    return _iou(a, b, paired, VOLUME, as_size=True)


def _sizes(boxes: ArrayOrTensor, view: int) -> ArrayOrTensor:
    return boxes[:, 3] * boxes[:, 4] * (boxes[:, 5] if view == VOLUME else 1)


def _iou(
    a: ArrayOrTensor, b: ArrayOrTensor, paired: bool, view: int, as_size: bool = False
) -> ArrayOrTensor:
    has_tensor = type(a) is not np.ndarray or type(b) is not np.ndarray
    if has_tensor and (stays_in_torch if paired else is_for_gpu_kernels)(a, b):
        return _with_torch(a, b, paired, view, as_size)
    first, second = (to_numpy(a, "a"), to_numpy(b, "b")) if has_tensor else (a, b)
    dtype = result_dtype(first, second)
    first, second = as_boxes(first, "a"), as_boxes(second, "b")
    n, m = len(first), len(second)
    _check_counts(n, m, paired)
    if paired:
        out = np.empty(n, dtype)
        run_split(iou_paired, n, 20 * n, first, second, view, out)
    else:
        out = np.empty((n, m), dtype)
        run_split(iou_matrix, n, n * m + 100 * n, first, second, view, out)
    if as_size and paired:
        out[:] = shared_by(out, _sizes(first, view), _sizes(second, view))
    elif as_size:
        to_intersections(out, _sizes(first, view), _sizes(second, view))
    return like_input(out, a, b) if has_tensor else out


def _with_torch(
    a: ArrayOrTensor, b: ArrayOrTensor, paired: bool, view: int, as_size: bool
) -> ArrayOrTensor:
    from . import gpu, host_iou, tensors

    if paired and not as_size and host_iou.suits(a, b):
        return host_iou.PairedIou.apply(a, b, view)
    placement = tensors.Placement(a=a, b=b)
    first, second = placement.rows("a"), placement.rows("b")
    _check_counts(len(first), len(second), paired)
    if paired:
        out = tensors.paired_iou(first, second, view == VOLUME)
    else:
        first, second = first.detach(), second.detach()
        out = gpu.iou_matrix(first, second, view == VOLUME, placement.dtype)
    if as_size:
        sizes = _sizes(first, view)
        out = shared_by(out, sizes if paired else sizes[:, None], _sizes(second, view))
    return placement.result(out)


def _check_counts(n: int, m: int, paired: bool) -> None:
    if paired and n != m:
        raise ValueError(f"paired IoU needs as many boxes in a as in b, not {n} and {m}")
    if not paired and n * m > MAX_MATRIX_ENTRIES:
        raise ValueError(
            f"a {n:,} x {m:,} matrix is over the limit of {MAX_MATRIX_ENTRIES:,} entries; "
            "pass the boxes in parts, or use paired=True"
        )
