"""Checks a dataset: causes first, then what remains once they are mended."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..config.load import ConfigSource, load_config
from ..datasets.dataset import Dataset
from ..datasets.declaring import with_merges
from ..datasets.uncalibrated import AnyFrames, as_dataset
from . import label_checks, names, sweep_checks
from .conventions import search_conventions
from .finding import Finding
from .sample import Sample


@dataclass(frozen=True)
class LabelCheck:
    """What `check_labels` found. `findings` lists the causes, and then the others.

    Attributes
    ----------
    causes, others : list of Finding
        Faults of all labels at once, from which others would follow; and the rest.
    notes : list of str
        Facts that are no faults.
    dataset, mended : Dataset
        The labels as given, and with the causes undone.

    Examples
    --------
    >>> import lidaranchors as la
    >>> check_labels(la.simulate_scene(0)).findings
    []
    """

    causes: list[Finding]
    others: list[Finding]
    notes: list[str]
    dataset: Dataset = field(repr=False, compare=False)
    mended: Dataset = field(repr=False, compare=False)

    @property
    def findings(self) -> list[Finding]:
        return self.causes + self.others

    def to_dict(self) -> dict[str, Any]:
        return {
            "frames": len(self.dataset),
            "labels": self.dataset.counts(),
            "findings": [finding._asdict() for finding in self.findings],
            "notes": self.notes,
        }


def check_labels(
    dataset: AnyFrames, config: ConfigSource | None = None, *, points: bool = True
) -> LabelCheck:
    """Say what is wrong with a dataset's labels and sweeps, and what to declare to mend it.

    Parameters
    ----------
    dataset : Dataset or list of Frame
        The labels, with any sweeps.
    config : Config, preset name, path or mapping, optional
        Adds the checks of class names.
    points : bool
        Load up to 32 sweeps, to test the labels against.

    Returns
    -------
    LabelCheck
        With the causes first.

    Examples
    --------
    >>> import lidaranchors as la
    >>> good = la.simulate_scene(1).dataset
    >>> sunk = good.replace(boxes=la.convert_boxes(good.boxes, target="mmdet3d"))
    >>> print(check_labels(sunk).findings[0].fix)
    Add to dataset.yaml:
    z: bottom
    """
    dataset, settings = as_dataset(dataset), None if config is None else load_config(config)
    sample = Sample.of(dataset, points)
    causes, mended = search_conventions(dataset, sample, settings)
    others = [*sweep_checks.odd_intensity(dataset, sample), *sweep_checks.points_not_finite(sample)]
    if not causes:
        for finding in sweep_checks.hollow_labels(dataset, sample):
            (causes if finding.objects == len(dataset.boxes) else others).append(finding)
    causes += [*label_checks.constant_yaw(mended), *label_checks.sloping_ground(mended)]
    if settings is not None:
        if merges := names.likely_merges(mended, settings):
            causes.append(names.merge_finding(dataset, settings, merges))
            mended = mended.replace(names=with_merges(mended, merges))
        for finding in names.scarce_classes(mended, settings):
            (causes if finding.kind == "names" else others).append(finding)
    others += label_checks.stray_labels(mended)
    others.sort(key=lambda finding: -finding.objects)
    return LabelCheck(causes, others, _notes(dataset, sample, settings is None), dataset, mended)


def _notes(dataset: Dataset, sample: Sample, with_rare_names: bool) -> list[str]:
    notes = []
    if span := sweep_checks.intensity_span(sample):
        notes.append("Intensity runs from {:.4g} to {:.6g} in the sweeps tried.".format(*span))
    if with_rare_names:
        frames = frames_by_name(dataset)
        few = min(names.FEW_FRAMES, len(dataset) / 20)
        if rare := [f"{name} ({count})" for name, count in frames.items() if count < few]:
            notes.append(f"In too few frames to be learnt: {', '.join(rare):.400}.")
    return notes


def frames_by_name(dataset: Dataset) -> dict[str, int]:
    """Return in how many frames each name appears."""
    pairs = np.unique(dataset.name_codes.astype(np.int64) * len(dataset) + dataset.frame_codes)
    counts = np.bincount(pairs // max(len(dataset), 1), minlength=len(dataset.class_names))
    return {name: int(n) for name, n in zip(dataset.class_names, counts, strict=True) if n}
