"""Small datasets in each text layout."""

import json
import re

import numpy as np
import pytest

import lidaranchors as la

CALIBRATION = """\
P2: 700 0 600 0 0 700 170 0 0 0 1 0
R0_rect: 1 0 0 0 1 0 0 0 1
Tr_velo_to_cam: 0 -1 0 0 0 0 -1 -0.5 1 0 0 -0.25
"""
KITTI = {
    "training/calib/a.txt": CALIBRATION,
    "training/calib/b.txt": CALIBRATION,
    "training/label_2/a.txt": "Car 0.5 0 0.1 1 2 3 4 1.5 1.75 4.5 2.5 1.25 20.5 0.25\n"
    "DontCare -1 -1 -10 5 6 7 8 -1 -1 -1 -1000 -1000 -1000 -10\n"
    "Vélo~cargo 0.5 0 0.1 1 2 3 4 1.5 1.75 4.5 2.5 1.25 20.5 0.25\n",
    "training/label_2/b.txt": "",
}
BOX = [20.75, -2.5, -1.0, 4.5, 1.75, 1.5, -1.8207963267948966]
_NUMBERS = " ".join(map(str, BOX))
CUSTOM = {"labels/a.txt": f"{_NUMBERS} Car\n{_NUMBERS} Vélo~cargo\n", "labels/b.txt": "\n"}
TABLE = {
    "t.csv": f"frame name x y z length width height yaw\na Car {_NUMBERS}\n"
    f"a Vélo~cargo {_NUMBERS}\nb        \n".replace(" ", ",")
}


def write(folder, files, change=str):
    """Write `files`, where ~ stands for a space within a name; return the path to read."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(change(text).replace("~", " ").encode())
    return folder / "t.csv" if "t.csv" in files else folder


def follow_advice(call):
    """Paste the lines that `call`'s refusal prints where it says to; return the message."""
    with pytest.raises(ValueError, match=r"(write|add to) .*\.yaml.*:\n") as refusal:
        call()
    first, _, lines = str(refusal.value).partition(":\n")
    with open(re.findall(r"(?:write|add to) (\S+\.yaml)", first)[-1], "a") as file:
        file.write(lines + "\n")
    return str(refusal.value)


def nuscenes_tables(annotations, samples, ego_rotation=(1, 0, 0, 0)):
    """Tables with the ego at (100, 50, 0), and its LiDAR 1 m ahead and 2 m up."""
    names = {record.get("name", "vehicle.car") for record in annotations}
    attributes = {token for record in annotations for token in record.get("attribute_tokens", [])}
    mount = {"sensor_token": "top", "translation": [1, 0, 2], "rotation": [1, 0, 0, 0]}
    scan = {
        "is_key_frame": True,
        "calibrated_sensor_token": "m",
        "ego_pose_token": "e",
        "filename": "x",
    }
    tables = {
        "sensor": {"top": {"channel": "LIDAR_TOP"}},
        "calibrated_sensor": {"m": mount},
        "ego_pose": {"e": {"translation": [100, 50, 0], "rotation": ego_rotation}},
        "scene": {"c": {"name": "scene-0"}},
        "sample": {f"s{k}": {"scene_token": "c", "timestamp": 500_000 * k} for k in range(samples)},
        "sample_data": {f"d{k}": {"sample_token": f"s{k}", **scan} for k in range(samples)},
        "category": {name: {"name": name} for name in names},
        "instance": {name: {"category_token": name} for name in names},
        "attribute": {name: {"name": name} for name in attributes},
        "sample_annotation": {
            f"a{k}": {"instance_token": record.get("name", "vehicle.car"), **record}
            for k, record in enumerate(annotations)
        },
    }
    return {
        f"v1.0/{name}.json": json.dumps([{"token": token, **rest} for token, rest in table.items()])
        for name, table in tables.items()
    }


def boxes_alone(dataset):
    """A copy without what only its format knows, as a detector's output would be."""
    names, frames = np.array(dataset.class_names)[dataset.name_codes], np.array(dataset.ids)
    return la.Dataset(dataset.boxes, names, frames[dataset.frame_codes], dataset.scores, ids=frames)
