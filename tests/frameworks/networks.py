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


def assert_exports_and_tunes(detector, folder):
    """Export checks itself against PyTorch. The simulated labels have no velocity."""
    assert detector.export(folder / "model.onnx") < 1e-3
    frame = la.simulate_scene(0, x_range=(4, 20), y_range=(-8, 8))
    points = with_columns(frame.points(), detector.model.columns)
    for names in (detector.config.class_names, ["Boat"]):
        labels = la.Dataset(
            frame.boxes, np.resize(names, len(frame.boxes)), [frame.id] * len(frame.boxes)
        ).replace(points={frame.id: points})
        options = {"epochs": 1, "batch_size": 1, "check": False, "overwrite": True}
        tuned = la.train(labels, None, folder / "tuned", start=folder / "run", **options)
        assert tuned.config.class_names == names and tuned(points).boxes.shape[1] == 7


def assert_same_boxes(found, boxes, scores, classes):
    assert len(found) == len(boxes) > 5, (len(found), len(boxes))
    ours, theirs = np.c_[found.boxes, found.scores, found.classes], np.c_[boxes, scores, classes]
    gaps = np.abs(ours[:, None] - theirs)  # rounding may order two alike scores either way
    gaps[..., 6] = angle_gap(ours[:, None, 6], theirs[:, 6])
    assert max(gaps.max(axis=2).min(axis=k).max() for k in (0, 1)) < 1e-3
