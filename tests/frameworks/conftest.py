"""These tests need the real frameworks: run them in the environment of `install_peers.sh`."""

import pytest

import lidaranchors as la


@pytest.fixture(scope="session")
def frames(shared):
    """Real frames with cars near the sensor."""
    dataset = la.read_dataset(shared / "data/kitti_sweeps", "train")
    near = [
        own.index for own in dataset if ((own.boxes[:, 0] < 20) & (own.names == "Car")).sum() > 2
    ]
    return dataset.select(near[::5][:4])
