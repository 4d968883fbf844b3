import os

import numpy as np
import pytest

import lidaranchors as la
from tests.datasets.samples import follow_advice
from tests.datasets.test_dataset import given

HEADER, ROW = "frame,class,x,y,z,l,w,h,yaw,note\n", "{},Car,1,2,3,4,2,1.5,0,{}\n"
NUMBERS = "1,2,3,4,2,1.5,0"


@pytest.fixture
def read(tmp_path):
    def call(text):
        (tmp_path / "t.csv").write_text(text)
        return la.read_dataset(tmp_path / "t.csv")

    return call


def with_notes(notes, count=100):
    return HEADER + "".join(ROW.format(k, notes.get(k, "ok")) for k in range(count))


@pytest.mark.parametrize(
    "note",
    [
        '"see ticket\n#12"',
        '"a\n\n5,Car,1,2,3,4,2,1.5,0,b"',
        '5" wide',
        '"a ""b"", c"',
        'ok\n# a,"b',
    ],
)
def test_quotes_lose_no_row_and_make_none(read, note):
    for row in (0, 50, 99):
        assert read(with_notes({row: note})).ids == list(map(str, range(100)))


def test_cells_of_two_lines_all_through_a_large_file(read):
    notes = dict.fromkeys(range(40_000), '"see\nthis too"')
    assert len(read(with_notes(notes, 40_000)).boxes) == 40_000


@pytest.mark.parametrize("rows", [[0], [99], [7, 60]])
def test_an_unclosed_quote_is_refused(read, rows):
    with pytest.raises(ValueError, match=f"t.csv, line {rows[0] + 2}: a quote is not closed"):
        read(with_notes(dict.fromkeys(rows, '"big one')))


def test_a_fault_below_long_cells_and_comments_has_its_line(read):
    text = with_notes({0: '"a\nb"', 1: "ok\n# why\n"}, 4).replace("3,Car,1,2,3,4", "3,Car,1,2,3,-4")
    for content, line in ((text, 8), (text.replace("a\nb", "ab"), 7)):
        with pytest.raises(ValueError, match=f"line {line}: a size is negative"):
            read(content)


def test_frames_of_several_scenes_stay_apart(read):
    header = "scene,frame,class,x,y,z,l,w,h,yaw\n"
    both = read(f"{header}B,0,Car,{NUMBERS}\nA,0,Car,{NUMBERS}\nA,1,Car,{NUMBERS}\n")
    assert both.ids == ["B/0", "A/0", "A/1"] and both.sequences.tolist() == ["B", "A", "A"]
    one = read(f"{header}A,0,Car,{NUMBERS}\n")
    assert one.ids == ["0"] and len(la.evaluate(both, one).frame("A/0").matched) == 1
    assert la.evaluate(one, both).left_out["detections"] == {"frame is not among the labels": 2}


@pytest.mark.parametrize(
    ("titles", "rows"),
    [
        ("frame,class,width,height,x,y,z,l,w,h,yaw", [f"1,Car,1920,1080,{NUMBERS}"]),
        ("frame,class,x,y,cx,cy,cz,l,w,h,yaw", [f"1,Car,640,480,{NUMBERS}"]),
        ("frame,name,x,y,z,length,width,height,yaw,dx,dy,dz", [f"1,Car,{NUMBERS},9,9,9"]),
        ("frame,name,label,x,y,z,l,w,h,yaw", [f"1,Car,0,{NUMBERS}"]),
        ("frame,name,type,x,y,z,l,w,h,yaw", [f"1,Car,cuboid,{NUMBERS}"] * 2),
        ("frame,timestamp,name,x,y,z,l,w,h,yaw", [f"1,12:00,Car,{NUMBERS}"] * 2),
        ("frame,name,x (mm),y,z,l [cm],w,h,yaw", ["1,Car,1000,2,3,400,2,1.5,0"]),
    ],
)
def test_rival_titles_that_can_be_settled(read, titles, rows):
    frame = read("\n".join([titles, *rows]))["1"]
    assert frame.names[0] == "Car" and frame.boxes[0].tolist() == [1, 2, 3, 4, 2, 1.5, 0]


@pytest.mark.parametrize(
    ("titles", "rows", "both"),
    [
        ("frame,name,class", ["1,car_001,Car"], "'name' and 'class'"),
        ("frame,name,class", ["1,thing,Car", "1,thing,Van"], "'name' and 'class'"),
        ("frame,timestamp,name", ["lidar,1,Car", "lidar,2,Car"], "'frame' and 'timestamp'"),
        ("frame,name,width,length", ["1,Car,1920,4"], "'length' and 'l'|'width' and 'w'"),
    ],
)
def test_rival_titles_that_cannot(read, tmp_path, titles, rows, both):
    text = "\n".join([f"{titles},x,y,z,l,w,h,yaw", *(f"{row},{NUMBERS}" for row in rows)])
    text = text.replace(",l,", ",other,") if "length" in titles else text
    with pytest.raises(ValueError, match=both):
        read(text)
    follow_advice(lambda: read(text))
    assert read(text)["1"].names[0] == "Car" and read(text).boxes[0, 4] == 2


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet"])
def test_a_round_trip_keeps_tracks_counts_sequences_and_times(tmp_path, suffix):
    dataset = la.Dataset(**given()).replace(track_ids=["007", "", "=1+1"], ids=["#a", "b\nb", "c"])
    la.write_dataset(dataset, tmp_path / f"t{suffix}")
    back = la.read_dataset(tmp_path / f"t{suffix}")
    for name in ("ids", "boxes", "scores", "track_ids", "point_counts", "sequences", "timestamps"):
        np.testing.assert_array_equal(getattr(back, name), getattr(dataset, name))


@pytest.mark.skipif(os.name != "posix", reason="modes are POSIX's")
def test_writing_keeps_the_mode(tmp_path):
    dataset = la.Dataset(**given())
    (tmp_path / "t.csv").touch(0o600)
    (tmp_path / "out").mkdir(0o700)
    la.write_dataset(dataset, tmp_path / "t.csv")
    la.write_dataset(dataset, tmp_path / "out", "openpcdet")
    assert sorted(path.stat().st_mode & 0o777 for path in tmp_path.iterdir()) == [0o600, 0o700]


def test_what_only_adds_to_a_box_may_be_unreadable(tmp_path):
    rows = ["a,Car,0,0,0,4,2,1,0,NA,2024-05-01T10:00", "b,Car,0,0,0,4,2,1,0,7,1.5"]
    head = "frame,name,x,y,z,l,w,h,yaw,num_points,timestamp_s"
    (tmp_path / "t.csv").write_text("\n".join([head, *rows]))
    dataset = la.read_dataset(tmp_path / "t.csv")
    assert dataset.point_counts.tolist() == [-1, 7]
    np.testing.assert_array_equal(dataset.timestamps, [np.nan, 1.5])
    assert dataset.replace(track_ids=[None, np.nan]).track_ids.tolist() == ["", ""]


def test_detected_frames_of_numbered_scenes(tmp_path, run):
    head, box = "scene_number,frame,name,x,y,z,l,w,h,yaw", "Car,0,0,0,4,2,1,0"
    (tmp_path / "labels.csv").write_text(f"{head}\n1,0,{box}\n2,0,{box}")
    (tmp_path / "found.csv").write_text(f"{head},score\n2,0,{box},0.9")
    assert la.read_dataset(tmp_path / "labels.csv").ids == ["1/0", "2/0"]
    files = tmp_path / "labels.csv", tmp_path / "found.csv"
    assert '"ap_3d": 100' in run("eval", *files, "--detected-frames", "--json")[1]


def test_numbered_objects_are_no_classes(tmp_path):
    rows = [f"a,obj{k},{k},0,0,0,4,2,1,0" for k in range(2)]
    (tmp_path / "t.csv").write_text("\n".join(["frame,name,class,x,y,z,l,w,h,yaw", *rows]))
    with pytest.raises(ValueError, match="could each be the name"):
        la.read_dataset(tmp_path / "t.csv")
