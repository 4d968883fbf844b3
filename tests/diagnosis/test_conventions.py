import numpy as np
import pytest

import lidaranchors as la
from lidaranchors.datasets.convention import Convention
from lidaranchors.datasets.simulator import Population

from .slips import PAIRS, SLIPS, paste, same_boxes, save_labels, save_sweeps

YARD = {"Hauler": Population((9, 2.6, 3.4), 8), "Cart": Population((2.4, 1.1, 1.7), 12)}


def with_sweeps(dataset):
    return dataset.select([k for k, name in enumerate(dataset.ids) if name in dataset.sweeps])


def simulated(count, **site):
    scenes = (la.simulate_scene(seed, azimuth_steps=1024, **site) for seed in range(count))
    return la.Dataset.from_frames(scenes)


@pytest.fixture(scope="module")
def sources(shared):
    names = "kitti_sweeps", "argoverse2", "sustechpoints"
    real = {name: with_sweeps(la.read_dataset(shared / "data" / name)) for name in names}
    return real | {"street": simulated(100), "yard": simulated(5, fleet=YARD, sensor_height=4)}


@pytest.mark.parametrize(
    ("source", "frames"),
    [
        ("kitti_sweeps", 5),
        ("kitti_sweeps", 100),
        ("argoverse2", 1),
        ("sustechpoints", 1),
        ("street", 5),
        ("yard", 5),
    ],
)
def test_slips_and_pairs_are_named_first_and_undone(sources, tmp_path, rng, source, frames):
    good = sources[source].select(rng.choice(len(sources[source]), frames, replace=False))
    truth, failed = good.boxes[:, :7], []
    cases = SLIPS | {name: PAIRS[name] for name in rng.choice(list(PAIRS), 19, replace=False)}
    save_sweeps(good, tmp_path)
    for name, slip in cases.items():
        slipped = save_labels(good, slip(truth), tmp_path)
        findings = la.check_labels(slipped).findings
        if findings and findings[0].kind in ("convention", "units"):
            paste(findings[0], tmp_path)
        if not same_boxes(la.read_dataset(tmp_path, slipped.ids).boxes, truth):
            failed.append(name)
    assert len(failed) <= 0.05 * len(cases), failed


def test_clean_data_raises_no_alarm(sources, shared):
    for name, dataset in sources.items():
        fives = [dataset[k : k + 5] for k in range(0, len(dataset), 5)]
        for part in (dataset, dataset[:100], dataset[::43], *fives):
            for points in (True, False):
                assert not la.check_labels(part, points=points).findings, (name, part.ids)
    for name in ("kitti", "argoverse2"):
        assert not la.check_labels(la.read_dataset(shared / "data" / name), points=False).findings


@pytest.mark.parametrize(
    "name",
    ["z at the bottom", "z at the top", "half sizes", "sizes (5, 4, 3)", "degrees", "mm", "ft"],
)
def test_labels_alone_show_these(kitti, name):
    slipped = kitti.replace(boxes=SLIPS[name](kitti.boxes))
    check = la.check_anchors("kitti", slipped, points=False)
    assert same_boxes(Convention(**check.findings[0].declare).to_ours(slipped.boxes), kitti.boxes)
    assert not {"height", "size"} & {finding.kind for finding in check.findings}


def test_velocities_show_the_heading(rng):
    boxes = simulated(2).boxes
    velocities = 5 * np.column_stack([np.cos(boxes[:, 6]), np.sin(boxes[:, 6])])
    slipped = np.c_[SLIPS["clockwise from -y"](boxes), velocities]
    (finding,) = la.check_labels(
        la.Dataset(slipped, ["a"] * len(boxes), range(len(boxes)))
    ).findings
    assert finding.declare == {"yaw_clockwise": True, "yaw_zero_deg": -90}


def test_cars_show_which_end_is_the_front(sources):
    good = sources["kitti_sweeps"][::8]
    backwards = good.replace(boxes=good.boxes + np.eye(7)[6] * np.pi)
    assert la.check_labels(backwards).findings[0].declare == {"yaw_zero_deg": 180}


@pytest.mark.parametrize(
    ("offset", "kind"),
    [((0.94, 0, 1.84), "convention"), ((500_000, 5_600_000, 280), "world_frame")],
)
def test_labels_in_another_frame_are_moved_back(sources, offset, kind):
    good = sources["kitti_sweeps"][::10]
    (finding,) = la.check_labels(good.replace(boxes=good.boxes + np.r_[offset, [0] * 4])).findings
    assert finding.kind == kind and list(finding.declare) == ["origin"]
    np.testing.assert_allclose(finding.declare["origin"], offset, rtol=0, atol=0.15)


def test_sweeps_in_millimetres_or_on_a_map(tmp_path):
    good = simulated(3)
    for name, times, plus in (("mm", 1000, 0), ("map", 1, [4e5, 5e6, 0])):
        sweeps = {f.id: f.points()[:, :3].astype(float) * times + plus for f in good}
        save_sweeps(good.replace(points=sweeps), tmp_path / name)
        boxes = np.c_[
            good.boxes[:, :3] * times + plus, good.boxes[:, 3:6] * times, good.boxes[:, 6]
        ]
        (finding,) = la.check_labels(save_labels(good, boxes, tmp_path / name)).findings
        paste(finding, tmp_path / name)
        mended = la.read_dataset(tmp_path / name)
        assert np.abs(mended.boxes).max() < 60 and not la.check_labels(mended).findings
        assert la.count_points(mended[0].points(), mended[0].boxes).min() >= 4


def test_advice_replaces_a_wrong_declaration(tmp_path):
    good = simulated(3)
    save_sweeps(good, tmp_path)
    save_labels(good, SLIPS["z at the bottom"](good.boxes), tmp_path)
    (tmp_path / "dataset.yaml").write_text("z: top\nhalf_sizes: true\n")
    (finding,) = la.check_labels(la.read_dataset(tmp_path)).findings
    assert finding.declare == {"z": "bottom", "half_sizes": False}
    assert "in place of its z and half_sizes" in finding.fix


@pytest.mark.parametrize(
    "spoil",
    [
        lambda h, w, length, x, y, z, ry: (length, w, h, x, y, z, ry),
        lambda h, w, length, x, y, z, ry: (h, w, length, x, y - h / 2, z, -ry - np.pi / 2),
        lambda h, w, length, x, y, z, ry: (h, w, length, x, y, z, np.degrees(ry)),
    ],
)
def test_kittis_lines_in_the_cameras_frame(shared, tmp_path, spoil):
    source = shared / "data/kitti_sweeps"
    good = la.read_dataset(source)[::10]
    (tmp_path / "label_2").mkdir()
    for name in ("calib", "velodyne"):
        (tmp_path / name).symlink_to(source / "training" / name)
    for frame in good:
        rows = zip(frame.names, good.camera_boxes[frame.rows, 1:], strict=True)
        lines = [f"{n} 0 0 0 0 0 9 9 {' '.join(map(str, spoil(*row)))}\n" for n, row in rows]
        (tmp_path / f"label_2/{frame.id}.txt").write_text("".join(lines))
    paste(la.check_labels(la.read_dataset(tmp_path)).findings[0], tmp_path)
    mended = la.read_dataset(tmp_path).boxes
    assert same_boxes(mended, good.boxes) and np.cos(mended[:, 6] - good.boxes[:, 6]).min() > 0


def test_labels_of_other_sweeps_are_no_convention(sources):
    good = sources["kitti_sweeps"][::9]
    shuffled = dict(
        zip(good.ids, [good.sweeps[name] for name in np.roll(good.ids, 7)], strict=True)
    )
    check = la.check_anchors("kitti", good.replace(points=shuffled))
    assert check.findings[0].kind == "no_points" and "belongs to the sweep" in check.findings[0].fix
