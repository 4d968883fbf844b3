"""The `augmentation` section. `docs/augmenting.md` explains each field."""

import numbers
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from .sections import ANY_CASE, NUMBER, Count, Number, Positive, Section, Share, Weight


def _rising(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] > span[1]:
        raise ValueError(f"must be [low, high], not {list(span)}")
    return span


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else [] if value is False else value


_EITHER_WAY = BeforeValidator(lambda v: (-v, v) if isinstance(v, numbers.Real) else v)
_EACH_AXIS = BeforeValidator(lambda v: (v, v, v) if isinstance(v, numbers.Real) else v)
Angles = Annotated[tuple[Number, Number], _EITHER_WAY, AfterValidator(_rising)]
Scales = Annotated[tuple[Positive, Positive], AfterValidator(_rising)]
Deviations = Annotated[tuple[Weight, Weight, Weight], _EACH_AXIS]
Degrees = Annotated[float, Field(ge=0, le=180), NUMBER]
Axes = Annotated[tuple[Annotated[Literal["x", "y"], ANY_CASE], ...], BeforeValidator(_listed)]


class Pasting(Section):
    top_up: bool = True
    """Count the frame's own objects towards `paste`."""
    on_ground: bool = True
    """Stand objects on the local ground, clear of walls; or keep their z."""
    around_deg: Degrees = 180.0
    """Move an object up to this far around the sensor."""
    distance: Scales = (0.9, 1.3)
    """Times as far. Farther objects lose points."""
    resize: Annotated[Share, Field(lt=1)] = 0.08
    """Up to this share of each side."""
    turn_deg: Degrees = 10.0
    """Up to this turn on the spot."""
    mirror: Share = 0.5
    """The chance to mirror it in the line of sight."""
    thin: Share = 0.3
    """The chance to keep only 30 to 100% of its points."""
    hide: Share = 0.3
    """The chance to hide up to about half of it."""
    memory_mb: Count = 256
    """The cap on all cut objects."""


class ObjectNoise(Section):
    shift: Deviations = (0.0, 0.0, 0.0)
    """A normal deviation in metres, or one for each axis."""
    rotate_deg: Angles = (0.0, 0.0)
    """A span, or ± a number."""
    scale: Scales = (1.0, 1.0)
    """A span."""
    tries: Annotated[Count, Field(le=10_000)] = 100
    """An object takes the first that collides with nothing."""


class Augmentation(Section):
    """None stands for what suits the config's range."""

    flip: Axes | None = None
    """The axes whose sign may turn."""
    rotate_deg: Angles | None = None
    """A span, or ± a number."""
    scale: Scales = (0.95, 1.05)
    """A span."""
    shift: Deviations = (0.0, 0.0, 0.0)
    """A normal deviation in metres, or one for each axis."""
    keep_points: Share = 1.0
    """The share to keep."""
    shuffle: bool = True
    """Put the points in random order."""
    keep_unlabelled: bool = False
    """Keep points outside the dataset's labelled area."""
    pasting: Pasting = Pasting()
    """GT sampling."""
    object_noise: ObjectNoise | None = None
    """Moves each object on its own."""
    unsupported: str | None = None
    """An importer's note on a step that we lack. Augmenting fails with it."""
