"""Small, lively networks from stock configs."""

import numpy as np
import torch

import lidaranchors as la
from tests.twins import angle_gap


def on_a_small_range(source, framework, path, **changes):
    """Write a stock config for about 26 x 20 m, which its backbone cannot take as it is."""
    config = la.load_config(source)
    x, y = (k * config.voxel_size[0] * max(config.stride) for k in cells_of(config))
    config = config.replace(range={"x": [0, x], "y": [-y / 2, y / 2]}, map_sizes=None, **changes)
    path.write_text(la.export_config(config, framework, base=source))
    return path


def cells_of(config):
    return [round(side / config.voxel_size[0] / max(config.stride)) | 1 for side in (26, 20)]


def with_columns(points, count):
    return np.tile(points, 2)[:, [0, 1, 2, 3, 7, 7][:count]].astype("f4")


@torch.no_grad()
def enliven(model, forward, score_layers):
    """Give random weights statistics of their own, and high scores at a few places."""
    for name, weight in model.named_parameters():
        if weight.ndim == 1:
            weight += 0.1 * torch.randn_like(weight)
        elif "head" in name:
            weight.normal_(std=0.15 / weight[0].numel() ** 0.5)
    for module in model.modules():
        if hasattr(module, "running_mean"):
            module.momentum = 1.0
    model.train()
    forward()
    seen = {}
    hooks = [
        own.register_forward_hook(
            lambda own, _, out: seen.setdefault(own, []).append(out.flatten())
        )
        for own in score_layers
    ]
    model.eval()
    forward()
    for hook in hooks:
        hook.remove()
    for layer, parts in seen.items():
        logits = torch.cat(parts)
        high, usual = logits.topk(200 // len(seen)).values[-1], logits.median()
        scale = min(6 / (high - usual), 7 / (logits.max() - high))
        layer.weight *= scale
        layer.bias.copy_((layer.bias - high) * scale - 2)


def assert_same_boxes(found, boxes, scores, classes):
    assert len(found) == len(boxes) > 5, (len(found), len(boxes))
    ours, theirs = np.c_[found.boxes, found.scores, found.classes], np.c_[boxes, scores, classes]
    gaps = np.abs(ours[:, None] - theirs)  # rounding may order two alike scores either way
    gaps[..., 6] = angle_gap(ours[:, None, 6], theirs[:, 6])
    assert max(gaps.max(axis=2).min(axis=k).max() for k in (0, 1)) < 1e-3
