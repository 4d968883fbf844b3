"""Argoverse 2's sweeps, through pyarrow."""

from pathlib import Path

from ...aliases import Array
from ...files import require
from .fields import Wanted, from_fields


def read(path: Path, wanted: Wanted = None) -> Array:
    table = require("pyarrow.feather", "formats", f"{path}: a Feather file").read_table(path)
    return from_fields(table.column_names, lambda name: table[name].to_numpy(), wanted)
