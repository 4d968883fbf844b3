"""Names well-known formats that have no reader, so that a refusal gives the true cause."""

import itertools
from pathlib import Path

_MARKS = {
    b'"openlabel"': "ASAM OpenLABEL",
    b'"figures"': "Supervisely's format",
    b"<tracklets": "KITTI's tracklet XML",
    b"\x89MCAP": "an MCAP recording",
    b"#ROSBAG": "a ROS bag",
}
_SUFFIXES = (".json", ".xml", ".mcap", ".bag")
_MOST_FILES, _MOST_BYTES = 20, 2**20


def unread_format(path: Path) -> str | None:
    """Return what to say of a file, or of a folder's files, if they are of such a format."""
    below = itertools.chain(path.glob("*"), path.glob("*/*"), path.glob("*/*/*"))
    files = (file for file in itertools.chain([path], itertools.islice(below, 10_000)))
    for file in itertools.islice(
        (f for f in files if f.suffix.lower() in _SUFFIXES and f.is_file()), _MOST_FILES
    ):
        with open(file, "rb") as opened:
            start = opened.read(_MOST_BYTES)
        for mark, name in _MARKS.items():
            if mark in start:
                return f"this is {name}, for which there is no reader; save the boxes as a table"
    return None
