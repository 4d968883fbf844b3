"""LAS and LAZ, through laspy."""

from pathlib import Path

import numpy as np

from ...aliases import Array
from ...files import require
from .fields import Wanted, in_our_order


def read(path: Path, wanted: Wanted = None) -> Array:
    laspy = require("laspy", "formats", f"{path}: a LAS file")
    names = in_our_order(wanted or ["intensity"])
    with laspy.open(path) as file:
        if file.header.are_points_compressed:
            require("lazrs", "formats", f"{path}: a LAZ file")
        # In chunks, so that memory follows the file and not its header's claim.
        chunks = file.chunk_iterator(1_000_000)
        parts = [np.column_stack([getattr(part, name) for name in names]) for part in chunks]
        claimed = file.header.point_count
    points = np.concatenate([np.empty((0, len(names))), *parts])
    if len(points) != claimed:
        raise ValueError(f"holds {len(points):,} of the {claimed:,} points that its header claims")
    return points
