"""Against nuscenes-devkit's own filters and metric code."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

import lidaranchors as la
from tests.datasets.samples import boxes_alone, nuscenes_tables, write

CATEGORIES = {
    "car": "vehicle.car",
    "truck": "vehicle.truck",
    "bus": "vehicle.bus.rigid",
    "trailer": "vehicle.trailer",
    "construction_vehicle": "vehicle.construction",
    "pedestrian": "human.pedestrian.adult",
    "bicycle": "vehicle.bicycle",
    "traffic_cone": "movable_object.trafficcone",
    "barrier": "movable_object.barrier",
    "other": "animal",
}
ATTRIBUTES, SAMPLES, EGO = ["", "vehicle.moving", "vehicle.parked"], 12, np.array([100, 50, 0])


@pytest.fixture(params=["real", "simulated"])
def source(request):
    if request.param == "real":
        frame = la.read_dataset(
            request.getfixturevalue("shared") / "data/infos/mmdet3d_nuscenes.pkl"
        )[0]
        return frame.boxes[:, :7], frame.names.tolist()
    frame = la.simulate_scene(0)
    return frame.boxes, [list(CATEGORIES)[k % 10] for k in range(len(frame.boxes))]


def record(box, sample):
    return {
        "sample_token": f"s{sample}",
        "translation": (box[:3] + EGO).tolist(),
        "size": box[[4, 3, 5]].tolist(),
        "rotation": [np.cos(box[6] / 2), 0, 0, np.sin(box[6] / 2)],
    }


def make_case(rng, boxes, names):
    boxes = boxes * [0.7, 0.7, 1, 1, 1, 1, 1]
    annotations, results = [], {f"s{k}": [] for k in rng.permutation(SAMPLES)}
    for box, name in zip(boxes, names, strict=True):
        for sample in range(SAMPLES):
            moved, attribute, here = (
                box + np.r_[rng.normal(0, 1, 2), [0] * 5],
                rng.choice(ATTRIBUTES),
                len(annotations),
            )
            links = {
                "prev": f"a{here - 1}" if sample > 2 else "",
                "next": f"a{here + 1}" if 2 <= sample < SAMPLES - 1 else "",
            }
            extras = {
                "attribute_tokens": [attribute] * bool(attribute),
                "num_lidar_pts": int(rng.integers(9)),
            }
            annotations.append(
                record(moved, sample)
                | links
                | extras
                | {"name": CATEGORIES[name], "num_radar_pts": 0}
            )
            for _ in range(rng.integers(3) * (name != "other")):
                guess = la.decode(
                    rng.normal(0, [0.3, 0.3, 0.1, 0.2, 0.2, 0.2, 1], (1, 7)), [moved]
                )[0]
                said = {
                    "detection_name": name,
                    "attribute_name": rng.choice(ATTRIBUTES),
                    "velocity": rng.normal(size=2).tolist(),
                }
                results[f"s{sample}"].append(
                    record(guess, sample)
                    | said
                    | {"detection_score": round(rng.uniform(0.01, 1), 2)}
                )
    rack = np.r_[boxes[names.index("bicycle"), :3], 6, 5, 9, 0.3]
    racks = [record(rack, k) | {"name": "static_object.bicycle_rack"} for k in range(0, SAMPLES, 2)]
    return annotations + racks, results


def devkit_metrics(tables, results):
    pytest.importorskip("nuscenes")
    from nuscenes import NuScenes
    from nuscenes.eval.common.config import config_factory
    from nuscenes.eval.common.data_classes import EvalBoxes
    from nuscenes.eval.common.loaders import add_center_dist, filter_eval_boxes
    from nuscenes.eval.detection.data_classes import DetectionBox
    from nuscenes.eval.detection.evaluate import DetectionEval
    from nuscenes.eval.detection.utils import category_to_detection_name

    data = {name[5:-5]: {r["token"]: r for r in json.loads(text)} for name, text in tables.items()}
    nusc = SimpleNamespace(get=lambda table, token: data[table][token])
    truth = {}
    for token, sample in data["sample"].items():
        own = [a for a in data["sample_annotation"].values() if a["sample_token"] == token]
        sample |= {"data": {"LIDAR_TOP": f"d{token[1:]}"}, "anns": [a["token"] for a in own]}
        for annotation in own:
            annotation["category_name"] = annotation["name"]
        truth[token] = [
            a
            | {
                "detection_name": name,
                "num_pts": a["num_lidar_pts"],
                "attribute_name": "".join(a["attribute_tokens"]),
                "velocity": NuScenes.box_velocity(nusc, a["token"])[:2],
            }
            for a in own
            if (name := category_to_detection_name(a["name"]))
        ]
    config = config_factory("detection_cvpr_2019")
    labels, found = (
        filter_eval_boxes(
            nusc,
            add_center_dist(nusc, EvalBoxes.deserialize(side, DetectionBox)),
            config.class_range,
        )
        for side in (truth, results)
    )
    evaluation = SimpleNamespace(gt_boxes=labels, pred_boxes=found, cfg=config, verbose=False)
    return DetectionEval.evaluate(evaluation)[0].serialize()


def test_equals_the_devkit(run, tmp_path, rng, source):
    annotations, results = make_case(rng, *source)
    tables = nuscenes_tables(annotations, SAMPLES, ego_rotation=[0.8, 0.01, 0.02, 0.6])
    write(tmp_path, tables | {"found.json": json.dumps({"meta": {}, "results": results})})
    ours = json.loads(
        run("eval", tmp_path, tmp_path / "found.json", "--protocol", "nuscenes", "--json")[1]
    )
    theirs = devkit_metrics(tables, results)

    assert 0.05 < ours["mean_ap"] < 0.9 and ours["left_out"]["labels"]["holds no point"]
    for key in ("mean_ap", "nd_score", "tp_errors"):
        assert ours[key] == pytest.approx(theirs[key], abs=1e-9)
    for name, figures in ours["classes"].items():
        assert [*figures["ap_by_distance"].values()] == pytest.approx(
            [*theirs["label_aps"][name].values()], abs=1e-9
        )
        errors = {
            key: None if np.isnan(e) else e for key, e in theirs["label_tp_errors"][name].items()
        }
        assert {key: figures[key] for key in errors} == pytest.approx(errors, abs=1e-9)

    labels = la.read_dataset(tmp_path)
    in_lidar_frame = boxes_alone(la.read_dataset(tmp_path / "found.json", calibration=labels))
    assert la.evaluate(labels, in_lidar_frame, "nuscenes").metrics["mean_ap"] == pytest.approx(
        ours["mean_ap"], abs=0.01
    )
    assert "NDS" in run("eval", tmp_path, tmp_path / "found.json", "--protocol", "nuscenes")[1]


@pytest.mark.parametrize("side", [0, 1])
def test_edited_boxes_are_scored_as_edited(tmp_path, side):
    box = {"sample_token": "s0", "translation": [110, 50, 1], "size": [2, 4, 1.5]}
    box["rotation"] = [1, 0, 0, 0]
    results = {"s0": [box | {"detection_name": "car", "detection_score": 0.9}]}
    write(tmp_path, nuscenes_tables([box], 1) | {"found.json": json.dumps({"results": results})})
    both = [la.read_dataset(tmp_path / name, calibration=tmp_path) for name in ("", "found.json")]
    both[side] = both[side].replace(boxes=both[side].boxes + np.eye(9)[0] * 0.75)
    car = la.evaluate(*both, "nuscenes").metrics["classes"]["car"]
    assert (car["trans_err"], car["ap"], car["vel_err"]) == pytest.approx((0.75, 0.75, 1))


def test_info_pickles_leave_out_empty_boxes(shared):
    labels = la.read_dataset(shared / "data/infos/mmdet3d_nuscenes.pkl")
    seen = labels.filter(labels.point_counts > 0)
    figures = la.evaluate(labels[0], boxes_alone(seen), "nuscenes").metrics["classes"]
    assert len(seen.boxes) < 69 and figures["pedestrian"]["ap"] == pytest.approx(1)


def test_attributes_follow_from_speed(tmp_path):
    attributes = {
        "vehicle.car": ("vehicle.parked", "vehicle.moving"),
        "vehicle.bus.rigid": ("vehicle.stopped", "vehicle.moving"),
        "vehicle.bicycle": ("cycle.without_rider", "cycle.with_rider"),
        "human.pedestrian.adult": ("pedestrian.standing", "pedestrian.moving"),
    }
    annotations = []
    for name, both in attributes.items():
        for speed, attribute in zip((0.1, 0.3), both, strict=True):
            here = len(annotations)
            for sample, link in enumerate(({"next": f"a{here + 1}"}, {"prev": f"a{here}"})):
                box = np.array([speed * sample / 2, 3 * here - 20, 0, 2, 1, 1, 0])
                annotations.append(
                    record(box, sample) | link | {"name": name, "attribute_tokens": [attribute]}
                )
    labels = la.read_dataset(write(tmp_path, nuscenes_tables(annotations, 2)))
    result = la.evaluate(labels, boxes_alone(labels), "nuscenes")
    errors = [own["attr_err"] for own in result.metrics["classes"].values() if own["labels"]]
    assert errors == [0] * 4 and "from its class and its speed" in result.notes[-1]
