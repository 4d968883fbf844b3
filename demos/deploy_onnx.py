"""Detects with onnxruntime and `grid.detect`, in a process that never imports PyTorch.

python demos/deploy_onnx.py [DIR]    after train_pillars.py has written DIR
"""

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
from pillars import pillars, scene

import lidaranchors as la

SEEDS = range(2 * 10**7, 2 * 10**7 + 5)


def export(folder: Path) -> list[np.ndarray]:
    """Write the ONNX file, and return PyTorch's own boxes to compare with."""
    import torch
    from train_pillars import Detector, detect

    model = Detector(la.load_config(folder / "pillars.yaml")).eval()
    model.load_state_dict(torch.load(folder / "pillars.pt"))
    image = torch.from_numpy(pillars(scene(0).points()))[None]
    torch.onnx.export(
        model, (image,), folder / "pillars.onnx", input_names=["image"], verbose=False
    )
    return [detect(model, scene(seed)).boxes.numpy() for seed in SEEDS]


def main() -> None:
    folder = Path(sys.argv[1] if sys.argv[1:] else "lidaranchors-demo")
    if not (folder / "pillars.pt").exists():
        sys.exit(f"{folder} has no trained detector; run demos/train_pillars.py first")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as other_process:
        expected = other_process.submit(export, folder).result()

    session = onnxruntime.InferenceSession(folder / "pillars.onnx")
    grid = la.AnchorGrid(folder / "pillars.yaml")
    for seed, boxes in zip(SEEDS, expected, strict=True):
        maps = session.run(None, {"image": pillars(scene(seed).points())[None]})
        (found,) = grid.detect(*maps)
        gap = np.abs(found.boxes[:, None] - boxes).max(axis=2).min(axis=1).max()
        assert len(found) == len(boxes) and gap < 1e-3
        print(f"{len(found)} detections, within {gap:.0e} of PyTorch's")
    print("PyTorch imported here:", "torch" in sys.modules)


if __name__ == "__main__":
    main()
