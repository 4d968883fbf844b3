"""Records the real frameworks' targets, losses, gradients and detections on simulated scenes.

    .peers/bin/python -m tests.recordings.record OPENPCDET_CHECKOUT MMDETECTION3D_CHECKOUT

Shapely stands in for OpenPCDet's compiled IoU and NMS. A box is left out of a scene if float32
rounding would decide one of its anchors.
"""

import contextlib
import importlib
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import shapely
import torch
from easydict import EasyDict
from mmengine import Config

import lidaranchors as la
from benchmarks import mmdet3d_peer
from lidaranchors.datasets.simulator import Population
from tests.recordings.scenes import ANCHOR_PRESETS, CENTRE_PRESETS, digest, grid_of, network_output
from tests.twins import footprint, greedy

FILES = {
    "openpcdet-kitti-pointpillars": "kitti_models/pointpillar.yaml",
    "openpcdet-kitti-second": "kitti_models/second.yaml",
    "openpcdet-waymo-pointpillars": "waymo_models/pointpillar_1x.yaml",
    "openpcdet-nuscenes-pointpillars": "nuscenes_models/cbgs_pp_multihead.yaml",
    "openpcdet-waymo-centerpoint": "waymo_models/centerpoint.yaml",
    "mmdet3d-kitti-pointpillars": "pointpillars_hv_secfpn_8xb6-160e_kitti-3d-3class.py",
    "mmdet3d-kitti-second": "second_hv_secfpn_8xb6-80e_kitti-3d-3class.py",
    "mmdet3d-waymo-pointpillars": "pointpillars_hv_secfpn_sbn-all_16xb2-2x_waymo-3d-3class.py",
    "mmdet3d-nuscenes-pointpillars": "pointpillars_hv_fpn_sbn-all_8xb4-2x_nus-3d.py",
    "mmdet3d-nuscenes-centerpoint": "centerpoint_voxel01_second_secfpn_8xb4-cyclic-20e_nus-3d.py",
}
CLOSE = 1e-4
TIE = 1e-6  # anchors that lie wholly in a box tie, but for the rounding of their places


def shapely_matrix(a, b):
    a, b, ious = a.double().numpy(), b.double().numpy(), np.zeros((len(a), len(b)))
    for k, box in enumerate(b):
        for row in np.flatnonzero(
            np.hypot(*(a - box)[:, :2].T) < (a + box)[:, 3:5].sum(axis=1) / 2
        ):
            shared = shapely.intersection(footprint(a[row]), footprint(box)).area
            ious[row, k] = shared / (a[row, 3] * a[row, 4] + box[3] * box[4] - shared)
    best = ious.max(axis=0, initial=0)
    return torch.tensor(np.where(ious > best - TIE, best, ious), dtype=torch.float32)


def shapely_nms(boxes, scores, threshold, **_):
    suppresses = shapely_matrix(boxes, boxes).numpy() > threshold
    return torch.tensor(greedy(suppresses, scores.numpy()), dtype=torch.int64), None


def import_openpcdet(checkout):
    """Import its heads alone, with no compiled extension and no card."""
    for name in (
        "pcdet",
        "pcdet.models",
        "pcdet.models.dense_heads",
        "pcdet.ops.iou3d_nms",
        "pcdet.ops.roiaware_pool3d",
    ):
        sys.modules[name] = package = ModuleType(name)
        package.__path__ = [str(checkout / name.replace(".", "/"))]
    for name in (
        "SharedArray",
        "pcdet.ops.iou3d_nms.iou3d_nms_cuda",
        "pcdet.ops.roiaware_pool3d.roiaware_pool3d_cuda",
    ):
        sys.modules[name] = ModuleType(name)
    torch.Tensor.cuda = lambda tensor, *_, **__: tensor
    operations = importlib.import_module("pcdet.ops.iou3d_nms.iou3d_nms_utils")
    operations.boxes_iou_bev, operations.nms_gpu = shapely_matrix, shapely_nms


def is_clear(grid, box, class_index):
    """Tell whether no anchor of a box is near a threshold, or near a tie for the best."""
    if isinstance(grid, la.CenterGrid) or grid.config.matching.method == "atss":
        return True
    near = grid.overlaps([box], [class_index])
    sets = grid.layout.sets_at(near.rows)
    limits = np.array([(own.positive_iou, own.negative_iou) for own in grid.config.anchor_sets])[
        sets
    ]
    groups = sets * (grid.config.matching.scope != "pooled")
    for group in np.unique(groups):
        second, best = np.sort(np.r_[0, near.iou[groups == group]])[-2:]
        is_forced = best < limits[groups == group, 0].max()
        if (
            is_forced
            and best - second < CLOSE
            and best >= grid.config.anchor_sets[group].min_forced_iou - CLOSE
        ):
            return False
    return np.abs(near.iou[:, None] - limits).min(initial=1) > CLOSE


def scenes(grid):
    """Return the boxes and classes of a crowded frame, an empty one and a sparse one."""
    config, rng = grid.config, np.random.default_rng(0)
    fleet = {
        name: Population(
            (own.sizes or [(0.8 + k, 0.7 + k / 4, 1.7)])[0], 90 // len(config.classes), spread=0.15
        )
        for k, (name, own) in enumerate(config.classes.items())
    }
    frames = []
    for seed, most in ((1, 14), (2, 0), (3, 2)):
        frame = la.simulate_scene(seed, fleet=fleet)
        velocities = rng.normal(0, 2, (len(frame.boxes), config.coding.extra_columns))
        boxes, classes = (
            np.hstack([frame.boxes, velocities]).astype("f4"),
            np.array(config.class_indices(frame.names)),
        )
        kept = [k for k in rng.permutation(len(boxes)) if is_clear(grid, boxes[k], classes[k])]
        frames.append((boxes[kept[:most]], classes[kept[:most]]))
    return frames


def hot_positions(grid, frames):
    """Return (map, flat position) of one class logit or a few near each box."""
    hot = []
    for number, (boxes, classes) in enumerate(frames):
        for index, place in enumerate(grid.maps):
            width, (dx, dy) = len(place.classes), place.cell_size
            shape = (len(frames), place.anchors_per_cell * width, *place.shape)
            for box, own in zip(boxes, classes, strict=True):
                if own in place.classes:
                    y, x = (
                        int((box[1] - grid.config.range.y[0]) / dy),
                        int((box[0] - grid.config.range.x[0]) / dx),
                    )
                    channels = np.arange(place.anchors_per_cell) * width + place.classes.index(own)
                    hot += [
                        (index, np.ravel_multi_index((number, c, y, x), shape)) for c in channels
                    ]
    return np.unique(hot, axis=0)


def padded(frames):
    batch = torch.zeros(
        len(frames), max(len(boxes) for boxes, _ in frames), frames[0][0].shape[1] + 1
    )
    for rows, (boxes, classes) in zip(batch, frames, strict=True):
        rows[: len(boxes)] = torch.tensor(np.c_[boxes, classes + 1])
    return batch


def openpcdet_head(path):
    from pcdet.config import cfg_from_yaml_file

    config = cfg_from_yaml_file(path, EasyDict())
    settings, span = config.MODEL.DENSE_HEAD, np.array(config.DATA_CONFIG.POINT_CLOUD_RANGE, "f4")
    voxel = config.DATA_CONFIG.DATA_PROCESSOR[-1].VOXEL_SIZE
    module = {"AnchorHeadSingle": "anchor_head_single", "AnchorHeadMulti": "anchor_head_multi"}.get(
        settings.NAME, "center_head"
    )
    return config, getattr(
        importlib.import_module(f"pcdet.models.dense_heads.{module}"), settings.NAME
    )(
        model_cfg=settings,
        input_channels=4,
        num_class=len(config.CLASS_NAMES),
        class_names=config.CLASS_NAMES,
        grid_size=np.round((span[3:] - span[:3]) / voxel).astype(np.int64),
        point_cloud_range=span,
        voxel_size=voxel,
    )


def openpcdet_anchors(path, grid, frames, output):
    from pcdet.models.model_utils.model_nms_utils import class_agnostic_nms, multi_classes_nms

    config, head = openpcdet_head(path)

    def as_theirs(maps):
        if not head.use_multihead:
            return maps[0].permute(0, 2, 3, 1).contiguous()
        split = (
            own.unflatten(1, (m.anchors_per_cell, -1))
            for own, m in zip(maps, grid.maps, strict=True)
        )
        return [own.permute(0, 1, 3, 4, 2).flatten(1, 3).contiguous() for own in split]

    keys = ("cls_preds", "box_preds", "dir_cls_preds")
    predicted, targets = (
        dict(zip(keys, map(as_theirs, output), strict=False)),
        head.assign_targets(padded(frames)),
    )
    labels, head.forward_ret_dict = targets["box_cls_labels"].clone(), predicted | targets
    total, parts = head.get_loss()
    names = {"class": "rpn_loss_cls", "box": "rpn_loss_loc", "direction": "rpn_loss_dir"}

    after, found = config.MODEL.POST_PROCESSING, []
    with torch.no_grad():
        logits, boxes = head.generate_predicted_boxes(len(frames), **predicted)
    for k in range(len(frames)):
        if head.use_multihead:
            columns = [
                multi_classes_nms(
                    own[k].detach().sigmoid(),
                    boxes[k, m.rows],
                    after.NMS_CONFIG,
                    after.SCORE_THRESH,
                )
                for own, m in zip(logits, grid.maps, strict=True)
            ]
            rows = [
                np.c_[b, s, np.array(m.classes)[c.numpy()]]
                for (s, c, b), m in zip(columns, grid.maps, strict=True)
            ]
            found.append(np.vstack(rows))
        else:
            scores, classes = logits[k].detach().sigmoid().max(dim=1)
            kept, scores = class_agnostic_nms(
                scores, boxes[k], after.NMS_CONFIG, after.SCORE_THRESH
            )
            found.append(np.c_[boxes[k][kept], scores, classes[kept]])
    return (
        total,
        {ours: parts[theirs] for ours, theirs in names.items() if theirs in parts},
        labels,
        found,
    )


def openpcdet_centres(path, grid, frames, output):
    _, head = openpcdet_head(path)
    names = ("center", "center_z", "dim", "rot")
    predicted = [
        {"hm": heat, **dict(zip(names, code.split([2, 1, 3, 2], 1), strict=True))}
        for heat, code in zip(*output, strict=True)
    ]
    with torch.no_grad():
        results = head.generate_predicted_boxes(
            len(frames), [{k: v.detach() for k, v in task.items()} for task in predicted]
        )
    found = [
        np.c_[own["pred_boxes"], own["pred_scores"], own["pred_labels"] - 1] for own in results
    ]
    head.forward_ret_dict = {
        "pred_dicts": predicted,
        "target_dicts": head.assign_targets(padded(frames), grid.shape),
    }
    total, parts = head.get_loss()
    return total, {"class": parts["hm_loss_head_0"], "box": parts["loc_loss_head_0"]}, None, found


def mmdet3d_head(path):
    model = Config.fromfile(path).model
    train, test = (model[key].get("pts", model[key]) for key in ("train_cfg", "test_cfg"))
    return mmdet3d_peer.build(model.get("bbox_head") or model["pts_bbox_head"], train, test)


def mmdet3d_rows(results):
    return [
        np.c_[la.convert_boxes(own.bboxes_3d.tensor, "mmdet3d"), own.scores_3d, own.labels_3d]
        for own in results
    ]


def mmdet3d_anchors(path, grid, frames, output):
    head, metas = mmdet3d_head(path), [mmdet3d_peer.META] * len(frames)
    instances = [mmdet3d_peer.instances(*frame) for frame in frames]
    parts = head.loss_by_feat(*output, instances, metas)
    names = {"class": "loss_cls", "box": "loss_bbox", "direction": "loss_dir"}
    losses = {ours: sum(parts[theirs]) for ours, theirs in names.items()}
    labels = []
    for own in instances:
        classes, weights = (
            torch.cat(levels, 1)[0] for levels in mmdet3d_peer.assigner(head, grid)(own)[:2]
        )
        labels.append(torch.where(weights == 0, -1, (classes + 1) % (head.num_classes + 1)))
    with torch.no_grad():
        found = mmdet3d_rows(head.predict_by_feat(*output, batch_input_metas=metas))
    return sum(losses.values()), losses, torch.stack(labels), found


def mmdet3d_centres(path, grid, frames, output):
    head, names = mmdet3d_head(path), ("reg", "height", "dim", "rot", "vel")

    def predicted():  # its loss writes to them
        return [
            [{"heatmap": heat * 1, **dict(zip(names, code.split([2, 1, 3, 2, 2], 1), strict=True))}]
            for heat, code in zip(*output, strict=True)
        ]

    parts = head.loss_by_feat(predicted(), [mmdet3d_peer.instances(*frame) for frame in frames])
    losses = {
        ours: sum(value for key, value in parts.items() if key.endswith(theirs))
        for ours, theirs in (("class", "heatmap"), ("box", "bbox"))
    }
    with torch.no_grad():
        found = mmdet3d_rows(head.predict_by_feat(predicted(), [mmdet3d_peer.META] * len(frames)))
    return sum(losses.values()), losses, None, found


def with_labels(content, frames, labels):
    for k, (boxes, classes) in enumerate(frames):
        content |= {f"{k}/boxes": boxes, f"{k}/classes": classes}
        if labels is not None:
            rows = np.flatnonzero(labels[k])
            content[f"{k}/labels"] = np.c_[rows, labels[k][rows]].astype(np.int32)
    return content


def record(preset, path):
    grid = grid_of(preset)
    assert la.load_config(path).loss == grid.config.loss
    hot = hot_positions(grid, frames := scenes(grid))
    output = [
        [torch.tensor(own, requires_grad=True) for own in maps]
        for maps in network_output(grid, hot)
    ]
    run = globals()[
        f"{preset.partition('-')[0]}_{'centres' if preset in CENTRE_PRESETS else 'anchors'}"
    ]
    total, losses, labels, found = run(str(path), grid, frames, output)
    total.backward()
    content = {
        "hot": hot,
        **{f"loss/{k}": torch.as_tensor(v).item() for k, v in (losses | {"total": total}).items()},
    }
    for quantity, maps in enumerate(output):
        for index, own in enumerate(maps):
            flat = own.grad.flatten()
            places = flat.abs().topk(100).indices
            name = f"gradient/{quantity}/{index}"
            content |= {
                f"{name}/digest": digest(own.grad),
                f"{name}/places": places.int(),
                f"{name}/values": flat[places],
            }
    content |= {
        f"{k}/found": own[np.argsort(-own[:, -2])].astype("f4") for k, own in enumerate(found)
    }
    return with_labels(content, frames, labels)


def record_atss(path):
    """Its head cannot build this assigner, so it is called directly, one anchor set at a time."""
    from pcdet.models.dense_heads.target_assigner.atss_target_assigner import ATSSTargetAssigner

    config, head = openpcdet_head(str(path))
    # An even number, as its choice between the two yaws of one cell is unspecified.
    config.MODEL.DENSE_HEAD.TARGET_ASSIGNER_CONFIG.update(NAME="ATSS", TOPK=18)
    frames = scenes(la.AnchorGrid(config))
    assigner = ATSSTargetAssigner(18, head.box_coder)
    frames = [frame for frame in frames if len(frame[0])]
    by_set = [
        assigner.assign_targets(own, padded(frames))["box_cls_labels"].view(len(frames), -1, 2)
        for own in head.anchors
    ]
    return with_labels({}, frames, torch.cat(by_set, dim=2).flatten(1).numpy())


if __name__ == "__main__":
    openpcdet, mmdet3d = (Path(given).absolute() for given in sys.argv[1:])
    import_openpcdet(openpcdet)
    here = Path(__file__).absolute().parent
    with contextlib.chdir(openpcdet / "tools"):  # its configs' bases are relative to that
        for preset in ANCHOR_PRESETS + CENTRE_PRESETS:
            root = openpcdet / "tools/cfgs" if "openpcdet" in preset else mmdet3d / "configs"
            np.savez_compressed(here / preset, **record(preset, next(root.rglob(FILES[preset]))))
        np.savez_compressed(here / "openpcdet-atss", **record_atss("cfgs/kitti_models/second.yaml"))
