"""How a file's seven numbers differ from a box of ours."""

import math
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, model_validator

from ..aliases import Array
from ..config.sections import ANY_CASE, Number, Section

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}
_SIDES = ("length", "width", "height")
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
        boxes, scale = stated.copy(), METRES[self.units]
        sources = np.array(["xyz".index(axis[-1]) for axis in self.axes])
        signs = np.array([-1.0 if axis[0] == "-" else 1.0 for axis in self.axes])
        boxes[:, :3] = stated[:, sources] * signs * scale
        sides = [3 + self.sizes.index(side) for side in _SIDES]
        boxes[:, 3:6] = stated[:, sides] * scale * (2 if self.half_sizes else 1)
        boxes[:, 2] += {"centre": 0.0, "bottom": 0.5, "top": -0.5}[self.z] * boxes[:, 5]

        yaws = np.radians(stated[:, 6]) if self.yaw_units == "degrees" else stated[:, 6]
        boxes[:, 6] = (-yaws if self.yaw_clockwise else yaws) + math.radians(self.yaw_zero_deg)
        # Headings and velocities lie in the plane of the file's two level axes, in their order.
        level = sources[:2].argsort().argsort()
        if self.axes[:2] != ("x", "y"):
            headings = np.column_stack([np.cos(boxes[:, 6]), np.sin(boxes[:, 6])])
            boxes[:, 6] = np.arctan2(*(headings[:, level] * signs[:2]).T[::-1])
        if boxes.shape[1] >= 9:
            boxes[:, 7:9] = stated[:, 7 + level] * signs[:2] * scale
        return boxes
