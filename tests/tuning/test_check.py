import json

import numpy as np
import pytest

import lidaranchors as la
from tests.twins import every_iou, random_boxes, small_config

CAR = (3.9, 1.6, 1.56)


def cars(rng, count=400, size=CAR, bottom=-1.78, yaws=0.0, x=(2, 60)):
    sizes = size * rng.lognormal(0, 0.04, (count, 3))
    xy = rng.uniform(*x, count), rng.uniform(-30, 30, count)
    return np.column_stack(
        [*xy, bottom + sizes[:, 2] / 2, sizes, yaws + rng.normal(0, 0.02, count)]
    )


def findings(boxes, frames=None, **changes):
    base = la.load_config("kitti")
    config = la.load_config(base.model_dump() | {"classes": {"Car": base.classes["Car"]}})
    dataset = la.Dataset(boxes, ["car"] * len(boxes), frames or range(len(boxes)))
    return {f.kind: f for f in la.check_anchors(config.replace(**changes), dataset).findings}


@pytest.mark.parametrize("forced", ["own_anchor", "best_box", "last_box", "none"])
def test_agrees_with_assign_on_every_frame(rng, forced):
    grid = la.AnchorGrid(small_config(stride=4, matching={"forced": forced}))
    boxes, names = (
        random_boxes(rng, 9000, 13, (0.3, 3)),
        rng.choice(["Car", "Person", "Tram"], 9000),
    )
    dataset = la.Dataset(boxes, names, rng.integers(0, 200, 9000), ids=range(210))
    check = la.check_anchors(grid, dataset)

    positives, outcomes, deltas = [], [], []
    for frame in dataset:
        counts = (np.abs(frame.boxes[:, 1]) <= 6) & (frame.names != "Tram")
        targets = grid.assign(frame.boxes[counts], frame.names[counts])
        owners = np.flatnonzero(counts)[targets.box_index]
        passing = owners[targets.iou >= np.array([0.6, 0.5])[targets.classes]]
        positives += np.bincount(owners, minlength=len(counts)).tolist()
        outcomes += [
            0 if k in passing else 1 if k in owners else 3 - counts[k] for k in range(len(counts))
        ]
        deltas.append(targets.deltas[targets.classes == 1, 3])
    assert check.objects.positives.tolist() == positives
    assert check.objects.outcomes.tolist() == outcomes
    person, own = check.classes["Person"], np.array(outcomes)[check.objects.classes == 1]
    shares = [person.matched, person.forced, person.unmatched, person.out_of_range]
    np.testing.assert_allclose(shares, np.bincount(own, minlength=4) / len(own))
    spread = np.concatenate(deltas)
    assert person.targets["length"] == pytest.approx(
        {"mean": spread.mean(), "deviation": spread.std()}, abs=1e-5
    )
    assert check.outside_config == {"Tram": (names == "Tram").sum()}


def test_best_ious_and_yolo_scores(rng):
    grid, boxes = la.AnchorGrid(small_config()), random_boxes(rng, 60, 11, (0.3, 6))
    check = la.check_anchors(grid, la.Dataset(boxes, ["Car"] * 60, range(60)))
    anchors = grid.anchors[grid.anchors[:, 3] > 2].astype(float)
    for found, function in [
        (check.objects.best_bev, la.iou_bev),
        (check.objects.best_3d, la.iou_3d),
    ]:
        np.testing.assert_allclose(
            found, every_iou(boxes, anchors, function).max(axis=1), atol=1e-6
        )
    ratios = boxes[:, None, 3:6] / [[4, 1.8, 1.6], [3, 1.5, 1.4]]
    passes, car = np.minimum(ratios, 1 / ratios).min(axis=2) > 0.25, check.classes["Car"]
    assert car.best_possible_recall == pytest.approx(passes.any(axis=1).mean())
    assert car.anchors_above_threshold == pytest.approx(passes.sum(axis=1).mean())
    assert car.least_fitting[0]["frame"] == str(check.objects.best_bev.argmin())
    assert (
        sum(band["objects"] for band in car.by_distance)
        == sum(b["objects"] for b in car.by_yaw)
        == 60
    )


def test_each_fault_gives_its_finding_alone(rng):
    assert not findings(cars(rng))
    mixed = np.vstack([cars(rng), cars(rng, 200, (10, 2.6, 3.2))])
    for kind, found, words in [
        ("height", findings(cars(rng, bottom=-2.7)), "0.92 m too high"),
        ("size", findings(cars(rng, size=(6, 2.5, 1.56))), "wrong size"),
        ("cell", findings(cars(rng), stride=8), "1.28 m cell is too coarse"),
        ("range", findings(cars(rng, x=(-20, 60))), "their x is outside 0 to 69.12"),
        ("yaw", findings(cars(rng, yaws=0.6)), "turned too far"),
        ("size_groups", findings(mixed), "two size groups: 67% near 3.9"),
        ("direction_edge", findings(cars(rng), coding={"direction_offset": 0}), "100% of the"),
        (
            "duplicates",
            findings(cars(rng).repeat(2, axis=0), [k // 2 for k in range(800)]),
            ": 400,",
        ),
        ("empty_boxes", findings(np.vstack([cars(rng), [5, 0, 0, 0, 1, 1, 0]])), "in frame 400"),
    ]:
        assert list(found) == [kind] and words in found[kind].problem
    assert findings(cars(rng, yaws=90))["convention"].declare == {"yaw_units": "degrees"}


def test_known_values_on_kitti(shared):
    check = la.check_anchors(
        "openpcdet-kitti-second", la.read_dataset(shared / "data/kitti", "val")
    )
    people = check.classes["Pedestrian"]
    assert (people.reach, people.best_3d_iou) == pytest.approx((0.617, 0.215), abs=0.003)
    assert "Pedestrian: the anchor is 0.91 m too high" in check.findings[0].problem
    assert "convention" not in {finding.kind for finding in check.findings}


def test_a_car_anchor_on_boats(shared):
    config = {
        "format": 1,
        "range": {"x": [-401.6, 401.6], "y": [-566.4, 566.4], "z": [-30, 30]},
        "voxel_size": [25.1, 35.4, 60],
        "stride": 8,
        "classes": {"boat": {"sizes": [CAR], "bottom_z": -1.78}},
    }
    check = la.check_anchors(config, la.read_dataset(shared / "data/boats"))
    kinds = [finding.kind for finding in check.findings if finding.kind != "intensity"]
    assert kinds[0] == "constant_yaw" and set(kinds[1:3]) == {"size", "cell"}


def test_command(run, tmp_path, rng):
    name = "[red]Tram\x1b[0m"
    la.write_dataset(
        la.Dataset(cars(rng, 50), ["Car"] * 49 + [name], range(50)), tmp_path / "l.csv"
    )
    command = "check", tmp_path / "l.csv", "--config", "kitti"
    status, out, _ = run(*command)
    assert status == 0 and "100.0%" in out and r"[red]Tram\x1b[0m 1" in out
    result = json.loads(run(*command, "--json")[1])
    assert result["classes"]["Car"]["objects"] == 49 and result["outside_config"] == {name: 1}
    assert run(*command, "--fail-under", 99)[0] == 0 and run(*command, "--strict")[0] == 1
    assert run(*command[:3], "openpcdet-waymo-pointpillars", "--fail-under", 1)[0] == 1
    status, out, err = run("check", tmp_path / "none", "--config", "kitti")
    assert (status, out) == (2, "") and "none: No such file" in err
