"""Scores as strokes over their boxes: Open3D's plain window cannot draw text."""

from itertools import pairwise

import numpy as np

from ..aliases import Array

# Seven strokes as (right, up), clockwise from the top and then the middle; and each digit's own.
_CORNERS = [(0, 2), (1, 2), (1, 1), (1, 0), (0, 0), (0, 1), (0, 2)]
_STROKES = np.array([*pairwise(_CORNERS), [(0, 1), (1, 1)]], float)
_DIGITS = ["012345", "12", "01346", "01236", "1256", "02356", "023456", "012", "0123456", "012356"]


def score_strokes(boxes: Array, scores: Array) -> Array:
    """Return (S, 2, 3) lines that spell each score in percent, level, to be read along x."""
    lines = [np.empty((0, 2, 3))]
    for box, score in zip(boxes, scores, strict=True):
        size = 0.12 * (box[3] + box[4] + box[5])
        for place, digit in enumerate(f"{int(100 * min(max(score, 0), 0.99)):02}"):
            strokes = _STROKES[list(map(int, _DIGITS[int(digit)]))]
            right, up = (strokes[..., 0] + 1.5 * place - 1.25) * 0.7, strokes[..., 1] - 1
            offsets = np.stack([size * up, -size * right, 0 * up + box[5] / 2 + 1.5 * size], axis=2)
            lines.append(box[:3] + offsets)
    return np.concatenate(lines)
