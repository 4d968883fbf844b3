"""What to train, decided from the data: the frames, the config, the cell and the network."""

import hashlib
import math
import warnings
from typing import Any

import numpy as np

from ..aliases import Array
from ..anchors.labels import in_range
from ..boxes.arrays import choose
from ..config.schema import Config
from ..config.validation import merged, validated
from ..datasets.dataset import Dataset
from ..diagnosis.labels import check_labels
from ..points.voxels import voxelize
from ..tuning.fit import fit_anchors
from .model import SIZES, AnyModel, Model
from .pillars.planning import for_config
from .running import column_highs

_POINTLESS = ("convention", "units", "world_frame", "no_points", "no_labels")  # among the causes
_SWEEPS_MEASURED = 12
_PASTED = 12  # objects a frame, of the commonest class
_ROUND_CELLS = (1, 1.25, 1.6, 2, 2.5, 3.2, 4, 5, 6.4, 8)
_USUAL_CELLS, _MOST_CELLS_A_SIDE = 12_000, 2048  # occupied in a sweep; and of the whole map
# What trains this network best, wherever a config is silent.
_RECIPE = {
    "loss": {"scores": "quality", "beta": 0.03},
    "detection": {"vote_iou": 0.5, "top_k": 2000},
    "augmentation": {"shuffle": False},
}


def digest_of(dataset: Dataset) -> str:
    text = repr([dataset.ids, dataset.counts(), dataset.starts.tolist()])
    return hashlib.sha256(text.encode() + dataset.boxes.astype("<f4").tobytes()).hexdigest()[:16]


def usual_epochs(frames: int) -> int:
    """The frames that are seen in all grow with the root of those that there are."""
    return min(math.ceil(1250 / math.sqrt(frames)), 400)


def fitted_config(dataset: Dataset) -> Config:
    config = fit_anchors(dataset, sizes=1, generations=0).config
    # Augmentation turns the objects, however few headings the labels have.
    return config.replace(classes={name: {"yaws_deg": [0, 90]} for name in config.classes})


def refuse_pointless(config: Config, dataset: Dataset) -> None:
    for finding in check_labels(dataset, config).causes:
        takes_no_label = finding.kind == "names" and finding.class_name is None
        if finding.kind in _POINTLESS or takes_no_label:
            raise ValueError(
                f"training would be pointless. {finding.problem} {finding.fix}\n"
                "If the labels are right as they are, add --no-check."
            )
        warnings.warn(f"{finding.problem} {finding.fix}", stacklevel=3)


def planned_model(
    dataset: Dataset, config: Config, size: str, head: str | None, cell: float | None
) -> Model:
    classes = dataset.classes_in(config)
    is_used = (
        (classes >= 0) & in_range(config, dataset.boxes) & (dataset.boxes[:, 3:6].min(axis=1) > 0)
    )
    if not is_used.any():
        raise ValueError(
            "no label of the config's classes lies within its range; see `lidaranchors check`"
        )
    boxes, classes = dataset.boxes[is_used], classes[is_used]
    counts = np.bincount(classes, minlength=len(config.classes))
    sizes = np.array(
        [np.median(boxes[(classes == k) | (n == 0), 3:6], axis=0) for k, n in enumerate(counts)]
    )
    common, typical = sizes[counts >= counts.max() / 20], np.median(boxes[:, 3:6], axis=0)
    sweeps = _some_sweeps(dataset)
    if cell is not None and not 0 < cell < math.inf:
        raise ValueError(f"cell must be above 0, not {cell}")
    cell = cell or _choose_cell(config, sweeps, typical[:2].max(), common[:, :2].min())

    shape: dict[str, Any] = dict(choose(SIZES, size, "size"))
    while 2 ** (len(shape["levels"]) + 2) * cell < common[:, :2].max() and len(shape["levels"]) < 8:
        shape["levels"] = [
            *shape["levels"],
            shape["levels"][-1],
        ]  # to see the longest objects whole
    has_anchors = any(entry.sizes for entry in config.anchor_sets)
    shape["head"] = head or ("anchors" if has_anchors and not config.centres else "centres")
    inputs = {
        "ground": np.median(boxes[:, 2] - boxes[:, 5] / 2).round(3).item(),
        "height": typical[2].round(3).item(),
        "units": np.maximum(np.sqrt(sizes[:, 0] * sizes[:, 1]) / 2.5, cell).round(3).tolist(),
        **_column_scales(sweeps),
    }
    config = _with_recipe(_on_cells(config, cell), counts, cell, typical[2])
    return validated(Model, {"config": config, "network": shape, "inputs": inputs}, "train")


def continued_model(dataset: Dataset, config: Config, earlier: AnyModel) -> AnyModel:
    """Return the model for fine-tuning: the earlier one's network, for this config."""
    if (columns := _some_sweeps(dataset)[0].shape[1]) != earlier.columns:
        raise ValueError(
            f"the sweeps have {columns} columns a point, but the earlier run {earlier.columns}"
        )
    if not isinstance(earlier, Model):
        return for_config(earlier, config)
    model = planned_model(dataset, config, "small", None, earlier.config.voxel_size[0])
    return model.model_copy(update={"network": earlier.network})


def with_columns_of(dataset: Dataset, config: Config) -> Config:
    """Return the config without its velocity, if the labels have none."""
    extra, weights = config.coding.extra_columns or 0, config.loss.code_weights
    if dataset.boxes.shape[1] >= 7 + extra:
        return config
    loss = {"code_weights": weights and weights[:-extra]}
    return config.replace(coding={"extra_columns": 0}, loss=loss)


def _some_sweeps(dataset: Dataset) -> list[Array]:
    frames = dataset[:: -(-len(dataset) // _SWEEPS_MEASURED)]
    sweeps = {frame.id: points for frame in frames if len(points := frame.points())}
    widths = {points.shape[1]: name for name, points in sweeps.items()}
    if len(widths) != 1:
        found = " and ".join(f"{width} in frame {name!r}" for width, name in widths.items())
        raise ValueError(
            f"the sweeps differ in their columns: {found}" if found else "the sweeps are empty"
        )
    return list(sweeps.values())


def _column_scales(sweeps: list[Array]) -> dict[str, list[float]]:
    some = np.vstack([points[:: len(points) // 2000 + 1] for points in sweeps]).astype(float)
    spreads = some[:, 3:].std(axis=0)
    return {
        "means": some[:, 3:].mean(axis=0).tolist(),
        "scales": np.where(spreads > 0, spreads, 1.0).tolist(),
        "highs": np.median([column_highs(points) for points in sweeps], axis=0).tolist(),
    }


def _choose_cell(config: Config, sweeps: list[Array], length: float, narrowest: float) -> float:
    """About a twelfth of the usual object, within what the narrowest allows and a sweep costs."""
    wanted = min(max(length / 12, narrowest / 3), 0.7 * narrowest)
    least = max(high - low for low, high in (config.range.x, config.range.y)) / _MOST_CELLS_A_SIDE
    choices = [round(k * 10.0**power, 9) for power in range(-4, 8) for k in _ROUND_CELLS]
    for cell in (own for own in choices if own >= max(0.88 * wanted, least)):
        grid = _on_cells(config, cell)
        occupied = np.mean([len(voxelize(points, grid).counts) for points in sweeps])
        if occupied <= _USUAL_CELLS or cell >= 0.8 * narrowest:
            break
    return cell


def _on_cells(config: Config, cell: float) -> Config:
    """Return the config with one map, whose cells are twice `cell`, over at least its range."""
    spans = {}
    for axis, (low, high) in (("x", config.range.x), ("y", config.range.y)):
        spare = math.ceil((high - low) / (2 * cell) - 1e-6) * 2 * cell - (high - low)
        before = 0 if low == 0 else spare if high == 0 else spare / 2
        spans[axis] = round(low - before, 9), round(high + spare - before, 9)
    fields = config.model_dump(exclude=_LAYOUT_KEYS, exclude_unset=True)
    (fields.get("centres") or {}).pop("iou_exponents", None)  # the second stage judges quality
    for entry in (*fields["classes"].values(), *fields.get("shared_anchors", ())):
        entry["strides"] = None
    grid = {
        "range": spans,
        "voxel_size": (cell, cell, config.range.z[1] - config.range.z[0]),
        "stride": 2,
    }
    return validated(Config, merged(fields, grid), "config")


_LAYOUT_KEYS = {
    *("level_scales", "map_sizes", "anchor_range", "placement", "row_order", "anchor_order"),
    *("heads", "head_scores", "matching"),
}


def _with_recipe(config: Config, counts: Array, cell: float, height: float) -> Config:
    pasted = np.round(_PASTED * np.sqrt(counts / counts.max())) * min(
        1, 3 / np.sqrt(counts / counts.max()).sum()
    )
    recipe = merged(_RECIPE, {"augmentation": {"shift": [cell, cell, round(height / 16, 3)]}})
    config = validated(Config, merged(recipe, config.model_dump(exclude_unset=True)), "config")
    counted = zip(config.classes.items(), pasted, strict=True)
    return config.replace(
        classes={name: {"paste": round(n)} for (name, own), n in counted if own.paste is None}
    )
