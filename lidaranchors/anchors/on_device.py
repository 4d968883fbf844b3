"""Thins out class logits where they are, so that only a few rows cross to the host."""

import numpy as np
import torch
from torch import Tensor

from ..aliases import Array
from ..boxes.arrays import to_numpy
from ..config.sections import Detection


def contenders(
    logits: Tensor, is_void: Array, allowed: Array, cutoff: float, rules: Detection
) -> tuple[Array, Array]:
    """Return the rows of (n, K) logits that may pass the threshold and top-k, and their logits.

    If a row is not finite, it is returned alone, to be reported.
    """
    logits = logits.float()
    rows = (~((logits < cutoff) & (logits > -torch.inf))).any(dim=1).nonzero()[:, 0]
    if rules.top_k and len(rows) > rules.top_k:
        keys = logits[rows]
        if (is_bad := ~keys.isfinite().all(dim=1)).any():
            rows = rows[is_bad][:1]
        else:
            keys = keys.masked_fill(torch.from_numpy(is_void).to(keys.device), -torch.inf)
            if len(allowed):
                keys[~torch.from_numpy(allowed).to(keys.device)[rows]] = -torch.inf
            best, classes = keys.max(dim=1, keepdim=True)
            if rules.first == "top_k" or rules.nms_across_classes:
                keys = best
            elif rules.candidates == "best_class":
                keys = torch.full_like(keys, -torch.inf).scatter(1, classes, best)
            rows = rows[
                keys.sort(dim=0, descending=True, stable=True).indices[: rules.top_k].unique()
            ]
    return to_numpy(rows, "rows"), np.ascontiguousarray(to_numpy(logits[rows], "class_logits"))
