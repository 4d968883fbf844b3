import re

import numpy as np
import pytest

import lidaranchors as la
from tests.datasets.samples import BOX, CUSTOM, KITTI, TABLE, boxes_alone, write
from tests.twins import angle_gap, random_boxes


def separated(mark, decimal="."):
    return lambda text: re.sub("[ ,]", mark, text).replace(".", decimal)


HABITS = {
    "clean": str,
    "BOM and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "blank lines, trailing spaces": lambda text: "\n" + text.replace("\n", "  \n \n\n"),
    "no last newline": lambda text: text.removesuffix("\n"),
    "tabs": separated("\t"),
    "commas": separated(","),
    "commas and spaces": separated(", "),
    "semicolons, decimal commas": separated(";", ","),
    "spaces, decimal commas": separated(" ", ","),
    "tabs, decimal commas": separated("\t", ","),
    "comments": lambda text: text.replace("\n", "\n#a,Car,1,1,1,1,1,1,1\n# why\n", 1),
    "a note above": lambda text: "# Exported on Monday\n" + text,
}


@pytest.mark.parametrize("files", [KITTI, CUSTOM, TABLE], ids=["kitti", "custom", "table"])
@pytest.mark.parametrize("habit", HABITS)
def test_as_people_save_them(tmp_path, files, habit):
    change = HABITS[habit]
    if files is TABLE:  # in a table, a space that separates cannot also pad, or stand in a name
        change = separated("|", ",") if habit.startswith("spaces") else change
    path = write(tmp_path, files, change)
    for stray in (".DS_Store", "._a.txt", "README.txt", "a.txt~"):
        (tmp_path / next(reversed(files))).with_name(stray).write_bytes(b"\0\xff")
    dataset = la.read_dataset(path)
    assert dataset.ids == ["a", "b"] and dataset.scores is None
    assert [frame.names.tolist() for frame in dataset] == [["Car", "Vélo cargo"], []]
    np.testing.assert_allclose(dataset.boxes, [BOX, BOX])


def test_other_titles(tmp_path):
    text = "My boxes,,\n\nNote,Class,Frame ID,X (m),Y,Z,DX,DY,DZ,Heading [deg],Confidence\n"
    path = write(tmp_path, {"t.csv": text + "hi,NA,007,1,2,3,4,5,6,90,0.5\n,,,,,,,,,,\n"})
    (frame,) = la.read_dataset(path)
    assert (frame.id, frame.names[0], frame.scores[0]) == ("007", "NA", 0.5)
    np.testing.assert_allclose(frame.boxes, [[1, 2, 3, 4, 5, 6, np.pi / 2]])


@pytest.mark.parametrize(
    ("files", "old", "new", "message"),
    [
        (KITTI, "20.5 0.25\nDont", "20.5\nDont", "a.txt, line 1: expected a class, 14 numbers"),
        (KITTI, " -10\n", " -10 0.9\n", "a.txt, line 2: 15 numbers"),
        (KITTI, "1.75", "1.7x", "a.txt, line 1: '1.7x' is not a number"),
        (KITTI, "1.75", "-1.75", "a.txt, line 1: a size is negative"),
        (KITTI, "R0_rect: 1", "R0_rect:", "a.txt, line 2: R0_rect needs 9 numbers"),
        (KITTI, "Tr_velo", "Tr_imu", "a.txt: the calibration has no Tr_velo_to_cam"),
        (CUSTOM, "4.5", "nan", "a.txt, line 1: a number is missing or not finite"),
        (CUSTOM, " Vélo~cargo", "", "a.txt, line 2: expected x y z"),
        (CUSTOM, " Car", " Car 1", "a.txt, line 1: Car 1: write a score as 1.0"),
        (CUSTOM, " Car", " 1 0", "a.txt, line 1: 1 0: which is the class"),
        (CUSTOM, " Car", " 1.5 2.5 Car", "a.txt, line 1: expected x y z"),
        (TABLE, "cargo,20.75", "cargo,twenty", "t.csv, line 3: x is 'twenty'"),
        (TABLE, "cargo,20.75", "cargo,", "t.csv, line 3: a number is missing"),
        (TABLE, "cargo,20.75", 'cargo,"1,234"', "t.csv, line 3: .* one decimal mark"),
        (TABLE, "cargo,20.75,", "cargo,", "t.csv, line 3: 8 fields, but the header has 9"),
        (TABLE, "a,Car", "a,", "t.csv, line 2: the name is missing"),
        (TABLE, "yaw", "angle", "t.csv, line 1: no column for yaw"),
        (TABLE, "name", "class,label", "'class' and 'label' could each be the name"),
    ],
)
def test_faults_name_the_path_and_line(tmp_path, files, old, new, message):
    with pytest.raises(ValueError, match=message):
        la.read_dataset(write(tmp_path, files, lambda text: text.replace(old, new)))


def test_missing_calibration_and_unknown_layout(tmp_path):
    with pytest.raises(ValueError, match="not a layout of labels"):
        la.read_dataset(tmp_path)
    write(tmp_path, KITTI)
    (tmp_path / "training/calib/b.txt").unlink()
    with pytest.raises(ValueError, match="b.txt: the calibration of this frame is missing"):
        la.read_dataset(tmp_path)
    (tmp_path / "training/calib").rename(tmp_path / "elsewhere")
    with pytest.raises(ValueError, match="the calibration is missing"):
        la.read_dataset(tmp_path)


def test_numeric_classes_comments_and_quotes(tmp_path):
    for order in ([0.9, 2], [2, 0.9]):
        np.savetxt(tmp_path / "a.txt", [BOX + order])
        (frame,) = la.read_dataset(tmp_path)
        assert (frame.names.tolist(), frame.scores.tolist()) == (["2"], [0.9])
    for files, new in [(CUSTOM, "Car # parked"), (TABLE, ' "Car"')]:
        path = write(tmp_path, files, lambda text, new=new: text.replace("Car", new))
        assert la.read_dataset(path).class_names[0] == "Car"


def test_writing_keeps_dont_care_rows_and_slashes(tmp_path):
    labels = la.read_dataset(write(tmp_path / "in", KITTI))
    la.write_dataset(list(labels), tmp_path / "out", "kitti")
    back = la.read_dataset(tmp_path / "out", calibration=labels)
    assert back.dont_care[0].tolist() == [[5, 6, 7, 8]]
    la.write_dataset(la.Dataset([BOX], ["Car"], ["log/1"]), tmp_path / "logs", "openpcdet")
    assert la.read_dataset(tmp_path / "logs", ["log/1"]).ids == ["log/1"]


def test_splits(tmp_path):
    write(tmp_path, CUSTOM | {"ImageSets/val.txt": "\ufeffb \r\n\r\na", "mine.txt": "a\nc"})
    assert la.read_dataset(tmp_path, "val").ids == ["b", "a"]
    assert la.read_dataset(tmp_path / "labels", tmp_path / "ImageSets/val.txt").ids == ["b", "a"]
    with pytest.raises(ValueError, match="has no frame 'c'"):
        la.read_dataset(tmp_path, tmp_path / "mine.txt")
    with pytest.raises(ValueError, match="ImageSets has val"):
        la.read_dataset(tmp_path, "test")


def test_a_format_of_ones_own(tmp_path):
    class Mine:
        def read(self, path, ids):
            return la.Dataset([BOX], ["Car"], [path.name])

    assert la.read_dataset(tmp_path, format=Mine()).ids == [tmp_path.name]


@pytest.mark.parametrize("scored", [False, True])
@pytest.mark.parametrize("target", ["t.csv", "t.tsv", "t.parquet", "openpcdet", "kitti"])
def test_writing_then_reading(tmp_path, rng, target, scored):
    tilted = KITTI["training/calib/a.txt"].replace("1 0 0 0 1 0 0 0 1", "1 0 0 0 .8 -.6 0 .6 .8")
    source = write(tmp_path / "labels", KITTI | {"training/calib/b.txt": tilted})
    names = ["Car", "Type 2", '=HYPERLINK("x")', "vélo; cargo", "7"]
    boxes = np.hstack([random_boxes(rng, 5), rng.normal(size=(5, 3))])
    dataset = la.Dataset(boxes, names, ["b"] * 5, rng.random(5) if scored else None, ids="ab")

    path, format = tmp_path / "out" / target, "table" if "." in target else target
    la.write_dataset(dataset, path, format, calibration=source)
    back = la.read_dataset(path, calibration=source)
    assert back.ids == ["a", "b"] and back[1].names.tolist() == names
    assert np.array_equal(back.scores, dataset.scores)
    np.testing.assert_allclose(back.boxes[:, :6], boxes[:, :6], atol=1e-12)
    assert angle_gap(back.boxes[:, 6], boxes[:, 6]).max() < 1e-12
    assert [entry.name for entry in path.parent.iterdir()] == [target]
    if format == "table":
        assert np.array_equal(back.boxes, boxes)
        assert target == "t.parquet" or "\"'=HYPER" in path.read_text()
    else:
        with pytest.raises(ValueError, match="is there already"):
            la.write_dataset(dataset, path, format, calibration=source)


def test_written_image_boxes_match_kittis_own(kitti, tmp_path):
    part = kitti[:60]
    la.write_dataset(boxes_alone(part), tmp_path, "kitti", calibration=kitti)
    ours = la.read_dataset(tmp_path, calibration=kitti)
    assert np.median(np.abs(ours.image_labels - part.image_labels)[:, 2:]) < 1.5
    assert np.median(angle_gap(ours.camera_boxes[:, 0], part.camera_boxes[:, 0])) < 0.01


def test_replaced_kitti_boxes_are_written_and_scored_as_replaced(kitti, tmp_path):
    labels, boxes = kitti[:60], kitti[:60].boxes.copy()
    boxes[::2, 2] += 3
    edited = labels.replace(boxes=boxes)
    la.write_dataset(edited, tmp_path, "kitti")
    back = la.read_dataset(tmp_path, calibration=kitti)
    np.testing.assert_allclose(back.boxes, boxes, atol=1e-9)
    assert np.array_equal(back.camera_boxes[1::2], labels.camera_boxes[1::2])
    assert np.array_equal(back.image_labels, labels.image_labels)

    same, moved = (la.evaluate(labels, d, "kitti").metrics["Car"] for d in (labels, edited))
    assert moved["2d"] == same["2d"] and moved["3d"]["R40"][2] < 60 < same["3d"]["R40"][2]
