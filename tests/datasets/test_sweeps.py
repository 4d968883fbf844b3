import itertools
import sys

import numpy as np
import pytest

import lidaranchors as la


@pytest.fixture(scope="module")
def points():
    return la.simulate_scene(0).points()[:6000]


def widened(points, width, rng):
    count = len(points)
    extras = [np.arange(count) % 64, np.zeros(count), rng.random(count), np.linspace(0, 0.1, count)]
    return np.column_stack([points, *(extras[k % 4] + k // 4 for k in range(width))])[
        :, :width
    ].astype("f4")


@pytest.mark.parametrize("width", [3, 4, 5, 6, 7, 9, 12])
def test_a_lone_bin_file_tells_its_width(tmp_path, points, rng, width):
    wide = widened(points, width, rng)
    for content in (wide, wide[rng.permutation(len(wide))], np.pad(wide, ((0, 9000), (0, 0)))):
        for path in (tmp_path / "a.bin", tmp_path / "a.pcd.bin"):
            content.tofile(path)
            assert np.array_equal(la.read_points(path), content)
            assert np.array_equal(la.read_points(path, columns=width), content)


def test_an_unclear_bin_file_is_refused(tmp_path, points):
    path = tmp_path / "a.bin"
    for content, message in [
        (points.tobytes()[:-20], "cut short"),
        (points.astype("f8"), "columns=4, dtype='float64'"),
        (points.astype("f8") * np.pi, "columns=4, dtype='float64'"),
        (points.astype("f2"), "columns=4, dtype='float16'"),
        (np.ones(6, "f4"), "neither the size nor the values"),
    ]:
        path.write_bytes(bytes(content))
        with pytest.raises(ValueError, match=message):
            la.read_points(path)
    assert la.read_points(path, columns=["intensity", "_", "x", "y", "z", "ring"]).shape == (1, 5)
    points.astype("f2").tofile(path)
    assert np.array_equal(la.read_points(path, dtype="float16"), points.astype("f2"))
    path.write_bytes(b"")
    assert la.read_points(path).shape == (0, 4)


@pytest.mark.parametrize(
    ("width", "step"),
    [*itertools.product([3, 4, 6, 8, 11, 16], [1, 2, 64]), (45, 1), (64, 1), (200, 1)],
)
def test_a_dozen_files_settle_the_width(tmp_path, points, rng, width, step):
    wide = widened(points, width, rng)
    sweeps = [wide[: step * count] for count in rng.choice(np.arange(30, 90), 12, replace=False)]
    for k, sweep in enumerate(sweeps):
        sweep.tofile(tmp_path / f"{k:02}.bin")
    for frame, sweep in zip(la.read_dataset(tmp_path), sweeps, strict=True):
        assert np.array_equal(frame.points(), sweep)


def test_sizes_settle_what_values_cannot_and_a_damaged_file_stands_alone(tmp_path, rng):
    for k in range(12):
        rng.random((400 + 4 * k + (k == 5), 6), "f4").tofile(tmp_path / f"{k:02}.bin")
    assert la.read_dataset(tmp_path)[0].points().shape == (400, 6)
    (tmp_path / "07.bin").write_bytes((tmp_path / "07.bin").read_bytes()[:-4])
    dataset = la.read_dataset(tmp_path)
    assert dataset[0].points().shape == (400, 6)
    with pytest.raises(ValueError, match="07.bin: .* cut short"):
        dataset[7].points()


PCD = "VERSION .7\nFIELDS Intensity x y z\nSIZE 4 8 8 8\nTYPE F F F F\nWIDTH 3\nDATA ascii\n"


def test_pcd_as_typed(tmp_path):
    text = PCD + "9\t5334600.125 2 3 \n\n0 nan nan nan\n7  4 5 6\n"
    (tmp_path / "a.PCD").write_bytes(("\ufeff" + text).replace("\n", "\r\n").encode())
    assert la.read_points(tmp_path / "a.PCD").tolist() == [[5334600.125, 2, 3, 9], [4, 5, 6, 7]]


def test_pcd_fields_with_units_and_counts(tmp_path):
    header = "FIELDS x[m] y z range[m] _ intensity\nSIZE 4 4 4 4 4 4\nTYPE F F F F F F\n"
    header += "COUNT 1 1 1 1 2 1\nWIDTH 2\nDATA binary\n"
    (tmp_path / "a.pcd").write_bytes(header.encode() + np.arange(14, dtype="f4").tobytes())
    assert la.read_points(tmp_path / "a.pcd").tolist() == [[0, 1, 2, 6], [7, 8, 9, 13]]
    chosen = la.read_points(tmp_path / "a.pcd", columns=["x", "y", "z", "range"])
    assert chosen[:, 3].tolist() == [3, 10]


@pytest.mark.parametrize("encoding", ["ascii", "binary", "binary_compressed"])
def test_pcd_encodings(tmp_path, points, encoding):
    pypcd4 = pytest.importorskip("pypcd4")
    pypcd4.PointCloud.from_xyzi_points(points).save(tmp_path / "a.pcd", pypcd4.Encoding(encoding))
    np.testing.assert_allclose(la.read_points(tmp_path / "a.pcd"), points, atol=1e-6)


def test_other_formats(tmp_path, points):
    laspy, plyfile = pytest.importorskip("laspy"), pytest.importorskip("plyfile")
    points = (points * [1, 1, 1, 100]).round()
    named = np.rec.fromarrays(points.T, names="x,y,z,intensity")
    np.save(tmp_path / "plain.npy", points)
    np.save(tmp_path / "named.npy", named)
    plyfile.PlyData([plyfile.PlyElement.describe(named, "vertex")]).write(tmp_path / "a.ply")
    cloud = laspy.create()
    cloud.x, cloud.y, cloud.z, cloud.intensity = points.T
    cloud.write(tmp_path / "a.laz")
    for path in tmp_path.iterdir():
        np.testing.assert_allclose(la.read_points(path), points, atol=1e-9)


def test_what_cannot_be_read(tmp_path, monkeypatch):
    np.save(tmp_path / "objects.npy", np.array([{}]))
    with pytest.raises(ValueError, match="objects.npy"):
        la.read_points(tmp_path / "objects.npy")
    with pytest.raises(ValueError, match="not a point cloud format"):
        la.read_points("a.jpg")
    monkeypatch.setitem(sys.modules, "laspy", None)
    (tmp_path / "a.las").touch()
    with pytest.raises(ImportError, match=r"pip install '\.\[formats\]'"):
        la.read_points(tmp_path / "a.las")


def test_a_file_that_differs_from_its_dataset_is_refused(tmp_path, points, rng):
    for k in range(20):
        widened(points[: 4000 + k], 5 if k == 4 else 4, rng).tofile(tmp_path / f"{k:02}.bin")
    dataset = la.read_dataset(tmp_path)
    assert dataset[5].points().shape == (4005, 4)
    with pytest.raises(ValueError, match="04.bin: seems to hold 5 .* other files 4"):
        dataset[4].points()


def test_types_are_named_or_refused(tmp_path, points):
    for dtype in ("int16", "int32"):
        (100 * points).astype(dtype).tofile(tmp_path / "a.bin")
        with pytest.raises(ValueError, match=f"columns=4, dtype='{dtype}'"):
            la.read_points(tmp_path / "a.bin")
    for dtype in (">f4", "flot"):
        with pytest.raises(ValueError, match="point_type"):
            la.read_points(tmp_path / "a.bin", columns=4, dtype=dtype)
