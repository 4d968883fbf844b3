import os
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(scope="session")
def shared():
    if not os.environ.get("LIDARANCHORS_TEST_DATA"):
        pytest.skip("LIDARANCHORS_TEST_DATA is not set")
    return Path(os.environ["LIDARANCHORS_TEST_DATA"]).resolve()


@pytest.fixture
def rng():
    return np.random.default_rng(7)
