import sys

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from PIL import Image

import lidaranchors as la
from lidaranchors import viz
from lidaranchors.viz import compose
from lidaranchors.viz.camera import HALF_VIEW, Camera
from tests.processes import ROOT, python

BOXES = np.array(
    [
        [12, 5, -1, 3.9, 1.6, 1.56, 0],
        [15, -4, -1, 3.9, 1.6, 1.56, 0.8],
        [-4, 0, -1, 3.9, 1.6, 1.5, 0],
    ]
)


@pytest.fixture
def scene():
    frame = la.Dataset(BOXES, ["Car"] * 3, ["f"] * 3)[0]
    return viz.build_scene(frame, la.AnchorGrid("kitti"))


def has_colour(pixels, column, row, colour):
    patch = pixels[round(row) - 3 : round(row) + 4, round(column) - 3 : round(column) + 4, :3]
    return (np.abs(patch / 255 - to_rgb(colour)).max(axis=2) < 0.25).any()


def test_layers_are_the_targets(scene):
    targets = la.AnchorGrid("kitti").assign(BOXES, [0, 0, 0])
    counts = {layer.title: len(layer.boxes) for layer in scene.layers}
    assert counts["Positive anchor: Car"] == (targets.box_index == 0).sum()
    assert counts["Forced anchor"] == (targets.box_index == 1).sum()
    assert counts["Ignored anchor"] == len(targets.ignored)
    assert (counts["Label"], counts["Label with no anchor"]) == (2, 1)
    assert {layer.group for layer in scene.without(["car", "range"]).layers} == {"grid"}


def test_a_million_anchors_are_thinned():
    scene = viz.build_scene(np.zeros((1, 3)), la.AnchorGrid("openpcdet-waymo-pointpillars"))
    assert 500 < len(scene.layers[0].boxes) < 3000


@pytest.mark.parametrize("offset", [0, 5e6])
@pytest.mark.parametrize("from_above", [False, True])
def test_3d_boxes_appear_where_they_project(
    open3d, scene, tmp_path, monkeypatch, from_above, offset
):
    monkeypatch.setenv("DISPLAY", ":4242")
    labels = scene.without(["grid", "range", "positive", "forced", "ignored"])
    for layer in labels.layers:
        layer.boxes[:, :2] += offset
    viz.save_3d(labels, tmp_path / "a.png", size=(900, 600), from_above=from_above)
    pixels = np.asarray(Image.open(tmp_path / "a.png"))
    camera = Camera.framing(labels.subject(close=True), 1.5, from_above)
    for layer in labels.layers:
        seen = (la.corners(layer.boxes).reshape(-1, 3) - camera.target) @ camera.axes.T
        for right, up in seen[:, :2] / (camera.distance - seen[:, 2:]) / HALF_VIEW * 300:
            assert has_colour(pixels, 450 + right, 300 - up, layer.colour)
            assert not has_colour(pixels, 450 + right, 300 - up, compose.FORCED)


def test_bev_boxes_appear_where_they_lie(scene):
    axes = viz.draw_bev(scene)
    canvas = FigureCanvasAgg(axes.figure)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1]
    for box, colour in zip(
        la.corners(BOXES), [compose.LABEL] * 2 + [compose.NO_ANCHOR], strict=True
    ):
        assert all(has_colour(pixels, *at, colour) for at in axes.transData.transform(box[:4, :2]))
    assert axes.get_xlabel() == "x (m)"


def test_a_lone_object_is_shown_with_its_surroundings():
    frame = la.Dataset([[9, -2, 0, 1.2, 0.5, 1.8, 0]], ["Pedestrian"], ["a"])[0]
    axes = viz.draw_bev(viz.build_scene(frame))
    (left, right), (near, far) = axes.get_xlim(), axes.get_ylim()
    assert 0 < left < 6 and 12 < right < 18 and -11 < near < -4.5 and 0.5 < far < 7


def test_names_stay_text(tmp_path):
    names = ["$\\frac{$", "_hidden", "<script>alert(1)</script>"]
    dataset = la.Dataset(BOXES, names, ["$x^$"] * 3)
    viz.save_bev(viz.build_scene(dataset[0]), tmp_path / "a.png")
    legend = viz.draw_bev(viz.build_scene(dataset[0])).get_legend()
    assert {text.get_text().strip() for text in legend.get_texts()} == {f"{n} (1)" for n in names}
    viz.save_report(la.fit_anchors(dataset, generations=12), tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text()
    assert "<script" not in page and "<h2>&lt;script&gt;alert(1)" in page


def test_geometries(open3d, scene):
    cloud, *shapes = viz.to_open3d(scene)
    assert isinstance(cloud, open3d.geometry.PointCloud) and len(shapes) == len(scene.layers)


def test_commands(run, tmp_path, monkeypatch):
    frame = la.simulate_scene(2)
    la.write_dataset(frame.dataset, tmp_path / "set", "openpcdet")
    np.save(tmp_path / "sweep.npy", frame.points())
    for source in ("set", "sweep.npy"):
        picture = tmp_path / f"{source}.png"
        assert (
            run("view", tmp_path / source, "--config", "kitti", "--bev", "--output", picture)[0]
            == 0
        )
        assert np.asarray(Image.open(picture)).std() > 20
    assert (
        "there is no frame 'x'"
        in run("view", tmp_path / "set", "--frame", "x", "--output", picture)[2]
    )

    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    for display, words in [("", "there is no display"), (":4242", "does not answer")]:
        monkeypatch.setenv("DISPLAY", display)
        status, _, err = run("view", tmp_path / "set")
        assert status == 2 and words in err and "--output" in err

    run(
        "check",
        tmp_path / "set",
        "--config",
        "openpcdet-kitti-second",
        "--report",
        tmp_path / "r.html",
    )
    page = (tmp_path / "r.html").read_text()
    assert page.index("too high") < page.index("<table") < page.index("<img")
    assert page.count('src="data:image/png') == page.count("src=") == 3 and "href" not in page


def test_demo_without_a_display(open3d, tmp_path):
    python(ROOT / "demos/view_anchors.py", cwd=tmp_path, DISPLAY="", WAYLAND_DISPLAY="")
    assert np.asarray(Image.open(tmp_path / "lidaranchors-demo/viewer.png")).std() > 10


def test_every_class_has_a_colour_of_its_own():
    assert len({compose.class_colour(index) for index in range(100)}) == 100


def test_a_missing_system_library_is_named(tmp_path, monkeypatch):
    (tmp_path / "open3d.py").write_text("raise ImportError('libGL.so.1: cannot open it')")
    monkeypatch.delitem(sys.modules, "open3d", raising=False)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ImportError, match=r"^Open3D lacks libGL\.so\.1\. .* apt install libusb"):
        viz.to_open3d(viz.build_scene(np.zeros((1, 3))))
