"""Faults in the labels themselves."""

import math
import sys
from collections.abc import Callable, Iterator

import numpy as np

from ..aliases import Array
from ..boxes.points import count_points
from ..config.schema import Config
from ..datasets.dataset import Dataset
from ..datasets.rotations import LARGE_TILT
from ..kernels.nms import greedy_nms
from ..kernels.shapes import VOLUME
from .findings import Finding
from .survey import chunks_of
from .trial import has_volume

_DUPLICATE_IOU = 0.9
_MOST_SWEEPS = 12
_FRAME_PITCH = 10_007.3  # metres; frames laid this far apart can be searched together


def _turned(yaw: Callable[[Array], Array]) -> Callable[[Array], Array]:
    return lambda boxes: np.column_stack([boxes[:, :6], yaw(boxes[:, 6])])


def _declare(lines: str) -> str:
    return f"Add to dataset.yaml:\n{lines}"


# What may have been meant, and how to get there.
_READINGS = {
    "length and width swapped (or yaw turned by 90 degrees)": (
        lambda boxes: boxes[:, [0, 1, 2, 4, 3, 5, 6]],
        "If objects come out wider than long, add to dataset.yaml:\nsizes: [width, length, height]"
        "\nOtherwise add:\nyaw_zero_deg: 90",
    ),
    "yaw flipped": (_turned(np.negative), _declare("yaw_clockwise: true")),
    "yaw flipped and turned by 90 degrees": (
        _turned(lambda yaw: -yaw - math.pi / 2),
        _declare("yaw_clockwise: true\nyaw_zero_deg: -90"),
    ),
    "yaw read as degrees": (_turned(np.radians), _declare("yaw_units: degrees")),
    "z read as the bottom": (
        lambda boxes: boxes + boxes[:, 5:6] * [0, 0, 0.5, 0, 0, 0, 0],
        _declare("z: bottom"),
    ),
}


def label_findings(config: Config, dataset: Dataset, use_points: bool) -> Iterator[Finding]:
    boxes = dataset.boxes

    def counted(kind: str, rows: Array, problem: str, fix: str) -> Iterator[Finding]:
        if len(rows):
            frame = dataset.ids[np.searchsorted(dataset.starts, rows[0], "right") - 1]
            text = f"Labels {problem}: {len(rows):,}, the first in frame {frame}."
            yield Finding(kind, None, len(rows), text, fix)

    yield from counted(
        "duplicates", _duplicates(dataset), "that duplicate another", "Keep one of each."
    )
    empty = np.flatnonzero(~has_volume(boxes))
    yield from counted(
        "empty_boxes", empty, "with a size of 0", "Remove them: no anchor can match."
    )
    if len(wound := np.flatnonzero(np.abs(boxes[:, 6]) > 2 * math.tau)) > 0.05 * len(boxes):
        yield from counted(
            "degrees", wound, "whose yaw looks like degrees", _declare("yaw_units: degrees")
        )
    if dataset.tilts is not None:
        yield from counted(
            "tilt",
            np.flatnonzero(dataset.tilts > LARGE_TILT),
            f"that were tilted by over {math.degrees(LARGE_TILT):.0f} degrees, and are set upright",
            "If the sensor is tilted, level the sweeps and the labels: boxes turn about z only.",
        )
    if use_points and dataset.sweeps:
        yield from _against_points(dataset)
    if len(boxes) and sum((outside := dataset.counts_outside(config)).values()) == len(boxes):
        yield Finding(
            "names",
            None,
            len(boxes),
            f"No label is of a class of the config. They are named {', '.join(outside):.200}.",
            "List those names under a class's `labels`, or run `lidaranchors fit` with no config.",
        )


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


def _against_points(dataset: Dataset) -> Iterator[Finding]:
    sizes = np.diff(dataset.starts)
    places = [k for k, name in enumerate(dataset.ids) if name in dataset.sweeps and sizes[k]]
    parts = []
    for place in places[:: max(1, math.ceil(len(places) / _MOST_SWEEPS))]:
        points, given = dataset[place].points(), dataset[place].boxes[:, :7]
        readings = np.stack([given, *(read(given) for read, _ in _READINGS.values())])
        # Without its lowest fifth, a box gains nothing from lying across more ground.
        readings[..., 2] += 0.1 * readings[..., 5]
        readings[..., 5] *= 0.8
        counts = count_points(points, np.vstack([given, *readings]))
        parts.append(counts.reshape(-1, len(given)))
    if not parts:
        return

    whole, as_given, *others = np.hstack(parts)
    weights = [np.sqrt(counts).sum() for counts in others]  # so that near objects do not decide
    best, total = int(np.argmax(weights)), len(dataset.boxes)
    wins, losses = (others[best] > as_given).sum(), (others[best] < as_given).sum()
    if weights[best] > 1.1 * np.sqrt(as_given).sum() and wins >= 2 * losses + 3:
        reading, (_, fix) = list(_READINGS.items())[best]
        problem = (
            f"The labels hold clearly more points with {reading}: {others[best].sum():,} against "
            f"{as_given.sum():,}, in the {len(whole)} boxes tried."
        )
        yield Finding("convention", None, total, problem, fix)
    elif (share := float((whole == 0).mean())) > 0.1:
        problem = f"{share:.0%} of the {len(whole)} labels tried hold no point."
        fix = "Leave such labels out of training, and check that they are in the points' frame."
        yield Finding("no_points", None, round(share * total), problem, fix)
