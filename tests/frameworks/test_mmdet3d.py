"""Against MMDetection3D itself, with the configs that its package ships."""

import pickle
import sys
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch

import lidaranchors as la
from benchmarks import mmdet3d_peer as peer
from lidaranchors.config.mmdet3d import HEAD_KEYS
from tests.frameworks.networks import (
    assert_exports_and_tunes,
    assert_same_boxes,
    enliven,
    on_a_small_range,
    with_columns,
)
from tests.recordings.record import is_clear

import mmdet3d  # isort: skip
from mmdet3d.registry import DATASETS, METRICS, MODELS
from mmdet3d.structures import Det3DDataSample
from mmengine import Config
from mmengine.evaluator import BaseMetric
from mmengine.runner import Runner

CONFIGS = Path(mmdet3d.__file__).parent / ".mim/configs"
STOCK = {
    "kitti": "pointpillars/pointpillars_hv_secfpn_8xb6-160e_kitti-3d-3class.py",
    "nuscenes": "pointpillars/pointpillars_hv_fpn_sbn-all_8xb4-2x_nus-3d.py",
    "lyft": "pointpillars/pointpillars_hv_secfpn_sbn-all_8xb2-2x_lyft-3d.py",
    "waymo": "pointpillars/pointpillars_hv_secfpn_sbn-all_16xb2-2x_waymo-3d-3class.py",
    "rotate": "centerpoint/centerpoint_pillar02_second_secfpn_8xb4-cyclic-20e_nus-3d.py",
    "circle": "centerpoint/centerpoint_pillar02_second_secfpn_head-circlenms_8xb4-cyclic-20e_"
    "nus-3d.py",
}
IMPORTS = {"imports": ["lidaranchors.integrations.mmdet3d"]}
PREDICTIONS = []

# Its datasets import every dataset's SDK.
for name in (
    *("lyft_dataset_sdk.eval.detection.mAP_evaluation", "lyft_dataset_sdk.lyftdataset", "trimesh"),
    *("lyft_dataset_sdk.utils.data_classes", "nuscenes.eval.detection.config"),
    *("nuscenes.eval.detection.data_classes", "nuscenes.utils.data_classes"),
    "nuscenes.utils.geometry_utils",
):
    for end in range(name.count(".") + 1):
        sys.modules.setdefault(name.rsplit(".", end)[0], MagicMock())

from mmdet3d.datasets import Det3DDataset  # noqa: E402

import lidaranchors.integrations.mmdet3d  # noqa: E402


@DATASETS.register_module()
class Sweeps(Det3DDataset):
    METAINFO = {"classes": ("Pedestrian", "Cyclist", "Car")}  # noqa: RUF012

    def parse_ann_info(self, info):
        found = super().parse_ann_info(info)
        return found | {"gt_bboxes_3d": self.box_type_3d(found["gt_bboxes_3d"])}


@METRICS.register_module()
class Kept(BaseMetric):
    default_prefix = "kept"

    def process(self, batch, samples):
        self.results += [own["pred_instances_3d"] for own in samples]

    def compute_metrics(self, results):
        PREDICTIONS[:] = results
        return {"boxes": sum(len(own["scores_3d"]) for own in results)}


def head_of(model):
    return model.pts_bbox_head if "pts_bbox_head" in dir(model) else model.bbox_head


def built(path, is_fast=False, **changes):
    config = Config.fromfile(path).model | changes
    head = config.get("bbox_head") or config["pts_bbox_head"]
    head["type"] = "Fast" * is_fast + head["type"]
    torch.manual_seed(0)
    return MODELS.build(config)


def grid_of(config):
    return la.CenterGrid(config) if config.centres else la.AnchorGrid(config)


def batch_of(model, config, frames, columns, is_training):
    samples = [Det3DDataSample(metainfo=peer.META) for _ in frames]
    for sample, frame in zip(samples, frames, strict=True):
        boxes = np.c_[frame.boxes, frame.boxes[:, 3 : 3 + config.coding.extra_columns]]
        classes, grid = np.arange(len(boxes)) % len(config.classes), grid_of(config)
        kept = config.range.holds(boxes).all(axis=1) & (frame.index != 1)  # one frame is empty
        kept &= [is_clear(grid, *label) for label in zip(boxes, classes, strict=True)]
        sample.gt_instances_3d = peer.instances(boxes[kept], classes[kept])
    points = [torch.from_numpy(with_columns(frame.points(), columns)) for frame in frames]
    return model.data_preprocessor(
        {"inputs": {"points": points}, "data_samples": samples}, is_training
    )


def lively(name, frames, tmp_path):
    path = on_a_small_range(CONFIGS / STOCK[name], "mmdet3d", tmp_path / "small.py")
    model, config, described = built(path), la.load_config(path), Config.fromfile(path).model
    columns = (described.get("voxel_encoder") or described.pts_voxel_encoder).in_channels
    head = head_of(model)

    def forward():
        batch = batch_of(model, config, frames[:2], columns, False)
        features = model.extract_feat(batch["inputs"], *[[peer.META]] * ("pts_neck" in described))
        head(features[1] if "pts_neck" in described else features)

    layers = [own.heatmap[-1] for own in head.task_heads] if config.centres else [head.conv_cls]
    enliven(model, forward, layers)
    return (
        path,
        model,
        lambda some, is_training: batch_of(model, config, some, columns, is_training),
    )


def assert_same_results(ours, theirs):
    assert len(theirs["scores_3d"]) and ours["labels_3d"].dtype == theirs["labels_3d"].dtype
    assert ours["labels_3d"].tolist() == theirs["labels_3d"].tolist()
    torch.testing.assert_close(ours["scores_3d"], theirs["scores_3d"], atol=1e-4, rtol=0)
    torch.testing.assert_close(
        ours["bboxes_3d"].tensor, theirs["bboxes_3d"].tensor, atol=1e-3, rtol=0
    )


@pytest.mark.parametrize("name", STOCK)
def test_our_heads_give_their_losses_gradients_and_boxes(name, frames, tmp_path):
    path, theirs, batch = lively(name, frames, tmp_path)
    ours, bare = built(path, True), built(path, True, train_cfg=None)
    for model in (ours, bare):
        model.load_state_dict(theirs.state_dict())
        with torch.no_grad():
            found = (
                own.eval()(**batch(frames[:2], False), mode="predict") for own in (model, theirs)
            )
            for a, b in zip(*found, strict=True):
                assert_same_results(a.pred_instances_3d, b.pred_instances_3d)

    losses = [own.train()(**batch(frames[:3], True), mode="loss") for own in (ours, theirs)]
    torch.testing.assert_close(*losses, rtol=1e-4, atol=1e-6)
    slopes = (
        torch.autograd.grad(own.parse_losses(loss)[0], head_of(own).parameters())
        for own, loss in zip((ours, theirs), losses, strict=True)
    )
    for a, b in zip(*slopes, strict=True):
        assert (a - b).abs().max() <= 1e-3 * b.abs().max() + 1e-6


@pytest.mark.parametrize("name", ["kitti", "nuscenes", "lyft", "waymo"])
def test_an_imported_checkpoint_gives_their_boxes(name, frames, tmp_path):
    path, model, batch = lively(name, frames, tmp_path)
    torch.save({"state_dict": model.state_dict()}, tmp_path / "model.pth")
    detector = la.import_checkpoint(tmp_path / "model.pth", path, tmp_path / "run")
    with torch.no_grad():
        theirs = model(**batch(frames[:1], False), mode="predict")[0].pred_instances_3d
    boxes = la.convert_boxes(theirs.bboxes_3d.tensor.numpy(), source="mmdet3d")
    found = detector(with_columns(frames[0].points(), detector.model.columns))
    assert_same_boxes(found, boxes, theirs.scores_3d.numpy(), theirs.labels_3d.numpy())
    if name == "nuscenes":
        assert_exports_and_tunes(detector, tmp_path)


@pytest.mark.parametrize("name", ["kitti", "waymo", "rotate"])
def test_a_config_loads_after_its_model_was_built(name):
    config = Config.fromfile(CONFIGS / STOCK[name])
    before = la.load_config(config)
    MODELS.build(config.model)
    assert la.load_config(config) == before


@pytest.mark.parametrize(
    ("name", "preset"),
    [("kitti", "kitti-pointpillars"), ("nuscenes", "nuscenes-pointpillars")],
)
def test_a_pasted_block_trains(name, preset, frames, tmp_path):
    side = 8 * 16 * la.load_config(f"mmdet3d-{preset}").voxel_size[0]
    config = la.load_config(f"mmdet3d-{preset}").replace(range={"x": [0, side], "y": [-side, side]})
    path = tmp_path / "pasted.py"
    path.write_text(
        f"_base_ = {str(CONFIGS / STOCK[name])!r}\n{la.export_config(config, 'mmdet3d')}"
    )
    model = built(path)
    assert np.array_equal(la.AnchorGrid(path).anchors, la.AnchorGrid(config).anchors)
    loss, _ = model.parse_losses(model(**batch_of(model, config, frames[:2], 4, True), mode="loss"))
    loss.backward()
    assert loss.isfinite()


def test_what_we_cannot_reproduce_is_refused_at_once():
    config = Config.fromfile(CONFIGS / STOCK["kitti"]).model
    config.bbox_head.update(type="FastAnchor3DHead", dir_limit_offset=1)
    with pytest.raises(ValueError, match="FastAnchor3DHead: dir_limit_offset is 1"):
        MODELS.build(config)


def runner_config(frames, folder, shared):
    """The stock KITTI config, on some frames, with our augmentation for all of theirs."""
    config = Config.fromfile(on_a_small_range(CONFIGS / STOCK["kitti"], "mmdet3d", folder / "c.py"))
    names, root = list(config.class_names), shared / "data/kitti_sweeps"
    infos = [
        {
            "lidar_points": {"lidar_path": f"{frame.id}.bin", "num_pts_feats": 4},
            "instances": [
                {
                    "bbox_3d": box.tolist(),
                    "bbox_label_3d": names.index(name) if name in names else -1,
                }
                for box, name in zip(
                    la.convert_boxes(frame.boxes, target="mmdet3d"), frame.names, strict=True
                )
            ],
        }
        for frame in frames
    ]
    (folder / "infos.pkl").write_bytes(pickle.dumps({"metainfo": {}, "data_list": infos}))
    augment = {"type": "FastAugmentation", "classes": names, "dataset": str(root), "split": "train"}
    augment["point_cloud_range"] = config.point_cloud_range
    steps = [*config.train_pipeline[:2], augment, config.train_pipeline[-1]]
    for key, pipeline in (("train", steps), ("test", config.test_pipeline)):
        dataset = {"type": "Sweeps", "ann_file": str(folder / "infos.pkl"), "pipeline": pipeline}
        dataset |= {
            "data_prefix": {"pts": str(root / "training/velodyne")},
            "test_mode": key == "test",
        }
        config[f"{key}_dataloader"].update(batch_size=2, num_workers=1)
        config[f"{key}_dataloader"].dataset = dataset
    config.val_dataloader = config.val_evaluator = config.val_cfg = None
    config.test_evaluator, config.randomness = {"type": "Kept"}, {"seed": 1}
    config.train_cfg.max_epochs, config.log_level = 1, "WARNING"
    config.custom_imports, config.default_hooks.logger.interval = IMPORTS, 1
    return config


def test_their_runner_trains_and_tests_with_our_head(frames, shared, tmp_path):
    config, logs, results = runner_config(frames, tmp_path, shared), [], []
    for kind in ("Anchor3DHead", "FastAnchor3DHead"):
        config.model.bbox_head.type, config.work_dir = kind, str(tmp_path / kind)
        config.experiment_name = kind
        config.dump(tmp_path / f"{kind}.py")
        runner = Runner.from_cfg(Config.fromfile(tmp_path / f"{kind}.py"))
        runner.train()
        scalars = runner.message_hub.log_scalars
        logs.append({key: own.data[0].tolist() for key, own in scalars.items() if "loss" in key})
    assert set(logs[0]) == {f"train/loss{end}" for end in ("", "_cls", "_bbox", "_dir")}
    for key, expected in logs[0].items():
        assert len(expected) == 2 and logs[1][key] == pytest.approx(expected, rel=2e-3)

    # A checkpoint of the runner's, with its logs and schedules inside, is imported too.
    trained = tmp_path / "FastAnchor3DHead/epoch_1.pth"
    imported = la.import_checkpoint(trained, tmp_path / "FastAnchor3DHead.py", tmp_path / "run")
    assert imported.config.class_names == config.class_names

    config.test_dataloader.dataset.indices = 2
    torch.save(
        {"state_dict": lively("kitti", frames, tmp_path)[1].state_dict()}, tmp_path / "m.pth"
    )
    for kind in ("Anchor3DHead", "FastAnchor3DHead"):
        config.model.bbox_head.type, config.load_from = kind, str(tmp_path / "m.pth")
        assert Runner.from_cfg(config).test()["kept/boxes"] > 10
        results.append(list(PREDICTIONS))
    for theirs, ours in zip(*results, strict=True):
        assert_same_results(ours, theirs)


def test_the_augmentation_keeps_points_in_their_boxes(frames, shared, tmp_path):
    dataset = DATASETS.build(runner_config(frames, tmp_path, shared).train_dataloader.dataset)
    sample = dataset[0]
    labels = sample["data_samples"].gt_instances_3d
    boxes = la.convert_boxes(labels.bboxes_3d.tensor, source="mmdet3d")
    assert len(boxes) > len(frames[0].boxes) and set(labels.labels_3d.tolist()) == {0, 1, 2}
    assert la.count_points(sample["inputs"]["points"], boxes).median() > 30
    assert not torch.equal(dataset[0]["inputs"]["points"][:9], sample["inputs"]["points"][:9])


def test_every_lidar_config_with_these_heads_loads():
    loaded = 0
    for path in CONFIGS.glob("[a-z]*/*.py"):
        if path.parent.name not in ("imvoxelnet", "mvfcos3d"):  # these take images
            model = Config.fromfile(path).get("model", {})
            kinds = {model[key].get("type") for key in HEAD_KEYS if model.get(key)}
            if kinds & {"Anchor3DHead", "CenterHead"}:
                loaded += bool(la.load_config(path).map_shapes)
    assert loaded == 49
