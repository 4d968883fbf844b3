"""PLY, through plyfile."""

import re
from pathlib import Path

from ...aliases import Array
from ...files import require
from .fields import Wanted, from_fields


def read(path: Path, wanted: Wanted = None) -> Array:
    plyfile = require("plyfile", "formats", f"{path}: a PLY file")
    with open(path, "rb") as file:
        header = file.read(2**16).partition(b"end_header")[0]
    claimed = sum(map(int, re.findall(rb"element\s+\S+\s+(\d+)", header)))
    if claimed > path.stat().st_size:  # plyfile would reserve the memory first
        raise ValueError(f"does not hold the {claimed:,} elements that its header claims")
    content = plyfile.PlyData.read(path)
    if "vertex" not in content:
        raise ValueError("has no vertex element")
    return from_fields(content["vertex"].data.dtype.names, content["vertex"].__getitem__, wanted)
