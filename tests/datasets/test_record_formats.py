import json
import os
import pickle

import numpy as np
import pytest

import lidaranchors as la
from tests.datasets.samples import BOX, nuscenes_tables, write


def pickled(tmp_path, content, protocol=4):
    (tmp_path / "infos.pkl").write_bytes(pickle.dumps(content, protocol))
    return tmp_path / "infos.pkl"


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_openpcdet_infos(tmp_path, protocol):
    def info(index, names):
        labels = {"name": np.array(names), "gt_boxes_lidar": np.array([BOX] * len(names), "f4")}
        cloud = {"lidar_sequence": np.str_("seq"), "sample_idx": np.int64(index)}
        return {"frame_id": f"seq_{index}", "point_cloud": cloud, "annos": labels}

    (tmp_path / "waymo_processed_data/seq").mkdir(parents=True)
    np.save(tmp_path / "waymo_processed_data/seq/0000.npy", np.ones((2, 6), "f4"))
    full, empty = la.read_dataset(pickled(tmp_path, [info(0, ["Sign"]), info(1, [])], protocol))
    assert (full.id, full.names.tolist(), full.points().shape) == ("seq_0", ["Sign"], (2, 6))
    np.testing.assert_allclose(full.boxes, [BOX], rtol=1e-6)
    assert len(empty.boxes) == 0 and not empty.has_points


def test_openpcdet_results_and_unknown_velocity(tmp_path):
    boxes, names = np.array([[*BOX, np.nan, 1]]), np.array(["car"], object)
    result = {"frame_id": "7", "name": names, "boxes_lidar": boxes, "score": np.array([0.5])}
    (frame,) = la.read_dataset(pickled(tmp_path, [result]))
    assert frame.boxes.tolist() == [[*BOX, 0, 1]] and frame.scores.tolist() == [0.5]


def test_mmdet3d_waymo_has_changed_frames(tmp_path):
    def read(version, box):
        camera = {
            "CAM_FRONT": {"lidar2cam": [[0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1]]}
        }
        instances = [{"bbox_3d": box, "bbox_label_3d": 2}]
        record = {"lidar_points": {"lidar_path": "1.bin"}, "images": camera, "instances": instances}
        meta = {"dataset": "waymo", "info_version": version}
        return la.read_dataset(pickled(tmp_path, {"metainfo": meta, "data_list": [record]}))[0]

    for frame in (
        read("mmdet3d_v1.4", [20.75, -2.5, -1.75, *BOX[3:]]),
        read("1.1", [2.5, 1.75, 20.75, 4.5, 1.5, 1.75, 0.25]),
    ):
        np.testing.assert_allclose(frame.boxes, [BOX])
        assert frame.names.tolist() == ["Cyclist"]


def test_a_pickle_never_runs_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    for content in ([Payload()], [np.array([Payload()])]):
        with pytest.raises(ValueError, match="infos.pkl: .* it holds a .*mkdir"):
            la.read_dataset(pickled(tmp_path, content))
    assert not (tmp_path / "ran").exists()
    path = pickled(tmp_path, [np.ones(99)])
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(ValueError, match="not a whole pickle"):
        la.read_dataset(path)


def test_nuscenes_frames_velocity_and_scene_splits(tmp_path):
    half = 0.5**0.5
    moving = [(0, [100, 60, 1]), (1, [100, 62, 1])]
    records = [
        {
            "sample_token": f"s{k}",
            "translation": at,
            "size": [2, 4, 1],
            "rotation": [half, 0, 0, half],
        }
        for k, at in moving
    ]
    records[0]["next"], records[1]["prev"] = "a1", "a0"
    write(
        tmp_path,
        nuscenes_tables(records, 3, ego_rotation=[half, 0, 0, half]) | {"l.txt": "scene-0"},
    )
    dataset = la.read_dataset(tmp_path, tmp_path / "l.txt")
    expected = [[9, 0, -1, 4, 2, 1, 0, 4, 0], [11, 0, -1, 4, 2, 1, 0, 4, 0]]
    np.testing.assert_allclose(dataset.boxes, expected, atol=1e-9)
    assert dataset.ids == ["s0", "s1", "s2"]


def test_labelcloud_angles(tmp_path):
    def read(angle, settings=None):
        size = {"length": 2, "width": 1, "height": 1}
        box = {"centroid": dict.fromkeys("xyz", 0), "dimensions": size, "rotations": {"z": angle}}
        files = {"labels/a.json": json.dumps({"objects": [{"name": "cart", **box}]})}
        files |= {"labels/_classes.json": json.dumps({"format": settings})} if settings else {}
        return la.read_dataset(write(tmp_path, files)).boxes[0, 6]

    assert (read(90), read(-1)) == pytest.approx((np.pi / 2, -1))
    with pytest.raises(ValueError, match="could be degrees or radians"):
        read(2)
    assert (read(2, "centroid_rel"), read(2, "centroid_abs")) == pytest.approx((2, np.radians(2)))


def test_sustechpoints_and_its_faults(tmp_path):
    axes = [dict(zip("xyz", part, strict=True)) for part in (BOX[:3], BOX[3:6], [0, 0, BOX[6]])]
    pose = dict(zip(["position", "scale", "rotation"], axes, strict=True))
    text = json.dumps([{"obj_type": "Car", "psr": pose}], indent=1)
    assert la.read_dataset(write(tmp_path, {"label/a.json": text})).boxes.tolist() == [BOX]
    for damaged, message in [
        (text[:60], r"a.json, line \d+: not valid JSON"),
        (text.replace("scale", "size"), "a.json, object 1: 'scale' is missing"),
    ]:
        with pytest.raises(ValueError, match=message):
            la.read_dataset(write(tmp_path, {"label/a.json": damaged}))


def test_dataset_from_arrays():
    boxes = np.arange(21.0).reshape(3, 7)
    dataset = la.Dataset(boxes, [1, 2, 1], [5, 3, 5], [0.1, 0.2, 0.3], ids=[3, 4, 5])
    assert [frame.boxes[:, 0].tolist() for frame in dataset] == [[7], [], [0, 14]]
    assert dataset[::-2]["5"].scores.tolist() == [0.1, 0.3] and dataset[-1].id == "5"
    assert pickle.loads(pickle.dumps(dataset))[0].names.tolist() == ["2"]
    assert dataset.select(np.diff(dataset.starts) > 0).ids == ["3", "5"]
    assert la.Dataset(boxes[:1], np.array([b"Car"]), [0]).counts_outside("kitti") == {}
    for mistake in (
        lambda: dataset.filter([0, 1, 2]),
        lambda: la.Dataset(boxes, "Car", [0, 0, 0]),
        lambda: la.Dataset(boxes, [["Car"]] * 3, [0, 0, 0]),
        lambda: la.Dataset(boxes, ["Car"] * 3, 0),
        lambda: la.fit_anchors(boxes),
    ):
        with pytest.raises(ValueError, match="per box|build one"):
            mistake()
    dataset[0].boxes[:] = 0
    assert dataset[0].boxes.any()
    with pytest.raises(ValueError, match="names must have 3 entries"):
        la.Dataset(boxes, ["Car"], [0, 0, 0])
