"""Brings detections onto the frames of their labels."""

from ..aliases import Array
from .dataset import Dataset
from .uncalibrated import UncalibratedResults


def align(detections: Dataset | UncalibratedResults, labels: Dataset) -> tuple[Dataset, Dataset]:
    """Return the detections on exactly the labels' frames; and all, with ids like the labels'."""
    if isinstance(detections, UncalibratedResults):
        given = detections.named_after(labels).as_stated
    else:
        given = _with_ids_like(labels, detections)
    if len(given) and set(labels.ids).isdisjoint(given.ids):
        raise ValueError(
            f"the detections' frames (such as {given.ids[0]!r}) are not among the labels' "
            f"(such as {labels.ids[0]!r}); the two have no frame in common"
        )
    found = given.on_frames(labels.ids)
    if isinstance(detections, UncalibratedResults):
        found = detections.to_lidar(found, labels)
    return found, given


def _with_ids_like(labels: Dataset, detections: Dataset) -> Dataset:
    """A table's ids name their sequence only if they must, so the two sides' may differ."""

    def in_full(dataset: Dataset, sequences: Array) -> list[str]:
        pairs = zip(sequences.tolist(), dataset.ids, strict=True)
        return [own if own.startswith(f"{first}/") else f"{first}/{own}" for first, own in pairs]

    if labels.sequences is None or detections.sequences is None:
        return detections
    by_full_id = dict(zip(in_full(labels, labels.sequences), labels.ids, strict=True))
    full_ids = in_full(detections, detections.sequences)
    if by_full_id.keys().isdisjoint(full_ids):
        return detections
    return detections.replace(ids=[by_full_id.get(name, name) for name in full_ids])
