"""Thins out a batch's output where it is, so that only a few rows cross to the host, at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from ..aliases import Array
from ..boxes.arrays import to_numpy
from ..boxes.devices import send_together
from ..config.sections import Detection
from .contenders import Contenders, may_pass, sample_of
from .outputs import NetworkOutput
from .parts import RowPart


class Rules(NamedTuple):
    cutoff: float
    settings: Detection
    columns: list[Array]  # for each map, the class of each logit, or -1
    allowed: Array


def device_contenders(
    logits: NetworkOutput, others: Sequence[NetworkOutput], rules: Rules
) -> Contenders:
    """The host waits for the count and then for the rows; and once more if top-k has to cut."""
    parts = [part for part in logits.parts if part.values.numel()]
    widest = max(part.width for part in logits.parts)
    if not parts:
        none, blanks = np.empty(0, np.int64), [np.empty((0, o.parts[0].width)) for o in others]
        return Contenders(none, none, np.empty((0, widest), np.float32), blanks, np.empty(0))
    flags = [may_pass(part.values.float(), rules.cutoff).any(dim=2).flatten() for part in parts]
    slots, top_k = torch.cat(flags).nonzero()[:, 0], rules.settings.top_k
    if top_k and not logits.cells and len(slots) > top_k * logits.frames * len(parts):
        leading = _leading(parts, rules, top_k)
        slots = torch.cat([a & b for a, b in zip(flags, leading, strict=True)]).nonzero()[:, 0]

    frames = rows = torch.zeros_like(slots)
    values, first = slots.new_zeros((len(slots), widest), dtype=torch.float32), 0
    for part, own in zip(parts, flags, strict=True):
        is_own = slots >= first  # a later map takes its own over
        own_frames, own_rows = part.rows_of((slots - first).clamp(0, len(own) - 1))
        padded = pad(part.at(own_frames, own_rows).float(), (0, widest - part.width))
        frames, values = own_frames.where(is_own, frames), padded.where(is_own[:, None], values)
        rows, first = (own_rows + part.output_map.first_row).where(is_own, rows), first + len(own)

    columns = [values, *(output.at(frames, rows) for output in others), sample_of(logits)]
    places, scores, *rest, sample = _fetch_together(torch.stack([frames, rows]), columns)
    return Contenders(places[0], places[1], scores.astype(np.float32), rest, sample)


def _leading(parts: list[RowPart], rules: Rules, top_k: int) -> list[Tensor]:
    """Flag each slot that may be among a frame's top-k, or has a logit that is not finite."""
    settings, device = rules.settings, parts[0].values.device
    tables = [torch.from_numpy(own.astype(np.int32)) for own in (*rules.columns, rules.allowed)]
    *columns, allowed = send_together(tables, device)
    flags = []
    for part, classes in zip(parts, columns, strict=True):
        keys = part.values.float().movedim(2, 1).flatten(2)  # (B, K, slots of a frame)
        is_bad = ~keys.isfinite().all(dim=1)
        keys = keys.masked_fill(classes[:, None] < 0, -torch.inf)
        if len(allowed):
            _, own_rows = part.rows_of(torch.arange(keys.shape[2], device=device))
            keys = keys.masked_fill(allowed[own_rows + part.output_map.first_row] == 0, -torch.inf)
        best = keys.amax(dim=1, keepdim=True)
        if settings.first == "top_k" or settings.nms_across_classes:
            keys = best
        elif settings.candidates == "best_class":  # of equal logits, the first is the best
            keys = keys.masked_fill(
                keys.argmax(dim=1, keepdim=True)
                != torch.arange(part.width, device=device)[:, None],
                -torch.inf,
            )
        least = keys.topk(min(top_k, keys.shape[2]), sorted=False).values.amin(dim=2, keepdim=True)
        flags.append((((keys >= least) & (keys > -torch.inf)).any(dim=1) | is_bad).flatten())
    return flags


def _fetch_together(indices: Tensor, values: list[Tensor]) -> list[Array]:
    """Return an integer tensor and some of floats as arrays, in one transfer."""
    dtype = torch.float64 if any(part.dtype == torch.float64 for part in values) else torch.float32
    words = [
        part.to(dtype).flatten().contiguous().view(torch.int32) for part in values if part.numel()
    ]
    packet = to_numpy(torch.cat([*words, indices.flatten().int()]), "the output")
    floats = packet[: len(packet) - indices.numel()].view(f"f{dtype.itemsize}")
    pieces = np.split(floats, np.cumsum([part.numel() for part in values])[:-1])
    arrays = [piece.reshape(part.shape) for piece, part in zip(pieces, values, strict=True)]
    return [
        packet[len(packet) - indices.numel() :].reshape(indices.shape).astype(np.int64),
        *arrays,
    ]
