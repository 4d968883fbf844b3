"""A docstring's example runs in a folder of its own, where it may write files."""

import shutil
from pathlib import Path

import pytest

RECORDED = Path(__file__).parent / "tests/recordings/openpcdet-checkpoint"


@pytest.fixture(autouse=True)
def _scratch_folder(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
        if request.node.name.endswith("import_checkpoint"):
            shutil.copytree(RECORDED, ".", dirs_exist_ok=True)
