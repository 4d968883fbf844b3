import json

import numpy as np
import pytest

import lidaranchors as la
from lidaranchors.kernels.waymo import match_as_they_come

NAMES = np.array(["", "Vehicle", "Pedestrian", "Sign", "Cyclist"])


def assert_as_recorded(metrics, file):
    ours = {}
    spans = "[0, 30)", "[30, 50)", "[50, +inf)"
    for name, own in metrics["classes"].items():
        parts = {f"OBJECT_TYPE_TYPE_{name.upper()}": own}
        for span, band in zip(spans, metrics["ranges"][name].values(), strict=True):
            parts[f"RANGE_TYPE_{name.upper()}_{span}"] = band
        for key, part in parts.items():
            ours |= {f"{key}_LEVEL_{k}": list(part[f"L{k}"].values()) for k in (1, 2)}
    theirs = json.loads(file.read_text())
    np.testing.assert_allclose([ours[key] for key in theirs], list(theirs.values()), atol=1e-5)


def test_waymos_own_sample(run, shared):
    folder = shared / "data/waymo"
    command = "eval", folder / "fake_ground_truths.bin", folder / "fake_predictions.bin"
    status, out, _ = run(*command, "--protocol", "waymo", "--json")
    assert status == 0
    assert_as_recorded(json.loads(out), folder / "fake_expected.json")
    assert "L2 APH" in run(*command, "--protocol", "waymo")[1]


@pytest.mark.parametrize("suffix", [".csv", ".bin"])
def test_crowds_through_files(shared, tmp_path, suffix):
    data = np.load(shared / "data/waymo/crowds.npz")
    sides = []
    for side, more in (("label", "point_counts"), ("detection", "scores")):
        carried = {more: data["scores" if more == "scores" else "label_points"]}
        names = NAMES[data[f"{side}_types"]]
        given = la.Dataset(data[f"{side}s"], names, data[f"{side}_frames"], **carried)
        path = tmp_path / f"{side}{suffix}"
        la.write_dataset(given, path, "table" if suffix == ".csv" else "waymo")
        sides.append(la.read_dataset(path))
        assert np.array_equal(sides[-1].boxes, given.boxes) and sides[-1].ids == given.ids
    metrics = la.evaluate(*sides, "waymo").metrics
    assert_as_recorded(metrics, shared / "data/waymo/crowds_expected.json")


def test_every_prefix_has_the_heaviest_matching(rng):
    from scipy.optimize import linear_sum_assignment

    for _ in range(300):
        weights = rng.integers(1, 9, (9, 6)) * (rng.random((9, 6)) < rng.random())
        rows, labels = np.nonzero(weights)
        starts, own = np.searchsorted(rows, np.arange(10)), weights[rows, labels]
        _, changes = match_as_they_come(starts, labels.copy(), own, np.arange(9), 6)
        totals = np.bincount(changes[:, 0], own[changes[:, 1]] * changes[:, 2], 9).cumsum()
        best = [
            part[linear_sum_assignment(part, True)].sum()
            for k in range(9)
            for part in [weights[: k + 1]]
        ]
        assert totals.tolist() == best


def test_zones_levels_and_frames_with_no_labels(tmp_path):
    car = [[10.0 * k, 0, 0, 4, 2, 1.5, 0] for k in (1, 2, 3, 4)]
    labels = la.Dataset(
        car[:2], ["Car"] * 2, ["a/1"] * 2, point_counts=[9, 9], difficulties=[-1, 2]
    )
    frames, zones = ["a/1", "a/1", "a/2"], [False, True, False]
    found = la.Dataset(
        [car[0], *car[2:]], ["Car"] * 3, frames, [0.5, 0.9, 0.9], in_no_label_zone=zones
    )
    assert "Car is Vehicle" in la.write_dataset(labels, tmp_path / "l.bin", "waymo")[0]
    la.write_dataset(found, tmp_path / "d.bin", "waymo")
    sides = [la.read_dataset(tmp_path / name) for name in ("l.bin", "d.bin")]
    vehicle = la.evaluate(*sides, "waymo").metrics["classes"]["Vehicle"]
    assert (vehicle["L1"]["ap"], vehicle["L2"]["ap"]) == pytest.approx((0.5, 0.25))

    (tmp_path / "d.bin").write_bytes((tmp_path / "d.bin").read_bytes()[:-9])
    with pytest.raises(ValueError, match="cut short"):
        la.read_dataset(tmp_path / "d.bin")
