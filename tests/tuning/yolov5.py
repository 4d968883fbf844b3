"""YOLOv5's auto-anchor, written plainly from its description."""

import numpy as np
from scipy.cluster.vq import kmeans


def fitness(sizes, anchors):
    ratios = sizes[:, None] / anchors
    best = np.minimum(ratios, 1 / ratios).min(axis=2).max(axis=1)
    return float((best * (best > 0.25)).mean())


def auto_anchor(sizes, count, rng, generations=1000):
    sizes = sizes[sizes.max(axis=1) >= 2].astype(np.float32)
    anchors = kmeans(sizes / sizes.std(axis=0), count, iter=30, seed=rng)[0] * sizes.std(axis=0)
    score = fitness(sizes, anchors)
    for _ in range(generations):
        change = (
            (rng.random(anchors.shape) < 0.9) * rng.random() * rng.standard_normal(anchors.shape)
        )
        mutant = (anchors * (1 + 0.1 * change).clip(0.3, 3)).clip(2).astype(np.float32)
        if (mutant_score := fitness(sizes, mutant)) > score:
            anchors, score = mutant, mutant_score
    return anchors, score
