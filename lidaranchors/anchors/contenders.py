"""The few anchors of a sparse or a remote output that may pass the threshold, on the host."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..aliases import Array, ArrayOrTensor
from .outputs import NetworkOutput

SAMPLE = 256  # logits that are looked at to tell them from probabilities


class Contenders(NamedTuple):
    frames: Array
    rows: Array
    logits: Array  # (n, the most classes of any map); a map's own come first
    others: list[Array]  # (n, K) for each other output
    sample: Array


def sample_of(logits: NetworkOutput) -> ArrayOrTensor:
    """Return some logits from all over the first map of the first frame."""
    values = logits.parts[0].values
    flat = (values if logits.cells else values[:1]).reshape(-1)
    return flat[:: len(flat) // SAMPLE | 1][:SAMPLE]


def may_pass(logits: ArrayOrTensor, cutoff: float) -> ArrayOrTensor:
    """Flag those that reach the cutoff, and those that are not finite, to be reported."""
    return ~((logits < cutoff) & (logits > -np.inf))


def sparse_contenders(
    logits: NetworkOutput, others: Sequence[NetworkOutput], cutoff: float
) -> Contenders:
    found, widest = [], max(part.width for part in logits.parts)
    for part in logits.parts:
        values = part.values.reshape(-1, part.width).astype(np.float32, copy=False)
        slots = np.flatnonzero(may_pass(values, cutoff)) // part.width
        slots = slots[np.diff(slots, prepend=-1) > 0]
        frames, own_rows = part.rows_of(slots)
        padded = np.zeros((len(slots), widest), np.float32)
        padded[:, : part.width] = values[slots]
        found.append((frames, own_rows + part.output_map.first_row, padded))
    frames, rows, values = map(np.concatenate, zip(*found, strict=True))
    return Contenders(frames, rows, values, [o.at(frames, rows) for o in others], sample_of(logits))
