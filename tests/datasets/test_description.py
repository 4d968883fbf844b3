"""`dataset.yaml`."""

import json
import math

import numpy as np
import pytest

import lidaranchors as la
from tests.datasets.samples import BOX, CALIBRATION, CUSTOM, KITTI, TABLE, follow_advice, write
from tests.twins import angle_gap

X, Y, Z, L, W, H, YAW = BOX


def lines(*numbers):
    return {"labels/a.txt": " ".join(map(str, numbers)) + " Car\n"}


@pytest.mark.parametrize(
    ("declared", "stated"),
    [
        ("z: bottom", (X, Y, Z - H / 2, L, W, H, YAW)),
        ("Z: Top\nhalf_sizes: true", (X, Y, Z + H / 2, L / 2, W / 2, H / 2, YAW)),
        ("sizes: [h, l, w]\nz: bottom", (X, Y, Z - H / 2, H, L, W, YAW)),
        ("units: millimetres", (*(1000 * value for value in BOX[:6]), YAW)),
        ("yaw_units: degrees", (*BOX[:6], math.degrees(YAW))),
        ("yaw_clockwise: true\nyaw_zero_deg: -90", (*BOX[:6], -YAW - math.pi / 2)),
        ("axes: [x, -y, z]", (X, -Y, Z, L, W, H, -YAW)),
        ("axes: [y, -x, z]", (-Y, X, Z, L, W, H, YAW + math.pi / 2)),
        (  # a camera's frame, as KITTI has it
            "axes: [z, -x, -y]\nz: bottom\nyaw_clockwise: true",
            (-Y, H / 2 - Z, X, L, W, H, -YAW - math.pi / 2),
        ),
    ],
)
def test_conventions(tmp_path, declared, stated):
    write(tmp_path, lines(*stated) | {"dataset.yaml": f"format: 1\n{declared}"})
    for path in (tmp_path, tmp_path / "dataset.yaml", tmp_path / "labels"):
        (box,) = la.read_dataset(path).boxes
        np.testing.assert_allclose(box[:6], BOX[:6], atol=1e-12)
        assert angle_gap(box[6], YAW) < 1e-12


def test_velocity_follows_the_axes_and_the_unit(tmp_path):
    declared = "columns: [x, y, z, length, width, height, yaw, vx, vy, name]\nunits: cm\n"
    write(tmp_path, lines(*BOX, 100, 200) | {"dataset.yaml": declared + "axes: [y, -x, z]"})
    assert la.read_dataset(tmp_path).boxes[0, 7:].tolist() == [2, -1]


def test_a_table_with_sweeps_merges_and_an_area(tmp_path):
    table = "scan;kind;x;y;z;l;w;h;angle (deg)\n7;Van;9;0;0;4;2;1;90\n8.bin;bus.bendy;9;0;0;4;2;1;0"
    declared = """
        labels: boxes.csv
        columns: {name: kind, yaw: Angle (deg)}
        sweeps: raw\\clouds
        point_columns: [intensity, _, x, y, z]
        point_type: [uint8, uint16, float64, float64, float64]
        point_units: mm
        classes: {Car: [van], Bus: bus.*}
        labelled_area: {x: [0, 50], y: [-10, 10]}
    """
    write(tmp_path, {"boxes.csv": table, "dataset.yaml": declared, "raw/clouds/.keep": ""})
    for name in ("0007.bin", "8.bin"):
        np.array([(200, 5, 1e3, 2e3, 3e3)], "u1,u2,f8,f8,f8").tofile(tmp_path / "raw/clouds" / name)
    for path in (tmp_path, tmp_path / "boxes.csv"):
        dataset = la.read_dataset(path)
        assert dataset.names.tolist() == ["Car", "Bus"] and dataset.boxes[0, 6] == math.pi / 2
        assert [frame.points().tolist() for frame in dataset] == [[[1, 2, 3, 200]]] * 2
        assert dataset[0].in_labelled_area([[9, 0, 0], [9, 11, 0]]).tolist() == [True, False]
    for path in ("raw/clouds", "raw/clouds/8.bin"):
        assert la.read_dataset(tmp_path / path)["8"].points().tolist() == [[1, 2, 3, 200]]


def test_it_holds_only_for_the_labels_that_it_means(tmp_path):
    write(tmp_path, CUSTOM | TABLE | {"dataset.yaml": "z: bottom"})
    write(tmp_path / "found", CUSTOM)
    heights = [la.read_dataset(tmp_path / name).boxes[0, 2] for name in ("", "t.csv", "found")]
    assert heights == [Z + H / 2, Z, Z]

    alone = write(tmp_path / "alone", TABLE | {"dataset.yaml": "z: bottom\n"})
    follow_advice(lambda: la.read_dataset(alone))
    assert la.read_dataset(alone).boxes[0, 2] == Z + H / 2
    write(
        alone.parent,
        {
            "other.csv": TABLE["t.csv"]
            .replace("name", "class,label")
            .replace("a,", "a,1,")
            .replace("b,", "b,,")
        },
    )
    assert "other.csv.yaml" in follow_advice(lambda: la.read_dataset(alone.parent / "other.csv"))
    assert la.read_dataset(alone.parent / "other.csv.yaml").boxes[0, 2] == Z


def test_a_file_of_yolos_is_not_ours(tmp_path):
    write(tmp_path, CUSTOM | {"dataset.yaml": "train: images\nnames: [Car]"})
    assert la.read_dataset(tmp_path).boxes[0].tolist() == BOX


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ("format: 2", "needs a newer lidaranchors"),
        ("format: kitti", "write `layout: kitti`"),
        ("point_colums: 6", "did you mean 'point_columns'"),
        ("point_columns: [x, y]", "point_columns: give a number"),
        ("z: bottom\nz: top", "line 2: the key 'z' is repeated"),
        ("axes: [x, -x, z]", "axes must name x, y and z once each"),
        ("sweeps: nowhere", "sweeps is 'nowhere', but there is no"),
        ("sweeps: labels", "no frame .* is among the sweeps"),
        ("image_size: {width: 9, height: 9}", "image_size has no meaning"),
        ("columns: [x, y, z]", "columns must list a line's fields"),
        ("classes: {Car: Van, Truck: van}", "'van' is in both"),
        ("labelled_area: camera", "no calibration"),
        ("labelled_area: [[0, 0], [1, 1], [1, 0], [0, 1]]", "Self-intersection"),
        ("layout: coco", "layout must be one of"),
        ("voxel_size: [1, 1, 1]", "a config of anchors"),
    ],
)
def test_mistakes_are_named(tmp_path, declared, message):
    with pytest.raises(ValueError, match=f"dataset.yaml.*{message}"):
        la.read_dataset(write(tmp_path, CUSTOM | {"dataset.yaml": declared}))


IN_LIDAR_FRAME = f"Car 0 0 0 0 0 50 50 {H} {W} {L} {X} {Y} {Z} {YAW}\n"
IDENTITY = CALIBRATION.replace("0 -1 0 0 0 0 -1 -0.5 1 0 0 -0.25", "1 0 0 0 0 1 0 0 0 0 1 0")


@pytest.mark.parametrize(
    "files",
    [
        {"label/a.txt": IN_LIDAR_FRAME},
        {"label_2/a.txt": IN_LIDAR_FRAME, "calib/a.txt": IDENTITY},
        {
            "label_2/a.txt": IN_LIDAR_FRAME,
            "calib/a.txt": CALIBRATION.replace("0 -1 0 0", "0 1 0 0"),
        },
        {"labels/a.txt": "Car " + " ".join(map(str, BOX))},
        {"labels/a.txt": "0 " + " ".join(map(str, BOX))},
        {"labels/a.txt": " ".join(map(str, BOX))},
        {"labels/a.txt": " ".join(map(str, [*BOX, 0.91]))},
        {"boxes.csv": TABLE["t.csv"]},
    ],
)
def test_a_refusal_prints_the_lines_that_mend_it(tmp_path, files):
    write(tmp_path, files | {"lidar/.keep": ""})
    follow_advice(lambda: la.read_dataset(tmp_path))
    assert la.read_dataset(tmp_path).boxes[0].tolist() == BOX


def test_a_class_that_could_be_first_or_last(tmp_path):
    write(tmp_path, {"labels/a.txt": "1 10.5 2 0.5 4 2 1.5 0\n"})
    assert "first number or the last" in follow_advice(lambda: la.read_dataset(tmp_path))
    (frame,) = la.read_dataset(tmp_path)
    assert (frame.names.tolist(), frame.boxes.tolist()) == (["1"], [[10.5, 2, 0.5, 4, 2, 1.5, 0]])


def test_sweeps_of_another_type_are_refused_with_the_lines(tmp_path):
    points = la.simulate_scene(0).points()[:4000].astype("f8")
    write(tmp_path, CUSTOM | {"points/.keep": ""})
    points.tofile(tmp_path / "points/a.bin")
    follow_advice(lambda: la.read_dataset(tmp_path)[0].points())
    assert np.array_equal(la.read_dataset(tmp_path)[0].points(), points)


@pytest.mark.parametrize("dialect", ["kitti", "kitti_untransformed"])
def test_labelclouds_kitti_lines_come_as_drawn(tmp_path, dialect):
    # What its export writes for a box at (10, 2, -1) with a heading of 0.3.
    place = "10 2 -1 0.3" if dialect != "kitti" else f"-2 1.25 9.75 {math.pi / 2 - 0.3}"
    files = {"labels/a.txt": f"Car 0 0 0 0 0 0 0 1.5 2 4 {place}\n", "calib/a.txt": CALIBRATION}
    write(tmp_path, files | {"labels/_classes.json": json.dumps({"format": dialect})})
    np.testing.assert_allclose(la.read_dataset(tmp_path).boxes, [[10, 2, -1, 4, 2, 1.5, 0.3]])


def test_a_leaning_camera_is_not_applied_in_silence(tmp_path, run):
    leaning = CALIBRATION.replace("1 0 0 0 1 0 0 0 1", "1 0 0 0 .96 -.28 0 .28 .96")
    write(tmp_path, KITTI | {"training/calib/a.txt": leaning})
    with pytest.warns(UserWarning, match="a.txt: the camera is tilted by 16 degrees"):
        status, out, _ = la.read_dataset(tmp_path) and run("check", tmp_path, "--config", "kitti")
    assert status == 0 and "tilted by over 15 degrees" in out


def test_unlabelled_sweeps(tmp_path, run):
    write(tmp_path, KITTI | {"ImageSets/test.txt": "a", "testing/velodyne/.keep": ""})
    points = la.simulate_scene(0).points()[:2000]
    points.tofile(tmp_path / "testing/velodyne/a.bin")
    for path, split in (("testing/velodyne", None), ("testing", None), ("", "test")):
        (frame,) = la.read_dataset(tmp_path / path, split)
        assert frame.id == "a" and len(frame.boxes) == 0 and np.array_equal(frame.points(), points)
    assert run("view", tmp_path / "testing", "--bev", "--output", tmp_path / "a.png")[0] == 0
    write(tmp_path, {"testing/ann/a.json": '{"figures": []}'})
    with pytest.raises(ValueError, match="not a layout of labels"):
        la.read_dataset(tmp_path / "testing")
