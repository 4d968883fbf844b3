"""A whole config, and the checks across its parts. `docs/configs.md` explains each field."""

import itertools
import math
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from ..frozen import FrozenDict
from .augmentation import Augmentation
from .sections import (
    ANY_CASE,
    NUMBER,
    AnchorSet,
    Area,
    Centres,
    ClassConfig,
    Coding,
    Count,
    Counts,
    Detection,
    Factors,
    Loss,
    Matching,
    Names,
    Positive,
    Range,
    Section,
    Span,
    match_names,
    name_key,
)
from .validation import merged, validated

MAX_ANCHORS = 2**26
MAX_PRIORS = 4096
MAX_CLASSES = 1024


def _proper(vertices: Any) -> Any:
    import shapely

    if not (polygon := shapely.Polygon(vertices)).is_valid:
        raise ValueError(
            f"not a proper polygon ({shapely.is_valid_reason(polygon)}); list its corners in order"
        )
    return vertices


def _frozen(classes: dict[str, ClassConfig]) -> dict[str, ClassConfig]:
    return FrozenDict(classes)


class Config(Section):
    """A checked, unchanging description of a detector's anchors. Made by `load_config`.

    Lengths are in metres. Each field has a description, in `Config.model_fields`.

    Examples
    --------
    >>> import lidaranchors as la
    >>> la.load_config("kitti").replace(stride=4).map_shapes
    [(124, 108)]
    """

    format: Annotated[int, Field(ge=1, le=1), NUMBER]
    """The version, 1."""
    range: Range
    """Where points and labels count."""
    voxel_size: tuple[Positive, Positive, Positive]
    """x, y and z, in metres."""
    stride: Counts = (1,)
    """Voxels along a cell; several give one level each."""
    level_scales: Factors | None = None
    """Multiplies the anchors' sizes on each level."""
    map_sizes: tuple[tuple[Count, Count], ...] | None = None
    """(H, W) for each level, where the strides do not imply them."""
    anchor_range: Area | None = None
    """Where the anchors span another area than the points."""
    region: Annotated[tuple[Span, ...], Field(min_length=3), AfterValidator(_proper)] | None = None
    """A polygon, outside which anchors are ignored."""
    placement: Annotated[Literal["centres", "edge_to_edge", "corners"], ANY_CASE] = "centres"
    """Where in its cell an anchor lies."""
    row_order: Annotated[Literal["by_cell", "by_anchor"], ANY_CASE] = "by_cell"
    """Within a map: (y, x, prior), or (prior, y, x)."""
    anchor_order: Names | None = None
    """The classes' order within a cell."""
    heads: tuple[Annotated[Names, Field(min_length=1)], ...] | None = None
    """Lists of class names; each list has its own maps."""
    head_scores: Annotated[Literal["own_classes", "all_classes"], ANY_CASE] = "own_classes"
    """Which classes each of `heads` scores."""
    classes: Annotated[
        dict[str, ClassConfig], Field(min_length=1, max_length=MAX_CLASSES), AfterValidator(_frozen)
    ]
    """Each class's anchors and settings, in the order of the class indices."""
    shared_anchors: tuple[AnchorSet, ...] = ()
    """Anchors that serve every class."""
    centres: Centres | None = None
    """For an anchor-free head."""
    matching: Matching = Matching()
    """How anchors are matched with labels."""
    coding: Coding = Coding()
    """How a box is encoded."""
    loss: Loss = Loss()
    """How a head learns."""
    detection: Detection = Detection()
    """From scores to boxes."""
    augmentation: Augmentation = Augmentation()
    """What an `Augmenter` does."""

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

    @property
    def anchor_set_titles(self) -> list[str]:
        """What to call each of `anchor_sets` in a table."""
        return self.class_names + ["(shared)"] * len(self.shared_anchors)

    def class_indices(self, names: Iterable[str]) -> list[int]:
        """Return the class of each label name, or -1. Case is ignored, and `labels` count."""
        return match_names([(name, *entry.labels) for name, entry in self.classes.items()], names)

    @property
    def min_scores(self) -> list[float]:
        """The score that each class's detections must exceed, besides the `score_threshold`."""
        return [entry.min_score or 0.0 for entry in self.classes.values()]

    def replace(self, **changes: Any) -> "Config":
        """Return a checked copy. A mapping changes only the keys that it names."""
        return validated(Config, merged(self.model_dump(exclude_unset=True), changes), "config")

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
        exponents = self.centres.iou_exponents if self.centres else None
        if exponents is not None and len(exponents) != len(self.classes):
            raise ValueError("centres.iou_exponents must have one entry per class")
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
