import json

import numpy as np
import pytest
from PIL import Image

import lidaranchors as la
from tests.datasets.samples import write
from tests.tuning import yolov5

VOC = """<annotation><size><width>500</width><height>250</height></size><object><name>car</name>
<bndbox><xmin>10</xmin><ymin>20</ymin><xmax>110</xmax><ymax>145</ymax></bndbox>
<part><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>2</xmax><ymax>2</ymax></bndbox></part>
</object></annotation>"""


def test_at_least_as_fit_as_plain_yolov5(rng):
    sizes = np.exp(rng.normal(3.5, 0.8, (1500, 1)) + rng.normal(0, 0.4, (1500, 2)))
    fit = la.fit_image_anchors(sizes)
    assert fit.fitness == pytest.approx(yolov5.fitness(sizes, fit.anchors))
    assert fit.fitness >= yolov5.auto_anchor(sizes, 9, rng)[1]
    assert (np.diff(fit.anchors.prod(axis=1)) > 0).all()

    clustered = la.fit_image_anchors(sizes, method="yolov2")
    shared = np.minimum(sizes[:, None], clustered.anchors).prod(axis=2)
    ious = shared / (sizes.prod(axis=1)[:, None] + clustered.anchors.prod(axis=1) - shared)
    assert clustered.mean_iou == pytest.approx(ious.max(axis=1).mean())


def test_readers_letterbox(tmp_path):
    text = "\ufeff0 0.5 0.5 0.2 0.5\r\n\r\n1\t0,1\t0,1\t0,3\t0,1\t0,3\t0,6\r\n"
    yolo = write(
        tmp_path / "yolo",
        {"labels/train/a.txt": text, "labels/train/b.txt": "", "labels/classes.txt": "car"},
    )
    with pytest.raises(ValueError, match="a.txt: its image was not found"):
        la.read_image_sizes(yolo)
    np.testing.assert_allclose(la.read_image_sizes(yolo, image_size=(250, 500)), [[128, 160]] * 2)
    (yolo / "images/train").mkdir(parents=True)
    Image.new("RGB", (50, 25)).save(yolo / "images/train/a.jpg")
    np.testing.assert_allclose(la.read_image_sizes(yolo, train_size=320), [[64, 80]] * 2)
    voc = write(tmp_path / "voc", {"Annotations/a.xml": VOC})
    np.testing.assert_allclose(la.read_image_sizes(voc), [[128, 160]])


def test_keypoints_are_not_outlines(tmp_path):
    def read(line, **options):
        folder = write(tmp_path, {"train/labels/a.txt": line, "README.dataset.txt": "About"})
        return la.read_image_sizes(folder, image_size=(640, 640), **options).tolist()

    assert read("0 .5 .5 .2 .4 .5 .5 1 .52 .48 2") == [[128, 256]]
    with pytest.raises(ValueError, match="could be outlines or keypoints"):
        read("0 .5 .5 .2 .4 .5 .35 .5 .65")
    assert read("0 .5 .5 .2 .4 .5 .35 .5 .65", outlines=False) == [[128, 256]]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.txt": "0 0.5 0.5 0.1 0.1\n0 50 50 20 20"}, "a.txt, line 2: expected a class"),
        ({"a.xml": VOC[:99]}, "a.xml, line 2: not valid XML"),
        ({"a.xml": VOC.replace("xmax", "right")}, "a.xml: 'xmax' is missing"),
        ({"a.md": ""}, "holds no YOLO"),
    ],
)
def test_faults(tmp_path, files, message):
    with pytest.raises(ValueError, match=message):
        la.read_image_sizes(write(tmp_path, files), image_size=(1, 1))


def test_command(run, tmp_path):
    write(tmp_path, {"a.xml": VOC})
    status, out, _ = run(
        "fit-image", tmp_path, "--count", 1, "--json", "--plot", tmp_path / "a.png"
    )
    assert status == 0 and json.loads(out)["anchors"] == [pytest.approx([128, 160])]
    assert np.asarray(Image.open(tmp_path / "a.png")).std() > 5
    assert "128.0" in run("fit-image", tmp_path)[1]
