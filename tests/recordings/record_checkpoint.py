"""Records a tiny PointPillars of OpenPCDet's, with its boxes on a simulated sweep.

OPENPCDET_CHECKOUT=... .peers/bin/python -m tests.recordings.record_checkpoint
"""

import tempfile
from pathlib import Path

import numpy as np
import torch
import yaml

import lidaranchors as la
from tests.frameworks.test_openpcdet import boxes_of, lively, small

if __name__ == "__main__":
    folder = Path(__file__).with_name("openpcdet-checkpoint")
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        config = yaml.safe_load(small("kitti", Path(scratch)).read_text())
    del config["OPTIMIZATION"]
    kept = "POINT_CLOUD_RANGE", "POINT_FEATURE_ENCODING", "DATA_PROCESSOR"
    config["DATA_CONFIG"] = {key: config["DATA_CONFIG"][key] for key in kept}
    model = config["MODEL"]
    model["VFE"].update(NUM_FILTERS=[8, 8], WITH_DISTANCE=True)
    model["MAP_TO_BEV"].update(NUM_BEV_FEATURES=8)
    model["BACKBONE_2D"].update(
        LAYER_NUMS=[1, 1, 1], NUM_FILTERS=[8, 8, 12], NUM_UPSAMPLE_FILTERS=[8, 8, 8]
    )
    path = folder.resolve() / "config.yaml"
    path.write_text(yaml.safe_dump(config, sort_keys=False, default_flow_style=None))

    frames = [la.simulate_scene(3)]
    network, batch = lively(path, frames)
    saved = {"model_state": network.state_dict(), "optimizer_state": {"lr": np.float64(0.1)}}
    torch.save(saved, folder / "model.pth", _use_new_zipfile_serialization=False)  # as they do
    np.save(folder / "found.npy", np.column_stack(boxes_of(network, batch(frames))))
