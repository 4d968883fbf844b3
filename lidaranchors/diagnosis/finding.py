"""One thing that is wrong, and its fix."""

from typing import Any, NamedTuple

from ..datasets.dataset import Dataset
from ..datasets.readings import advice_for


class Finding(NamedTuple):
    """One thing that is wrong, and its fix.

    Attributes
    ----------
    kind : str
        Such as "convention" or "range".
    class_name : str or None
        None if it is about all classes.
    objects : int
        Roughly how many labels it affects.
    problem, fix : str
        Where there is something to paste, that is all lines of the fix but the first.
    declare, changes : dict or None
        The fix as keys of `dataset.yaml`, or as arguments of `Config.replace`.

    Examples
    --------
    >>> import lidaranchors as la
    >>> twice = la.Dataset([[9, 0, -1, 4, 2, 1.5, 0]] * 2, ["Car"] * 2, ["a"] * 2)
    >>> la.check_labels(twice).findings[0].kind
    'duplicates'
    """

    kind: str
    class_name: str | None
    objects: int
    problem: str
    fix: str
    declare: dict[str, Any] | None = None
    changes: dict[str, Any] | None = None


def to_declare(kind: str, dataset: Dataset, problem: str, lines: dict[str, Any]) -> Finding:
    """Return a finding about all labels, whose fix is some lines of `dataset.yaml`."""
    lines = {key: list(own) if isinstance(own, tuple) else own for key, own in lines.items()}
    return Finding(kind, None, len(dataset.boxes), problem, advice_for(dataset, lines), lines)
