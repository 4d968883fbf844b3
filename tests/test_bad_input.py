"""Damaged files give clear errors, false claims cost no memory, and Ctrl-C leaves nothing."""

import contextlib
import json
import pickle
import signal
import struct
import subprocess
import sys
import textwrap
import time

import numpy as np
import pytest
import yaml

import lidaranchors as la
from lidaranchors.config import mmdet3d_block, openpcdet_block
from lidaranchors.files import writing
from tests.config import centerpoint
from tests.datasets.samples import BOX, CUSTOM, KITTI, TABLE, nuscenes_tables, write
from tests.datasets.test_labelling_tools import ONE_BOX
from tests.datasets.test_sweeps import PCD
from tests.processes import script
from tests.tuning.test_image_fit import VOC
from tests.twins import random_boxes

SCRAPS = [
    *(bytes([c]) for c in b'\0\xff\n\r\t ,;:"#-.e0[]{}&*!'),
    b"nan",
    b"1e999",
    b"9" * 30,
    b"null",
    b"\xc3\xa9",
    b"",
]
VALUES = [
    None,
    True,
    -1,
    0,
    1e308,
    10**400,
    float("nan"),
    "",
    "x",
    [],
    [[]],
    [0],
    [1, 2, 3],
    {},
    {"type": 1},
]
ROUNDS = 250
DESCRIPTION = """format: 1
labels: labels
axes: [y, -x, z]
classes: {Car: [Van]}
labelled_area: {x: [0, 9], y: [0, 9]}
point_columns: [x, y, z]
"""

XYZ = dict.fromkeys("xyz", 1)
RECORD = {
    "sample_token": "s0",
    "translation": [1, 2, 3],
    "size": [1, 2, 3],
    "rotation": [1, 0, 0, 0],
}
SUSTECH = [{"obj_type": "Car", "psr": dict.fromkeys(["position", "scale", "rotation"], XYZ)}]
LABELCLOUD = {"objects": [{"name": "a", "vertices": np.eye(8, 3).tolist()}]}
SUBMISSION = {
    "results": {
        "s0": [RECORD | {"detection_name": "car", "detection_score": 1, "velocity": [0, 0]}]
    }
}
INFOS = [{"frame_id": "a", "annos": {"name": np.array(["Car"]), "gt_boxes_lidar": np.array([BOX])}}]
MM_INFOS = {
    "metainfo": {"dataset": "nuscenes", "categories": {"car": 0}},
    "data_list": [
        {"lidar_points": {"lidar_path": "a"}, "instances": [{"bbox_3d": BOX, "bbox_label_3d": 0}]}
    ],
}

CLOUD = json.loads(ONE_BOX["Supervisely's own"]["ds0/ann/a.pcd.json"])
CUBOID = {"type": "cuboid_3d", "label_id": 0, "attributes": {"track_id": 1, "score": 0.5}}
CUBOID |= {"position": [1, 2, 3], "scale": [1, 2, 3], "rotation": [0, 0, 1]}
DATUMARO = {
    "categories": {"label": {"labels": [{"name": "Car"}]}},
    "items": [{"id": "a", "point_cloud": {"path": "a.pcd"}, "annotations": [CUBOID]}],
}
TRACKING = {
    "label_02/a.txt": "3 1 Car 0 0 0 1 2 3 4 1.5 2 4 1 2 20 0.5\n",
    "calib/a.txt": KITTI["training/calib/a.txt"],
}


def damaged(rng, content):
    for _ in range(rng.integers(1, 4)):
        at = rng.integers(len(content) + 1)
        content = (
            content[:at]
            + SCRAPS[rng.integers(len(SCRAPS))]
            + content[at + rng.choice([0, 1, 1, 4, 999]) :]
        )
    return content


def with_one_value_changed(rng, node):
    if not isinstance(node, dict | list) or not node or rng.random() < 0.12:
        return VALUES[rng.integers(len(VALUES))]
    keys, copy = list(node) if isinstance(node, dict) else range(len(node)), node.copy()
    key = keys[rng.integers(len(keys))]
    copy[key] = with_one_value_changed(rng, node[key])
    return copy


@contextlib.contextmanager
def only_clear_errors(naming):
    try:
        yield
    except ValueError as error:
        assert type(error) is ValueError and str(naming) in str(error)


@pytest.mark.parametrize(
    ("files", "read"),
    [
        (KITTI, la.read_dataset),
        (CUSTOM, la.read_dataset),
        (TABLE, la.read_dataset),
        (CUSTOM | {"dataset.yaml": DESCRIPTION}, la.read_dataset),
        ({"label/a.json": json.dumps(SUSTECH)}, la.read_dataset),
        (ONE_BOX["CVAT's tracklets"], la.read_dataset),
        (TRACKING, la.read_dataset),
        ({"a.pcd": PCD + "1 2 3 4\n" * 3}, lambda folder: la.read_points(folder / "a.pcd")),
        (
            {"a.xml": VOC, "b.txt": "0 .5 .5 .1 .1"},
            lambda folder: la.read_image_sizes(folder, image_size=(9, 9)),
        ),
        (
            {"c.yaml": la.export_config("mmdet3d-kitti-second")},
            lambda folder: la.load_config(folder / "c.yaml"),
        ),
    ],
    ids=[
        "kitti",
        "custom",
        "table",
        "description",
        "json",
        "xml",
        "tracking",
        "pcd",
        "image labels",
        "config",
    ],
)
def test_damaged_bytes(tmp_path, rng, files, read):
    for _ in range(ROUNDS):
        path, victim = write(tmp_path, files), tmp_path / rng.choice(list(files))
        victim.write_bytes(damaged(rng, victim.read_bytes()))
        with only_clear_errors(tmp_path):
            read(path)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("label/a.json", SUSTECH),
        ("labels/a.json", LABELCLOUD),
        ("found.json", SUBMISSION),
        ("found.json", json.loads(ONE_BOX["OpenLABEL, on a map"]["a.json"])),
        ("ann/a.pcd.json", CLOUD),
        ("annotation.json", CLOUD | {"framesCount": 2, "frames": [{"index": 1, **CLOUD}]}),
        ("annotations/a.json", DATUMARO),
        ("a.pkl", INFOS),
        ("a.pkl", MM_INFOS),
        *((name, json.loads(text)) for name, text in nuscenes_tables([RECORD], 1).items()),
    ],
)
def test_records_of_the_wrong_form(tmp_path, rng, name, content):
    write(tmp_path, nuscenes_tables([RECORD], 1) if "v1.0" in name else {name: ""})
    for _ in range(ROUNDS // 2):
        changed = with_one_value_changed(rng, content)
        data = pickle.dumps(changed) if name.endswith(".pkl") else json.dumps(changed).encode()
        (tmp_path / name).write_bytes(data)
        with only_clear_errors(tmp_path):
            la.read_dataset(tmp_path if "/" in name else tmp_path / name)


@pytest.mark.parametrize(
    "content",
    [
        la.load_config("openpcdet-nuscenes-pointpillars").model_dump(mode="json"),
        openpcdet_block.block(la.load_config("openpcdet-nuscenes-pointpillars")),
        mmdet3d_block.block(la.load_config("mmdet3d-kitti-second")),
        centerpoint.openpcdet(),
        json.loads(json.dumps(centerpoint.mmdet3d("circle"))),
    ],
)
def test_configs_of_the_wrong_form(rng, content):
    for _ in range(4 * ROUNDS):
        if isinstance(changed := with_one_value_changed(rng, content), dict):
            with only_clear_errors("config"):
                config = la.load_config(changed)
                (la.CenterGrid if config.centres else la.AnchorGrid)(config)


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory the Linux way")
def test_limits_hold_under_a_memory_cap(tmp_path):
    laspy, huge = pytest.importorskip("laspy"), 2_000_000_000
    header = PCD.replace("WIDTH 3", f"WIDTH {huge}")
    for encoding in ("ascii", "binary", "binary_compressed"):
        body = struct.pack("<II", 4, 2**32 - 1) + b"1234"
        (tmp_path / f"{encoding}.pcd").write_bytes(
            header.replace("ascii", encoding).encode() + body
        )
    properties = "".join(f"property float {axis}\n" for axis in "xyz")
    (tmp_path / "a.ply").write_text(
        f"ply\nformat ascii 1.0\nelement vertex {huge}\n{properties}end_header\n"
    )
    with open(tmp_path / "a.npy", "wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f4", "fortran_order": False, "shape": (huge, 4)}
        )
    cloud = laspy.create()
    cloud.x = cloud.y = cloud.z = np.zeros(1)
    cloud.write(tmp_path / "a.las")
    with open(tmp_path / "a.las", "r+b") as file:
        file.seek(107)
        file.write(struct.pack("<I", huge))
    config = yaml.safe_load(la.export_config("kitti"))
    (tmp_path / "fine.yaml").write_text(
        yaml.safe_dump(config | {"voxel_size": [0.00016, 0.00016, 4]})
    )
    config["classes"]["Car"] |= {key: [1] * 2000 for key in ("scales", "aspect_ratios", "yaws_deg")}
    (tmp_path / "many.yaml").write_text(yaml.safe_dump(config))

    printed = script(
        """
        import functools, pathlib, resource
        import laspy, plyfile, pypcd4, numpy as np
        import lidaranchors as la

        grid, many = la.AnchorGrid("kitti"), np.ones((50_000, 7))
        grid.assign(many[:1], [0])
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 300 * 2**20,) * 2)
        calls = [
            lambda: la.iou_bev(many, many),
            lambda: grid.assign(many[:2000] * [1, 1, 1, 500, 500, 1, 1], [0] * 2000),
            lambda: la.image_anchors("retinanet", (10**6, 10**6)),
        ]
        for path in pathlib.Path().iterdir():
            read = la.AnchorGrid if path.suffix == ".yaml" else la.read_points
            calls.append(functools.partial(read, path))
        for call in calls:
            try:
                call()
            except ValueError as error:
                print("Memory" not in str(error) and "allocate" not in str(error))
        """,
        cwd=tmp_path,
    )
    assert printed == "True\n" * 11


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    (tmp_path / "a.txt").write_text("old")
    with pytest.raises(KeyboardInterrupt), writing(tmp_path / "a.txt") as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_ctrl_c_stops_a_long_fit(tmp_path, rng):
    la.warmup()
    names = [f"class{k % 60}" for k in range(30_000)]
    la.write_dataset(
        la.Dataset(random_boxes(rng, 30_000, 60), names, range(30_000)), tmp_path / "l.csv"
    )
    announced = (
        "import lidaranchors as la, lidaranchors.cli.app as app; fit = la.fit_anchors;"
        "la.fit_anchors = lambda *a, **k: print('fitting', file=app.sys.stderr) or fit(*a, **k);"
        "app.main()"
    )
    command = [sys.executable, "-c", announced, "fit", "l.csv", "--output", "out.yaml"]

    def heed_ctrl_c():  # a shell has its background jobs ignore it
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(
        command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c
    ) as fit:
        assert fit.stderr.readline() == "fitting\n"
        time.sleep(2)  # to be well inside the search
        fit.send_signal(signal.SIGINT)
        assert "Traceback" not in fit.communicate(timeout=10)[1] and fit.returncode == 130
    assert [path.name for path in tmp_path.iterdir()] == ["l.csv"]


@pytest.mark.parametrize(("command", "function"), [("fit", "fit_anchors"), ("train", "train")])
def test_ctrl_c_inside_a_kernel(tmp_path, rng, command, function):
    la.write_dataset(la.Dataset(random_boxes(rng, 1, 9), ["Car"], [0]), tmp_path / "l.csv")
    code = f"""
        import signal, sys, numba, numpy as np
        import lidaranchors as la, lidaranchors.cli.app as app

        kernel = numba.njit(lambda count: (np.ones(count), np.ones(count)))
        kernel(1)

        def interrupted(*arguments, **options):
            signal.signal(signal.SIGALRM, signal.default_int_handler)
            signal.setitimer(signal.ITIMER_REAL, 0.01)
            while True:
                kernel(10**7)

        la.{function} = interrupted
        sys.argv[1:] = ["{command}", "l.csv", "--output", "out.yaml"]
        app.main()
    """
    ended = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)], cwd=tmp_path, capture_output=True, text=True
    )
    assert ended.returncode == 130 and "Traceback" not in ended.stderr
    assert ("--resume" in ended.stderr) == (command == "train")
