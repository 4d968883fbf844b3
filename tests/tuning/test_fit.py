import json

import numpy as np
import pytest

import lidaranchors as la
from lidaranchors.tuning.sizes import kmeans
from tests.tuning.test_check import cars


def dataset(boxes, name="Car"):
    return la.Dataset(boxes, [name] * len(boxes), range(len(boxes)))


def fit(*arguments, **options):
    return la.fit_anchors(*arguments, **{"generations": 120, **options})


@pytest.mark.parametrize("by_iou", [True, False])
def test_kmeans_finds_planted_groups(rng, by_iou):
    centres = np.array([[1, 1, 2], [4, 2, 1.5], [11, 3, 3]])
    sizes = centres.repeat([300, 200, 40], axis=0) * rng.lognormal(0, 0.03, (540, 3))
    np.testing.assert_allclose(kmeans(sizes, 3, rng, by_iou), centres, rtol=0.02)


@pytest.mark.parametrize("options", [{}, {"fitness": "ratio", "distance": "euclidean"}])
def test_finds_the_size_and_keeps_the_network(rng, options):
    labels = dataset(cars(rng, size=(6, 2.4, 2.5), bottom=-2.6))
    result, start = fit(labels, "kitti", **options), la.load_config("kitti")
    car = result.config.classes["Car"]
    np.testing.assert_allclose([*car.sizes[0], *car.bottom_z], [6, 2.4, 2.5, -2.6], rtol=0.06)
    old = {"sizes": start.classes["Car"].sizes, "bottom_z": -1.78}
    assert result.config.replace(classes={"Car": old}) == start
    assert result.is_held_out and len(result.after.dataset) == 80
    assert result.before.classes["Car"].reach < 0.05 and result.after.classes["Car"].reach == 1
    assert result.notes[0] == "Pedestrian has no labels, so its anchors stay as they were."
    assert fit(labels, "kitti", **options).config == result.config
    first, last = fit(labels, result.config, seed=1, **options).fitness["Car"]
    assert last >= first


def test_chooses_the_number_of_sizes(rng):
    labels = dataset(np.vstack([cars(rng), cars(rng, 300, (11, 2.8, 3.2))]))
    result = fit(labels, "kitti", sizes={"car": "auto"})
    assert len(result.config.classes["Car"].sizes) == 2 and list(result.curves["Car"]) == [1, 2, 3]
    assert len(fit(labels, "kitti", sizes=3).config.classes["Car"].sizes) == 3
    with pytest.raises(ValueError, match="'Bus' is not a class"):
        fit(labels, "kitti", sizes={"Bus": 2})


def test_yaws_have_a_period_of_a_half_turn(rng):
    headings = np.radians(rng.choice([30, 210, 100, -80], 400))
    found = fit(dataset(cars(rng, yaws=headings)), "kitti", yaws=True, generations=400)
    np.testing.assert_allclose(sorted(found.config.classes["Car"].yaws_deg), [30, 100], atol=3)


def test_shared_anchors_on_several_levels(rng):
    labels = dataset(np.c_[cars(rng, x=(-40, 40)), np.zeros((400, 2))], "car")
    result = fit(labels, "mmdet3d-nuscenes-pointpillars", generations=24)
    assert len(result.after.grid) == 420_000
    assert result.after.classes["car"].best_3d_iou > result.before.classes["car"].best_3d_iou


@pytest.mark.parametrize(("x", "low"), [((2, 60), 0), ((-20, 60), -64)])
def test_a_whole_config_from_labels(rng, x, low):
    boxes = cars(rng, x=x)
    boxes[0, :6], boxes[1, 3:6] = 1e6, 0
    result = fit(la.Dataset(boxes, ["Car", "car"] * 200, range(400)))
    config = result.config
    assert config.class_names == ["Car"] and config.range.x == (low, 64)
    assert all(side * config.stride[0] % 32 == 0 for side in config.map_shapes[0])
    assert result.before is None and result.after.classes["Car"].matched > 0.95


@pytest.mark.parametrize("count", [1, 30])
@pytest.mark.parametrize("config", [None, "kitti"])
def test_one_label_or_identical_ones(count, config):
    result = fit(dataset([[10, 3, -1, 5, 2, 1.5, 0]] * count), config, sizes=2)
    assert result.after.classes["Car"].matched == 1 and result.is_held_out == (count > 1)


def test_nothing_to_fit():
    with pytest.raises(ValueError, match="no labels"):
        fit(dataset([]))
    with pytest.raises(ValueError, match="their names are: Boat"):
        fit(dataset(np.ones((1, 7)), "Boat"), "kitti")


def test_kitti_goals(shared):
    train, val = (la.read_dataset(shared / "data/kitti", split) for split in ("train", "val"))
    check = la.check_anchors(la.fit_anchors(train, "openpcdet-kitti-second").config, val)
    assert len(check.grid) == 211_200
    for found, goal in zip(
        check.classes.values(), [(0.99, 0.6), (0.7, 0.465), (0.85, 0.475)], strict=True
    ):
        assert found.reach >= goal[0] and found.best_3d_iou >= goal[1]


def test_boat_goals(shared):
    train, val = (la.read_dataset(shared / "data/boats", split) for split in ("train", "val"))
    check = la.check_anchors(la.fit_anchors(train).config, val)
    assert len(check.grid) <= 200_000 and (check.objects.best_bev >= 0.6).mean() >= 0.9


def test_command(run, tmp_path, rng):
    la.write_dataset(dataset(cars(rng, 60)), tmp_path / "l.csv")
    output = tmp_path / "mine.yaml"
    command = "fit", tmp_path / "l.csv", "--output", output, "--sizes", "car=1"
    status, out, _ = run(*command, "--config", "kitti", "--json")
    assert status == 0 and la.load_config(json.loads(out)["config"]) == la.load_config(output)
    written = output.read_text()
    assert "add --force" in run(*command)[2]
    assert "is an input" in run(*command, "--force", "--config", output)[2]
    assert output.read_text() == written
    assert "ANCHOR_GENERATOR_CONFIG" in run(*command, "--force", "--to", "openpcdet")[1]
    assert "class mean" in run(*command, "--force")[1]
