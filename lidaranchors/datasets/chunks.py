"""Cuts a large dataset into pieces of bounded size."""

import itertools

import numpy as np

from ..aliases import Array
from .dataset import Dataset

_CHUNK = 4096  # boxes; bounds the memory, and the wait for Ctrl-C


def chunks_of(dataset: Dataset) -> list[Array]:
    """Cut a dataset between frames; return each chunk's frame starts, with its end."""
    cuts = np.searchsorted(dataset.starts, np.arange(0, dataset.starts[-1], _CHUNK))
    edges = np.unique(np.r_[cuts, len(dataset)])
    return [dataset.starts[first : last + 1] for first, last in itertools.pairwise(edges)]
