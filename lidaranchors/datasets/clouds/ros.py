"""A `PointCloud2` message's points."""

from typing import Any

import numpy as np

from ...aliases import Array
from .fields import Wanted, from_fields

_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"), 1))


def points_of(cloud: Any, wanted: Wanted) -> Array:
    """Drivers fill a beam that had no return with zeros, which are left out."""
    fields, shape = {own.name: own for own in cloud.fields}, (cloud.height, cloud.width)
    if cloud.height * cloud.width == 0 and not fields:
        return np.empty((0, 3), np.float32)
    # Some drivers leave the step of a row at 0.
    strides = max(cloud.row_step, cloud.width * cloud.point_step), cloud.point_step
    needed = (cloud.height - 1) * strides[0] + cloud.width * cloud.point_step
    if cloud.height * cloud.width and (needed > len(cloud.data) or cloud.point_step == 0):
        raise ValueError(f"does not hold the {cloud.height * cloud.width:,} points that it claims")

    def column(name: str) -> Array:
        own = fields[name]
        dtype = np.dtype("<>"[cloud.is_bigendian] + _TYPES.get(own.datatype, "V0"))
        if not 0 < dtype.itemsize <= cloud.point_step - own.offset:
            raise ValueError(f"its field {name} is of no known type, or lies outside a point")
        if 0 in shape:
            return np.empty(0, dtype)
        return np.ndarray(shape, dtype, cloud.data, own.offset, strides).reshape(-1)

    points = from_fields(fields, column, wanted)
    return points.compress((points[:, 0] != 0) | (points[:, 1] != 0) | (points[:, 2] != 0), axis=0)
