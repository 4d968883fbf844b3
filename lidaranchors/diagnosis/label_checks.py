"""Faults of single labels, and what all labels have in common but should not."""

import math
import sys
from collections.abc import Iterator

import numpy as np

from ..aliases import Array
from ..datasets.chunks import chunks_of
from ..datasets.dataset import Dataset
from ..datasets.rotations import LARGE_TILT
from ..kernels.nms import greedy_nms
from ..kernels.shapes import VOLUME
from .finding import Finding
from .label_cues import middle_side

_DUPLICATE_IOU = 0.9
_FRAME_PITCH = 10_007.3  # metres; frames laid this far apart can be searched together
_STEEP_GROUND = math.radians(7)
_LEVEL_THEM = "level the sweeps and the labels: boxes turn about z only."


def stray_labels(dataset: Dataset) -> Iterator[Finding]:
    def counted(kind: str, rows: Array, problem: str, fix: str) -> Iterator[Finding]:
        if len(rows):
            frame = dataset.ids[np.searchsorted(dataset.starts, rows[0], "right") - 1]
            text = f"Labels {problem}: {len(rows):,}, the first in frame {frame}."
            yield Finding(kind, None, len(rows), text, fix)

    twice, empty = _duplicates(dataset), np.flatnonzero(dataset.boxes[:, 3:6].min(axis=1) <= 1e-6)
    yield from counted("duplicates", twice, "that duplicate another", "Keep one of each.")
    yield from counted("empty_boxes", empty, "with a size of 0", "Remove them: none can match.")
    if dataset.tilts is not None:
        yield from counted(
            "tilt",
            np.flatnonzero(dataset.tilts > LARGE_TILT),
            f"that were tilted by over {math.degrees(LARGE_TILT):.0f} degrees, and are set upright",
            f"If the sensor is tilted, {_LEVEL_THEM}",
        )


def constant_yaw(dataset: Dataset) -> Iterator[Finding]:
    boxes = dataset.boxes[:: len(dataset.boxes) // 20_000 + 1]
    if len(boxes) < 8 or np.ptp(boxes[:, 6]) > 1e-6:
        return
    is_long = np.abs(np.log((boxes[:, 3] + 1e-9) / (boxes[:, 4] + 1e-9))) > 0.2
    if is_long.mean() > 0.3:  # a round object has no heading to label
        yield Finding(
            "constant_yaw",
            None,
            len(dataset.boxes),
            f"Every yaw is exactly {boxes[0, 6] + 0.0:.4g}. The headings were not labelled or were "
            "lost in an export, so a detector cannot learn them, and the sizes may be those of "
            "bounds around turned objects.",
            "Export the labels again with their rotation, or name the yaw's column in `columns` "
            "of dataset.yaml.",
        )


def sloping_ground(dataset: Dataset) -> Iterator[Finding]:
    boxes = dataset.boxes[:: len(dataset.boxes) // 20_000 + 1]
    if len(boxes) < 12:
        return
    spots, bottoms = boxes[:, :2] - boxes[:, :2].mean(axis=0), boxes[:, 2] - boxes[:, 5] / 2
    bottoms = bottoms - bottoms.mean()
    slopes = np.linalg.lstsq(spots, bottoms)[0]
    is_plane = (bottoms - spots @ slopes).std() < 0.3 * bottoms.std()
    tilt = math.atan(math.hypot(*slopes))
    if is_plane and tilt > _STEEP_GROUND and bottoms.std() > middle_side(boxes) / 2:
        along_x, along_y = np.degrees(np.arctan(slopes)).round() + 0.0
        problem = (
            f"The ground under the labels rises by {along_x:.0f} degrees along x and {along_y:.0f} "
            "along y, so the sensor is tilted. No anchor's height can suit all objects."
        )
        yield Finding("tilt", None, len(dataset.boxes), problem, _LEVEL_THEM.capitalize())


def _duplicates(dataset: Dataset) -> Array:
    found, thresholds = [np.empty(0, np.int64)], np.full(len(dataset.class_names), _DUPLICATE_IOU)
    for starts in chunks_of(dataset):
        part = slice(starts[0], starts[-1])
        boxes, names = dataset.boxes[part].copy(), dataset.name_codes[part].astype(np.int64)
        boxes[:, 0] += np.repeat(np.arange(len(starts) - 1) * _FRAME_PITCH, np.diff(starts))
        order = np.arange(len(boxes))
        kept = greedy_nms(boxes, order, names, thresholds, VOLUME, sys.maxsize, sys.maxsize)
        found.append(part.start + np.delete(order, kept))
    return np.concatenate(found)
