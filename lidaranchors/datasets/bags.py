"""Finds single messages in a recording, through `mcap` or `rosbags`."""

import contextlib
import functools
import itertools
import os
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..files import require

RECORDING_SUFFIXES = (".mcap", ".bag", ".db3")
_CLOUD = "sensor_msgs/msg/PointCloud2"
_CLOUD_NAMES = (_CLOUD, "sensor_msgs/PointCloud2")


class Recording:
    """It opens its file when first needed, and again in each process. Threads may share it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._opened: dict[int, tuple[_Mcap | _Bag, threading.Lock]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Recording, (self.path,)

    def cloud_topics(self) -> set[str]:
        with self._reader() as reader:
            return reader.cloud_topics()

    def times(self, topic: str) -> list[int]:
        """Return when each of a topic's messages was logged, in nanoseconds."""
        with self._reader() as reader:
            return sorted(reader.times(topic)) if topic in reader.cloud_topics() else []

    def message(self, topic: str, time: int, rank: int) -> Any:
        """`rank` counts those before it that were logged at the same time."""
        with self._reader() as reader:
            ((is_ros1, data),) = itertools.islice(reader.at(topic, time), rank, rank + 1)
            store = _types(is_ros1)
            return (store.deserialize_ros1 if is_ros1 else store.deserialize_cdr)(data, _CLOUD)

    @contextlib.contextmanager
    def _reader(self) -> Iterator["_Mcap | _Bag"]:
        for module in ("rosbags", "mcap"):
            require(module, "ros", f"{self.path}: a recording")
        try:
            if os.getpid() not in self._opened:
                reader = (_Mcap if self.path.suffix.lower() == ".mcap" else _Bag)(self.path)
                self._opened.setdefault(os.getpid(), (reader, threading.Lock()))
            reader, lock = self._opened[os.getpid()]
            with lock:
                yield reader
        except (FileNotFoundError, PermissionError):
            raise
        except Exception as error:  # each library has its own errors for a damaged file
            raise ValueError(
                f"{self.path}: the recording is damaged or was cut short "
                f"({error or type(error).__name__!s:.200}). `mcap recover`, `rosbag reindex` or "
                "`ros2 bag reindex` may mend it"
            ) from None


@functools.cache
def _types(is_ros1: bool) -> Any:
    from rosbags.typesys import Stores, get_typestore

    return get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)


class _Mcap:
    def __init__(self, path: Path) -> None:
        from mcap.reader import SeekingReader

        self._file = path.open("rb")
        weakref.finalize(self, self._file.close)
        self._reader = SeekingReader(self._file)
        if (summary := self._reader.get_summary()) is None:
            raise ValueError("it has no index")
        self._summary = summary

    def _channels(self) -> list[Any]:
        schemas, totals = self._summary.schemas, self._summary.statistics
        return [
            own
            for own in self._summary.channels.values()
            if own.schema_id in schemas and schemas[own.schema_id].name in _CLOUD_NAMES
            if totals is None or totals.channel_message_counts.get(own.id)
        ]

    def cloud_topics(self) -> set[str]:
        return {own.topic for own in self._channels()}

    def times(self, topic: str) -> Iterator[int]:
        from mcap.data_stream import ReadDataStream
        from mcap.records import MessageIndex

        chunks = self._summary.chunk_indexes
        if not chunks or not all(chunk.message_index_offsets for chunk in chunks):
            messages = self._reader.iter_messages([topic], log_time_order=False)
            yield from (message.log_time for _, _, message in messages)
            return
        channels = [own.id for own in self._channels() if own.topic == topic]
        for chunk, channel in itertools.product(chunks, channels):
            if channel in chunk.message_index_offsets:
                self._file.seek(chunk.message_index_offsets[channel] + 9)  # past type and length
                yield from (
                    time for time, _ in MessageIndex.read(ReadDataStream(self._file)).records
                )

    def at(self, topic: str, time: int) -> Iterator[tuple[bool, bytes]]:
        messages = self._reader.iter_messages([topic], starting_at=time, ending_at=time)
        for _, channel, message in messages:
            yield channel.message_encoding == "ros1", message.data


class _Bag:
    def __init__(self, path: Path) -> None:
        from rosbags import rosbag1, rosbag2

        self._is_ros1 = path.suffix.lower() == ".bag" and path.is_file()
        self._reader: Any = (rosbag1 if self._is_ros1 else rosbag2).Reader(path)
        self._reader.open()
        weakref.finalize(self, self._reader.close)

    def _connections(self, topic: str | None = None) -> list[Any]:
        clouds = [own for own in self._reader.connections if own.msgtype == _CLOUD and own.msgcount]
        return [own for own in clouds if topic in (None, own.topic)]

    def cloud_topics(self) -> set[str]:
        return {own.topic for own in self._connections()}

    def times(self, topic: str) -> Iterator[int]:
        if self._is_ros1:
            indexes = (self._reader.indexes[own.id] for own in self._connections(topic))
            return (entry.time for entry in itertools.chain(*indexes))
        return (time for _, time, _ in self._reader.messages(self._connections(topic)))

    def at(self, topic: str, time: int) -> Iterator[tuple[bool, bytes]]:
        messages = self._reader.messages(self._connections(topic), time, time + 1)
        return iter([(self._is_ros1, data) for _, _, data in messages])
