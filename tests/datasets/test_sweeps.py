import sys

import numpy as np
import pytest

import lidaranchors as la


@pytest.fixture(scope="module")
def points():
    return la.simulate_scene(0).points()[:6000]


def test_bin_never_guesses_wrong(tmp_path, points):
    path = tmp_path / "a.bin"
    for width in (3, 4, 5, 6):
        wide = np.hstack([points, points[:, 3:] + 7, points[:, 3:] - 9])[:, :width]
        wide.tofile(path)
        assert np.array_equal(la.read_points(path, columns=width), wide)
        if width in (4, 5):
            assert np.array_equal(la.read_points(path), wide)
        else:
            with pytest.raises(ValueError, match=f"seems to hold {width} floats"):
                la.read_points(path)
    for content, message in [
        (points.tobytes()[:-20], "cut short"),
        ((points / 3.0).astype("f8") * np.pi, "float32"),
    ]:
        path.write_bytes(bytes(content))
        with pytest.raises(ValueError, match=message):
            la.read_points(path)
    path.write_bytes(b"")
    assert la.read_points(path).shape == (0, 4)


PCD = "VERSION .7\nFIELDS Intensity x y z\nSIZE 4 8 8 8\nTYPE F F F F\nWIDTH 3\nDATA ascii\n"


def test_pcd_as_typed(tmp_path):
    text = PCD + "9\t5334600.125 2 3 \n\n0 nan nan nan\n7  4 5 6\n"
    (tmp_path / "a.PCD").write_bytes(("\ufeff" + text).replace("\n", "\r\n").encode())
    assert la.read_points(tmp_path / "a.PCD").tolist() == [[5334600.125, 2, 3, 9], [4, 5, 6, 7]]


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
