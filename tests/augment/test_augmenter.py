import multiprocessing
import tracemalloc

import numpy as np
import pytest
import shapely

import lidaranchors as la
from lidaranchors import augment
from tests.augment.test_transforms import assert_drive_forwards
from tests.twins import footprint, shapely_iou

CONFIG = la.load_config("kitti").replace(range={"z": [-9, 7]})
STILL = {"flip": [], "rotate_deg": 0, "scale": [1, 1], "shuffle": False}


@pytest.fixture(scope="module")
def dataset():
    return la.Dataset.from_frames(la.simulate_scene(seed) for seed in range(4))


def sample(frame):
    return frame.points(), frame.boxes, frame.names


def test_pasted_objects_collide_with_nothing_and_replace_the_points(dataset, rng):
    bank, (points, boxes, names) = augment.ObjectBank(dataset, CONFIG), sample(dataset[0])
    points[:, 3] = -1
    boxes, names = np.r_[boxes, [[20, 0, 3, 20, 20, 1, 0]]], [*names, "Roof"]
    for _ in range(5):
        cloud, every, classes = bank.paste(points, boxes, names, rng)
        new = every[len(boxes) :]
        assert np.array_equal(every[: len(boxes)], boxes) and classes[len(boxes) - 1] == -1
        assert len(new) > 8 and np.bincount(classes + 1)[2:].max() == 12
        assert (shapely_iou(new, every) > 0).sum() == len(new)
        assert np.array_equal(la.points_in_boxes(cloud, new) >= 0, cloud[:, 3] >= 0)
        assert la.count_points(cloud, new).min() >= 5


def test_they_stand_on_the_local_ground_and_not_in_walls_or_treetops(dataset, rng):
    def ground(x, y):
        return -0.5 + 0.06 * x - 0.03 * y + 0.15 * np.sin(x / 6)

    x, y = rng.uniform([0, -40], [70, 40], (60_000, 2)).T
    above = np.where(np.abs(y - 8) < 2, rng.uniform(0, 3, len(x)), 2.5 * (y < -25))
    points = np.c_[x, y, ground(x, y) + above, 0 * x]
    bank = augment.ObjectBank(dataset, CONFIG)
    boxes = np.vstack([bank.paste(points, [], [], rng)[1] for _ in range(8)])
    gaps = boxes[:, 2] - boxes[:, 5] / 2 - ground(boxes[:, 0], boxes[:, 1])
    assert len(boxes) > 200 and np.abs(gaps).max() < 0.25 and np.abs(gaps).mean() < 0.06
    assert np.abs(boxes[:, 1] - 8).min() > 1.5


def test_boats_keep_their_height(dataset, rng):
    afloat = {
        frame.id: frame.points()[la.points_in_boxes(frame.points(), frame.boxes) >= 0]
        for frame in dataset
    }
    bank = augment.ObjectBank(dataset.replace(points=afloat), CONFIG)
    boxes = bank.paste(afloat[dataset.ids[0]], [], [], rng)[1]
    bottoms = [own[:, 2] - own[:, 5] / 2 for own in (boxes, dataset.boxes)]
    assert len(boxes) > 20 and np.abs(bottoms[0][:, None] - bottoms[1]).min(axis=1).max() < 1e-9


def test_the_labelled_area(dataset, rng):
    area = shapely.Polygon([(0, 0), (60, -30), (60, 10)])
    augmenter = la.Augmenter(
        CONFIG.replace(augmentation=STILL), dataset.replace(labelled_area=area)
    )
    points = dataset[0].points()
    cloud, boxes, _ = augmenter(points, [], [], rng)
    assert len(boxes) > 8 and all(area.contains(footprint(box)) for box in boxes)
    assert shapely.intersects_xy(area.buffer(0.8), cloud[:, :2]).all()
    stays = shapely.intersects_xy(area, points[:, :2]) & (la.points_in_boxes(points, boxes) < 0)
    assert set(map(bytes, points[stays])) <= set(map(bytes, cloud))


def test_on_kitti_they_stay_in_view(shared, rng):
    dataset = la.read_dataset(shared / "data/kitti_sweeps", "val")
    augmenter = la.Augmenter(la.load_config("kitti").replace(augmentation=STILL), dataset)
    for frame in dataset[::6]:
        pasted = augmenter.bank.paste(*sample(frame), rng)[1][len(frame.boxes) :]
        assert len(pasted) > 8 and frame.in_labelled_area(la.corners(pasted).reshape(-1, 3)).all()


def test_an_object_shows_the_sensor_the_side_that_it_was_seen_from(dataset, rng):
    headings = dataset.boxes[:, 6]
    moving = dataset.replace(boxes=np.c_[dataset.boxes, np.cos(headings), np.sin(headings)])
    config = CONFIG.replace(
        classes={"Car": {"paste_min_points": 50}}, augmentation={"pasting": {"hide": 0}}
    )
    points, boxes, classes = la.Augmenter(config, moving)(np.empty((0, 4)), [], [], rng)
    owners = la.points_in_boxes(points, boxes)
    assert (owners >= 0).all() and (classes == 0).sum() > 5
    assert_drive_forwards(boxes)
    for k in np.flatnonzero(classes == 0):
        assert np.hypot(*points[owners == k, :2].T).mean() < np.hypot(*boxes[k, :2])


@pytest.mark.parametrize("rule", [{"thin": 1}, {"hide": 1}, {"distance": [1.2, 1.3]}])
def test_each_rule_takes_points_away(dataset, rule):
    def mean_count(rule):
        rules = {"thin": 0, "hide": 0, "distance": [1, 1], **rule}
        bank = augment.ObjectBank(dataset, CONFIG.replace(augmentation={"pasting": rules}))
        results = [
            bank.paste(np.empty((0, 4)), [], [], np.random.default_rng(k)) for k in range(30)
        ]
        return np.mean([len(points) / len(boxes) for points, boxes, _ in results])

    assert 0.4 < mean_count(rule) / mean_count({}) < 0.9


def augmented(augmenter, frame, seed):
    return augmenter(*frame, np.random.default_rng(seed))


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_seed_gives_the_same_frame_in_any_worker(dataset, method):
    config = CONFIG.replace(augmentation={"object_noise": {"shift": 0.3}, "keep_points": 0.8})
    augmenter, frame = la.Augmenter(config, dataset), sample(dataset[1])
    first, other = augmented(augmenter, frame, 1), augmented(augmenter, frame, 2)
    with multiprocessing.get_context(method).Pool(1) as pool:
        again = pool.apply_async(augmented, (la.Augmenter(config, dataset), frame, 1)).get(120)
    assert all(map(np.array_equal, first, again)) and not np.array_equal(first[1], other[1])
    assert all(map(np.array_equal, frame, sample(dataset[1])))


def test_the_memory_cap_holds_and_few_sweeps_are_read(dataset):
    frame, reads, ids = dataset[0], [], list(map(str, range(3000)))
    points, count = frame.points()[::2], len(frame.boxes)
    many = la.Dataset(
        np.tile(frame.boxes, (3000, 1)),
        np.tile(frame.names, 3000),
        np.repeat(ids, count),
        points=dict.fromkeys(ids, lambda: reads.append(1) or points),
    )
    augment.ObjectBank(dataset, CONFIG)
    tracemalloc.start()
    bank = augment.ObjectBank(many, CONFIG.replace(augmentation={"pasting": {"memory_mb": 3}}))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 2e6 < bank.nbytes <= 3e6 and peak < 6e6 and len(reads) < 1000
    assert min(bank.counts.values()) > 20


@pytest.mark.parametrize(
    ("x", "y", "flips", "degrees"),
    [
        ([0, 64], [-32, 32], ("y",), 45),
        ([-32, 32], [-32, 32], ("x", "y"), 180),
        ([-64, 64], [-8, 8], ("x", "y"), 11.25),
        ([-32, 32], [0, 64], ("x",), 45),
        ([690_000, 690_064], [5_000_000, 5_000_064], ("x", "y"), 180),
    ],
)
def test_defaults_follow_the_range(rng, x, y, flips, degrees):
    augmenter = la.Augmenter(CONFIG.replace(range={"x": x, "y": y}))
    assert (augmenter.flip, augmenter.rotate_deg) == (flips, (-degrees, degrees))
    points = rng.uniform([x[0], y[0], 0], [x[1], y[1], 1], (999, 3))
    assert min(len(augmenter(points, [], [], rng)[0]) for _ in range(30)) > 500


def test_other_classes_and_mistakes(dataset, rng):
    augmenter, boxes = la.Augmenter(CONFIG), [[9, 0, 0, 4, 2, 1, 0], [19, 0, 0, 4, 2, 1, 0]]
    assert augmenter([], boxes, ["Tram", "cyclist"], rng)[2].tolist() == [2]
    assert augmenter([], boxes, [-1, 2], rng, keep_others=True)[2].tolist() == [-1, 2]
    for call, message in [
        (lambda: augmenter([], boxes, ["Car"], rng), "one per box"),
        (lambda: augmenter([], boxes, [0, 3], rng), "from -1 to 2"),
        (lambda: la.Augmenter(CONFIG, dataset.replace(points={})), "no sweeps"),
        (lambda: la.Augmenter(CONFIG, dataset)(np.ones((1, 5)), [], [], rng), "5 columns"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_the_command_shows_it(dataset, run, tmp_path):
    la.write_dataset(dataset, tmp_path / "data", "openpcdet")
    (tmp_path / "data/points").mkdir()
    np.save(tmp_path / f"data/points/{dataset.ids[0]}.npy", dataset[0].points())
    view = "view", tmp_path / "data", "--augment", "--bev", "--output", tmp_path / "a.png"
    assert "needs --config" in run(*view)[2] and run(*view, "--config", "kitti")[0] == 0
