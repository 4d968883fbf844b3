"""Faults of the sweeps: their intensity, numbers that are none, and labels that hold no point."""

from collections.abc import Iterator

import numpy as np

from ..aliases import Array
from ..boxes.points import count_points
from ..datasets.dataset import Dataset
from ..datasets.readings import Stated
from ..datasets.sweeps import SweepFiles
from .finding import Finding, to_declare
from .label_cues import middle_side
from .point_fit import GOOD_FIT, PointFit
from .sample import Sample

_USUAL_HIGHEST = 256
_READ_RAW = (".bin", ".npy")  # by the frameworks; other formats use NaN for a missing return


def intensity_span(sample: Sample) -> tuple[float, float] | None:
    if not sample.sweeps or any(points.shape[1] < 4 for points in sample.sweeps):
        return None
    columns = [points[:, 3] for points in sample.sweeps]
    return float(min(own.min() for own in columns)), float(max(own.max() for own in columns))


def odd_intensity(dataset: Dataset, sample: Sample) -> Iterator[Finding]:
    if (span := intensity_span(sample)) is None:
        return
    highs = np.array([points[:, 3].max() for points in sample.sweeps], float)
    if span[1] > _USUAL_HIGHEST:
        declared = dataset.description.declared.intensity_scale if dataset.description else 1
        problem = (
            "Intensity runs from {:.4g} to {:,.0f}. Stock configs expect 0 to 1, or to 255, and "
            "a model trained on another scale finds little.".format(*span)
        )
        scale = float(f"{span[1] * declared * 1.01:.2g}")
        yield to_declare("intensity", dataset, problem, {"intensity_scale": scale})
    elif (is_unit := (highs > 0) & (highs <= 1)).any() and span[1] > 50:
        low, high = (sample.labels.ids[k] for k in (is_unit.argmax(), highs.argmax()))
        problem = f"Intensity runs to 1 in frame {low}, but to {span[1]:.0f} in frame {high}."
        fix = "Save all sweeps on one scale."
        yield Finding("intensity", None, len(dataset.boxes), problem, fix)


def points_not_finite(sample: Sample) -> Iterator[Finding]:
    sweeps, counts = sample.labels.sweeps, []
    for frame in sample.labels:
        if not isinstance(sweeps, SweepFiles):
            counts.append(_not_finite(frame.points()))
        elif (path := sweeps.paths[frame.id]).lower().endswith(_READ_RAW):
            counts.append(_not_finite(sweeps.as_stored(path)))
    if any(counts):
        problem = (
            f"Points with a NaN or an infinity: {sum(counts):,}, in {np.count_nonzero(counts)} of "
            f"the {len(counts)} sweeps tried. In a framework, one of them makes the loss NaN."
        )
        fix = "Save the sweeps without them, as `read_points` gives them."
        yield Finding("nan_points", None, 0, problem, fix)


def _not_finite(points: Array) -> int:
    return int((~np.isfinite(points).all(axis=1)).sum())


def hollow_labels(dataset: Dataset, sample: Sample) -> Iterator[Finding]:
    """The finding is about all labels if even those that hold points do not fit them."""
    pairs = zip(sample.labels, sample.sweeps, strict=True)
    counts = np.array([n for frame, points in pairs for n in count_points(points, frame.boxes)])
    hollow = int((counts == 0).sum())
    if hollow <= 0.1 * len(counts) + 1 and not 0 < hollow == len(counts):
        return
    stated, share = Stated.of(sample.labels), hollow / len(counts)
    fits = PointFit(stated, sample.sweeps, middle_side(sample.labels.boxes))(stated.declared).fits
    problem = f"{share:.0%} of the {len(counts)} labels tried hold no point."
    fix, objects = "Leave such labels out of training.", round(share * len(dataset.boxes))
    if fits.sum() <= 0.6 * GOOD_FIT * (len(counts) - hollow):
        objects = len(dataset.boxes)
        fix = (
            "No other convention fits them either. See that each label file belongs to the "
            "sweep of its name, and that the calibration is this sensor's."
        )
    yield Finding("no_points", None, objects, problem, fix)
