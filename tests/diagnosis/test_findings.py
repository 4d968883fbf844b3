import json
import re
import shutil

import numpy as np
import pytest
import yaml

import lidaranchors as la
from lidaranchors.config.validation import merged

from .slips import paste, save_labels, save_sweeps


@pytest.fixture
def faults(shared):
    return shared / "faults/diagnosis"


@pytest.mark.parametrize(
    ("name", "kind", "words"),
    [
        ("map_coordinates", "world_frame", "world frame"),
        ("millimetres", "units", "millimetres"),
        ("intensity_3300", "intensity", "0 to 3,267"),
    ],
)
def test_a_cause_comes_first_and_its_fix_loads(faults, tmp_path, name, kind, words):
    folder = shutil.copytree(faults / name, tmp_path / name)
    first, *others = la.check_anchors("kitti", la.read_dataset(folder)).findings
    assert first.kind == kind and words in first.problem
    assert not {"range", "height", "size"} & {finding.kind for finding in others}
    paste(first, folder)
    assert not la.check_labels(la.read_dataset(folder)).findings


def test_sideways_cars_and_boats_with_no_config(run, faults, shared, tmp_path):
    status, out, _ = run("check", faults / "sideways_cars.csv", "--report", tmp_path / "r.html")
    assert status == 0 and "wider than long" in out
    assert "yaw_zero_deg: 90" in (tmp_path / "r.html").read_text()
    status, out, _ = run("check", shared / "data/boats", "--json", "--strict")
    assert status == 1 and json.loads(out)["findings"][0]["kind"] == "constant_yaw"


def test_other_names_come_first_and_all_advice_loads(shared, tmp_path):
    config, logs = la.load_config("kitti"), shared / "data/argoverse2"
    first, *others = la.check_anchors(config, la.read_dataset(logs)).findings
    assert first.problem.startswith("Car has no labels, but those named REGULAR_VEHICLE")
    (tmp_path / "dataset.yaml").write_text(f"labels: {logs}")
    paste(first, tmp_path)
    fields = config.model_dump(exclude_unset=True)
    for finding in others:
        fields = merged(fields, yaml.safe_load(finding.fix.partition("\n")[2]))
        la.load_config(fields)
    left = la.check_anchors(fields, la.read_dataset(tmp_path / "dataset.yaml")).findings
    assert not {"no_labels", "range", "height", "size"} & {finding.kind for finding in left}


def set_at(content, path, value):
    *steps, last = [int(s) if s.isdigit() else s for s in re.findall(r"\w+", path)]
    for step in steps:
        content = content[step]
    content[last] = value


@pytest.mark.parametrize(
    ("name", "kind", "words"),
    [
        ("uneven_grid.yaml", "network", "475 pillars along x are no multiple of the backbone's 8"),
        ("pillar_height.yaml", "network", "40 layers, where a pillar needs 1"),
        ("wrong_stride.yaml", "network", "the backbone gives 248 x 216"),
        ("stale_output_shape.json", "network", "is [496, 432], but the pillar grid is [500, 750]"),
        ("half_covered/config.json", "anchor_range", "cover 50% of the range"),
    ],
)
def test_networks(run, faults, name, kind, words):
    assert words in run("config", faults / name)[1]
    findings = la.check_anchors(faults / name, la.simulate_scene(0)).findings
    assert findings[0].kind == kind and "cell" not in {finding.kind for finding in findings}
    content = yaml.safe_load((faults / name).read_text())
    for path, value in yaml.safe_load(findings[0].fix.partition("\n")[2]).items():
        set_at(content, path, value)
    assert not la.check_config(content)


def test_a_grid_whose_maps_cannot_be_joined_is_refused_with_the_nearest(faults):
    content = json.loads((faults / "stale_output_shape.json").read_text())
    content["model"]["middle_encoder"]["output_shape"] = [500, 750]
    with pytest.raises(ValueError, match=r"nearest range that works is \[-50, -40.32"):
        la.load_config(content)


def test_nan_points_are_counted(tmp_path):
    scene = la.simulate_scene(0).dataset
    points = scene[0].points()
    points[:7, 1], points[7:10, 3] = np.nan, np.inf
    spoilt = scene.replace(points={scene.ids[0]: points})
    save_sweeps(spoilt, tmp_path)
    for dataset in (spoilt, save_labels(scene, scene.boxes, tmp_path)):
        (finding,) = la.check_labels(dataset).findings
        assert finding.kind == "nan_points" and ": 10, in 1 of" in finding.problem


def test_a_tilted_sensor_a_rare_class_and_a_misspelt_one():
    good = la.Dataset.from_frames(la.simulate_scene(k, azimuth_steps=256) for k in range(45))
    good = good.replace(points=None)
    tilted = good.replace(boxes=good.boxes + 0.25 * good.boxes[:, :1] * np.eye(7)[2])
    findings = la.check_anchors("kitti", tilted).findings
    assert findings[0].kind == "tilt" and "14 degrees along x" in findings[0].problem
    assert not {"range", "height"} & {finding.kind for finding in findings}

    rare = good.filter((good.names != "Cyclist") | (good.frame_codes < 2))
    assert "Cyclist is in only 2 of 45" in la.check_labels(rare, "kitti").findings[0].problem
    assert "Cyclist (2)" in la.check_labels(rare).notes[0]
    names = good.names.astype(object)
    names[np.flatnonzero(names == "Pedestrian")[:3]] = "pedestrain", "person", "Person_sitting"
    (finding,) = la.check_labels(good.replace(names=names), "kitti").findings
    assert sorted(finding.declare["classes"]["Pedestrian"]) == ["pedestrain", "person"]


def test_fit_on_a_few_labels_says_so_and_nothing_else(run, shared, tmp_path):
    status, out, err = run("fit", shared / "data/sustechpoints", "--output", tmp_path / "a.yaml")
    assert status == 0 and "No findings" in out and "Too few labels" in err and "Bus (1)" in err
    few = la.read_dataset(shared / "data/kitti_sweeps")[::20]
    assert not {"no_labels", "size", "height"} & {
        f.kind for f in la.fit_anchors(few).after.findings
    }


def test_fit_takes_a_range_classes_and_merges(run, shared, tmp_path):
    command = "fit", shared / "data/kitti_sweeps", "--output", tmp_path / "a.yaml", "--sizes", 1
    given = "--range", "0,-20.48,-3,40.96,20.48,1", "--cell", 0.32
    assert run(*command, *given, "--classes", "pedestrian, Vehicle=Car+Van")[0] == 0
    config = la.load_config(tmp_path / "a.yaml")
    assert config.class_indices(["Pedestrian", "Van", "Car", "Truck"]) == [0, 1, 1, -1]
    assert dict(config.range) == {"x": (0, 40.96), "y": (-20.48, 20.48), "z": (-3, 1)}
    for option, value, words in (("--classes", "Cars", "Car"), ("--range", "1,2", "six numbers")):
        status, _, err = run(*command, "--force", option, value)
        assert status == 2 and words in err
