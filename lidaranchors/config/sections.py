"""The parts of a config. `docs/configs.md` explains each field."""

import itertools
import math
import numbers
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from ..aliases import Array
from .validation import suggest


def _not_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number, not true or false")
    return value


NUMBER = BeforeValidator(_not_bool)
_ONE_OR_MORE = BeforeValidator(lambda v: [v] if isinstance(v, str | numbers.Real) else v)
ANY_CASE = BeforeValidator(lambda v: v.strip().lower() if isinstance(v, str) else v)

Number = Annotated[float, Field(ge=-1e9, le=1e9), NUMBER]
Positive = Annotated[float, Field(ge=1e-6, le=1e9), NUMBER]
Share = Annotated[float, Field(ge=0, le=1), NUMBER]
Count = Annotated[int, Field(ge=1, le=2**31), NUMBER]
Numbers = Annotated[tuple[Number, ...], Field(min_length=1), _ONE_OR_MORE]
Factors = Annotated[tuple[Positive, ...], Field(min_length=1), _ONE_OR_MORE]
Counts = Annotated[tuple[Count, ...], Field(min_length=1), _ONE_OR_MORE]
Names = Annotated[tuple[Annotated[str, Field(min_length=1)], ...], _ONE_OR_MORE]
Span = tuple[Number, Number]
Weight = Annotated[float, Field(ge=0, le=1e9), NUMBER]
MOST_CANDIDATES = 256


def name_key(name: str) -> str:
    """Return what two spellings of one class name have in common."""
    return unicodedata.normalize("NFC", name).strip().casefold()


def match_names(groups: Sequence[Iterable[str]], names: Iterable[str]) -> list[int]:
    """Return the group that lists each name, or -1. A final `*` matches any ending."""
    exact = {name_key(label): k for k, group in enumerate(groups) for label in group}
    patterns = [(label[:-1], k) for label, k in exact.items() if label.endswith("*")]
    patterns.sort(key=lambda pattern: -len(pattern[0]))
    return [
        exact[key] if key in exact else next((k for p, k in patterns if key.startswith(p)), -1)
        for key in map(name_key, names)
    ]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _know_every_key(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return {} if given is None else given
        fields: dict[str, Any] = {}
        for written, value in given.items():
            key = str(written).lower()
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {written!r}; {suggest(key, cls.model_fields)}")
            if key in fields:
                raise ValueError(f"the key {key!r} is repeated; keep one")
            fields[key] = value
        return fields


class Area(Section):
    x: Span
    y: Span

    @model_validator(mode="after")
    def _rises(self) -> Self:
        for axis, (low, high) in self:
            if not low < high:
                raise ValueError(f"{axis} must be [low, high] with low < high, not {[low, high]}")
        return self


class Range(Area):
    z: Span

    def holds(self, boxes: Array) -> Array:
        """Return (N, 3): whether each centre lies within the range along each axis."""
        lows, highs = zip(self.x, self.y, self.z, strict=True)
        return (boxes[:, :3] >= lows) & (boxes[:, :3] <= highs)


class Prior(NamedTuple):
    """One anchor of a cell, before it is placed."""

    length: float
    width: float
    height: float
    yaw: float
    bottom_z: float


class AnchorSet(Section):
    """Every combination of the listed sizes, scales, aspect ratios, yaws and heights."""

    sizes: tuple[tuple[Positive, Positive, Positive], ...] = ()
    scales: Factors = (1.0,)
    aspect_ratios: Factors = (1.0,)
    yaws_deg: Numbers | None = None
    yaws_rad: Numbers | None = None
    bottom_z: Numbers | None = None
    strides: Counts | None = None
    positive_iou: Annotated[Share, Field(gt=0)] = 0.6
    negative_iou: Annotated[Share, Field(gt=0)] = 0.45
    min_forced_iou: Share = 0.0

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.yaws_deg and self.yaws_rad:
            raise ValueError("give yaws_deg or yaws_rad, not both")
        if self.sizes and self.bottom_z is None:
            raise ValueError("bottom_z is missing; give the z of the ground under these anchors")
        if self.negative_iou > self.positive_iou:
            raise ValueError(
                f"negative_iou ({self.negative_iou}) is above positive_iou ({self.positive_iou}); "
                "lower it"
            )
        return self

    @property
    def yaws(self) -> tuple[float, ...]:
        """The yaws in radians; 0 and 90 degrees if none is given."""
        return self.yaws_rad or tuple(map(math.radians, self.yaws_deg or (0, 90)))

    @property
    def prior_count(self) -> int:
        factors = (self.sizes, self.scales, self.aspect_ratios, self.yaws, self.bottom_z or ())
        return math.prod(map(len, factors))

    def all_sizes(self) -> list[tuple[float, float, float]]:
        """Return each size at each scale and aspect ratio. A ratio keeps the footprint's area."""
        combinations = itertools.product(self.sizes, self.scales, self.aspect_ratios)
        return [
            (length * scale * ratio**0.5, width * scale / ratio**0.5, height * scale)
            for (length, width, height), scale, ratio in combinations
        ]

    def priors(self) -> list[Prior]:
        """Return this set's anchors of one cell, in row order."""
        combinations = itertools.product(self.all_sizes(), self.yaws, self.bottom_z or ())
        return [Prior(*size, yaw, bottom) for size, yaw, bottom in combinations]


class ClassConfig(AnchorSet):
    labels: Names = ()
    nms_threshold: Annotated[Number, Field(ge=0)] | None = None
    min_score: Share | None = None
    paste: Annotated[int, Field(ge=0, le=1000), NUMBER] | None = None
    paste_min_points: Count = 5


class Matching(Section):
    method: Annotated[Literal["thresholds", "atss"], ANY_CASE] = "thresholds"
    iou: Annotated[Literal["bev", "3d", "nearest_axis"], ANY_CASE] = "bev"
    forced: Annotated[Literal["own_anchor", "best_box", "last_box", "none"], ANY_CASE] = (
        "own_anchor"
    )
    scope: Annotated[Literal["own_class", "any_class", "pooled"], ANY_CASE] = "own_class"
    swap_at_45_deg: bool = True
    atss_candidates: Annotated[int, Field(ge=2, le=MOST_CANDIDATES), NUMBER] = 9
    atss_swaps_sides: bool = False


class Coding(Section):
    yaw: Annotated[Literal["residual", "sincos"], ANY_CASE] = "residual"
    extra_columns: Annotated[int, Field(ge=0, le=64), NUMBER] | None = None
    direction_bins: Annotated[int, Field(ge=0, le=360), NUMBER] = 2
    direction_offset: Number = math.pi / 4


class Loss(Section):
    """None stands for the usual value of the head that is built."""

    class_weight: Weight = 1.0
    box_weight: Weight | None = None
    direction_weight: Weight = 0.2
    iou_weight: Weight = 0.0
    scores: Annotated[Literal["focal", "quality"], ANY_CASE] = "focal"
    focal_alpha: Share = 0.25
    focal_gamma: Annotated[Weight, Field(le=16)] = 2.0
    positive_weight: Weight = 1.0
    negative_weight: Weight = 1.0
    box: Annotated[Literal["l1", "smooth_l1"], ANY_CASE] | None = None
    beta: Positive = 1 / 9
    code_weights: tuple[Weight, ...] | None = None
    code_weights_scale: Annotated[Literal["loss", "error"], ANY_CASE] = "loss"
    yaw_error: Annotated[Literal["sine", "plain"], ANY_CASE] | None = None
    divide_by: Annotated[Literal["batch", "frame"], ANY_CASE] = "batch"
    box_count_offset: Weight = 0.0
    unsupported: str | None = None


# The usual `box_weight` and `box` of each head.
ANCHOR_BOX_LOSS, CENTRE_BOX_LOSS = (2.0, "smooth_l1"), (0.25, "l1")


class Detection(Section):
    score_threshold: Annotated[Share, Field(lt=1)] = 0.1
    strict_threshold: bool = False
    candidates: Annotated[Literal["best_class", "every_class"], ANY_CASE] = "best_class"
    first: Annotated[Literal["threshold", "top_k"], ANY_CASE] = "threshold"
    top_k: Count | None = 4096
    nms: Annotated[Literal["bev", "3d", "unrotated", "centre_distance"], ANY_CASE] = "bev"
    nms_threshold: Annotated[Number, Field(ge=0)] = 0.1
    nms_across_classes: bool = False
    soft_nms_sigma: Positive | None = None
    vote_iou: Share | None = None
    max_per_class: Count | None = None
    max_detections: Count | None = 500


class Centres(Section):
    min_overlap: Share = 0.1
    min_radius: Annotated[int, Field(ge=0, le=2**16), NUMBER] = 2
    yaw_order: Annotated[Literal["cos_sin", "sin_cos"], ANY_CASE] = "cos_sin"
    off_map: Annotated[Literal["skip", "clamp"], ANY_CASE] = "skip"
    limit_range: Range | None = None
    top_k_by_task: bool = False
    iou_exponents: tuple[Share, ...] | None = None
