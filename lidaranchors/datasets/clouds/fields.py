"""From named fields to the columns of a sweep."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

import numpy as np

from ...aliases import Array

Wanted: TypeAlias = Sequence[str] | None  # names of fields; by default position and intensity

_INTENSITY = ("intensity", "scalar_intensity", "reflectivity", "reflectance", "i")


def in_our_order(names: Sequence[str]) -> list[str]:
    """Return x, y, z, then intensity, then the other names as they came. `_` is no name."""
    first = ["x", "y", "z", *[name for name in _INTENSITY if name in names][:1]]
    return first + [name for name in names if name not in (*first, "_")]


def from_fields(names: Iterable[str], column: Callable[[str], Array], wanted: Wanted) -> Array:
    spelling = {name.lower(): name for name in names}
    chosen = in_our_order(wanted or [name for name in _INTENSITY if name in spelling][:1])
    if missing := [name for name in chosen if name not in spelling]:
        raise ValueError(f"needs the field {missing[0]}, but has {', '.join(spelling) or 'none'}")
    columns = [np.asarray(column(spelling[name])) for name in chosen]
    return np.stack(columns, axis=1, dtype=np.result_type(np.float32, *columns[:3]))


def from_columns(values: Array, names: Wanted) -> Array:
    """Return a (P, K) array in our order, given the names of its K columns."""
    if names is None:
        return values
    if len(names) != values.shape[1]:
        raise ValueError(f"has {values.shape[1]} columns, but point_columns names {len(names)}")
    return values.take([names.index(name) for name in in_our_order(names)], axis=1)
