"""How a file's seven numbers differ from a box of ours."""

import math
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, model_validator

from ..aliases import Array
from ..config.sections import ANY_CASE, Number, Section

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}
SIDES = ("length", "width", "height")
_BELOW_CENTRE = {"centre": 0.0, "bottom": 0.5, "top": -0.5}  # in heights
_SPELLINGS = {
    "center": "centre",
    "deg": "degrees",
    "rad": "radians",
    "l": "length",
    "w": "width",
    "h": "height",
    "feet": "ft",
    "inches": "in",
    **{
        f"{prefix}met{end}": f"{prefix[:1]}m"
        for prefix in ("", "centi", "milli")
        for end in ("res", "ers")
    },
}


def _respelled(word: Any) -> Any:
    return _SPELLINGS.get(word, word) if isinstance(word, str) else word


_SPELLING = BeforeValidator(_respelled)
Units = Annotated[Literal["m", "cm", "mm", "ft", "in"], _SPELLING, ANY_CASE]
Position = tuple[Number, Number, Number]
_Axis = Annotated[Literal["x", "y", "z", "-x", "-y", "-z"], ANY_CASE]
_Side = Annotated[Literal["length", "width", "height"], _SPELLING, ANY_CASE]


class Convention(Section):
    """The keys of `dataset.yaml` that say what the numbers mean. The defaults are our own."""

    units: Units = "m"
    axes: tuple[_Axis, _Axis, _Axis] = ("x", "y", "z")  # the file's axis for each of ours
    z: Annotated[Literal["centre", "bottom", "top"], _SPELLING, ANY_CASE] = "centre"
    sizes: tuple[_Side, _Side, _Side] = ("length", "width", "height")  # in the file's order
    half_sizes: bool = False
    yaw_units: Annotated[Literal["radians", "degrees"], _SPELLING, ANY_CASE] | None = None
    yaw_clockwise: bool = False
    yaw_zero_deg: Number = 0.0
    origin: Position = (0.0, 0.0, 0.0)  # of the sensor, in metres along our axes

    @model_validator(mode="after")
    def _names_each_once(self) -> Self:
        if sorted(axis[-1] for axis in self.axes) != ["x", "y", "z"]:
            raise ValueError("axes must name x, y and z once each, as in [y, -x, z]")
        if len(set(self.sizes)) != 3:
            raise ValueError("sizes must name length, width and height once each")
        return self

    @property
    def is_ours(self) -> bool:
        return all(getattr(self, k) == f.default for k, f in Convention.model_fields.items())

    def to_ours(self, stated: Array) -> Array:
        """Return (N, 7+) boxes for numbers in this convention. Columns 7 and 8 are velocity."""
        boxes, scale, (sources, signs) = stated.copy(), METRES[self.units], self._signed_axes()
        boxes[:, :3] = stated[:, sources] * signs * scale - self.origin
        boxes[:, 3:6] = stated[:, self._size_columns()] * scale * (2 if self.half_sizes else 1)
        boxes[:, 2] += _BELOW_CENTRE[self.z] * boxes[:, 5]

        yaws = np.radians(stated[:, 6]) if self.yaw_units == "degrees" else stated[:, 6]
        boxes[:, 6] = (-yaws if self.yaw_clockwise else yaws) + math.radians(self.yaw_zero_deg)
        # Headings and velocities lie in the plane of the file's two level axes, in their order.
        level = sources[:2].argsort().argsort()
        if self.axes[:2] != ("x", "y"):
            boxes[:, 6] = np.arctan2(*(_headings(boxes[:, 6])[:, level] * signs[:2]).T[::-1])
        if boxes.shape[1] >= 9:
            boxes[:, 7:9] = stated[:, 7 + level] * signs[:2] * scale
        return boxes

    def from_ours(self, boxes: Array) -> Array:
        """Invert `to_ours`."""
        stated, scale, (sources, signs) = boxes.copy(), METRES[self.units], self._signed_axes()
        spots = boxes[:, :3] + self.origin - boxes[:, 5:6] * [0, 0, _BELOW_CENTRE[self.z]]
        stated[:, sources] = spots * signs / scale
        stated[:, self._size_columns()] = boxes[:, 3:6] / scale / (2 if self.half_sizes else 1)

        level, yaws = sources[:2].argsort().argsort(), boxes[:, 6]
        if self.axes[:2] != ("x", "y"):
            yaws = np.arctan2(*(_headings(yaws) * signs[:2])[:, level].T[::-1])
        yaws = (yaws - math.radians(self.yaw_zero_deg)) * (-1 if self.yaw_clockwise else 1)
        stated[:, 6] = np.degrees(yaws) if self.yaw_units == "degrees" else yaws
        if boxes.shape[1] >= 9:
            stated[:, 7 + level] = boxes[:, 7:9] * signs[:2] / scale
        return stated

    def changed(self, **keys: Any) -> "Convention":
        """Return a copy with other values, unchecked."""
        return self.model_copy(update=keys)

    def changes_from(self, other: "Convention") -> dict[str, Any]:
        """Return the keys to declare in place of `other`'s."""
        keys = [key for key in Convention.model_fields if getattr(self, key) != getattr(other, key)]
        return {key: getattr(self, key) for key in keys}

    def _signed_axes(self) -> tuple[Array, Array]:
        sources = np.array(["xyz".index(axis[-1]) for axis in self.axes])
        return sources, np.array([-1.0 if axis[0] == "-" else 1.0 for axis in self.axes])

    def _size_columns(self) -> list[int]:
        return [3 + self.sizes.index(side) for side in SIDES]


def _headings(yaws: Array) -> Array:
    return np.column_stack([np.cos(yaws), np.sin(yaws)])
