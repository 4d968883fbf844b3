"""All that describes a trained model but its weights. A run and an exported file both hold it."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from ..config.schema import Config
from ..config.sections import NUMBER, Positive, Section
from ..config.validation import validated
from .pillars.model import PillarModel

Width = Annotated[int, Field(ge=1, le=1024), NUMBER]
Depth = Annotated[int, Field(ge=0, le=16), NUMBER]
Finite = Annotated[float, NUMBER]


class Level(Section):
    """One resolution of the network. Each has cells twice the size of the one before."""

    channels: Width
    blocks_down: Depth = 0
    blocks_up: Depth = 0


class Shape(Section):
    """The network. Its head is on the second level."""

    head: Literal["anchors", "centres"]
    levels: Annotated[tuple[Level, ...], Field(min_length=2, max_length=10)]
    head_channels: Width
    closeup_points: Width
    closeup_channels: tuple[Width, Width]


class Inputs(Section):
    """How sweeps were measured in training."""

    ground: Finite  # the z at which objects stand
    height: Positive  # theirs
    units: tuple[Positive, ...]  # by class: the length that close-ups are measured in
    # For each column after z:
    means: tuple[Finite, ...]
    scales: tuple[Annotated[Finite, Field(gt=0)], ...]
    highs: tuple[Finite, ...]  # the 95th percentile of its magnitude


class Model(Section):
    format: Annotated[int, Field(ge=1, le=1), NUMBER] = 1
    config: Config
    network: Shape
    inputs: Inputs

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        own = self.inputs
        if len(own.units) != len(self.config.classes) or self.config.stride != (2,):
            raise ValueError("the config's classes or stride are not those that were trained")
        if not len(own.means) == len(own.scales) == len(own.highs):
            raise ValueError("inputs: means, scales and highs must be equally long")
        return self

    @property
    def columns(self) -> int:
        return 3 + len(self.inputs.means)


AnyModel = Model | PillarModel


def checked_model(content: Any, source: str) -> AnyModel:
    if isinstance(content, dict) and "pillars" in content:
        return validated(PillarModel, content, source)
    return validated(Model, content, source)


def _levels(*rows: tuple[int, int, int]) -> list[dict[str, int]]:
    return [dict(zip(Level.model_fields, row, strict=True)) for row in rows]


SIZES = {
    "small": {
        "levels": _levels((24, 0, 0), (32, 1, 1), (48, 2, 1), (64, 2, 0)),
        "head_channels": 48,
        "closeup_points": 96,
        "closeup_channels": (48, 96),
    },
    "medium": {
        "levels": _levels((32, 0, 0), (48, 2, 1), (64, 2, 1), (96, 2, 0)),
        "head_channels": 96,
        "closeup_points": 128,
        "closeup_channels": (64, 128),
    },
    "large": {
        "levels": _levels((48, 1, 0), (96, 2, 2), (128, 3, 2), (192, 3, 0)),
        "head_channels": 128,
        "closeup_points": 256,
        "closeup_channels": (128, 256),
    },
}
