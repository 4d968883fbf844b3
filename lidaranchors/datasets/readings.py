"""The other things that a dataset's numbers may have meant, and how to say and declare each."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..aliases import Array
from ..config.dump import block_yaml
from .convention import SIDES, Convention
from .dataset import Dataset
from .formats.kitti import convention_of
from .formats.kitti_camera import from_level, level_boxes, to_lidar

UNIT_NAMES = {"m": "metres", "cm": "centimetres", "mm": "millimetres", "ft": "feet", "in": "inches"}


class Stated(NamedTuple):
    """A dataset's boxes as its files state them, and the convention that they were read by."""

    dataset: Dataset
    numbers: Array
    declared: Convention
    is_in_camera: bool  # then the calibration places the boxes, and no `axes` or `origin` can

    @classmethod
    def of(cls, dataset: Dataset) -> "Stated":
        own, boxes, is_in_camera = dataset.description, dataset.boxes, False
        declared = Convention() if own is None else own.declared
        if own is not None and own.is_kitti:
            is_in_camera = dataset.camera_boxes is not None
            is_in_camera &= dataset.camera_from_lidar is not None
            declared = convention_of(own, dataset.camera_from_lidar is not None)
        if is_in_camera:
            boxes = level_boxes(np.asarray(dataset.camera_boxes))
        keys = {key: getattr(declared, key) for key in Convention.model_fields}
        declared = Convention().changed(**keys | {"yaw_units": declared.yaw_units or "radians"})
        return cls(dataset, declared.from_ours(boxes), declared, is_in_camera)

    def boxes(self, convention: Convention) -> Array:
        """Return the boxes that declaring `convention` would give."""
        boxes = convention.to_ours(self.numbers)
        if not self.is_in_camera:
            return boxes
        calibration = np.asarray(self.dataset.camera_from_lidar)
        return to_lidar(from_level(boxes), calibration, self.dataset.frame_codes)

    def read_as(self, convention: Convention) -> Dataset:
        return self.dataset.replace(boxes=self.boxes(convention))

    def placements(self, start: Convention) -> Iterator[Convention]:
        """Yield `start` on each choice of axes."""
        choices: list[Any] = [start.axes]
        if not self.is_in_camera:
            signs = list(itertools.product(("", "-"), repeat=3))
            orders = itertools.permutations("xyz")
            choices = [tuple(map(str.__add__, own, order)) for order in orders for own in signs]
        for axes in choices:
            yield start.changed(axes=axes)

    def shapes(self, start: Convention) -> Iterator[Convention]:
        """Yield `start` with each reading of the sizes, z and yaw, but for half turns."""
        yaw_units = {start.yaw_units, self.declared.yaw_units, "radians"}
        if np.abs(self.numbers[:, 6]).max(initial=0) > 7:
            yaw_units.add("degrees")
        choices: dict[str, Any] = {
            "sizes": itertools.permutations(SIDES),
            "half_sizes": (False, True),
            "z": ("centre", "bottom", "top"),
            "yaw_units": sorted(map(str, yaw_units)),
            "yaw_clockwise": (False, True),
            "yaw_zero_deg": (start.yaw_zero_deg, turned(start, 90).yaw_zero_deg),
        }
        for values in itertools.product(*choices.values()):
            yield start.changed(**dict(zip(choices, values, strict=True)))


def turned(convention: Convention, degrees: float) -> Convention:
    zero = 180 - (180 - convention.yaw_zero_deg - degrees) % 360
    return convention.changed(yaw_zero_deg=round(zero) if zero % 1 == 0 else zero)


def in_words(changes: dict[str, Any]) -> str:
    """Return what some keys of a convention say, as clauses."""
    return "; ".join(_clause(key, value) for key, value in changes.items())


def _clause(key: str, value: Any) -> str:
    match key:
        case "units":
            return f"lengths are in {UNIT_NAMES[value]}"
        case "axes":
            moved = [(ours, own) for ours, own in zip("xyz", value, strict=True) if ours != own]
            if len(moved) == 1:
                return f"the {moved[0][0]} axis is mirrored"
            return f"the axes that point forward, left and up are {', '.join(value)}"
        case "z":
            return f"z is the {value} of a box"
        case "sizes":
            return f"sizes are in the order {', '.join(value)}"
        case "half_sizes":
            return f"the numbers are {'half' if value else 'whole'} sizes"
        case "yaw_units":
            return f"yaw is in {value}"
        case "yaw_clockwise":
            return f"yaw turns {'clockwise' if value else 'counter-clockwise'}"
        case "yaw_zero_deg":
            return f"yaw is turned by {value:g} degrees" if value else "yaw needs no turn"
    return "the sensor is at ({:.10g}, {:.10g}, {:.10g})".format(*value)


def advice_for(dataset: Dataset, lines: dict[str, Any]) -> str:
    """Return a sentence that ends in the lines to paste."""
    if dataset.description is None:
        return f"Add to dataset.yaml:\n{block_yaml(lines).rstrip()}"
    advice = dataset.description.advice(**lines)
    return advice[0].upper() + advice[1:]
