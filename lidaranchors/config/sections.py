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
    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, use_attribute_docstrings=True
    )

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
    """[low, high], in metres."""
    y: Span
    """[low, high], in metres."""

    @model_validator(mode="after")
    def _rises(self) -> Self:
        for axis, (low, high) in self:
            if not low < high:
                raise ValueError(f"{axis} must be [low, high] with low < high, not {[low, high]}")
        return self


class Range(Area):
    z: Span
    """[low, high], in metres."""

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
    """Each as [length, width, height], in metres."""
    scales: Factors = (1.0,)
    """Each multiplies all three sides."""
    aspect_ratios: Factors = (1.0,)
    """Each multiplies length over width, and keeps the area."""
    yaws_deg: Numbers | None = None
    """In degrees; 0 and 90 unless this or `yaws_rad` is given."""
    yaws_rad: Numbers | None = None
    """The same, in radians."""
    bottom_z: Numbers | None = None
    """The z of the anchors' underside, in metres; several give several heights."""
    strides: Counts | None = None
    """The levels on which these anchors lie; by default all."""
    positive_iou: Annotated[Share, Field(gt=0)] = 0.6
    """An anchor is positive at this IoU or more."""
    negative_iou: Annotated[Share, Field(gt=0)] = 0.45
    """It is background below this IoU, and ignored in between."""
    min_forced_iou: Share = 0.0
    """A box whose best IoU is lower forces no anchor."""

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
    """More label names for this class. A final `*` matches any ending."""
    nms_threshold: Annotated[Number, Field(ge=0)] | None = None
    """In place of `detection`'s."""
    min_score: Share | None = None
    """Its detections must score above this too."""
    paste: Annotated[int, Field(ge=0, le=1000), NUMBER] | None = None
    """How many a frame should have after GT sampling."""
    paste_min_points: Count = 5
    """An object with fewer points is not pasted."""


class Matching(Section):
    method: Annotated[Literal["thresholds", "atss"], ANY_CASE] = "thresholds"
    """By each class's two thresholds, or by ATSS."""
    iou: Annotated[Literal["bev", "3d", "nearest_axis"], ANY_CASE] = "bev"
    """Rotated, or after turning each box to its nearest axis."""
    forced: Annotated[Literal["own_anchor", "best_box", "last_box", "none"], ANY_CASE] = (
        "own_anchor"
    )
    """Which box an anchor learns if it is some box's best."""
    scope: Annotated[Literal["own_class", "any_class", "pooled"], ANY_CASE] = "own_class"
    """Which boxes a class's anchors meet."""
    swap_at_45_deg: bool = True
    """Whether `nearest_axis` swaps length and width at exactly 45 degrees."""
    atss_candidates: Annotated[int, Field(ge=2, le=MOST_CANDIDATES), NUMBER] = 9
    """How many of a box's nearest anchors ATSS weighs, in each set."""
    atss_swaps_sides: bool = False
    """Test centres against the box with length and width swapped, as OpenPCDet does."""


class Coding(Section):
    yaw: Annotated[Literal["residual", "sincos"], ANY_CASE] = "residual"
    """One column of Δyaw, or two of Δcos and Δsin."""
    extra_columns: Annotated[int, Field(ge=0, le=64), NUMBER] | None = None
    """After the yaw; 2 for velocity. By default, as many as the boxes have."""
    direction_bins: Annotated[int, Field(ge=0, le=360), NUMBER] = 2
    """0 for no direction classifier."""
    direction_offset: Number = math.pi / 4
    """Where bin 0 begins, in radians."""


class Loss(Section):
    """None stands for the usual value of the head that is built."""

    class_weight: Weight = 1.0
    """Of the scores' loss."""
    box_weight: Weight | None = None
    """By default 2 for anchors, and 0.25 for centres."""
    direction_weight: Weight = 0.2
    """Of the direction classifier's loss."""
    iou_weight: Weight = 0.0
    """Of a distance-IoU loss in 3D."""
    scores: Annotated[Literal["focal", "quality"], ANY_CASE] = "focal"
    """With `quality`, a positive's score learns the 3D IoU of its box, and not 1."""
    focal_alpha: Share = 0.25
    """The focal loss's weight on positives."""
    focal_gamma: Annotated[Weight, Field(le=16)] = 2.0
    """Its exponent."""
    positive_weight: Weight = 1.0
    """Of positives, within the class loss."""
    negative_weight: Weight = 1.0
    """Of background, within the class loss."""
    box: Annotated[Literal["l1", "smooth_l1"], ANY_CASE] | None = None
    """By default smooth L1 for anchors, and L1 for centres."""
    beta: Positive = 1 / 9
    """The error at which smooth L1 turns linear."""
    code_weights: tuple[Weight, ...] | None = None
    """One for each column of the code."""
    code_weights_scale: Annotated[Literal["loss", "error"], ANY_CASE] = "loss"
    """Whether they scale each column's loss, or its error before the smooth L1."""
    yaw_error: Annotated[Literal["sine", "plain"], ANY_CASE] | None = None
    """By default the sine, where direction bins can undo a half turn."""
    divide_by: Annotated[Literal["batch", "frame"], ANY_CASE] = "batch"
    """The batch's positives, or each frame's and then the mean."""
    box_count_offset: Weight = 0.0
    """Added to the count that divides a centre head's box loss."""
    unsupported: str | None = None
    """An importer's note on a loss that we lack. Building a head fails with it."""


# The usual `box_weight` and `box` of each head.
ANCHOR_BOX_LOSS, CENTRE_BOX_LOSS = (2.0, "smooth_l1"), (0.25, "l1")


class Detection(Section):
    score_threshold: Annotated[Share, Field(lt=1)] = 0.1
    """The least score."""
    strict_threshold: bool = False
    """A score must exceed it."""
    candidates: Annotated[Literal["best_class", "every_class"], ANY_CASE] = "best_class"
    """Whether an anchor competes for its best class, or for every class."""
    first: Annotated[Literal["threshold", "top_k"], ANY_CASE] = "threshold"
    """Whether `top_k` counts the candidates of each NMS, or the anchors of each level."""
    top_k: Count | None = 4096
    """How many go on to NMS; None for all."""
    nms: Annotated[Literal["bev", "3d", "unrotated", "centre_distance"], ANY_CASE] = "bev"
    """What NMS compares."""
    nms_threshold: Annotated[Number, Field(ge=0)] = 0.1
    """Suppress above this IoU, or up to this distance in metres."""
    nms_across_classes: bool = False
    """Boxes of different classes suppress each other too."""
    soft_nms_sigma: Positive | None = None
    """For Gaussian soft-NMS, down to `score_threshold`."""
    vote_iou: Share | None = None
    """A kept box becomes the weighted mean of its class's candidates from this IoU up."""
    max_per_class: Count | None = None
    """Detections of one class in a frame."""
    max_detections: Count | None = 500
    """Detections in a frame."""


class Centres(Section):
    min_overlap: Share = 0.1
    """Sets a peak's radius, by CenterNet's formula."""
    min_radius: Annotated[int, Field(ge=0, le=2**16), NUMBER] = 2
    """In cells."""
    yaw_order: Annotated[Literal["cos_sin", "sin_cos"], ANY_CASE] = "cos_sin"
    """OpenPCDet's order, or MMDetection3D's."""
    off_map: Annotated[Literal["skip", "clamp"], ANY_CASE] = "skip"
    """A centre off the map gets no peak, or one at the edge."""
    limit_range: Range | None = None
    """Within which a detection's centre must lie."""
    top_k_by_task: bool = False
    """`top_k` counts a task's classes together."""
    iou_exponents: tuple[Share, ...] | None = None
    """One `a` a class, so that a score becomes score^(1 - a) x the predicted IoU^a."""
