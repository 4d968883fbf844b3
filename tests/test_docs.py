"""Runs the examples of the README and the docs."""

import inspect
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import lidaranchors as la
from lidaranchors import viz
from tests.datasets.samples import KITTI, nuscenes_tables, write
from tests.processes import ROOT
from tests.test_bad_input import RECORD, SUBMISSION
from tests.tuning.test_image_fit import VOC

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"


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


def run_examples(page, run):
    names = {}
    for language, text in re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.DOTALL):
        if language == "python":
            exec(compile(text, page.name, "exec"), names)
        elif language == "sh":
            for arguments in re.findall("^lidaranchors(.*)", text, re.MULTILINE):
                status, _, err = run(*shlex.split(arguments, comments=True))
                assert status == 0, err
        elif language == "yaml":
            Path("example.yaml").write_text(text.replace("configs/", f"{ROOT}/configs/"))
            if text.startswith("# dataset.yaml"):
                assert len(la.read_dataset("example.yaml").boxes)
            else:
                assert np.isfinite(la.AnchorGrid("example.yaml").anchors).all()


@pytest.mark.parametrize(
    "page", [own for own in PAGES if own != TUTORIAL], ids=lambda own: own.name
)
def test_examples_run(page, workplace, open3d, run):
    run_examples(page, run)


def test_the_tutorial_ends_with_a_detector_and_its_picture(tmp_path, monkeypatch, open3d, run):
    monkeypatch.chdir(tmp_path)
    run_examples(TUTORIAL, run)
    result = la.evaluate(
        la.read_dataset("unseen"), la.read_dataset("found.csv"), iou_thresholds=0.5
    )
    assert result.metrics["mean"]["ap_3d"] > 70
    assert np.asarray(Image.open("detections.png")).std() > 5


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
        assert (page.parent / target).exists()


def test_the_api_page_lists_every_public_name():
    page = (ROOT / "docs/api.md").read_text()
    names = [*la.__all__, *viz.__all__, *pytest.importorskip("lidaranchors.nn").__all__]
    assert [name for name in names if f"`{name}" not in page] == []


@pytest.mark.parametrize("module", ["", ".augment", ".viz", ".nn"])
def test_every_public_name_has_an_example(module):
    module = pytest.importorskip(f"lidaranchors{module}")
    docs = {name: inspect.getdoc(getattr(module, name)) or "" for name in module.__all__}
    assert [name for name, text in docs.items() if "Examples\n--------\n>>>" not in text] == []


def test_every_config_field_has_a_description():
    schema = la.Config.model_json_schema()
    for section in (schema, *schema["$defs"].values()):
        assert [key for key, own in section["properties"].items() if "description" not in own] == []
