import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lidaranchors as la
from lidaranchors.kernels.shapes import BEV, to_shapes
from tests.processes import ROOT, python, script
from tests.twins import random_boxes


@pytest.fixture
def threads():
    before = la.get_num_threads()
    yield la.set_num_threads
    la.set_num_threads(before)


def large_jobs(boxes):
    points = np.tile(boxes[:, :3], (200, 1))
    many = np.tile(boxes, (40, 1))
    return (
        la.iou_bev(boxes, boxes),
        la.iou_3d(many, many[::-1], paired=True),
        la.count_points(points, boxes),
        la.AnchorGrid("kitti").anchors,
    )


def assert_all_equal(found, expected):
    assert all(np.array_equal(a, b) for a, b in zip(found, expected, strict=True))


def test_own_sine_and_cosine(rng):
    boxes = np.ones((30_000, 7))
    boxes[:, 6] = rng.normal(size=30_000) * np.repeat([1, 300, 1e5], 10_000)
    boxes[:64, 6] = np.arange(-32, 32) * np.pi / 4
    exact = np.column_stack([np.cos(boxes[:, 6]), np.sin(boxes[:, 6])])
    assert np.abs(to_shapes(boxes, BEV)[:, 4:6] - exact).max() < 6e-16


def test_results_do_not_depend_on_threads(rng, threads):
    boxes = random_boxes(rng, 1100)
    threads(1)
    expected = large_jobs(boxes)
    threads(5)
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(large_jobs, [boxes] * 4):
            assert_all_equal(found, expected)
    with pytest.raises(ValueError, match="count must be"):
        threads(0)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_after_the_parent_used_threads(rng, threads, method):
    threads(2)
    boxes, grid = random_boxes(rng, 1000), la.AnchorGrid("kitti")
    expected = la.iou_bev(boxes, boxes)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert np.array_equal(pool.apply_async(la.iou_bev, (boxes, boxes)).get(120), expected)
        targets = pool.apply_async(grid.assign, (boxes, [0] * 1000)).get(120)
        assert np.array_equal(targets.positive, grid.assign(boxes, [0] * 1000).positive)
        assert method == "spawn" or pool.apply(la.get_num_threads) == 1


def test_a_thread_that_outlives_the_main_one():
    printed = script("""
        import threading, numpy as np
        from lidaranchors import iou_bev

        def late():
            threading.main_thread().join()
            print(iou_bev(np.ones((900, 7)), np.ones((900, 7))).min())

        iou_bev(np.ones((1, 7)), np.ones((1, 7)))
        threading.Thread(target=late).start()
    """)
    assert printed == "1.0\n"


@pytest.fixture
def copy(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "lidaranchors", tmp_path / "lidaranchors", ignore=ignore)
    return tmp_path


ENCODE = """
    import lidaranchors as la
    from lidaranchors.kernels.coding import encode
    print(la.encode([[0, 0, 0, 1, 1, 1, 0]], [[0, 0, 0, 2, 1, 1, 0]])[0, 3].round(2),
          sum(encode.stats.cache_hits.values()))
"""


def test_cache_follows_a_callee_in_another_file(copy):
    assert [script(ENCODE, cwd=copy) for _ in range(2)] == ["-0.69 0\n", "-0.69 1\n"]
    callee = copy / "lidaranchors/kernels/ops.py"
    callee.write_text(callee.read_text().replace("math.log(", "math.log2("))
    assert script(ENCODE, cwd=copy) == "-1.0 0\n"


def test_a_damaged_cache_is_compiled_again(copy):
    script(ENCODE, cwd=copy)
    for damage in (lambda code: code[: len(code) // 2], lambda code: code[:-999] + bytes(999)):
        for path in copy.rglob("*.nbc"):
            path.write_bytes(damage(path.read_bytes()))
        assert script(ENCODE, cwd=copy) == "-0.69 0\n"
    assert script(ENCODE, cwd=copy) == "-0.69 1\n"


def test_kernels_run_as_python_and_agree(tmp_path):
    for name, value in {"compiled": "0", "python": "1"}.items():
        python("-m", "tests.kernels.every_call", tmp_path / name, NUMBA_DISABLE_JIT=value)
    compiled, plain = (np.load(tmp_path / f"{name}.npz") for name in ("compiled", "python"))
    assert len(compiled) > 40 and list(compiled) == list(plain)
    for name in compiled:
        np.testing.assert_allclose(plain[name], compiled[name], atol=1e-5, err_msg=name)


def test_nowhere_to_write_a_cache(copy):
    blocked = copy / "lidaranchors/kernels/__pycache__"
    blocked.touch()  # unlike permissions, a file in the way also stops root
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    assert script(ENCODE, cwd=copy, **places) == "-0.69 0\n"
    assert not list(copy.rglob("*.nbc"))


def test_after_warmup_nothing_compiles(tmp_path):
    command = [sys.executable, "-m", "lidaranchors", "warmup"]
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    cold = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert cold.stderr.count("Compiling") == 1

    def cached():
        return set(tmp_path.rglob("*.nbc"))

    before = cached()
    suites = [
        "tests/boxes",
        "tests/anchors",
        "tests/augment",
        "tests/points",
        "tests/evaluation/test_lidar.py",
        "tests/tuning/test_check.py",
    ]
    python("-m", "pytest", "-q", "-p", "no:cacheprovider", *suites, NUMBA_CACHE_DIR=str(tmp_path))
    assert cached() == before


def test_a_cold_call_compiles_only_what_it_needs(tmp_path):
    script(ENCODE, NUMBA_CACHE_DIR=str(tmp_path))
    assert {path.name.partition("-")[0] for path in tmp_path.rglob("*.nbc")} == {
        "checks.is_sound",
        "coding.encode",
    }
