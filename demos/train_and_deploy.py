"""Trains a detector on a simulated site with no config, exports it, and scores the export.

python demos/train_and_deploy.py [SITE] [--frames N] [--epochs N] [--output RUN]
"""

import argparse
from pathlib import Path
from typing import Any

import lidaranchors as la

SITES: dict[str, dict[str, Any]] = {
    "yard": {
        "fleet": {
            "Truck": la.Population((11, 2.6, 3.4), 8),
            "Forklift": la.Population((3, 1.3, 2.2), 10),
            "Worker": la.Population((0.6, 0.6, 1.8), 10, "person"),
        },
        "x_range": (5, 40),
        "y_range": (-20, 20),
        "sensor_height": 4.5,
    },
    "pavement": {
        "fleet": {
            "Cone": la.Population((0.35, 0.35, 0.6), 14, "block"),
            "Robot": la.Population((0.9, 0.6, 0.7), 10),
            "Dog": la.Population((0.8, 0.3, 0.6), 6, "rider"),
        },
        "x_range": (-12, 12),
        "y_range": (-12, 12),
        "sensor_height": 0.5,
    },
    "harbour": {
        "fleet": {"Ship": la.Population((24, 6, 5), 5), "Boat": la.Population((9, 3, 2.5), 12)},
        "x_range": (-70, 70),
        "y_range": (-70, 70),
        "sensor_height": 9,
    },
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("site", nargs="?", choices=SITES, default="yard")
    parser.add_argument("--frames", type=int, default=100)
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--output", type=Path, default=Path("lidaranchors-demo/run"))
    options = parser.parse_args()
    frames = [la.simulate_scene(seed, **SITES[options.site]) for seed in range(options.frames + 40)]
    known, unseen = frames[: options.frames], frames[options.frames :]

    detector = la.train(known, output=options.output, epochs=options.epochs)
    detector.export(options.output / "model.onnx")
    found = la.Detector.load(options.output / "model.onnx").predict(unseen)
    for name, own in la.evaluate(unseen, found, iou_thresholds=0.5).metrics["classes"].items():
        print(f"{name}: 3D AP {own['ap_3d']:.1f} at IoU 0.5")


if __name__ == "__main__":
    main()
