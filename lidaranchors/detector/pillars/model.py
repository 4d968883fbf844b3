"""All that describes an imported PointPillars but its weights."""

from typing import Annotated, Literal

from pydantic import Field

from ...config.schema import Config
from ...config.sections import NUMBER, Count, Number, Positive, Section

Small = Annotated[int, Field(ge=1, le=8), NUMBER]
Feature = Literal["xyz", "columns", "from_mean", "from_centre", "distance", "centre_distance"]


class Layer(Section):
    """A convolution or a linear layer, with what follows it."""

    channels: Annotated[int, Field(ge=1, le=2048), NUMBER]
    kernel: Small = 1
    stride: Small = 1
    padding: Annotated[int, Field(ge=0, le=4), NUMBER] = 0
    transposed: bool = False
    bias: bool = False
    norm_eps: Annotated[float, Field(gt=0), NUMBER] | None = None
    relu: bool = True


Layers = Annotated[tuple[Layer, ...], Field(max_length=32)]
Stacks = Annotated[tuple[Layers, ...], Field(min_length=1, max_length=16)]


class Branches(Section):
    """The layers for one map's scores, and those for each group of its box channels."""

    classify: Layers
    regress: Stacks


class Pillars(Section):
    columns: Annotated[int, Field(ge=3, le=64), NUMBER]  # of a point
    max_points: Annotated[Count, Field(le=1024)]
    max_pillars: Count
    features: Annotated[tuple[Feature, ...], Field(min_length=1, max_length=8)]
    # These two are set only where the framework's config was out of step with its own grid.
    centres: tuple[tuple[Number, Number, Number], tuple[Positive, Positive, Positive]] | None = None
    canvas: tuple[Count, Count] | None = None
    encoder: Annotated[Layers, Field(min_length=1)]
    stages: Stacks
    # The stages' maps are resized and joined, or else the last of them make a feature pyramid.
    resize: Layers = ()
    lateral: Layers = ()
    smooth: Layers = ()
    trunk: Layers = ()
    branches: tuple[Branches, ...] | None = None  # by map; None for 1 x 1 convolutions

    @property
    def feature_count(self) -> int:
        widths = {"columns": self.columns - 3, "distance": 1, "centre_distance": 1}
        return sum(widths.get(name, 3) for name in self.features)


class PillarModel(Section):
    format: Annotated[int, Field(ge=1, le=1), NUMBER] = 1
    config: Config
    pillars: Pillars

    @property
    def columns(self) -> int:
        return self.pillars.columns
