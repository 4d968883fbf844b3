"""The frameworks' whole configs: more of them in, and back out in line with a new grid."""

import json

import pytest
import yaml

import lidaranchors as la
from lidaranchors.config.load import read_foreign
from lidaranchors.config.networks import bev_channels
from tests.processes import ROOT

PILLARS = ROOT / "tests/recordings/openpcdet-checkpoint/config.yaml"


@pytest.fixture
def pcdet():
    return yaml.safe_load(PILLARS.read_text())


def stock(shared, name):
    return json.loads((shared / f"reference/configs/mmdet3d/mmdet3d-{name}.json").read_text())


def exported(tmp_path, config, base):
    framework = read_foreign(base).framework
    if framework == "mmdet3d":
        pytest.importorskip("mmengine")
    path = tmp_path / ("new.py" if framework == "mmdet3d" else "new.yaml")
    path.write_text(la.export_config(config, framework, base=base))
    return read_foreign(path).content, path


@pytest.mark.parametrize(
    "written", ["/home/me/OpenPCDet/tools/cfgs/data.yaml", r"D:\work\cfgs\data.yaml"]
)
def test_a_base_from_another_machine_is_found_beside_the_config(pcdet, tmp_path, written):
    (tmp_path / "data.yaml").write_text(yaml.safe_dump(pcdet["DATA_CONFIG"]))
    (tmp_path / "c.yaml").write_text(
        yaml.safe_dump(pcdet | {"DATA_CONFIG": {"_BASE_CONFIG_": written}})
    )
    assert la.load_config(tmp_path / "c.yaml") == la.load_config(PILLARS)


def test_keys_that_openpcdet_never_reads(pcdet):
    pcdet["MODEL"]["POST_PROCESSING"]["MULTI_CLASSES_NMS"] = True
    pcdet["MODEL"]["POST_PROCESSING"]["NMS_CONFIG"]["USE_FAST_NMS"] = True
    assert la.load_config(pcdet) == la.load_config(PILLARS)


def test_openpcdet_with_another_grid_and_other_classes(pcdet, tmp_path):
    pcdet["DATA_CONFIG"]["DATA_AUGMENTOR"] = [{"NAME": "gt_sampling", "SAMPLE_GROUPS": ["Car:7"]}]
    classes = {
        "Car": {"sizes": [[5, 2, 2]], "bottom_z": 0},
        "Boat": {"sizes": [[9, 3, 2]], "bottom_z": 0},
    }
    spans = {"x": [0, 50], "y": [-21, 21], "z": [-2, 6]}
    ours = {
        "format": 1,
        "range": spans,
        "voxel_size": [0.25, 0.25, 0.5],
        "stride": 4,
        "classes": classes,
    }
    content, path = exported(tmp_path, ours, pcdet)
    new, data = la.load_config(path), content["DATA_CONFIG"]
    assert (new.voxel_size, new.stride, new.map_shapes) == ((0.25, 0.25, 8), (2,), [(84, 100)])
    assert new.classes["Boat"].sizes == ((9, 3, 2),) and "The voxel size is" in path.read_text()
    assert (
        data["DATA_PROCESSOR"][2]["MAX_POINTS_PER_VOXEL"] == 32 and len(data["DATA_PROCESSOR"]) == 3
    )
    assert data["DATA_AUGMENTOR"][0]["SAMPLE_GROUPS"] == ["Car:7", "Boat:15"]
    assert content["MODEL"]["BACKBONE_2D"] == pcdet["MODEL"]["BACKBONE_2D"]


def test_a_range_that_the_backbone_cannot_halve_is_widened(pcdet, run, tmp_path):
    pcdet["DATA_CONFIG"]["POINT_CLOUD_RANGE"] = [0, -20, -3, 40, 20, 1]
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(pcdet))
    printed = yaml.safe_load(run("config", tmp_path / "c.yaml", "--to", "openpcdet")[1])
    assert printed["DATA_CONFIG"]["POINT_CLOUD_RANGE"] == [0, -20.48, -3, 40.96, 20.48, 1]


def test_fit_prints_the_whole_config(run, tmp_path):
    frames = [la.simulate_scene(seed, x_range=(4, 24), y_range=(-9, 9)) for seed in range(4)]
    la.write_dataset(frames, tmp_path / "labels.csv")
    options = "--config", PILLARS, "--output", tmp_path / "fitted.yaml", "--to", "openpcdet"
    printed = yaml.safe_load(run("fit", tmp_path / "labels.csv", *options)[1])
    assert "VFE" in printed["MODEL"]
    assert la.load_config(printed).classes == la.load_config(tmp_path / "fitted.yaml").classes


@pytest.mark.parametrize(
    "name", ["kitti-pointpillars", "waymo-pointpillars", "nuscenes-pointpillars"]
)
def test_mmdet3d_pillars_follow_the_range(shared, tmp_path, name):
    base = stock(shared, name) | {
        "steps": [{"type": "PointsRangeFilter", "point_cloud_range": [0] * 6}]
    }
    old = la.load_config(base)
    side, (low, high) = 80 * old.voxel_size[0], old.range.z
    content, path = exported(
        tmp_path, old.replace(range={"x": [0, side], "y": [-side, side]}), base
    )
    model = {key.removeprefix("pts_"): value for key, value in content["model"].items()}
    limits = [0, -side, low, side, side, high]
    assert model["middle_encoder"]["output_shape"] == [160, 80]
    assert (
        model["voxel_encoder"]["point_cloud_range"]
        == content["steps"][0]["point_cloud_range"]
        == limits
    )
    assert la.load_config(path).anchor_range is None


def test_a_sparse_network_follows_the_height(shared, tmp_path):
    assert [bev_channels(layers) for layers in (1, 23, 24, 40, 80)] == [0, 0, 128, 256, 512]
    base = stock(shared, "kitti-second")
    model = exported(tmp_path, la.load_config(base).replace(range={"z": [-3, 5]}), base)[0]["model"]
    assert model["middle_encoder"]["sparse_shape"] == [81, 1600, 1408]
    assert model["backbone"]["in_channels"] == 512


def test_a_base_must_be_of_that_framework():
    with pytest.raises(ValueError, match="a base must be a config of the framework"):
        la.export_config("kitti", "mmdet3d", base=PILLARS)
