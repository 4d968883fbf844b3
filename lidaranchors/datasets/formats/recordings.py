"""`PointCloud2` messages in ROS 1 bags, ROS 2 bags and MCAP files, as sweeps with no labels."""

import collections
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ...aliases import Array
from ..bags import RECORDING_SUFFIXES, Recording
from ..clouds import ros
from ..dataset import Dataset
from ..description import Declared, Description
from ..folders import files_by_id
from ..sweeps import as_declared

LAYOUT = "a .bag, .mcap or .db3 file, a folder of them, or a ROS 2 bag"
READS = {"topic"}


def recognises(path: Path) -> bool:
    return bool(_sources(path))


def _sources(path: Path) -> list[Path]:
    if path.is_file():
        return [path] if path.suffix.lower() in RECORDING_SUFFIXES else []
    files = files_by_id(path, [*RECORDING_SUFFIXES, ".zstd"])
    if files and (path / "metadata.yaml").is_file():
        return [path]
    return [Path(own) for own in files.values() if not own.endswith(".zstd")]


def read(path: Path, ids: Sequence[str] | None, description: Description) -> Dataset:
    recordings = list(map(Recording, _sources(path)))
    topic = _chosen_topic(path, recordings, description)
    sweeps, seconds, sequences = {}, [], []
    for recording in recordings:
        earlier: collections.Counter[int] = collections.Counter()
        for time in recording.times(topic):
            name = f"{time}-{earlier[time]}" if earlier[time] else str(time)
            name = f"{recording.path.stem}/{name}" if len(recordings) > 1 else name
            sweeps[name] = partial(
                _load, recording, topic, time, earlier[time], description.declared
            )
            earlier[time] += 1
            seconds.append(time / 1e9)
            sequences.append(recording.path.absolute().stem)
    return Dataset([], [], [], ids=sweeps, points=sweeps, timestamps=seconds, sequences=sequences)


def _chosen_topic(path: Path, recordings: list[Recording], description: Description) -> str:
    topics = sorted({topic for own in recordings for topic in own.cloud_topics()})
    if not topics:
        raise ValueError(
            f"{path}: has no PointCloud2 messages. If it has a sensor's raw packets, replay them "
            "through its driver first"
        )
    if (wanted := description.declared.topic) is None and len(topics) == 1:
        return topics[0]
    for topic in topics:
        if wanted is not None and topic.strip("/") == wanted.strip("/"):
            return topic
    problem = "has several topics of clouds" if wanted is None else f"has no clouds on {wanted!r}"
    advice = description.advice(topic=topics[0])
    raise ValueError(f"{path}: {problem}. Choose among {', '.join(topics)}, and {advice}")


def _load(recording: Recording, topic: str, time: int, rank: int, declared: Declared) -> Array:
    names = declared.point_columns if isinstance(declared.point_columns, tuple) else None
    message = recording.message(topic, time, rank)
    try:
        return as_declared(ros.points_of(message, names), declared)
    except ValueError as error:
        raise ValueError(f"{recording.path}, the cloud at {time}: {error}") from None
