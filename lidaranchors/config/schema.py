"""What a config can say. `docs/configs.md` explains each field."""

import itertools
import math
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from ..aliases import Array
from .validation import merged, suggest, validated

MAX_ANCHORS = 2**26
MAX_PRIORS = 4096
MAX_CLASSES = 1024


def _not_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number, not true or false")
    return value


def _proper(vertices: Any) -> Any:
    import shapely

    if not (polygon := shapely.Polygon(vertices)).is_valid:
        raise ValueError(
            f"not a proper polygon ({shapely.is_valid_reason(polygon)}); list its corners in order"
        )
    return vertices


_NUMBER = BeforeValidator(_not_bool)
_ONE_OR_MORE = BeforeValidator(lambda v: [v] if isinstance(v, str | int | float) else v)
_ANY_CASE = BeforeValidator(lambda v: v.strip().lower() if isinstance(v, str) else v)

Number = Annotated[float, Field(ge=-1e9, le=1e9), _NUMBER]
Positive = Annotated[float, Field(ge=1e-6, le=1e9), _NUMBER]
Share = Annotated[float, Field(ge=0, le=1), _NUMBER]
Count = Annotated[int, Field(ge=1, le=2**31), _NUMBER]
Numbers = Annotated[tuple[Number, ...], Field(min_length=1), _ONE_OR_MORE]
Factors = Annotated[tuple[Positive, ...], Field(min_length=1), _ONE_OR_MORE]
Counts = Annotated[tuple[Count, ...], Field(min_length=1), _ONE_OR_MORE]
Names = Annotated[tuple[Annotated[str, Field(min_length=1)], ...], _ONE_OR_MORE]
Span = tuple[Number, Number]


def name_key(name: str) -> str:
    """Return what two spellings of one class name have in common."""
    return unicodedata.normalize("NFC", name).strip().casefold()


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


class Matching(Section):
    iou: Annotated[Literal["bev", "3d", "nearest_axis"], _ANY_CASE] = "bev"
    forced: Annotated[Literal["own_anchor", "best_box", "last_box", "none"], _ANY_CASE] = (
        "own_anchor"
    )
    scope: Annotated[Literal["own_class", "any_class", "pooled"], _ANY_CASE] = "own_class"
    swap_at_45_deg: bool = True


class Coding(Section):
    yaw: Annotated[Literal["residual", "sincos"], _ANY_CASE] = "residual"
    extra_columns: Annotated[int, Field(ge=0, le=64), _NUMBER] | None = None
    direction_bins: Annotated[int, Field(ge=0, le=360), _NUMBER] = 2
    direction_offset: Number = math.pi / 4

    @property
    def code_size(self) -> int:
        """How many offsets the head predicts for an anchor."""
        return 7 + (self.yaw == "sincos") + (self.extra_columns or 0)


class Detection(Section):
    score_threshold: Annotated[Share, Field(lt=1)] = 0.1
    strict_threshold: bool = False
    candidates: Annotated[Literal["best_class", "every_class"], _ANY_CASE] = "best_class"
    first: Annotated[Literal["threshold", "top_k"], _ANY_CASE] = "threshold"
    top_k: Count | None = 4096
    nms: Annotated[Literal["bev", "3d", "unrotated", "centre_distance"], _ANY_CASE] = "bev"
    nms_threshold: Annotated[Number, Field(ge=0)] = 0.1
    nms_across_classes: bool = False
    soft_nms_sigma: Positive | None = None
    max_per_class: Count | None = None
    max_detections: Count | None = 500


class Centres(Section):
    min_overlap: Share = 0.1
    min_radius: Annotated[int, Field(ge=0, le=2**16), _NUMBER] = 2
    yaw_order: Annotated[Literal["cos_sin", "sin_cos"], _ANY_CASE] = "cos_sin"
    off_map: Annotated[Literal["skip", "clamp"], _ANY_CASE] = "skip"
    limit_range: Range | None = None


class Config(Section):
    """A checked, unchanging description of a detector's anchors. Made by `load_config`."""

    format: Annotated[int, Field(ge=1, le=1), _NUMBER]
    range: Range
    voxel_size: tuple[Positive, Positive, Positive]
    stride: Counts = (1,)
    level_scales: Factors | None = None
    map_sizes: tuple[tuple[Count, Count], ...] | None = None
    anchor_range: Area | None = None
    region: Annotated[tuple[Span, ...], Field(min_length=3), AfterValidator(_proper)] | None = None
    placement: Annotated[Literal["centres", "edge_to_edge", "corners"], _ANY_CASE] = "centres"
    row_order: Annotated[Literal["by_cell", "by_anchor"], _ANY_CASE] = "by_cell"
    anchor_order: Names | None = None
    heads: tuple[Annotated[Names, Field(min_length=1)], ...] | None = None
    head_scores: Annotated[Literal["own_classes", "all_classes"], _ANY_CASE] = "own_classes"
    classes: Annotated[dict[str, ClassConfig], Field(min_length=1, max_length=MAX_CLASSES)]
    shared_anchors: tuple[AnchorSet, ...] = ()
    centres: Centres | None = None
    matching: Matching = Matching()
    coding: Coding = Coding()
    detection: Detection = Detection()

    @property
    def class_names(self) -> list[str]:
        return list(self.classes)

    @property
    def map_shapes(self) -> list[tuple[int, int]]:
        """Each level's (H, W): cells along y, then along x."""
        if self.map_sizes:
            return list(self.map_sizes)
        return [(round(self._cells(1, s)), round(self._cells(0, s))) for s in self.stride]

    @property
    def head_classes(self) -> list[tuple[str, ...]]:
        """The classes whose anchors each head holds, in row order."""
        return list(self.heads or [self.anchor_order or tuple(self.classes)])

    @property
    def anchor_sets(self) -> list[AnchorSet]:
        """One set per class, then the shared sets."""
        return [*self.classes.values(), *self.shared_anchors]

    def class_indices(self, names: Iterable[str]) -> list[int]:
        """Return the class of each label name, or -1. Case is ignored, and `labels` count."""
        exact = {name_key(label): k for label, k in self._labels()}
        patterns = [(label[:-1], k) for label, k in exact.items() if label.endswith("*")]
        patterns.sort(key=lambda pattern: -len(pattern[0]))
        return [
            exact[key] if key in exact else next((k for p, k in patterns if key.startswith(p)), -1)
            for key in map(name_key, names)
        ]

    def replace(self, **changes: Any) -> "Config":
        """Return a checked copy. A mapping changes only the keys that it names."""
        return validated(Config, merged(self.model_dump(), changes), "config")

    def _labels(self) -> list[tuple[str, int]]:
        entries = enumerate(self.classes.items())
        return [(label, k) for k, (name, entry) in entries for label in (name, *entry.labels)]

    def _cells(self, axis: int, stride: int) -> float:
        low, high = (self.range.x, self.range.y)[axis]
        return (high - low) / (self.voxel_size[axis] * stride)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        self._check_levels()
        self._check_names()
        self._check_anchors()
        self._check_nms()
        return self

    def _check_levels(self) -> None:
        for key in ("level_scales", "map_sizes"):
            if (values := getattr(self, key)) is not None and len(values) != len(self.stride):
                raise ValueError(f"{key} must have one entry per stride ({len(self.stride)})")
        if self.map_sizes:
            return
        for axis, (name, (low, high)) in enumerate((("x", self.range.x), ("y", self.range.y))):
            stride = math.lcm(*self.stride)
            cells, step = self._cells(axis, stride), self.voxel_size[axis] * stride
            if abs(cells - round(cells)) > 1e-3 or round(cells) == 0:
                span = max(round(cells), 1) * step
                start = -span / 2 if low == -high else low
                raise ValueError(
                    f"range.{name} spans {cells:.6g} cells of {step:g} m (voxel size times "
                    f"stride), which is not a whole number; the nearest range that works is "
                    f"[{start:.10g}, {start + span:.10g}]"
                )

    def _check_names(self) -> None:
        owners: dict[str, int] = {}
        for label, k in self._labels():
            if not name_key(label):
                raise ValueError("classes: a name is empty")
            if (owner := owners.setdefault(name_key(label), k)) != k:
                raise ValueError(
                    f"classes: {label!r} names both {self.class_names[owner]!r} and "
                    f"{self.class_names[k]!r} (case is ignored); keep it in one"
                )
        if self.heads and (self.anchor_order or self.shared_anchors):
            raise ValueError("heads cannot be combined with anchor_order or shared_anchors")
        if sorted(itertools.chain(*self.head_classes)) != sorted(self.classes):
            key = "heads" if self.heads else "anchor_order"
            raise ValueError(f"{key} must name each class once: {', '.join(self.classes)}")

    def _check_anchors(self) -> None:
        keys = [f"classes.{name}" for name in self.classes]
        keys += [f"shared_anchors[{k}]" for k in range(len(self.shared_anchors))]
        priors = anchors = 0
        shapes = self.map_shapes
        for key, entry in zip(keys, self.anchor_sets, strict=True):
            may_be_bare = isinstance(entry, ClassConfig) and (self.shared_anchors or self.centres)
            if not entry.sizes and not may_be_bare:
                raise ValueError(f"{key}.sizes is missing; give [[length, width, height], ...]")
            if not set(entry.strides or ()) <= set(self.stride):
                raise ValueError(f"{key}.strides must be among stride: {list(self.stride)}")
            for stride, (rows, columns) in zip(self.stride, shapes, strict=True):
                if stride in (entry.strides or self.stride):
                    priors += entry.prior_count
                    anchors += entry.prior_count * rows * columns
            if priors > MAX_PRIORS:
                raise ValueError(f"{key}: over the limit of {MAX_PRIORS} anchors a cell, all told")
        anchors = max(anchors, math.prod(shapes[0]) * len(self.classes) * bool(self.centres))
        limit = min(MAX_ANCHORS, 2**32 // len(self.classes))
        if anchors > limit:
            raise ValueError(
                f"the grid has {anchors:,} anchors, over the limit of {limit:,}; "
                "raise voxel_size or stride, or narrow the range"
            )

    def _check_nms(self) -> None:
        settings = self.detection
        own = {
            f"classes.{name}.nms_threshold": entry.nms_threshold
            for name, entry in self.classes.items()
            if entry.nms_threshold is not None
        }
        by_head = (
            {self.classes[name].nms_threshold for name in head} for head in self.head_classes
        )
        is_by_task = self.centres and all(len(thresholds) == 1 for thresholds in by_head)
        if settings.nms_across_classes and ((own and not is_by_task) or settings.max_per_class):
            key = next(iter(own), "detection.max_per_class")
            raise ValueError(f"{key} needs detection.nms_across_classes: false")
        if settings.nms == "centre_distance":
            if settings.soft_nms_sigma:
                raise ValueError("detection.soft_nms_sigma needs an IoU, not centre_distance")
            return
        for key, threshold in {"detection.nms_threshold": settings.nms_threshold, **own}.items():
            if threshold > 1:
                raise ValueError(f"{key} is an IoU, and must be from 0 to 1, not {threshold}")
