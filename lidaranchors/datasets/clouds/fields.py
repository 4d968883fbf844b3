"""From named fields to the columns of a sweep."""

from collections.abc import Callable, Iterable

import numpy as np

from ...aliases import Array

_INTENSITY = (
    "intensity",
    "intensity__0000",
    "scalar_intensity",
    "reflectivity",
    "reflectance",
    "i",
)


def from_fields(names: Iterable[str], column: Callable[[str], Array]) -> Array:
    spelling = {name.lower(): name for name in names}
    if not {"x", "y", "z"} <= set(spelling):
        raise ValueError(f"needs the fields x, y and z, but has {', '.join(spelling) or 'none'}")
    wanted = ["x", "y", "z", *[name for name in _INTENSITY if name in spelling][:1]]
    columns = [np.asarray(column(spelling[name])) for name in wanted]
    return np.stack(columns, axis=1, dtype=np.result_type(np.float32, *columns[:3]))
