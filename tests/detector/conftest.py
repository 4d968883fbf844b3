import numpy as np
import pytest

import lidaranchors as la
from lidaranchors.datasets.simulator import Population

FLEET = {
    "Truck": Population((7.0, 2.4, 2.6), 7),
    "<b>$Crate$": Population((1.6, 1.2, 1.2), 9, "block"),
}


def scenes(seeds, fleet=FLEET):
    spans = {"x_range": (4, 26), "y_range": (-14, 14), "beams": 24, "azimuth_steps": 720}
    return la.Dataset.from_frames(la.simulate_scene(seed, fleet=fleet, **spans) for seed in seeds)


def written(dataset, folder):
    la.write_dataset(dataset, folder, "openpcdet")
    (folder / "points").mkdir()
    for frame in dataset:
        np.save(folder / f"points/{frame.id}.npy", frame.points())
    return folder


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A folder with `data`, `unseen`, and a `run` that was trained briefly."""
    pytest.importorskip("lightning_fabric")
    root = tmp_path_factory.mktemp("trained")
    written(scenes(range(100, 112)), root / "unseen")
    la.train(
        la.read_dataset(written(scenes(range(32)), root / "data")), None, root / "run", epochs=100
    )
    return root
