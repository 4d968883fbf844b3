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
    on_ground: bool = True
    around_deg: Degrees = 180.0
    distance: Scales = (0.9, 1.3)
    resize: Annotated[Share, Field(lt=1)] = 0.08
    turn_deg: Degrees = 10.0
    mirror: Share = 0.5
    thin: Share = 0.3
    hide: Share = 0.3
    memory_mb: Count = 256


class ObjectNoise(Section):
    shift: Deviations = (0.0, 0.0, 0.0)
    rotate_deg: Angles = (0.0, 0.0)
    scale: Scales = (1.0, 1.0)
    tries: Annotated[Count, Field(le=10_000)] = 100


class Augmentation(Section):
    """None stands for what suits the config's range."""

    flip: Axes | None = None
    rotate_deg: Angles | None = None
    scale: Scales = (0.95, 1.05)
    shift: Deviations = (0.0, 0.0, 0.0)
    keep_points: Share = 1.0
    shuffle: bool = True
    keep_unlabelled: bool = False
    pasting: Pasting = Pasting()
    object_noise: ObjectNoise | None = None
    unsupported: str | None = None
