import json

import numpy as np
import pytest
import yaml

import lidaranchors as la
from lidaranchors.config import mmdet3d_block, openpcdet_block
from lidaranchors.config.load import presets
from tests.config.frameworks import FILES
from tests.twins import small_config

SUFFIXES = {"yaml": "yaml", "json": "json", "openpcdet": "yaml", "mmdet3d": "py"}


def through_a_file(tmp_path, config, form, **options):
    if form == "mmdet3d":
        pytest.importorskip("mmengine")
    path = tmp_path / f"exported.{SUFFIXES[form]}"
    path.write_text(la.export_config(config, form, **options), encoding="utf-8")
    return la.load_config(path)


def changed(content, path, value):
    *parents, last = (int(key) if key.isdigit() else key for key in path.split("."))
    node = content
    for key in parents:
        node = node[key]
    node[last] = value
    return content


@pytest.fixture
def pcdet():
    return openpcdet_block.block(la.load_config("openpcdet-kitti-second"))


@pytest.fixture
def mmdet():
    return mmdet3d_block.block(la.load_config("mmdet3d-kitti-pointpillars"))


@pytest.mark.parametrize("name", presets())
@pytest.mark.parametrize("form", ["yaml", "json"])
def test_our_forms_lose_nothing(tmp_path, name, form):
    assert through_a_file(tmp_path, name, form) == la.load_config(name)


@pytest.mark.parametrize("name", FILES)
def test_back_to_its_own_framework(tmp_path, name):
    assert through_a_file(tmp_path, name, name.partition("-")[0]) == la.load_config(name)


@pytest.mark.parametrize(
    ("config", "form", "anchors_only"),
    [
        ("kitti", "openpcdet", False),
        ("kitti", "mmdet3d", False),
        ("openpcdet-kitti-second", "mmdet3d", True),
        ("mmdet3d-kitti-pointpillars", "openpcdet", True),
        (
            small_config(row_order="by_anchor", classes={"Car": {"scales": [1, 2]}}),
            "openpcdet",
            False,
        ),
    ],
)
def test_across_frameworks_the_anchors_stay(tmp_path, config, form, anchors_only):
    theirs = through_a_file(tmp_path, config, form, anchors_only=anchors_only)
    assert np.array_equal(la.AnchorGrid(theirs).anchors, la.AnchorGrid(config).anchors)


@pytest.mark.parametrize(
    ("config", "form", "reason"),
    [
        ("mmdet3d-nuscenes-pointpillars", "openpcdet", "shared_anchors"),
        ("openpcdet-nuscenes-pointpillars", "mmdet3d", "row_order"),
        ("openpcdet-kitti-second", "mmdet3d", "matching.forced is best_box.*--anchors-only"),
        (small_config(), "openpcdet", "as many yaws"),
        (small_config(), "mmdet3d", "one list of yaws"),
        (la.load_config("kitti").replace(stride=[2, 4]), "openpcdet", "one stride"),
        (
            la.load_config("kitti").replace(detection={"nms": "3d"}),
            "mmdet3d",
            "detection.nms is 3d",
        ),
        (la.load_config("kitti", map_sizes=[(10, 10)]), "openpcdet", "map_sizes"),
    ],
)
def test_what_cannot_be_expressed_is_refused(config, form, reason):
    with pytest.raises(ValueError, match=reason):
        la.export_config(config, form)


def test_json_is_enough_to_lay_the_anchors():
    config = small_config(stride=[2, 4], level_scales=[1, 2])
    anchors = [
        [m["origin"][0] + x * m["step"][0], m["origin"][1] + y * m["step"][1], *anchor]
        for m in json.loads(la.export_config(config, "json"))["derived"]["maps"]
        for y in range(m["height"])
        for x in range(m["width"])
        for anchor in m["anchors"]
    ]
    np.testing.assert_allclose(anchors, la.AnchorGrid(config).anchors, atol=1e-6)


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("DENSE_HEAD.NAME", "TransFusionHead"),
        ("DENSE_HEAD.CLASS_AGNOSTIC", True),
        ("DENSE_HEAD.DIR_LIMIT_OFFSET", 0.5),
        ("DENSE_HEAD.FROM_A_FORK", 1),
        ("DENSE_HEAD.TARGET_ASSIGNER_CONFIG.NAME", "Hungarian"),
        ("DENSE_HEAD.TARGET_ASSIGNER_CONFIG.POS_FRACTION", 0.5),
        ("DENSE_HEAD.TARGET_ASSIGNER_CONFIG.BOX_CODER", "PreviousResidualDecoder"),
        ("DENSE_HEAD.ANCHOR_GENERATOR_CONFIG.1.align_center", True),
        ("DENSE_HEAD.ANCHOR_GENERATOR_CONFIG.1.anchor_sizes", [1, 2]),
        ("POST_PROCESSING.OUTPUT_RAW_SCORE", True),
        ("POST_PROCESSING.NMS_CONFIG.NMS_TYPE", "circle_nms"),
    ],
)
def test_openpcdet_settings_are_refused_by_name(pcdet, path, value):
    with pytest.raises(ValueError, match=path.rpartition(".")[2]):
        la.load_config(changed(pcdet, f"MODEL.{path}", value))


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("voxel_layer", {}),
        ("bbox_head.type", "FreeAnchor3DHead"),
        ("bbox_head.dir_limit_offset", 1),
        ("bbox_head.loss_cls", {"use_sigmoid": False}),
        ("bbox_head.anchor_generator.scales", [1, 2]),
        ("bbox_head.anchor_generator.ranges", [[0, 0, 0, k, 9, 0] for k in (1, 2, 3)]),
        ("train_cfg.sampler", {"type": "RandomSampler"}),
        ("train_cfg.assigner.0.ignore_iof_thr", 0.5),
        ("train_cfg.assigner.0.gt_max_assign_all", False),
        ("train_cfg.assigner.0.neg_iou_thr", [0.1, 0.3]),
    ],
)
def test_mmdet3d_settings_are_refused_by_name(mmdet, path, value):
    with pytest.raises(ValueError, match=path.rpartition(".")[2]):
        la.load_config(changed(mmdet, f"model.{path}", value))


def test_base_config(tmp_path, pcdet):
    expected = la.load_config(pcdet)
    (tmp_path / "cfgs/models").mkdir(parents=True)
    base, child = tmp_path / "cfgs/data.yaml", tmp_path / "cfgs/models/mine.yaml"
    data, pcdet["DATA_CONFIG"] = pcdet["DATA_CONFIG"], {"_BASE_CONFIG_": "cfgs/data.yaml"}
    child.write_text(yaml.safe_dump(pcdet))
    with pytest.raises(ValueError, match="_BASE_CONFIG_ cfgs/data.yaml was not found"):
        la.load_config(child)
    base.write_text(yaml.safe_dump(data))
    assert la.load_config(child) == expected
    base.write_text("_BASE_CONFIG_: cfgs/data.yaml")
    with pytest.raises(ValueError, match="includes itself"):
        la.load_config(child)


def test_anchor_order_and_a_range_that_does_not_divide(pcdet):
    pcdet["CLASS_NAMES"].reverse()
    pcdet["DATA_CONFIG"]["POINT_CLOUD_RANGE"][3] = 70.7
    grid = la.AnchorGrid(pcdet)
    assert grid.maps[0].shape == (200, 176) and grid.anchors[-1, 0] == pytest.approx(70.7)
    assert grid.config.class_names[0] == "Cyclist" and grid.anchors[0, 3] == pytest.approx(3.9)


def test_map_sizes_are_derived_or_given(mmdet):
    del mmdet["map_sizes"]
    mmdet["model"] |= {
        "middle_encoder": {"type": "PointPillarsScatter", "output_shape": [496, 432]},
        "backbone": {"type": "SECOND", "layer_strides": [2, 2, 2]},
        "neck": {"type": "SECONDFPN", "upsample_strides": [0.5, 1, 2]},
    }
    assert la.load_config(mmdet).map_shapes == [(124, 108)]
    mmdet["model"]["backbone"]["type"] = "MyNet"
    with pytest.raises(ValueError, match="MyNet.*map_sizes"):
        la.load_config(mmdet)
    assert la.load_config(mmdet, map_sizes=[(62, 54)]).stride == (8,)


def test_command(run):
    assert all(name in run("config")[1] for name in FILES)
    status, out, _ = run("config", "openpcdet-kitti-pointpillars")
    assert status == 0 and "321,408 anchors" in out
    assert "248 x 216 0.3215 x 0.3213 6 321,408 18 42 12" in " ".join(out.split())
    assert run("config", "kitti", "--to", "yaml")[1] == la.export_config("kitti")
    status, out, err = run("config", "mmdet3d-nuscenes-pointpillars", "--to", "openpcdet")
    assert (status, out) == (2, "") and err.startswith("error: openpcdet cannot express")


def test_openpcdets_augmentation(pcdet):
    sampling = {"SAMPLE_GROUPS": ["Car:20"], "PREPARE": {"filter_by_min_points": ["Car:7"]}}
    steps = [
        {"NAME": "gt_sampling", **sampling},
        {"NAME": "random_world_flip", "ALONG_AXIS_LIST": ["x"]},
        {"NAME": "random_world_rotation", "WORLD_ROT_ANGLE": [-0.78539816, 0.78539816]},
        {"NAME": "random_local_pyramid_aug"},
    ]
    pcdet["DATA_CONFIG"]["DATA_AUGMENTOR"] = {"AUG_CONFIG_LIST": steps}
    assert len(la.AnchorGrid(pcdet))
    with pytest.raises(ValueError, match="random_local_pyramid_aug"):
        la.Augmenter(pcdet)
    pcdet["DATA_CONFIG"]["DATA_AUGMENTOR"]["DISABLE_AUG_LIST"] = ["random_local_pyramid_aug"]
    config = la.load_config(pcdet)
    own, pasted = (
        config.augmentation,
        [(c.paste, c.paste_min_points) for c in config.classes.values()],
    )
    assert (own.flip, own.rotate_deg, own.scale) == (("y",), (-45, 45), (1, 1))
    assert pasted == [(20, 7), (0, 5), (0, 5)] and not (
        own.pasting.top_up or own.pasting.around_deg
    )


def test_mmdet3ds_augmentation(mmdet, tmp_path):
    mmdet["train_pipeline"] = [
        {"type": "LoadPointsFromFile"},
        {"type": "ObjectSample", "db_sampler": {"sample_groups": {"Car": 12}}},
        {"type": "ObjectNoise", "translation_std": [1, 1, 0.5]},
        {"type": "RandomFlip3D", "flip_ratio_bev_vertical": 0.5},
        {"type": "GlobalRotScaleTrans"},
        {"type": "PointShuffle"},
    ]
    config = la.load_config(mmdet)
    own = config.augmentation
    assert (own.flip, own.rotate_deg, own.scale, own.shuffle) == (
        ("x",),
        (-45, 45),
        (0.95, 1.05),
        True,
    )
    assert (own.object_noise.shift, own.object_noise.rotate_deg) == ((1, 1, 0.5), (-9, 9))
    assert config.classes["Car"].paste == 12 and through_a_file(tmp_path, config, "yaml") == config
