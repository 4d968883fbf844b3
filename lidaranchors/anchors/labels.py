"""Checks the boxes and classes of one frame against a config."""

import numpy as np

from ..aliases import Array, ArrayOrTensor
from ..boxes.arrays import as_indices, as_rows, is_tensor, to_numpy
from ..config.schema import Config


def as_labels(config: Config, boxes: ArrayOrTensor, classes: ArrayOrTensor) -> tuple[Array, Array]:
    """Return float64 boxes with the columns that the config codes, and class indices."""
    extra = config.coding.extra_columns
    if (boxes := to_numpy(boxes, "boxes")).shape == (0, 7):  # no box lacks anything
        boxes = boxes.ravel()
    rows = as_rows(boxes, "boxes", 7 + (extra or 0), has_sizes=True)
    if extra is not None and rows.shape[1] > 7 + extra:
        rows = rows[:, : 7 + extra].copy()
    if not is_tensor(classes):
        classes = np.asarray(classes)
        if classes.dtype.kind in "USOT" and classes.ndim == 1:
            classes = _indices_of(config, classes.tolist())
    return rows, as_indices(classes, "classes", len(rows), len(config.classes))


def class_indices_of(config: Config, names: ArrayOrTensor, count: int) -> Array:
    """Return the classes of `count` names or indices, with -1 for any outside the config."""
    if (
        not is_tensor(names)
        and (names := np.asarray(names)).dtype.kind in "USOT"
        and names.ndim == 1
    ):
        names = _indices_of(config, names.tolist(), allows_others=True)
    shifted = to_numpy(names, "names") + np.int64(1)
    if shifted.shape != (count,):
        raise ValueError(f"names must have shape ({count},), one per box, not {shifted.shape}")
    try:
        return as_indices(shifted, "names", count, len(config.classes) + 1) - 1
    except ValueError:
        raise ValueError(f"names must be text, or from -1 to {len(config.classes) - 1}") from None


def unpadded(config: Config, padded: ArrayOrTensor) -> list[tuple[Array, Array]]:
    """Return each frame's boxes and classes from OpenPCDet's (B, M, 8+) batch."""
    batch = to_numpy(padded, "boxes")
    if batch.ndim != 3 or batch.shape[2] < 8:
        raise ValueError(
            "give the classes, or a padded (B, M, 8) batch whose last column is the class from 1 "
            f"up; the boxes have shape {batch.shape}"
        )
    frames = [frame[frame[:, -1] != 0] for frame in batch]
    for number, frame in enumerate(frames):
        if not np.isin(frame[:, -1], range(1, len(config.classes) + 1)).all():
            raise ValueError(
                f"boxes, frame {number}: the last column must be a class from 1 to "
                f"{len(config.classes)}, or 0 for padding"
            )
    return [(frame[:, :-1], frame[:, -1].astype(np.int64) - 1) for frame in frames]


def in_range(config: Config, boxes: Array) -> Array:
    """Tell which centres lie within the range, and within the region if there is one."""
    inside = config.range.holds(boxes).min(axis=1)
    if not config.region:
        return inside
    from ..boxes.regions import as_region, inside_region

    return inside & inside_region(as_region(config.region), boxes)


def _indices_of(config: Config, given: list[object], allows_others: bool = False) -> list[object]:
    given = [name.decode() if isinstance(name, bytes) else name for name in given]
    names = [name for name in set(given) if isinstance(name, str)]
    known: dict[object, int] = dict(zip(names, config.class_indices(names), strict=True))
    for row, name in enumerate(given):
        if known.get(name) == -1 and not allows_others:
            raise ValueError(
                f"classes, row {row}: {name!r} is not one of {', '.join(config.classes)}; "
                "leave that box out, or list the name under a class's `labels`"
            )
    return [known.get(name, name) for name in given]
