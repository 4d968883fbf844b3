"""Against an unmodified, unbuilt checkout of OpenPCDet, named by OPENPCDET_CHECKOUT."""

import contextlib
import logging
import os
import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from PIL import Image

import lidaranchors as la
from lidaranchors.integrations import openpcdet
from tests.frameworks.networks import (
    assert_exports_and_tunes,
    assert_same_boxes,
    enliven,
    on_a_small_range,
    with_columns,
)
from tests.processes import ROOT, python

CHECKOUT = Path(os.environ.get("OPENPCDET_CHECKOUT", "nowhere")).resolve()
PATCHES = Path(__file__).with_name("without_a_card")
STOCK = {
    "kitti": "kitti_models/pointpillar.yaml",
    "waymo": "waymo_models/pointpillar_1x.yaml",
    "nuscenes": "nuscenes_models/cbgs_pp_multihead.yaml",
    "centres": "waymo_models/centerpoint_pillar_1x.yaml",
    "second": "kitti_models/second.yaml",
}
pytestmark = pytest.mark.skipif(not CHECKOUT.is_dir(), reason="OPENPCDET_CHECKOUT is not set")


def import_pcdet():
    runpy.run_path(str(PATCHES / "sitecustomize.py"))
    sys.path.append(str(CHECKOUT))
    openpcdet.install()


def built(path):
    """Return their model, their config, and a function from frames to their batch."""
    import_pcdet()
    from easydict import EasyDict
    from pcdet.config import cfg_from_yaml_file
    from pcdet.datasets import DatasetTemplate
    from pcdet.models import build_network, load_data_to_gpu

    with contextlib.chdir(CHECKOUT / "tools"):
        config = cfg_from_yaml_file(path, EasyDict())
    for step in config.DATA_CONFIG.DATA_PROCESSOR:  # else chance picks a full pillar's points
        step.get("SHUFFLE_ENABLED", {})["test"] = False
    dataset = DatasetTemplate(config.DATA_CONFIG, config.CLASS_NAMES, False, Path())
    torch.manual_seed(0)
    model = build_network(config.MODEL, len(config.CLASS_NAMES), dataset)
    columns, ours = len(dataset.point_feature_encoder.src_feature_list), la.load_config(path)

    def batch(frames):
        samples = [
            {
                "points": with_columns(own.points(), columns),
                "gt_boxes": np.c_[own.boxes, own.boxes[:, 3 : 3 + ours.coding.extra_columns]],
                "gt_names": np.resize(config.CLASS_NAMES, len(own.boxes)),
            }
            for own in frames
        ]
        load_data_to_gpu(joined := dataset.collate_batch(list(map(dataset.prepare_data, samples))))
        return joined

    return model, config, batch


def small(name, folder, **changes):
    source = CHECKOUT / "tools/cfgs" / STOCK[name]
    return on_a_small_range(source, "openpcdet", folder / "small.yaml", **changes)


def lively(path, frames):
    model, _, batch = built(path)
    heads = getattr(model.dense_head, "rpn_heads", None)
    layers = [own.conv_cls[-1] for own in heads] if heads else [model.dense_head.conv_cls]
    enliven(model, lambda: model(batch(frames)), layers)
    return model, batch


def boxes_of(model, batch):
    with torch.no_grad():
        (found,), _ = model.eval()(batch)
    return (
        found["pred_boxes"].numpy(),
        found["pred_scores"].numpy(),
        found["pred_labels"].numpy() - 1,
    )


@pytest.mark.parametrize("name", STOCK)
def test_an_exported_config_trains_a_step_and_predicts(name, frames, tmp_path):
    model, config, batch = built(path := small(name, tmp_path))
    assert la.load_config(config) == la.load_config(path)  # also once its model was built
    if name == "second" and not torch.cuda.is_available():  # spconv has no backward on a CPU
        with torch.no_grad():
            assert model.train()(batch(frames[:2]))[0]["loss"].isfinite()
    else:
        model.train()(batch(frames[:2]))[0]["loss"].backward()
        assert all(own.grad.isfinite().all() for own in model.parameters())
    assert np.isfinite(boxes_of(model, batch(frames[:1]))[0]).all()


@pytest.mark.parametrize("name", ["kitti", "waymo", "nuscenes", "second"])
def test_our_assigner_gives_their_targets(name, frames):
    model, config, batch = built(CHECKOUT / "tools/cfgs" / STOCK[name])
    from pcdet.models.dense_heads.anchor_head_template import AxisAlignedTargetAssigner

    head, labels = model.dense_head, batch(frames)["gt_boxes"]
    assert type(head.target_assigner).__module__.startswith("lidaranchors")
    theirs = AxisAlignedTargetAssigner(head.model_cfg, config.CLASS_NAMES, head.box_coder)
    found, expected = head.assign_targets(labels), theirs.assign_targets(head.anchors, labels)
    # Anchors that lie wholly inside a box tie, and float32 rounding picks among them.
    is_same = found["box_cls_labels"] == expected["box_cls_labels"]
    assert (expected["box_cls_labels"][~is_same] == 0).all() and found["reg_weights"].sum() > 30
    for key, value in expected.items():
        torch.testing.assert_close(found[key][is_same], value[is_same], atol=1e-4, rtol=0)
    for frame, row in (~is_same).nonzero().tolist():
        own = head.target_assigner.grid.assign(labels.numpy())[frame]
        ious = own.iou[own.box_index == own.box_index[own.positive == row]]
        assert np.sum(ious == ious.max()) > 1


@pytest.mark.parametrize("name", ["kitti", "waymo", "nuscenes"])
def test_an_imported_checkpoint_gives_their_boxes(name, frames, tmp_path):
    model, batch = lively(path := small(name, tmp_path), frames[:1])
    torch.save({"model_state": model.state_dict()}, tmp_path / "model.pth")
    detector = la.import_checkpoint(tmp_path / "model.pth", path, tmp_path / "run")
    found = detector(with_columns(frames[0].points(), detector.model.columns))
    assert_same_boxes(found, *boxes_of(model, batch(frames[:1])))
    if name == "nuscenes":
        assert_exports_and_tunes(detector, tmp_path)


def test_a_pasted_block_trains(frames, tmp_path):
    config = la.load_config("openpcdet-kitti-pointpillars").replace(range={"x": [0, 25.6]})
    theirs = yaml.safe_load((CHECKOUT / "tools/cfgs" / STOCK["kitti"]).read_text())
    block = yaml.safe_load(la.export_config(config, "openpcdet"))
    theirs["DATA_CONFIG"] |= block["DATA_CONFIG"]
    theirs["MODEL"]["DENSE_HEAD"] = block["MODEL"]["DENSE_HEAD"]
    (tmp_path / "pasted.yaml").write_text(yaml.safe_dump(theirs, sort_keys=False))
    model, _, batch = built(tmp_path / "pasted.yaml")
    assert model.train()(batch(frames[:2]))[0]["loss"].isfinite()


def test_scores_rectified_by_iou_and_nms_by_class(tmp_path):
    config = yaml.safe_load(small("centres", tmp_path).read_text())
    dsvt = yaml.safe_load((CHECKOUT / "tools/cfgs/waymo_models/dsvt_pillar.yaml").read_text())
    for key in ("SEPARATE_HEAD_CFG", "POST_PROCESSING"):
        config["MODEL"]["DENSE_HEAD"][key] = dsvt["MODEL"]["DENSE_HEAD"][key]
    config["MODEL"]["DENSE_HEAD"]["POST_PROCESSING"]["NMS_CONFIG"]["SCORE_THRESH"] = [0.5, 0.3, 0.6]
    (path := tmp_path / "iou.yaml").write_text(yaml.safe_dump(config))
    head, grid = built(path)[0].dense_head, la.CenterGrid(path)
    widths = {"hm": 3, "center": 2, "center_z": 1, "dim": 3, "rot": 2, "iou": 1}
    maps = {key: torch.randn(1, width, *grid.shape) / 2 for key, width in widths.items()}
    maps["dim"] = maps["dim"] / 4 + 1.5
    (theirs,) = head.generate_predicted_boxes(1, [maps])
    heatmap, *codes = (own.numpy() for own in maps.values())
    (found,) = grid.detect(heatmap, np.concatenate(codes, axis=1))
    boxes, scores, labels = (own.numpy() for own in theirs.values())
    assert_same_boxes(found, boxes, scores, labels - 1)


def test_its_own_programs_run_through_the_launcher(frames, shared, tmp_path):
    """Database creation, then training, testing and KITTI's evaluation."""
    for folder in ("pcdet", "tools"):
        shutil.copytree(CHECKOUT / folder, tmp_path / folder)
    data, source = tmp_path / "data/kitti", shared / "data/kitti_sweeps/training"
    for folder in ("ImageSets", "training/image_2"):
        (data / folder).mkdir(parents=True)
    for folder in ("calib", "label_2", "velodyne"):
        (data / "training" / folder).symlink_to(source / folder)
    (data / "testing").symlink_to(data / "training")
    for split in ("train", "val", "test"):
        (data / f"ImageSets/{split}.txt").write_text("\n".join(frames.ids))
    for name in frames.ids:
        Image.new("RGB", (1242, 375)).save(data / f"training/image_2/{name}.png")
    path = small(
        "kitti", tmp_path / "tools/cfgs/kitti_models", detection={"score_threshold": 0.001}
    )
    path.write_text(path.read_text().replace("USE_ROAD_PLANE: true", "USE_ROAD_PLANE: false"))

    def launch(*arguments, cwd=tmp_path / "tools"):
        # Its checkpoints hold NumPy scalars, which PyTorch no longer loads unasked.
        settings = {"PYTHONPATH": f"{PATCHES}:{ROOT}", "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"}
        return python("-m", "lidaranchors.integrations.openpcdet", *arguments, cwd=cwd, **settings)

    infos = "create_kitti_infos", "tools/cfgs/dataset_configs/kitti_dataset.yaml"
    launch("-m", "pcdet.datasets.kitti.kitti_dataset", *infos, cwd=tmp_path)
    sizes = [own.stat().st_size // 16 for own in (data / "gt_database").glob(f"{frames.ids[0]}_*")]
    assert sum(sizes) == pytest.approx(
        la.count_points(frames[0].points(), frames[0].boxes).sum(), 0.1
    )

    options = "--cfg_file", "cfgs/kitti_models/small.yaml", "--batch_size", 2, "--workers", 1
    launch("train.py", *options, "--epochs", 2, "--max_waiting_mins", 0)
    (checkpoint,) = tmp_path.glob("output/**/checkpoint_epoch_2.pth")
    launch("test.py", *options, "--ckpt", checkpoint)
    (log,) = tmp_path.glob("output/**/log_eval_*.txt")
    assert "Car AP_R40@0.70, 0.70, 0.70" in log.read_text()
    assert la.import_checkpoint(checkpoint, path, tmp_path / "run").model.columns == 4


def test_its_custom_dataset_trains_on_a_converted_folder(shared, tmp_path):
    la.write_dataset(
        la.read_dataset(shared / "data/supervisely"), tmp_path, "openpcdet", sweeps=True
    )
    model, config, _ = built(CHECKOUT / "tools/cfgs" / STOCK["kitti"])
    from pcdet.datasets.custom.custom_dataset import CustomDataset
    from pcdet.models import load_data_to_gpu

    data = config.DATA_CONFIG
    data.DATA_AUGMENTOR.DISABLE_AUG_LIST = ["gt_sampling"]
    data.MAP_CLASS_TO_KITTI = {}
    dataset = CustomDataset(data, ["car", "pedestrian", "truck"], True, tmp_path, logging.root)
    dataset.custom_infos = dataset.get_infos(dataset.class_names, num_workers=1)
    load_data_to_gpu(batch := dataset.collate_batch([dataset[0]]))
    assert len(dataset) > 20 and batch["gt_boxes"].shape[1] > 0
    assert model.train()(batch)[0]["loss"].isfinite()


def test_every_config_with_an_anchor_or_centre_head_loads():
    heads = {
        path: yaml.safe_load(path.read_text())["MODEL"].get("DENSE_HEAD", {}).get("NAME", "")
        for path in CHECKOUT.glob("tools/cfgs/*_models/*.yaml")
    }
    paths = [path for path, name in heads.items() if name.startswith(("Anchor", "Center"))]
    assert len([la.load_config(path) for path in paths]) >= 45
