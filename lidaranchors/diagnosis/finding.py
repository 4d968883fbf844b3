"""One thing that is wrong, and its fix."""

from typing import Any, NamedTuple

from ..datasets.dataset import Dataset
from ..datasets.readings import advice_for


class Finding(NamedTuple):
    kind: str
    class_name: str | None
    objects: int  # roughly how many it costs
    problem: str
    fix: str  # where there is something to paste, that is all its lines but the first
    declare: dict[str, Any] | None = None  # the fix as keys of `dataset.yaml`
    changes: dict[str, Any] | None = None  # the fix as arguments of `Config.replace`


def to_declare(kind: str, dataset: Dataset, problem: str, lines: dict[str, Any]) -> Finding:
    """Return a finding about all labels, whose fix is some lines of `dataset.yaml`."""
    lines = {key: list(own) if isinstance(own, tuple) else own for key, own in lines.items()}
    return Finding(kind, None, len(dataset.boxes), problem, advice_for(dataset, lines), lines)
