"""PCL's format, through pypcd4, which gets a header that is tidied and checked first."""

import io
import re
import struct
from pathlib import Path

import numpy as np

from ...aliases import Array
from ...files import require
from .fields import Wanted, from_fields

_MOST_BYTES_A_POINT = 2**16
_BEST_LZF_RATIO = 100


def read(path: Path, wanted: Wanted = None) -> Array:
    pypcd4 = require("pypcd4", "formats", f"{path}: a PCD file")
    content = path.read_bytes()
    end = re.search(rb"(?im)^[ \t]*DATA[ \t]+(\w+)[ \t]*\r?(\n|\Z)", content[: 2**16])
    if end is None:
        raise ValueError("not a PCD file: its header has no DATA line")
    lines = content[: end.start()].decode("utf-8-sig", "replace").splitlines()
    header = {words[0].upper(): words[1:] for words in map(str.split, lines) if words[1:]}
    for key in ("FIELDS", "SIZE", "TYPE", "WIDTH"):
        if key not in header:
            raise ValueError(f"its header has no {key} line")
    header.setdefault("COUNT", ["1"] * len(header["FIELDS"]))
    area = int(header["WIDTH"][0]) * int(header.get("HEIGHT", "1")[0])
    count, encoding = int(header.get("POINTS", [str(area)])[0]), end[1].decode().lower()

    keys = ("FIELDS", "SIZE", "TYPE", "COUNT")
    if len({len(header[key]) for key in keys}) > 1:
        raise ValueError("FIELDS, SIZE, TYPE and COUNT differ in length")
    header["TYPE"] = [letter.upper() for letter in header["TYPE"]]
    if (
        not set(header["TYPE"]) <= set("FIU")
        or not "".join(header["SIZE"] + header["COUNT"]).isdigit()
    ):
        raise ValueError("each TYPE must be F, I or U, and each SIZE and COUNT a whole number")
    # pypcd4 refuses padding of no length, which PCL writes.
    fields = [field for field in zip(*map(header.get, keys), strict=True) if int(field[3])]
    point_size = sum(int(size) * int(repeats) for _, size, _, repeats in fields)
    if not 0 < point_size <= _MOST_BYTES_A_POINT:
        raise ValueError(f"its header claims {point_size:,} bytes a point")
    body = _checked_body(content[end.end() :], encoding, count, point_size)

    # pypcd4 cuts a line short at a character that it does not expect, so it gets plain names.
    names, *layout = zip(*fields, strict=True)
    plain = [f"f{k}" for k in range(len(names))]
    tidy = [" ".join([key, *column]) for key, column in zip(keys, [plain, *layout], strict=True)]
    tidy += [f"WIDTH {count}", f"POINTS {count}", f"DATA {encoding}\n"]
    points = pypcd4.PointCloud.from_fileobj(io.BytesIO("\n".join(tidy).encode() + body)).pc_data
    firsts = np.cumsum([0, *map(int, layout[2])])  # a field of COUNT n comes back as n columns
    columns = {
        re.sub(r"\[.*", "", name): points.dtype.names[first]  # `x[m]` is x
        for name, first in zip(names, firsts, strict=False)
    }
    return from_fields(columns, lambda name: points.reshape(-1)[columns[name]], wanted)


def _checked_body(body: bytes, encoding: str, count: int, point_size: int) -> bytes:
    if encoding == "ascii":
        rows = [b" ".join(words) for words in map(bytes.split, body.splitlines()) if words]
        body, is_whole = b"\n".join(rows), len(rows) == count
    elif encoding == "binary":
        is_whole = len(body) >= count * point_size
    else:
        packed, plain = struct.unpack("<II", body[:8].ljust(8, b"\0"))
        is_whole = (
            packed <= max(len(body) - 8, 0)
            and count * point_size <= plain <= _BEST_LZF_RATIO * packed
        )
    if not is_whole:
        raise ValueError(
            f"does not hold the {count:,} points that its header claims; is it cut short?"
        )
    return body


def write(path: Path, points: Array) -> None:
    """Write (P, 3) or (P, 4) points, whose fourth column is the intensity."""
    pypcd4 = require("pypcd4", "formats", "Writing PCD files")
    names = ("x", "y", "z", "intensity")[: points.shape[1]]
    cloud = pypcd4.PointCloud.from_points(points, names, [points.dtype.type] * len(names))
    cloud.save(path, encoding=pypcd4.Encoding.BINARY)
