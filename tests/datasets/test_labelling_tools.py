"""CVAT, Supervisely, OpenLABEL, KITTI's tracks and TAO; and `convert`."""

import json
import math
import shutil
import time

import numpy as np
import pytest

import lidaranchors as la

from .samples import write

BOX = [10, 2, -1, 4, 2, 1.5, 0.5]


def points_held(dataset):
    return sum(la.count_points(f.points(), f.boxes).sum() for f in dataset if f.has_points)


def test_a_supervisely_episode(shared):
    for name in ("supervisely", "supervisely/LYFT", "supervisely/LYFT/annotation.json"):
        drive = la.read_dataset(shared / "data" / name)
        assert drive.counts() == {"car": 2952, "pedestrian": 50, "truck": 37}
        assert (len(drive), len(drive.sweeps), len(set(drive.track_ids))) == (125, 32, 54)
    assert points_held(drive) == 213_941
    cars = drive.boxes[drive.names == "car"]
    np.testing.assert_allclose(np.median(cars[:, 3:5], axis=0), [4.8, 1.9], atol=0.1)
    assert not la.check_labels(drive).causes  # so the cars face forward


def test_kittis_tracklets_and_tracking(shared):
    raw = la.read_dataset(shared / "data/kitti_raw")
    assert (len(raw), len(raw.boxes), len(set(raw.track_ids))) == (154, 717, 15)
    assert la.count_points(raw[0].points(), raw[0].boxes).tolist() == [1096, 853, 307]
    for name, count in (("0001", 3030), ("0012", 249)):
        assert len(la.read_dataset(shared / "data/kitti_tracking", [name]).boxes) == count
    tracking = la.read_dataset(shared / "data/kitti_tracking")
    frame = tracking["0001/000012"]
    assert la.count_points(frame.points(), frame.boxes).min() > 10
    assert not la.check_labels(tracking).causes
    assert len(set(frame.track_ids)) == len(frame.boxes) and len(tracking.sweeps) == 1
    assert la.evaluate(tracking, tracking, "kitti").metrics["Car"]["3d"]["R40"] == [100] * 3


def test_openlabels_samples(shared):
    road = la.read_dataset(shared / "data/openlabel/tumtraf")
    assert (len(road.boxes), points_held(road), road.timestamps[0] // 1) == (15, 625, 1646667310)
    rail = la.read_dataset(shared / "data/openlabel/osdar23")
    assert (len(rail), len(rail.boxes), rail.ids[0]) == (10, 151, "012_1631441453.299504000")


@pytest.mark.parametrize(
    ("name", "frames", "boxes"), [("kitti_raw", 3, 4), ("supervisely", 2, 3), ("datumaro_3d", 3, 1)]
)
@pytest.mark.filterwarnings("ignore:.*set upright")
def test_cvats_samples(shared, name, frames, boxes):
    for format in (None, "cvat"):
        dataset = la.read_dataset(shared / "data/cvat" / name, format=format)
        assert (len(dataset), len(dataset.sweeps), len(dataset.boxes)) == (frames, frames, boxes)


def tracklets(size, poses):
    items = "".join(
        f"<item><tx>10</tx><ty>2</ty><tz>{z}</tz><rx>0</rx><ry>0</ry><rz>0.5</rz>"
        f"<truncation>{truncation}</truncation></item>"
        for z, truncation in poses
    )
    return (
        '<?xml version="1.0"?><!DOCTYPE boost_serialization><boost_serialization><tracklets><item>'
        f"<objectType>Car</objectType>{size}<first_frame>1</first_frame><poses>{items}</poses>"
        "</item></tracklets></boost_serialization>"
    )


def cloud_labels(key, size, yaw):
    parts = {"position": BOX[:3], "dimensions": size, "rotation": (0, 0, yaw)}
    shape = {name: dict(zip("xyz", own, strict=True)) for name, own in parts.items()}
    figures = [{"objectKey": key, "geometryType": "cuboid_3d", "geometry": shape}]
    content = {"objects": [{"key": key, "classTitle": "Car"}], "figures": figures}
    return {"meta.json": "{}", "ds0/ann/a.pcd.json": json.dumps(content)}


def openlabel(values, system="lidar", **frame):
    turn = {"translation": [1, 0, 2], "quaternion": [0, 0, 0.5**0.5, 0.5**0.5]}
    cuboid = {"val": values, "coordinate_system": system}
    scene = {
        "coordinate_systems": {"lidar": {"parent": "base", "pose_wrt_parent": turn}, "base": {}},
        "objects": {"7": {"type": "Car"}},
        "frames": {"0": {"objects": {"7": {"object_data": {"cuboid": [cuboid]}}}, **frame}},
    }
    return {"a.json": json.dumps({"openlabel": scene})}


MOVED = {"src": "base", "dst": "map", "transform_src_to_dst": {"translation": [100, 0, 0]}}
MOVED["transform_src_to_dst"]["euler_angles"] = [0, 0, 0]
ONE_BOX = {
    "KITTI's tracklets": {"t.xml": tracklets("<h>1.5</h><w>2</w><l>4</l>", [(-1.75, 2)])},
    "CVAT's tracklets": {
        "t.xml": tracklets("<h>2</h><w>4</w><l>1.5</l>", [(-1, 0), (-1, 2)]),
        "frame_list.txt": "0 a\n1 b c\n2 d\n",
    },
    "Supervisely's own": cloud_labels("ab12", (2, 4, 1.5), 0.5 - math.pi / 2),
    "CVAT's Supervisely": cloud_labels("ab-12", (4, 2, 1.5), 0.5),
    "OpenLABEL, angles": openlabel([10, 2, -1, 0, 0, 0.5, 4, 2, 1.5]),
    "OpenLABEL, quaternion": openlabel(
        [10, 2, -1, 0, 0, math.sin(0.25), math.cos(0.25), 4, 2, 1.5]
    ),
    "OpenLABEL, on the vehicle": openlabel([-1, 10, 1, 0, 0, 0.5 + math.pi / 2, 4, 2, 1.5], "base"),
    "OpenLABEL, on a map": openlabel(
        [99, 10, 1, 0, 0, 0.5 + math.pi / 2, 4, 2, 1.5],
        "map",
        frame_properties={"transforms": {"t": MOVED}},
    ),
    "TAO": {"train/label/a.txt": "Car 0 0 0 0 0 0 0 1.5 2 4 10 2 -1 0.5", "train/lidar/.keep": ""},
}


@pytest.mark.parametrize("name", ONE_BOX)
def test_each_writer_means_its_own_thing(tmp_path, name):
    for start in ("", "\ufeff"):
        files = {key: start + text.replace("\n", "\r\n") for key, text in ONE_BOX[name].items()}
        dataset = la.read_dataset(write(tmp_path, files))
        np.testing.assert_allclose(dataset.boxes, [BOX], atol=1e-9)
        assert dataset.names.tolist() == ["Car"]


def test_taos_splits_may_repeat_names(tmp_path):
    for split, x in (("train", 1), ("val", 2)):
        files = {"label/a.txt": f"Car 0 0 0 0 0 0 0 1.5 2 4 {x} 2 -1 0.5", "lidar/.keep": ""}
        np.save(write(tmp_path / split, files) / "lidar/a.npy", np.full((1, 4), x))
    (frame,) = la.read_dataset(tmp_path, "val")
    assert (frame.id, frame.boxes[0, 0], frame.points()[0, 0]) == ("val/a", 2, 2)


LAUGHS = "".join(f'<!ENTITY e{k + 1} "{f"&e{k};" * 10}">' for k in range(12))
GOOD = ONE_BOX["KITTI's tracklets"]["t.xml"]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (
            {"t.xml": f'<!DOCTYPE b [<!ENTITY e0 "x">{LAUGHS}]><boost_serialization>&e12;'},
            "entities",
        ),
        ({"t.xml": "<boost_serialization>" + "<a>" * 10**6}, "nested too deeply"),
        ({"t.xml": GOOD[:-60]}, "cut short"),
        ({"t.xml": GOOD.replace(">1</first", ">999999999999</first")}, "outside the limit"),
        ({"t.xml": GOOD.replace("<tx>10</tx>", "")}, "track 1: 'tx' is missing"),
        ({"t.xml": GOOD.replace(">10<", ">nan<")}, "not finite"),
        ({"a.json": '{"openlabel":' + "[" * 10**6}, "nested too deeply"),
        ({"a.json": openlabel([1] * 9)["a.json"][:-20]}, "not valid JSON"),
        (openlabel([1] * 8), "8 numbers"),
        (openlabel([1] * 9, "moon"), "no pose leads"),
        ({"annotation.json": '{"objects": [], "frames": [], "framesCount": 1e12}'}, "the limit"),
        ({"annotations/a.json": '{"categories": {}}'}, "'label' is missing"),
    ],
    ids=lambda own: own if isinstance(own, str) else "",
)
def test_bad_files_are_refused_quickly(tmp_path, files, words):
    write(tmp_path, files)
    start = time.process_time()
    with pytest.raises(ValueError, match=words):
        la.read_dataset(tmp_path)
    assert time.process_time() - start < 10


@pytest.mark.parametrize("format", ["cvat", "sustechpoints", "labelcloud", "openpcdet", "kitti"])
@pytest.mark.parametrize("is_scored", [False, True])
def test_writing_then_reading(tmp_path, rng, format, is_scored):
    given = la.Dataset.from_frames(la.simulate_scene(k, azimuth_steps=256) for k in range(3))
    given = given.filter(given.frame_codes != 1).replace(ids=["a.1", "log/b", "é"])
    tracks = ["007", *map(str, range(1, len(given.boxes)))]
    given = given.replace(track_ids=tracks, scores=rng.random(len(tracks)) if is_scored else None)
    notes = la.write_dataset(given, tmp_path / "out", format, sweeps=True)
    back = la.read_dataset(tmp_path / "out")
    assert back.ids == given.ids and back.names.tolist() == given.names.tolist()
    np.testing.assert_allclose(back.boxes, given.boxes, atol=1e-9)
    assert np.array_equal(back.scores, given.scores)
    assert all(np.array_equal(a.points(), b.points()) for a, b in zip(back, given, strict=True))
    keeps_tracks = back.track_ids is not None and back.track_ids.tolist() == tracks
    assert keeps_tracks == ("track ids" not in " ".join(notes)) == (format in "cvat sustechpoints")


def test_convert_makes_a_folder_for_openpcdet(run, shared, tmp_path):
    source = shutil.copytree(shared / "data/supervisely", tmp_path / "in")
    (source / "dataset.yaml").write_text("classes: {big car: [truck]}")
    command = "convert", source, "--format", "openpcdet", "--output", tmp_path / "out"
    status, _, err = run(*command)
    assert status == 0
    assert all(
        own in err for own in ("track ids", "93 of 125 frames have no sweep", "written as 0")
    )
    lists = [
        (tmp_path / f"out/ImageSets/{own}.txt").read_text().split() for own in ("train", "val")
    ]
    assert len({*lists[0], *lists[1]}) == 32 and len(lists[0]) > 3 * len(lists[1]) > 0
    for name in lists[0]:
        assert np.load(tmp_path / f"out/points/{name}.npy").shape[1] == 4
        lines = (tmp_path / f"out/labels/{name}.txt").read_text().splitlines()
        assert {len(line.split(" ")) for line in lines} == {8}
    assert "there already" in run(*command)[2]
    assert "sweeps" in run("convert", source, "--output", tmp_path / "boxes.csv")[2]
