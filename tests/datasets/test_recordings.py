import pickle
import tracemalloc

import numpy as np
import pytest

import lidaranchors as la

rosbags = pytest.importorskip("rosbags")
CLOUD = "sensor_msgs/msg/PointCloud2"


def record(path, clouds, order="<"):
    """Write (topic, time, points) as a ROS 1 bag or a ROS 2 one, with padded points and rows."""
    from rosbags import rosbag1, rosbag2
    from rosbags.typesys import Stores, get_typestore

    is_ros1 = path.suffix == ".bag"
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
    kinds, plugins = store.types, rosbag2.StoragePlugin
    plugin = plugins.MCAP if "mcap" in path.name else plugins.SQLITE3
    writer = (
        rosbag1.Writer(path) if is_ros1 else rosbag2.Writer(path, version=9, storage_plugin=plugin)
    )
    layout = {"x": (0, 7), "y": (4, 7), "z": (8, 7), "ring": (12, 2), "intensity": (14, 4)}
    fields = [kinds["sensor_msgs/msg/PointField"](k, *own, 1) for k, own in layout.items()]
    stamp = kinds["builtin_interfaces/msg/Time"](0, 0)
    header = kinds["std_msgs/msg/Header"](*[0] * is_ros1, stamp, "lidar")
    with writer:
        topics = {
            t: writer.add_connection(t, CLOUD, typestore=store) for t in {c[0] for c in clouds}
        }
        for topic, time, points in clouds:
            rows = np.zeros((2, len(points) // 2 + 1), f"{order}3f4,u2,{order}u2,u4")
            rows["f0"][:, :-1] = points[:, :3].reshape(2, -1, 3)
            rows["f2"][:, :-1] = points[:, 3].reshape(2, -1)
            data, width = rows.view("u1").ravel(), len(points) // 2
            message = kinds[CLOUD](
                header, 2, width, fields, order == ">", 20, len(data) // 2, data, False
            )
            serialise = store.serialize_ros1 if is_ros1 else store.serialize_cdr
            writer.write(topics[topic], time, serialise(message, CLOUD))
    return path


POINTS = np.array([[1, 2, 3, 9], [0, 0, 0, 5], [np.nan, 1, 1, 1], [0, 0, 4, 700]])


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("name", ["a.bag", "sqlite", "mcap", "mcap/mcap.mcap", "sqlite/sqlite.db3"])
def test_each_kind_of_bag(tmp_path, name, order):
    clouds = [("/top", time, POINTS * k) for k, time in enumerate((10**9, 2 * 10**9, 2 * 10**9), 1)]
    record(tmp_path / name.partition("/")[0], clouds, order)
    dataset = pickle.loads(pickle.dumps(la.read_dataset(tmp_path / name)))
    assert dataset.ids == ["1000000000", "2000000000", "2000000000-1"]
    assert dataset.timestamps.tolist() == [1, 2, 2] and len(dataset.boxes) == 0
    for k in (2, 0, 1):
        assert np.array_equal(dataset[k].points(), POINTS[[0, 3]] * (k + 1))


@pytest.mark.parametrize("name", ["a.bag", "mcap"])
def test_of_several_topics_one_is_declared(tmp_path, name):
    path = record(tmp_path / name, [("/left", 1, POINTS), ("/right", 2, 2 * POINTS)])
    with pytest.raises(ValueError, match="Choose among /left, /right") as refusal:
        la.read_dataset(path)
    file, lines = str(refusal.value).partition("write ")[2].split(":\n", 1)
    with open(file, "w") as opened:
        opened.write(lines.replace("/left", "right") + "\nintensity_scale: 2")
    assert la.read_dataset(path)[0].points()[0].tolist() == [2, 4, 6, 9]


@pytest.mark.parametrize("name", ["a.bag", "sqlite", "mcap/mcap.mcap"])
def test_it_streams_and_a_cut_file_is_refused(tmp_path, name):
    clouds = [("/top", k + 1, np.ones((20_000, 4))) for k in range(100)]
    record(tmp_path / name.partition("/")[0], clouds)
    la.read_dataset(path := tmp_path / name)[0].points()
    tracemalloc.start()
    assert sum(len(frame.points()) for frame in la.read_dataset(path)) == 2_000_000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12e6  # of 40 MB
    file = path if path.is_file() else path / "sqlite.db3"
    file.write_bytes(file.read_bytes()[:5_000_000])
    with pytest.raises(ValueError, match="cut short"):
        la.read_dataset(path)


def test_an_ouster_recording(shared):
    for name in ("ros", "ros/ouster.mcap"):
        dataset = la.read_dataset(shared / "data" / name)
        points = dataset[1].points()
        assert len(dataset) == 2 and 10_000 < len(points) < 64 * 2048 and points.shape[1] == 4
        assert points[:, :3].any(axis=1).all()
