"""Waymo's metric.

`WAYMO_PYTHON` names an interpreter that has Waymo's evaluator; without it, ours is timed alone.
"""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import lidaranchors as la

from .scenes import shared
from .timing import Case

FRAMES, LABELS, DETECTIONS = 100, 60, 150
NAMES = np.array(["", "Vehicle", "Pedestrian", "Sign", "Cyclist"])
SIZES = np.array([[0, 0, 0], [4.7, 2.1, 1.7], [0.9, 0.9, 1.7], [0.2, 0.7, 0.7], [1.8, 0.8, 1.8]])


def crowds(rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Objects in groups of three, each found 2.5 times, in the words of Waymo's operation."""
    count = FRAMES * LABELS
    types = rng.choice([1, 1, 1, 2, 2, 3, 4], count // 3).repeat(3)
    spots = rng.uniform(-70, 70, (count // 3, 2)).repeat(3, axis=0)
    spots += rng.normal(0, 0.6, (count, 2)) * SIZES[types, :1]
    sizes = SIZES[types] * rng.lognormal(0, 0.08, (count, 3))
    boxes = np.c_[spots, sizes[:, 2] / 2, sizes, rng.uniform(-3, 3, count)]
    frames = np.arange(FRAMES).repeat(DETECTIONS)
    of = frames * LABELS + rng.integers(0, LABELS, len(frames))
    found = boxes[of] + rng.normal(0, 0.06, (len(of), 7)) * np.c_[sizes[of], sizes[of], 1 + 0 * of]
    return {
        "ground_truth_bbox": boxes.astype(np.float32),
        "ground_truth_type": types.astype(np.uint8),
        "ground_truth_frame_id": np.arange(count) // LABELS,
        "ground_truth_difficulty": rng.choice([1, 1, 1, 2], count).astype(np.uint8),
        "ground_truth_speed": np.zeros((count, 2), np.float32),
        "prediction_bbox": found.astype(np.float32),
        "prediction_type": types[of].astype(np.uint8),
        "prediction_frame_id": frames,
        "prediction_score": rng.random(len(of)).astype(np.float32),
        "prediction_overlap_nlz": np.zeros(len(of), bool),
    }


def recorded() -> dict[str, np.ndarray]:
    """The crowds of the tests."""
    data = np.load(shared("data/waymo/crowds.npz"))
    seen = data["label_points"] > 0
    return {
        "ground_truth_bbox": data["labels"][seen].astype(np.float32),
        "ground_truth_type": data["label_types"][seen].astype(np.uint8),
        "ground_truth_frame_id": data["label_frames"][seen],
        "ground_truth_difficulty": np.where(data["label_points"][seen] > 5, 1, 2).astype(np.uint8),
        "ground_truth_speed": np.zeros((seen.sum(), 2), np.float32),
        "prediction_bbox": data["detections"].astype(np.float32),
        "prediction_type": data["detection_types"].astype(np.uint8),
        "prediction_frame_id": data["detection_frames"],
        "prediction_score": data["scores"].astype(np.float32),
        "prediction_overlap_nlz": np.zeros(len(data["scores"]), bool),
    }


def cases(rng: np.random.Generator) -> Iterator[Case]:
    yield from _beside_waymo("the tests' crowds", recorded())
    yield from _beside_waymo("groups of three", crowds(rng))


def _beside_waymo(scene: str, given: dict[str, np.ndarray]) -> Iterator[Case]:
    labels, found = (
        la.Dataset(given[f"{k}_bbox"], NAMES[given[f"{k}_type"]], given[f"{k}_frame_id"])
        for k in ("ground_truth", "prediction")
    )
    levels = given["ground_truth_difficulty"]
    labels = labels.replace(difficulties=levels, point_counts=np.full(len(levels), 9))
    found = found.replace(scores=given["prediction_score"])
    ours = partial(la.evaluate, labels, found, "waymo")
    name = f"{FRAMES} frames of {LABELS} labels and {DETECTIONS} detections: {scene}"
    with tempfile.TemporaryDirectory() as folder:
        if "WAYMO_PYTHON" not in os.environ:
            yield Case(name, ours)
            return
        np.savez(file := Path(folder, "given.npz"), **given)
        command = [
            os.environ["WAYMO_PYTHON"],
            "-P",
            Path(__file__).with_name("waymo_peer.py"),
            file,
        ]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, bufsize=1) as peer:

            def theirs() -> list[list[float]]:
                peer.stdin.write("\n")
                return json.loads(peer.stdout.readline())

            metrics = ours().metrics
            parts = [*metrics["classes"].values()]
            parts += [band for own in metrics["ranges"].values() for band in own.values()]
            figures = [list(level.values()) for part in parts for level in part.values()]
            np.testing.assert_allclose(figures, theirs(), atol=1e-4)
            yield Case(name, ours, {"Waymo's evaluator": theirs}, 300)
