"""Slow, obvious versions of the fast paths, and the scenes that they are compared on."""

import numpy as np
import shapely

import lidaranchors as la


def random_boxes(rng, count, spread=20.0, sizes=(0.4, 5.0)):
    return np.column_stack(
        [
            rng.uniform(-spread / 2, spread / 2, (count, 2)),
            rng.uniform(-1, 1, count),
            rng.uniform(*sizes, (count, 3)),
            rng.uniform(-np.pi, np.pi, count),
        ]
    )


def small_config(**changes):
    """A grid that is small enough for dense matrices, with uneven classes."""
    base = {
        "format": 1,
        "range": {"x": [-8, 8], "y": [-6, 6], "z": [-3, 3]},
        "voxel_size": [0.25, 0.25, 6],
        "stride": 2,
        "classes": {
            "Car": {"sizes": [[4, 1.8, 1.6], [3, 1.5, 1.4]], "bottom_z": -1},
            "Person": {
                "sizes": [[0.8, 0.6, 1.7]],
                "yaws_deg": [30],
                "bottom_z": [-1.2, -0.2],
                "positive_iou": 0.5,
                "negative_iou": 0.35,
            },
        },
    }
    return la.load_config(base).replace(**changes)


def footprint(box):
    x, y, _, length, width, _, yaw = box[:7]
    upright = shapely.box(-length / 2, -width / 2, length / 2, width / 2)
    turned = shapely.affinity.rotate(upright, yaw, origin=(0, 0), use_radians=True)
    return shapely.affinity.translate(turned, x, y)


def shapely_iou(a, b, with_height=False):
    first, second = np.array([footprint(box) for box in a]), np.array([footprint(box) for box in b])
    shared = shapely.area(shapely.intersection(first[:, None], second))
    own_a, own_b = a[:, 3] * a[:, 4], b[:, 3] * b[:, 4]
    if with_height:
        top = np.minimum.outer(a[:, 2] + a[:, 5] / 2, b[:, 2] + b[:, 5] / 2)
        bottom = np.maximum.outer(a[:, 2] - a[:, 5] / 2, b[:, 2] - b[:, 5] / 2)
        shared, own_a, own_b = shared * (top - bottom).clip(0), own_a * a[:, 5], own_b * b[:, 5]
    return shared / (own_a[:, None] + own_b - shared)


def every_iou(a, b, function=la.iou_bev):
    """A matrix from the paired form, which has no neighbour search."""
    pairs = np.repeat(a, len(b), axis=0), np.tile(b, (len(a), 1))
    return function(*pairs, paired=True).reshape(len(a), len(b))


def nearest_axis_iou(a, b):
    def rectangles(boxes):
        turned = np.abs(np.sin(boxes[:, 6])) > np.abs(np.cos(boxes[:, 6]))
        half = np.where(turned[:, None], boxes[:, [4, 3]], boxes[:, [3, 4]]) / 2
        return boxes[:, :2] - half, boxes[:, :2] + half, 4 * half.prod(axis=1)

    (low_a, high_a, area_a), (low_b, high_b, area_b) = rectangles(a), rectangles(b)
    sides = np.minimum(high_a[:, None], high_b) - np.maximum(low_a[:, None], low_b)
    shared = sides.clip(0).prod(axis=2)
    return shared / (area_a[:, None] + area_b - shared)


def greedy(suppresses, scores):
    kept = []
    for box in np.argsort(-np.asarray(scores), kind="stable"):
        if not suppresses[kept, box].any():
            kept.append(box)
    return kept


def anchor_sets_of_rows(grid):
    """For a single head whose sets all lie on every level."""
    per_cell = [k for k, entry in enumerate(grid.config.anchor_sets) for _ in entry.priors()]
    spread = np.tile if grid.config.row_order == "by_cell" else np.repeat
    return np.concatenate([spread(per_cell, h * w) for h, w in grid.config.map_shapes])


def in_region(grid):
    if not grid.config.region:
        return np.ones(len(grid), bool)
    return shapely.intersects_xy(shapely.Polygon(grid.config.region), grid.anchors[:, :2])


def dense_ious(grid, boxes, classes):
    anchors, rules = grid.anchors.astype(float), grid.config.matching
    if rules.iou == "nearest_axis":
        ious = nearest_axis_iou(anchors, boxes)
    else:
        ious = every_iou(anchors, boxes, la.iou_3d if rules.iou == "3d" else la.iou_bev)
    ious *= in_region(grid)[:, None]
    sets = anchor_sets_of_rows(grid)[:, None]
    if rules.scope == "own_class":
        ious *= (sets == classes) | (sets >= len(grid.config.classes))
    return ious


def dense_assign(grid, boxes, classes):
    """Return each anchor's box, or -1 for background and -2 for ignored, and the IoU matrix."""
    rules, sets = grid.config.matching, anchor_sets_of_rows(grid)
    positive, negative, least = np.array(
        [(s.positive_iou, s.negative_iou, s.min_forced_iou) for s in grid.config.anchor_sets]
    )[sets].T
    ious = dense_ious(grid, boxes, classes)
    groups = sets * (rules.scope != "pooled")
    is_best = np.zeros(ious.shape, bool)
    for group in np.unique(groups):
        rows = groups == group
        best = ious[rows].max(axis=0)
        is_best[rows] = (ious[rows] >= best - 1e-6) & (ious[rows] > 0) & (best >= least[rows, None])

    top = ious.max(axis=1)
    owner = np.select([top >= positive, top >= negative], [ious.argmax(axis=1), -2], -1)
    for row in np.flatnonzero(is_best.any(axis=1)):
        if rules.forced == "best_box":
            owner[row] = ious[row].argmax()
        elif rules.forced == "last_box":
            owner[row] = np.flatnonzero(is_best[row])[-1]
        elif rules.forced == "own_anchor" and owner[row] < 0:
            owner[row] = (ious[row] * is_best[row]).argmax()
    if rules.forced == "own_anchor":
        for box in range(len(boxes)):
            for row in np.argsort(-ious[:, box], kind="stable"):
                if box in owner or ious[row, box] == 0:
                    break
                if owner[row] < 0 or (owner == owner[row]).sum() > 1:
                    owner[row] = box
    return np.where(in_region(grid), owner, -2), ious


def as_maps(grid, rows):
    """Lay (B, N, K) rows out as the convolution maps of a network."""
    maps = []
    for place in grid.maps:
        part, (height, width) = rows[:, place.rows], place.shape
        if grid.config.row_order == "by_cell":
            part = part.reshape(len(rows), height, width, -1).transpose(0, 3, 1, 2)
        else:
            part = part.reshape(len(rows), -1, height, width, rows.shape[2]).transpose(
                0, 1, 4, 2, 3
            )
        maps.append(np.ascontiguousarray(part).reshape(len(rows), -1, height, width))
    return maps


def perfect_output(grid, targets):
    dense = targets.dense()
    logits = np.full((len(grid), len(grid.config.classes)), -10, np.float32)
    logits[targets.positive, targets.classes] = 5
    return logits, dense.deltas, np.eye(grid.config.coding.direction_bins)[dense.direction]


def angle_gap(a, b):
    return np.abs(np.angle(np.exp(1j * (np.asarray(a, float) - b))))
