"""Public samples, against their known values."""

import numpy as np
import pyarrow.feather
import pytest

import lidaranchors as la
from tests.twins import angle_gap


@pytest.fixture
def data(shared):
    return shared / "data"


def test_kitti(data, kitti):
    for split, frames, counts in [
        ("train", 3712, [14357, 2207, 734]),
        ("val", 3769, [14385, 2280, 893]),
    ]:
        part = la.read_dataset(data / "kitti", split)
        assert len(part) == frames
        assert [part.counts()[name] for name in ("Car", "Pedestrian", "Cyclist")] == counts
    cars = kitti.boxes[kitti.classes_in(la.load_config("kitti")) == 0]
    np.testing.assert_allclose(cars[:, 3:6].mean(axis=0), [3.884, 1.629, 1.526], atol=1e-3)
    outside = kitti.counts_outside(la.load_config("kitti"))
    assert set(outside) == {"Van", "Truck", "Tram", "Misc", "Person_sitting"}


def test_results_take_the_labels_calibration(data, kitti):
    bare = la.read_dataset(data / "kitti_pointgnn")
    assert len(bare) == 3769 and not isinstance(bare, la.Dataset)
    with pytest.raises(ValueError, match="calibration=labels"):
        la.check_anchors("kitti", bare)
    placed = bare.with_calibration(kitti)
    assert (np.diff(placed.starts) == 0).sum() == 266 and 187 <= round(placed.scores.max()) <= 188
    for source in (kitti, data / "kitti"):
        found = la.read_dataset(data / "kitti_pointgnn/data", calibration=source)["000008"]
        assert np.median(la.iou_3d(kitti["000008"].boxes, found.boxes).max(axis=1)) > 0.75


def test_argoverse2(data):
    dataset = la.read_dataset(data / "argoverse2")
    frame = dataset["315973157959879000"]
    counts = la.count_points(frame.points(), frame.boxes)
    assert len(dataset.boxes) == 18_620 and len(counts) == 47 and counts.sum() == 17_972
    assert np.array_equal(counts, frame.point_counts)


def test_nuscenes_tables_and_infos_agree(data):
    (tables,), (infos,) = (
        la.read_dataset(data / p) for p in ("nuscenes", "infos/mmdet3d_nuscenes.pkl")
    )
    expected = [18.4144, 59.5160, 0.7696, 0.669, 0.621, 1.642, 3.124]
    np.testing.assert_allclose([tables.boxes[0, :7], infos.boxes[0, :7]], [expected] * 2, atol=1e-3)
    assert (tables.id, len(infos.boxes), infos.names[0]) == (infos.id, 69, "pedestrian")
    assert tables.points().shape == (34_688, 5)
    assert la.count_points(tables.points(), tables.boxes)[0] == 1


def test_kitti_infos(data, kitti):
    (frame,) = la.read_dataset(data / "infos/mmdet3d_kitti.pkl")
    assert frame.names.tolist() == kitti[frame.id].names.tolist()
    np.testing.assert_allclose(frame.boxes, kitti["000008"].boxes, atol=1e-4)


def test_lyft(data):
    (frame,) = la.read_dataset(data / "lyft")
    assert frame.names.tolist() == ["car"] * 4 and np.abs(frame.boxes[:, :2]).max() < 80
    np.testing.assert_allclose(frame.boxes[0, 3:6], [4.495, 2.046, 1.849])


def test_boats(data):
    boats = la.read_dataset(data / "boats")
    assert (len(boats), len(boats.boxes)) == (362, 640)
    files = sorted((data / "boats/labels").iterdir())
    plain = np.vstack([np.loadtxt(file, usecols=range(7), ndmin=2) for file in files])
    assert np.array_equal(boats.boxes, plain)
    np.testing.assert_allclose(boats.boxes[:, 3:].mean(axis=0), [36.28, 8.95, 14.82, 0], atol=0.005)
    assert boats["000100"].points().dtype == np.float64


def test_labelcloud(data):
    (frame,) = la.read_dataset(data / "labelcloud/centroid")
    assert angle_gap(frame.boxes[0, 6], np.radians(235)) < 1e-12
    empty, filled = la.read_dataset(data / "labelcloud/vertices")
    assert empty.boxes.shape == (0, 7)
    expected = [0.17187324, -0.22966721, -1.4758222, 1.5, 0.31, 0.09, 0]
    np.testing.assert_allclose(filled.boxes[1], expected, atol=1e-7)


@pytest.mark.parametrize("name", ["kitti", "boats", "sustechpoints", "labelcloud/centroid"])
def test_boxes_hold_their_points(data, name):
    frames = [frame for frame in la.read_dataset(data / name) if frame.has_points]
    counts = np.concatenate([la.count_points(frame.points(), frame.boxes) for frame in frames])
    assert (counts > 0).mean() > 0.9 and np.median(counts) > 10


@pytest.mark.parametrize(
    ("name", "shape", "dtype"),
    [
        ("points/room_scan1.pcd", (112_586, 3), "f4"),
        ("points/lamppost.pcd", (1771, 3), "f4"),
        ("points/ascii_multi_count.pcd", (8, 4), "f4"),
        ("points/binary_compressed_organized.pcd", (8, 4), "f4"),
        ("points/simple.las", (1065, 4), "f8"),
        ("points/simple.laz", (1065, 4), "f8"),
        ("sustechpoints/lidar/000965.pcd", (66_781, 4), "f4"),
        ("labelcloud/centroid/pointclouds/exemplary.ply", (86_357, 3), "f8"),
    ],
)
def test_sweeps_whole_and_cut_short(data, tmp_path, name, shape, dtype):
    points = la.read_points(data / name)
    assert (points.shape, points.dtype) == (shape, dtype)
    content, cut = (data / name).read_bytes().rstrip(b"\0"), tmp_path / (data / name).name
    cut.write_bytes(content[: len(content) * 9 // 10])
    with pytest.raises(ValueError, match=cut.name):
        la.read_points(cut)


def test_the_width_of_a_bin_file_is_read_from_its_values(data, tmp_path, rng):
    five = la.read_dataset(data / "nuscenes")[0].points()[:34_680]
    for order in (slice(None), rng.permutation(len(five))):
        for points in (five[order], five[order, :4]):
            points.tofile(tmp_path / "a.bin")
            assert np.array_equal(la.read_points(tmp_path / "a.bin"), points)


def test_what_the_formats_carry(data, kitti):
    sizes = np.loadtxt(data / "kitti/image_sizes.txt", int)[:, 1:]
    assert np.array_equal(kitti.image_sizes, sizes) and kitti.labelled_area == "camera"
    cropped = la.read_dataset(data / "kitti_sweeps")[0]
    assert cropped.in_labelled_area(cropped.points()).mean() > 0.99
    assert 0.1 < kitti["000010"].in_labelled_area(kitti["000010"].points()).mean() < 0.3

    tables, infos = (la.read_dataset(data / p) for p in ("nuscenes", "infos/mmdet3d_nuscenes.pkl"))
    np.testing.assert_allclose(tables.world_from_lidar, infos.world_from_lidar, atol=1e-4)
    assert tables.timestamps == pytest.approx(infos.timestamps, abs=1e-6)
    assert la.read_dataset(data / "sustechpoints").track_ids[:2].tolist() == ["4", "8"]


def test_an_argoverse_table_under_another_name(data, tmp_path):
    log = next((data / "argoverse2").glob("adcf*"))
    labels, table = la.read_dataset(log), pyarrow.feather.read_table(log / "annotations.feather")
    for title, value in (("log_id", log.name), ("score", 0.5)):
        table = table.append_column(title, [[value] * len(table)])
    pyarrow.feather.write_feather(table, tmp_path / "found.feather")
    found = la.read_dataset(tmp_path / "found.feather")
    assert found.ids == labels.ids and np.array_equal(found.track_ids, labels.track_ids)
    assert la.evaluate(labels, found).metrics["mean"]["ap_3d"] == 100


def test_sweeps_that_were_once_misread(shared):
    folder = shared / "faults/input"
    for name, shape in (("four_floats_refused", (2000, 4)), ("seven_floats", (300, 7))):
        assert la.read_dataset(folder / name)[0].points().shape == shape
    assert la.read_points(folder / "four_floats.pcd.bin").shape == (5000, 4)
    assert la.read_points(folder / "bracket_in_field.pcd")[1].tolist() == [5, 6, 7, 9]


def test_every_real_sweep_tells_its_width_alone(data):
    for path in (data / "kitti_sweeps/training/velodyne").iterdir():
        assert la.read_points(path).shape == (path.stat().st_size // 16, 4)


def test_the_commands_need_no_option_for_six_floats(data, tmp_path, run, rng):
    source, copy = data / "kitti_sweeps", tmp_path / "wide"
    (copy / "training/velodyne").mkdir(parents=True)
    for name in ("training/label_2", "training/calib", "ImageSets"):
        (copy / name).symlink_to(source / name)
    for frame in la.read_dataset(source):
        wide = np.hstack([frame.points(), rng.random((len(frame.points()), 2), "f4")])
        wide.tofile(copy / f"training/velodyne/{frame.id}.bin")
    assert np.array_equal(la.read_dataset(copy)[-1].points(), wide)
    for command in (
        lambda path: ["check", path, "--config", "kitti", "--json"],
        lambda path: ["fit", path, "--config", "kitti", "--output", tmp_path / "a.yaml", "--force"],
        lambda path: ["view", path, "--bev", "--output", tmp_path / "a.png"],
        lambda path: ["eval", path, data / "kitti_pointgnn"],
    ):
        first, second = run(*command(source)), run(*command(copy))
        assert first[0] == 0 and first[:2] == second[:2]


def test_check_notices_mmdet3ds_custom_layout(data, tmp_path):
    labels = la.read_dataset(data / "kitti_sweeps")
    lowered = labels.replace(boxes=la.convert_boxes(labels.boxes, target="mmdet3d"))
    la.write_dataset(lowered, tmp_path, "openpcdet")
    (tmp_path / "points").symlink_to(data / "kitti_sweeps/training/velodyne")
    first = la.check_anchors("kitti", la.read_dataset(tmp_path)).findings[0]
    (tmp_path / "dataset.yaml").write_text(first.fix.partition(":\n")[2])
    np.testing.assert_allclose(la.read_dataset(tmp_path).boxes, labels.boxes, atol=1e-12)
