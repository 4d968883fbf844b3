"""Public samples, against their known values."""

import numpy as np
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
    assert len(bare) == 3769 and (np.diff(bare.starts) == 0).sum() == 266
    assert 187 <= round(bare.scores.max()) <= 188
    with pytest.raises(ValueError, match="calibration=labels"):
        _ = bare[0].boxes
    for source in (kitti, data / "kitti"):
        found = la.read_dataset(data / "kitti_pointgnn/data", calibration=source)["000008"]
        assert np.median(la.iou_3d(kitti["000008"].boxes, found.boxes).max(axis=1)) > 0.75


def test_argoverse2(data):
    dataset = la.read_dataset(data / "argoverse2")
    frame = dataset["315973157959879000"]
    counts = la.count_points(frame.points(), frame.boxes)
    assert len(dataset.boxes) == 18_620 and len(counts) == 47 and counts.sum() == 17_972
    assert np.array_equal(counts, dataset.box_data["point_count"][frame.rows])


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
