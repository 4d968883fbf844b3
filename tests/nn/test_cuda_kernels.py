"""The CUDA kernels without a card. Tests marked `gpu` run them on one."""

import pytest

from tests.processes import script


def test_in_the_simulator():
    pytest.importorskip("torch")
    printed = script(
        """
        import numpy as np, torch
        import lidaranchors as la
        from lidaranchors.boxes import gpu
        from tests.twins import random_boxes

        gpu._launch = lambda kernel, threads, *tensors: kernel[2, 3](*(t.numpy() for t in tensors))
        rng = np.random.default_rng(0)
        a, b, points = random_boxes(rng, 9, 8), random_boxes(rng, 7, 8), rng.normal(0, 2, (60, 3))
        for with_height, function in ((False, la.iou_bev), (True, la.iou_3d)):
            found = gpu.iou_matrix(torch.tensor(a), torch.tensor(b), with_height, torch.float64)
            np.testing.assert_allclose(found, function(a, b), atol=1e-12)
        first, counts = gpu.locate_points(torch.tensor(points), torch.tensor(a))
        assert np.array_equal(first, la.points_in_boxes(points, a))
        assert np.array_equal(counts, la.count_points(points, a))
        print(bool((found > 0).sum() > 9), bool(counts.sum() > 9))
        """,
        NUMBA_ENABLE_CUDASIM="1",
    )
    assert printed == "True True\n"


def test_they_compile_to_ptx():
    pytest.importorskip("numba_cuda")
    printed = script("""
        from types import SimpleNamespace
        from numba import cuda, float32, float64, int32, int64
        from numba.cuda import dispatcher
        from lidaranchors.kernels import cuda as kernels

        dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=(8, 0))
        rows = float64[:, ::1]
        for kernel, signature in [
            (kernels.iou_matrix, (rows, rows, rows)),
            (kernels.iou_matrix, (rows, rows, float32[:, ::1])),
            (kernels.locate_points, (rows, rows, int64[::1], int32[::1])),
        ]:
            ptx, _ = cuda.compile_ptx(kernel.py_func, signature, cc=(8, 0))
            print(".entry" in ptx and "mul.f64" in ptx)
    """)
    assert printed == "True\n" * 3
