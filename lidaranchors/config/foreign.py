"""Reads a framework's config so that no setting can be dropped unseen."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple, NoReturn, TypeAlias

from pydantic import TypeAdapter, ValidationError

from .schema import Config
from .sections import Count, Number, Positive

MapSizes: TypeAlias = Sequence[Sequence[int]]

CLOUD_RANGE = tuple[Number, Number, Number, Number, Number, Number]
SIZE = tuple[Positive, Positive, Positive]
NO_LIMIT = 1_000_000  # where a framework insists on a number
_REQUIRED: Any = object()
_adapter = functools.cache(TypeAdapter)


class Settings:
    """One mapping in a framework's config. It remembers which keys were read."""

    def __init__(self, values: Any, source: str, path: str = "") -> None:
        self.source, self._path = source, path
        if not isinstance(values, Mapping):
            raise ValueError(f"{source}: {path[:-1]} must be a mapping, not {values!r:.60}")
        self._values, self._unread = values, dict.fromkeys(values)

    def __contains__(self, key: str) -> bool:
        return self._values.get(key) is not None

    def get(self, key: str, kind: Any, default: Any = _REQUIRED) -> Any:
        """Return a value of type `kind`; without a default, it must be there."""
        self._unread.pop(key, None)
        if key not in self:
            return self.refuse(key, "is missing") if default is _REQUIRED else default
        return self._checked(key, self._values[key], kind)

    def _checked(self, key: str, value: Any, kind: Any) -> Any:
        try:
            return value if kind is Any else _adapter(kind).validate_python(value)
        except ValidationError as error:
            self.refuse(key, f"is {value!r:.60}: {error.errors()[0]['msg']}")

    def choice(
        self, key: str, options: Mapping[Any, Any] | Sequence[Any], default: Any = _REQUIRED
    ) -> Any:
        """Return a supported value, or what `options` maps it to."""
        value = self.get(key, Any, default)
        if key == "type":  # with or without a scope, or the class itself
            value = str(getattr(value, "__name__", value)).rpartition(".")[2]
        if value not in list(options):
            supported = ", ".join(map(repr, options))
            self.refuse(key, f"is {value!r:.60}, which is not supported (only {supported})")
        return options[value] if isinstance(options, Mapping) else value

    def section(self, *keys: str, optional: bool = False, default: Any = _REQUIRED) -> "Settings":
        """Return the mapping under the first of `keys` that is there."""
        key = next((key for key in keys if key in self), keys[0])
        values = self.get(key, Any, {} if optional else default)
        return Settings(values, self.source, f"{self._path}{key}.")

    def sections(self, key: str, may_be_empty: bool = False) -> list["Settings"]:
        if not (items := self.get(key, list)) and not may_be_empty:
            self.refuse(key, "is empty")
        return [
            Settings(item, self.source, f"{self._path}{key}[{k}].") for k, item in enumerate(items)
        ]

    def finish(self, *harmless: str) -> None:
        """Refuse each key that was not read and is not known to leave the numbers alone."""
        for key in self._unread:
            if key not in harmless and key in self:
                self.refuse(
                    key, "is not supported, and may change the numbers; remove it if it does not"
                )

    def refuse(self, key: str, reason: str) -> NoReturn:
        raise ValueError(f"{self.source}: {self._path}{key} {reason}")

    def checked_sizes(self, map_sizes: MapSizes) -> list[tuple[int, int]]:
        return self._checked("map_sizes", map_sizes, list[tuple[Count, Count]])


class Foreign(NamedTuple):
    """A framework's whole config."""

    framework: str  # "openpcdet" or "mmdet3d"
    content: dict[str, Any]
    source: str

    @property
    def root(self) -> Settings:
        return Settings(self.content, self.source)


def plain_copy(value: Any) -> Any:
    """Copy a config into plain containers, none of them shared."""
    if isinstance(value, Mapping):
        return {key: plain_copy(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (tuple if isinstance(value, tuple) else list)(map(plain_copy, value))
    return str(value) if isinstance(value, PurePath) else value


def every_mapping(value: Any, path: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each mapping at any depth, outermost first, with what comes before its keys' names."""
    if isinstance(value, dict):
        yield path, value
        for key, item in value.items():
            yield from every_mapping(item, f"{path}{key}.")
    elif isinstance(value, list | tuple):
        for k, item in enumerate(value):
            yield from every_mapping(item, f"{path[:-1]}[{k}].")


def grid_fields(
    cloud_range: Sequence[float], voxel: Sequence[float], strides: list[int], shapes: MapSizes
) -> dict[str, Any]:
    """Return our grid fields, with `map_sizes` only where the strides do not imply them."""
    fields = {"format": 1, "range": spans_of(cloud_range), "voxel_size": voxel, "stride": strides}
    rows, columns = voxel_counts(cloud_range, voxel)
    is_implied = len(strides) == len(shapes) and all(
        abs(rows / stride - h) + abs(columns / stride - w) < 1e-3
        for stride, (h, w) in zip(strides, shapes, strict=True)
    )
    return fields if is_implied else {**fields, "map_sizes": shapes}


def strided_grid_fields(
    cloud_range: Sequence[float],
    voxel: Sequence[float],
    strides: list[int],
    shapes: MapSizes | None,
) -> dict[str, Any]:
    """Like `grid_fields`, for maps of voxels // stride unless `shapes` are given."""
    rows, columns = map(round, voxel_counts(cloud_range, voxel))
    return grid_fields(
        cloud_range, voxel, strides, shapes or [(rows // s, columns // s) for s in strides]
    )


def spans_of(cloud_range: Sequence[float]) -> dict[str, tuple[float, float]]:
    return {axis: (cloud_range[k], cloud_range[k + 3]) for k, axis in enumerate("xyz")}


def voxel_counts(cloud_range: Sequence[float], voxel: Sequence[float]) -> tuple[float, float]:
    """Return the voxels along y, then along x."""
    left, near, _, right, far, _ = cloud_range
    return (far - near) / voxel[1], (right - left) / voxel[0]


def voxel_shape(cloud_range: Sequence[float], voxel: Sequence[float]) -> list[int]:
    """Return the whole voxels along z, y and x."""
    return [round((cloud_range[k + 3] - cloud_range[k]) / voxel[k]) for k in (2, 1, 0)]


def moved_limits(
    limits: Sequence[float], old: Sequence[float], new: Sequence[float]
) -> list[float]:
    """Return limits on detections that keep their margins as the range goes from old to new."""
    return [round(own + now - then, 9) for own, then, now in zip(limits, old, new, strict=True)]


def cloud_range_of(config: Config) -> list[float]:
    spans = (config.range.x, config.range.y, config.range.z)
    return [span[end] for end in (0, 1) for span in spans]
