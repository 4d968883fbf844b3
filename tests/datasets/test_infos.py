"""The frameworks' pickles, with the keys that their own writers use."""

import collections
import pickle

import numpy as np
import pytest

import lidaranchors as la
from tests.datasets.samples import BOX, follow_advice


@pytest.fixture
def read(tmp_path):
    def call(content, name="infos.pkl", **options):
        (tmp_path / name).write_bytes(pickle.dumps(content))
        return la.read_dataset(tmp_path / name, **options)

    return call


def put_sweep(path, count):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.ones((count, 4), "f4").tofile(path)


def test_kittis_test_infos_load_the_test_sweeps(read, tmp_path):
    put_sweep(tmp_path / "training/velodyne/000000.bin", 1)
    unlabelled = [{"point_cloud": {"num_features": 4, "lidar_idx": "000000"}}]
    assert not read(unlabelled, "kitti_infos_test.pkl")[0].has_points
    put_sweep(tmp_path / "testing/velodyne/000000.bin", 2)
    assert len(read(unlabelled, "kitti_infos_test.pkl")[0].points()) == 2
    labels = {"name": np.array(["Car"]), "gt_boxes_lidar": np.array([BOX])}
    assert len(read([unlabelled[0] | {"annos": labels}])[0].points()) == 1


def test_nuscenes_results_pair_by_token(read):
    boxes, mounting, car = np.array([[*BOX, 0, 0]]), np.eye(4), np.eye(4)
    mounting[:3, 3], car[:3, 3] = [-1, 0, -2], [-100, 0, 0]
    info = {"lidar_path": "a.pcd.bin", "token": "t0", "gt_boxes": boxes, "gt_names": ["car"]}
    labels = read([info | {"ref_from_car": mounting, "car_from_global": car, "timestamp": 1.5}])
    assert labels[0].world_from_lidar[:3, 3].tolist() == [101, 0, 2] and labels[0].timestamp == 1.5
    result = {"frame_id": "a.pcd", "metadata": {"token": "t0"}, "boxes_lidar": boxes}
    found = read([result | {"name": np.array(["car"]), "score": np.ones(1)}])
    assert la.evaluate(labels, found, "nuscenes").metrics["classes"]["car"]["ap"] == pytest.approx(
        1
    )


def test_a_waymo_label_with_no_points_is_not_missed(read):
    boxes = np.array([BOX, np.add(BOX, np.eye(7)[0] * 9)])
    labels = {"name": np.array(["Vehicle"] * 2), "gt_boxes_lidar": boxes}
    labels |= {"num_points_in_gt": np.array([50, 0]), "obj_ids": np.array(["a", "b"])}
    cloud = {"lidar_sequence": "seq", "sample_idx": 0}
    truth = read(
        [{"frame_id": "seq_000", "point_cloud": cloud, "annos": labels, "pose": np.eye(4)}]
    )
    assert truth.track_ids.tolist() == ["a", "b"] and truth[0].sequence == "seq"
    for count in (1, 2):
        result = la.evaluate(
            truth, la.Dataset(boxes[:count], ["Vehicle"] * count, ["seq_000"] * count)
        )
        assert result.metrics["mean"]["ap_3d"] == 100
        assert result.left_out["labels"] == {"holds no point": 1}


def test_once(read, tmp_path):
    put_sweep(tmp_path / "data/000076/lidar_roof/1616.bin", 3)
    frame = {"sequence_id": "000076", "timestamp": 1616, "pose": np.array([0, 0, 1.0, 0, 5, 6, 7])}
    labels = {"name": np.array(["Car"]), "boxes_3d": np.array([BOX])}
    (own,) = read([frame | {"frame_id": "1616", "annos": labels}, frame | {"frame_id": "1617"}])
    assert own.boxes.tolist() == [BOX] and len(own.points()) == 3 and own.timestamp == 1.616
    np.testing.assert_allclose(own.world_from_lidar @ [1, 0, 0, 1], [4, 6, 7, 1])
    assert read([labels | {"frame_id": "1616", "score": np.ones(1)}]).scores.tolist() == [1]


def test_argoverse(read, tmp_path):
    put_sweep(tmp_path / "training/velodyne/0000001.bin", 3)
    box = np.array([BOX])
    labels = {"name": np.array(["Bus"]), "location": box[:, :3], "dimensions": box[:, 3:6]}
    labels |= {"rotation_y": box[:, 6], "bbox": None, "num_points_in_gt": np.array([4])}
    cloud = {"num_features": 4, "velodyne_path": "training/velodyne/0000001.bin"}
    info = {"uuid": "log/2000000000", "sample_idx": "0000001", "image": {}, "calib": {}}
    (frame,) = read([info | {"point_cloud": cloud, "annos": labels}])
    assert (frame.id, frame.sequence, frame.timestamp) == ("0000001", "log", 2)
    assert frame.boxes.tolist() == [BOX] and len(frame.points()) == 3


def test_what_cannot_be_read_has_its_true_cause(read):
    with pytest.raises(ValueError, match="PandaSet's infos hold no boxes"):
        read([{"sequence": "001", "frame_idx": 0, "lidar_path": "a", "cuboids_path": "b"}])
    with pytest.raises(ValueError, match="predictions that MMDetection3D dumps"):
        read([collections.OrderedDict(scores_3d=pytest.importorskip("torch").ones(1))])


def test_mmdet3ds_custom_infos_take_a_declared_z(read):
    instances = [{"bbox_3d": BOX, "bbox_label_3d": 0}]
    record = {"lidar_points": {"lidar_path": "a.bin"}, "instances": instances}
    content = {"metainfo": {"categories": {"Car": 0}}, "data_list": [record]}
    follow_advice(lambda: read(content))
    assert read(content).boxes[0, 2] == BOX[2] + BOX[5] / 2


def kitti_fields(dataset, frame):
    pictures, solids = dataset.image_labels[frame.rows], dataset.camera_boxes[frame.rows]
    return {
        "name": frame.names,
        "score": frame.scores,
        "bbox": pictures[:, 2:],
        "truncated": pictures[:, 0],
        "occluded": pictures[:, 1],
        "alpha": solids[:, 0],
        "dimensions": solids[:, [3, 1, 2]],
        "location": solids[:, 4:7],
        "rotation_y": solids[:, 7],
    }


def test_kitti_results_are_scored_by_their_own_camera_fields(read, shared):
    labels = la.read_dataset(shared / "data/kitti", "val")
    found = la.read_dataset(shared / "data/kitti_pointgnn", calibration=labels)
    records = [kitti_fields(found, frame) for frame in found]
    openpcdet = [
        record | {"frame_id": frame.id, "boxes_lidar": frame.boxes + np.eye(7)[2] * 0.02}
        for record, frame in zip(records, found, strict=True)
    ]
    mmdet3d = [
        record | {"sample_idx": np.full(len(record["name"]), k)} for k, record in enumerate(records)
    ]
    for content in (openpcdet, mmdet3d):
        car = la.evaluate(labels, read(content), "kitti").metrics["Car"]
        assert [car[key]["R40"][1] for key in ("2d", "3d")] == pytest.approx(
            [93.4412, 82.2949], abs=1e-3
        )
    with pytest.raises(ValueError, match="same 3,769 frames in the same order"):
        read(mmdet3d, calibration=labels[:9])


def test_kitti_infos_serve_the_kitti_protocol(read, shared, kitti):
    labels, infos = kitti[:200], []
    for k, frame in enumerate(labels):
        blank = np.ones((len(labels.dont_care[k]), 3))
        regions = {"name": ["DontCare"] * len(blank), "bbox": labels.dont_care[k]}
        fields = {
            key: np.concatenate([own, regions.get(key, blank if own.ndim == 2 else blank[:, 0])])
            for key, own in kitti_fields(labels, frame).items()
            if key != "score"
        }
        matrices = {
            "P2": labels.image_from_camera[k],
            "Tr_velo_to_cam": labels.camera_from_lidar[k],
        }
        infos.append(
            {
                "point_cloud": {"lidar_idx": frame.id},
                "image": {"image_shape": labels.image_sizes[k, ::-1]},
                "calib": matrices | {"R0_rect": np.eye(4)},
                "annos": fields | {"gt_boxes_lidar": frame.boxes},
            }
        )
    found = la.read_dataset(shared / "data/kitti_pointgnn")
    ours, expected = (la.evaluate(own, found, "kitti").metrics for own in (read(infos), labels))
    assert ours == expected and 0 < ours["Car"]["3d"]["R40"][1] < 100

    theirs = la.read_dataset(shared / "data/infos/mmdet3d_kitti.pkl")
    for name in ("image_labels", "camera_boxes", "camera_from_lidar", "image_sizes"):
        np.testing.assert_allclose(getattr(theirs, name), getattr(kitti[8:9], name), atol=1e-5)
