"""Labels that probably belong to a class of the config, and classes that few frames have."""

import difflib
from collections.abc import Iterator

import numpy as np

from ..config.schema import Config
from ..config.sections import name_key
from ..datasets.dataset import Dataset
from .finding import Finding, to_declare
from .objects import CAR, VEHICLE, category_of

_MOST_NAMES = 200  # outside the config, the commonest first
FEW_FRAMES = 10


def likely_merges(dataset: Dataset, config: Config) -> dict[str, list[str]]:
    """Return, for some classes, the label names outside the config that seem to mean them."""
    outside, present = dataset.counts_outside(config), np.unique(dataset.classes_in(config))
    merges: dict[str, list[str]] = {}
    for label in sorted(outside, key=lambda name: -outside[name])[:_MOST_NAMES]:
        is_own = dataset.name_codes == dataset.class_names.index(label)
        size = np.median(dataset.boxes[is_own, 3:6], axis=0) + 1e-9
        for index, (name, entry) in enumerate(config.classes.items()):
            off = min((np.abs(np.log(size / own)).max() for own in entry.sizes), default=None)
            is_vacant = index not in present and name not in merges
            is_like = (
                off is not None and off < 0.3 and None in (category_of(name), category_of(label))
            )
            if _may_mean(label, name, off) or (is_vacant and is_like and label.isdecimal()):
                merges.setdefault(name, []).append(label)
                break
    return merges


def _may_mean(label: str, name: str, size_off: float | None) -> bool:
    categories = category_of(label), category_of(name)
    if set(categories) == {CAR, VEHICLE}:
        return size_off is None or size_off < 0.4
    if None not in categories:
        return categories[0] is categories[1]
    ours, theirs = name_key(name), name_key(label)
    is_numbered = theirs.rstrip("0123456789_- ") == ours
    is_misspelt = difflib.SequenceMatcher(None, ours, theirs).ratio() >= 0.85
    return is_numbered or (is_misspelt and not ours[-1].isdigit())


def merge_finding(dataset: Dataset, config: Config, merges: dict[str, list[str]]) -> Finding:
    counts, present = dataset.counts(), np.unique(dataset.classes_in(config))
    vacant = [name for name in merges if config.class_names.index(name) not in present]
    classes = dict(dataset.description.declared.classes) if dataset.description else {}
    sentences = []
    for name, labels in merges.items():
        listed = ", ".join(f"{label} ({counts[label]:,})" for label in labels)
        start = f"{name} has no labels, but those" if name in vacant else "The labels"
        sentences.append(f"{start} named {listed} probably belong to {name}.")
        earlier = [own for label in (name, *labels) for own in classes.pop(label, ())]
        classes[name] = (*earlier, *labels)
    lines = {"classes": {name: list(labels) for name, labels in classes.items()}}
    finding = to_declare("no_labels" if vacant else "names", dataset, " ".join(sentences), lines)
    return finding._replace(
        class_name=next(iter(vacant or merges)),
        objects=sum(counts[label] for labels in merges.values() for label in labels),
    )


def scarce_classes(dataset: Dataset, config: Config) -> Iterator[Finding]:
    classes, frames = dataset.classes_in(config), dataset.frame_codes
    if len(classes) and (classes < 0).all():
        problem = (
            "No label is of a class of the config. They are named "
            f"{', '.join(dataset.counts()):.200}."
        )
        fix = "Merge them into its classes with `classes` in dataset.yaml, or `fit` with no config."
        yield Finding("names", None, len(classes), problem, fix)
        return
    for index, name in enumerate(config.classes):
        own = frames[classes == index]
        if len(own) == 0:
            fix = "Merge other labels into it with `classes` in dataset.yaml, or remove it."
            yield Finding("no_labels", name, 0, f"{name} has no labels.", fix)
        elif (count := np.count_nonzero(np.diff(own)) + 1) < min(FEW_FRAMES, len(dataset) / 20):
            problem = f"{name} is in only {count} of {len(dataset):,} frames: too few to learn it."
            fix = "Label more of it, merge it into another class, or leave it out."
            yield Finding("few_labels", name, len(own), problem, fix)
