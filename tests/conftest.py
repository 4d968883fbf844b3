import os
from pathlib import Path

import numpy as np
import pytest

import lidaranchors as la
from lidaranchors.cli.app import main


@pytest.fixture(scope="session")
def shared():
    if not os.environ.get("LIDARANCHORS_TEST_DATA"):
        pytest.skip("LIDARANCHORS_TEST_DATA is not set")
    return Path(os.environ["LIDARANCHORS_TEST_DATA"]).resolve()


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture(scope="session")
def kitti(shared):
    return la.read_dataset(shared / "data/kitti")


@pytest.fixture(scope="session")
def open3d():
    return pytest.importorskip("open3d", exc_type=ImportError)


@pytest.fixture
def run(capsys, monkeypatch):
    """Run the command line in this process; return its exit status, stdout and stderr."""

    def call(*arguments):
        monkeypatch.setattr("sys.argv", ["lidaranchors", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return call


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """In CI a skip means that something was not installed, so it fails. A GPU may be absent."""
    report = yield
    if report.skipped and os.environ.get("LIDARANCHORS_NO_SKIPS") and "gpu" not in item.keywords:
        report.outcome, report.longrepr = "failed", f"must not skip: {report.longrepr}"
    return report
