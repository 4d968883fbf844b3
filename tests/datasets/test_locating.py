"""Which `dataset.yaml` holds for a path, and what it means for KITTI's lines."""

import numpy as np
import pytest
from PIL import Image

import lidaranchors as la
from tests.datasets.samples import BOX, CUSTOM, KITTI, TABLE, follow_advice, write

X, Y, Z, L, W, H, YAW = BOX
MERGE = "classes: {Vehicle: Car}\n"
UNCLEAR = TABLE["t.csv"].replace("yaw", "angle")


@pytest.mark.parametrize(
    ("file", "labels"),
    [
        ("dataset.yaml", None),
        ("dataset.yml", "training/label_2"),
        ("dataset.yaml", "."),
        ("training/dataset.yaml", None),
        ("training/label_2/dataset.yaml", None),
    ],
)
def test_it_holds_by_whichever_folder_one_comes(tmp_path, file, labels):
    root = write(tmp_path / "kitti", KITTI | {file: MERGE + f"labels: {labels or 'null'}"})
    (tmp_path / "link").symlink_to(root / "training")
    for path in (root, root / "training", root / "training/label_2", tmp_path / "link"):
        assert la.read_dataset(path).names[0] == "Vehicle"


def test_another_folder_of_labels_is_not_meant(tmp_path):
    files = CUSTOM | {
        "label/a.txt": CUSTOM["labels/a.txt"],
        "dataset.yaml": MERGE + "labels: labels",
    }
    assert la.read_dataset(write(tmp_path, files) / "label").names[0] == "Car"


@pytest.mark.parametrize("labels", [CUSTOM, {"a.txt": CUSTOM["labels/a.txt"]}])
@pytest.mark.parametrize("declared", [{}, {"dataset.yaml": MERGE}])
def test_detections_beside_the_labels_never_take_their_place(tmp_path, labels, declared):
    write(tmp_path, labels | declared | {"found.csv": UNCLEAR.replace("Car", "Bus")})
    assert "found.csv.yaml" in follow_advice(lambda: la.read_dataset(tmp_path / "found.csv"))
    own = tmp_path / "found.csv.yaml"
    own.write_text(own.read_text().replace("TITLE", "angle"))
    assert (
        la.read_dataset(tmp_path / "found.csv").names[0] == la.read_dataset(own).names[0] == "Bus"
    )
    assert la.read_dataset(tmp_path).names[0] == ("Vehicle" if declared else "Car")


def test_advice_names_the_table_from_its_file_and_the_key_to_replace(tmp_path):
    table = write(tmp_path, {"labels/boxes.csv": UNCLEAR}) / "labels/boxes.csv"
    assert "labels: labels/boxes.csv" in follow_advice(lambda: la.read_dataset(table))
    write(tmp_path, {"dataset.yaml": "labels: labels/boxes.csv\ncolumns: {name: name}"})
    assert "in place of its columns" in follow_advice(lambda: la.read_dataset(table))


@pytest.mark.parametrize(
    ("declared", "numbers"),
    [
        ("z: bottom\naxes: [z, -x, -y]\nsizes: [h, w, l]", "1.5 1.75 4.5 2.5 1.25 20.5 0.25"),
        ("z: centre\nsizes: [l, w, h]", "4.5 1.75 1.5 2.5 0.5 20.5 0.25"),
        ("units: cm\nhalf_sizes: true", "75 87.5 225 250 125 2050 0.25"),
        ("box_frame: lidar\nsizes: [h, w, l]", f"{H} {W} {L} {X} {Y} {Z} {YAW}"),
        ("box_frame: lidar\nsizes: [l, w, h]\nz: bottom", f"{L} {W} {H} {X} {Y} {Z - H / 2} {YAW}"),
    ],
)
def test_declarations_are_about_kittis_own_numbers(tmp_path, declared, numbers):
    files = {"training/label_2/a.txt": f"Car 0 0 0 1 2 3 4 {numbers}", "dataset.yaml": declared}
    np.testing.assert_allclose(la.read_dataset(write(tmp_path, KITTI | files)).boxes, [BOX])


def test_axes_cannot_override_a_calibration(tmp_path):
    with pytest.raises(ValueError, match="the calibration turns the boxes"):
        la.read_dataset(write(tmp_path, KITTI | {"dataset.yaml": "axes: [y, -x, z]"}))


def test_test_frames_have_their_own_sweeps(tmp_path):
    files = {
        "ImageSets/test.txt": "a",
        "mine/test.txt": "a",
        "dataset.yaml": "sweeps: training/pcs",
    }
    write(tmp_path, KITTI | files | {"training/pcs/.keep": "", "testing/pcs/.keep": ""})
    for k, part in enumerate(("training", "testing")):
        np.save(tmp_path / part / "pcs/a.npy", np.full((1, 4), k, "f4"))
    for path, split, part in [
        ("", "test", 1),
        ("testing", None, 1),
        ("", tmp_path / "mine/test.txt", 0),
    ]:
        assert la.read_dataset(tmp_path / path, split)[0].points()[0, 0] == part


@pytest.mark.parametrize("labels", ["labels/train/a.txt", "labels/a.npy", "labels.csv"])
def test_labels_of_an_unknown_layout_do_not_pass_for_none(tmp_path, labels):
    sweep = "a.bin" if labels == "labels.csv" else "points/a.bin"
    with pytest.raises(ValueError, match="layout of labels|has the labels"):
        la.read_dataset(write(tmp_path, {sweep: "", labels: "?"}))


def test_placeholder_images_are_passed_over(tmp_path):
    write(tmp_path, KITTI | {"training/image_2/a.png": ""})
    assert la.read_dataset(tmp_path).image_sizes[0].tolist() == [-1, -1]
    for size, expected in (((1, 1), [-1, -1]), ((1200, 340), [1200, 340])):
        Image.new("L", size).save(tmp_path / "training/image_2/a.png")
        assert la.read_dataset(tmp_path).image_sizes[0].tolist() == expected
