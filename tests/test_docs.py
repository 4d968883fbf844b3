"""Runs the examples of the README and the docs."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import lidaranchors as la
from lidaranchors import viz
from tests.datasets.samples import KITTI, nuscenes_tables, write
from tests.processes import ROOT
from tests.test_bad_input import RECORD, SUBMISSION
from tests.tuning.test_image_fit import VOC

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    """A folder with something under each name that the examples use."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(viz, "show", lambda source, *_, **__: source(0, "height"))  # tested apart
    monkeypatch.setattr("lidaranchors.viz.display.require_display", lambda: None)
    frame, split = la.simulate_scene(10), {"ImageSets/val.txt": "000010"}
    for name in ("DATASET", "LABELS", "DETECTIONS"):
        la.write_dataset(frame.dataset, name, "openpcdet")
        write(Path(name), split | {"points/.keep": ""})
        np.save(f"{name}/points/{frame.id}.npy", frame.points())
    write(Path("kitti"), KITTI | {"ImageSets/val.txt": "a"})
    write(Path("results"), {"a.txt": KITTI["training/label_2/a.txt"].replace("\n", " 0.5\n")})
    write(
        Path("nuscenes"),
        {k.replace("v1.0", "v1.0-trainval"): v for k, v in nuscenes_tables([RECORD], 1).items()},
    )
    write(tmp_path, {"submission.json": json.dumps(SUBMISSION), "YOLO_OR_VOC/a.xml": VOC})
    pytest.importorskip("pypcd4").PointCloud.from_xyzi_points(frame.points()).save("sweep.pcd")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, workplace, open3d, run):
    names = {}
    for code in blocks(page, "python"):
        exec(compile(code, page.name, "exec"), names)
    for line in "".join(blocks(page, "sh")).splitlines():
        if line.startswith("lidaranchors"):
            status, _, err = run(*shlex.split(line, comments=True)[1:])
            assert status == 0, err
    for text in blocks(page, "yaml"):
        Path("example.yaml").write_text(text.replace("configs/", f"{ROOT}/configs/"))
        if text.startswith("# dataset.yaml"):
            assert len(la.read_dataset("example.yaml").boxes)
        else:
            assert np.isfinite(la.AnchorGrid("example.yaml").anchors).all()
    for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
        assert (page.parent / target).exists()


def test_the_api_page_lists_every_public_name():
    page = (ROOT / "docs/api.md").read_text()
    names = [*la.__all__, *viz.__all__, *pytest.importorskip("lidaranchors.nn").__all__]
    assert [name for name in names if f"`{name}" not in page] == []
