"""A dataset owns its arrays, never changes, and checks all that it carries."""

import copy
import pickle

import numpy as np
import pytest

import lidaranchors as la
from lidaranchors.datasets.columns import COLUMNS
from tests.datasets.samples import BOX


def given():
    """Three boxes, out of order, in the frames a, b and an empty c."""
    poses = np.tile(np.eye(4), (3, 1, 1))
    poses[:, 0, 3] = [10, 20, 30]
    return {
        "boxes": np.array([BOX] * 3) + np.outer([1, 2, 3], np.eye(7)[0]),
        "names": np.array(["Car", "Van", "Car"]),
        "frames": ["b", "a", "b"],
        "ids": ["a", "b", "c"],
        "points": {"a": np.ones((5, 4), "f4")},
        "scores": np.array([0.1, 0.2, 0.3]),
        "track_ids": np.array([7, 8, 9]),
        "point_counts": np.array([10, 20, -1]),
        "sequences": ["one", "one", "two"],
        "timestamps": np.array([0.0, 0.1, np.nan]),
        "world_from_lidar": poses,
        "dont_care": [np.ones((2, 4)), [], np.ones((1, 4))],
    }


@pytest.fixture
def dataset():
    return la.Dataset(**given())


def test_what_it_carries_follows_its_boxes_and_frames(dataset):
    frame = dataset[::-1].filter(dataset[::-1].names == "Car")["b"]
    assert (frame.track_ids.tolist(), frame.point_counts.tolist()) == (["7", "9"], [10, -1])
    assert (frame.sequence, frame.timestamp, frame.world_from_lidar[0, 3]) == ("one", 0.1, 20)
    assert la.simulate_scene(0).track_ids is None


def test_it_shares_nothing_with_its_caller():
    arguments = given()
    dataset = la.Dataset(**arguments)
    before = pickle.dumps(dataset)
    for value in (*arguments.values(), arguments["points"]["a"], *arguments["dont_care"]):
        if isinstance(value, np.ndarray):
            value[...] = 0
    for array in (dataset[0].boxes, dataset[0].points(), dataset[0].world_from_lidar):
        array[...] = 0
    assert pickle.dumps(dataset) == before


@pytest.mark.parametrize(
    "derive",
    [
        lambda d: d,
        lambda d: d[:2],
        lambda d: d.filter(d.scores > 0.1),
        lambda d: d.replace(boxes=d.boxes * 2, names=[1, 2, 3]),
        lambda d: la.Dataset.from_frames([d[0], copy.copy(d)[1]]),
        lambda d: pickle.loads(pickle.dumps(d, 4)),
        copy.deepcopy,
    ],
)
def test_it_never_changes(dataset, derive):
    dataset = derive(dataset)
    arrays = [value for value in vars(dataset).values() if isinstance(value, np.ndarray)]
    assert len(arrays) >= 10
    for array in [dataset.boxes, dataset.sweeps["a"], dataset.dont_care[0], *arrays]:
        with pytest.raises(ValueError, match="read-only"):
            array[0] = array[0]
    with pytest.raises(AttributeError, match=r"replace\(boxes="):
        dataset.boxes = np.full((3, 7), np.nan)
    for change in (dataset.ids.pop, dataset.class_names.clear, dataset.sweeps.clear):
        with pytest.raises(TypeError, match="replace"):
            change()


def test_replace(dataset):
    changed = dataset.replace(names=["X"] * 3, scores=None, ids="pqr")
    assert (changed.counts(), changed.scores, changed.ids) == ({"X": 3}, None, ["p", "q", "r"])
    assert changed["p"].points().shape == (5, 4) and changed["q"].timestamp == 0.1
    assert dataset.counts() == {"Car": 2, "Van": 1} and dataset.ids == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"boxes": np.full((3, 7), np.nan)}, "boxes, row 0, column 0: nan"),
        ({"boxes": -np.ones((3, 7))}, "negative size"),
        ({"boxes": [BOX]}, "boxes must have 3 rows"),
        ({"names": ["Car"]}, "names must have 3 entries"),
        ({"scores": [1, 2, np.inf]}, "scores, row 2"),
        ({"track_ids": [1, 2]}, "track_ids must have 3 entries"),
        ({"point_counts": [1, 2.5, 3]}, "point_counts, row 1: 2.5 is not a whole number"),
        ({"timestamps": [0, 1]}, r"timestamps must have shape \(3,\), one per frame"),
        ({"world_from_lidar": np.ones((3, 3, 4))}, r"shape \(3, 4, 4\)"),
        ({"world_from_lidar": given()["world_from_lidar"].swapaxes(1, 2)}, "last row"),
        ({"dont_care": [[[1, 2, 3]]] * 3}, r"a \(K, 4\) array"),
        ({"ids": "aab"}, "must not repeat"),
        ({"points": {"a": np.ones(8)}}, r"points\['a'\] must have shape"),
        ({"labelled_area": "camera"}, "no calibration"),
        ({"track_id": [1, 2, 3]}, "did you mean 'track_ids'"),
    ],
)
def test_the_constructor_and_replace_refuse_alike(dataset, changes, message):
    with pytest.raises(ValueError, match=message):
        dataset.replace(**changes)
    with pytest.raises(ValueError):
        la.Dataset(**given() | changes)


def test_frames_of_several_datasets_keep_what_they_can(dataset):
    bare = la.Dataset([BOX], ["Car"], ["z"], [0.5])
    both = la.Dataset.from_frames([dataset["a"], bare[0]])
    assert (both.track_ids.tolist(), both.point_counts.tolist()) == (["8", ""], [20, -1])
    assert both.world_from_lidar is None and both.sequences.tolist() == ["one", ""]
    with pytest.raises(ValueError, match="frame 'z' has no scores"):
        la.Dataset.from_frames([dataset["a"], bare.replace(scores=None)[0]])


def test_every_column_is_declared_and_documented():
    for name in set(COLUMNS) - {"scores"}:
        assert name in la.Dataset.__annotations__ and f"| {name} " in la.Dataset.__doc__
