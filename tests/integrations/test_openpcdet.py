"""The stand-ins, with no checkout: against Shapely, recordings and a made-up `pcdet`."""

import numpy as np
import pytest
import shapely
from shapely import affinity

import lidaranchors as la
from lidaranchors.config import openpcdet_block
from tests.datasets.samples import write
from tests.processes import python, script
from tests.recordings.test_parity import load
from tests.twins import footprint, greedy, random_boxes

torch = pytest.importorskip("torch")
ops = pytest.importorskip("lidaranchors.integrations.openpcdet_ops")


def shared_areas(a, b):
    return shapely.area(shapely.intersection(np.array(a)[:, None], np.array(b)))


def test_overlaps_and_nms(rng):
    boxes = random_boxes(rng, 30, 4).astype("f4")
    shapes, given = [footprint(box) for box in boxes.astype(float)], torch.tensor(boxes)
    shared, areas = shared_areas(shapes, shapes), shapely.area(shapes)
    ious = shared / (areas[:, None] + areas - shared)
    for name, other, expected in (
        ("boxes_overlap_bev_gpu", given, shared),
        ("boxes_iou_bev_gpu", given, ious),
        ("boxes_iou_bev_cpu", given[:0], ious[:, :0]),
        ("paired_boxes_overlap_bev_gpu", given.flip(0), shared[:, ::-1].diagonal()[:, None]),
    ):
        getattr(ops.IouAndNms, name)(given, other, out := torch.zeros(expected.shape))
        np.testing.assert_allclose(out, expected, atol=1e-4)
    count = ops.IouAndNms.nms_gpu(given, keep := torch.zeros(30, dtype=torch.int64), 0.1)
    assert keep[:count].tolist() == list(greedy(ious > 0.1, -np.arange(30)))
    given[3] = torch.nan
    ops.IouAndNms.boxes_iou_bev_gpu(given, given, out := torch.ones(30, 30))
    assert not out[3].any() and given[3].isnan().all()


def test_points_in_boxes_keep_their_margins():
    boxes = torch.tensor([[0, 0, 0, 4, 2, 2, 0], [3, 0, 0, 4, 2, 2, 0], [0.0] * 7])
    points = torch.tensor([[1.5, 0, 0], [0, 1.005, 0], [0, 0, 1.005], [torch.nan, 0, 0], [4, 0, 0]])
    ops.PointsInBoxes.points_in_boxes_cpu(boxes, points, flags := torch.ones(3, 5).int())
    assert flags.tolist() == [[1, 1, 0, 0, 0], [1, 0, 0, 0, 1], [0] * 5]
    ops.PointsInBoxes.points_in_boxes_gpu(boxes[None], points[None], first := flags[:1])
    assert first.tolist() == [[0, -1, -1, -1, 1]]


def test_the_evaluators_rectangles_turn_clockwise(rng):
    a, b = (random_boxes(rng, count, 3)[:, [0, 1, 3, 4, 6]] for count in (6, 9))

    def shape(x, y, length, width, angle):
        upright = shapely.box(x - length / 2, y - width / 2, x + length / 2, y + width / 2)
        return affinity.rotate(upright, -angle, use_radians=True)

    shared = shared_areas(*([shape(*row) for row in own] for own in (a, b)))
    area_a, area_b = a[:, 2:3] * a[:, 3:4], b[:, 2] * b[:, 3]
    for criterion, whole in ((-1, area_a + area_b - shared), (0, area_b), (1, area_a), (2, 1)):
        found = ops.Evaluation.rotate_iou_gpu_eval(a, b, criterion)
        np.testing.assert_allclose(found, shared / whole, atol=1e-5)
    dont_care = np.array([[-1000, -1000, -1, -1, -10]])
    assert not ops.Evaluation.rotate_iou_gpu_eval(a, dont_care).any()


@pytest.mark.parametrize("model", ["kitti-second", "waymo-pointpillars", "nuscenes-pointpillars"])
def test_the_assigner_gives_the_recorded_labels(model):
    from lidaranchors.config.foreign import voxel_shape
    from lidaranchors.integrations.openpcdet_assigner import TargetAssigner, grid_of

    config, recording = la.load_config(f"openpcdet-{model}"), load(f"openpcdet-{model}")
    theirs = openpcdet_block.block(config)
    limits = theirs["DATA_CONFIG"]["POINT_CLOUD_RANGE"]
    sides = voxel_shape(limits, config.voxel_size)[::-1]
    grid = grid_of(theirs["MODEL"]["DENSE_HEAD"], config.class_names, sides, np.float32(limits))
    frames = [np.c_[recording[f"{k}/boxes"], recording[f"{k}/classes"] + 1] for k in range(3)]
    padded = torch.tensor(np.array([np.pad(f, ((0, 20 - len(f)), (0, 0))) for f in frames])).float()
    targets = TargetAssigner(grid).assign_targets(None, padded)
    for k, labels in enumerate(targets["box_cls_labels"].numpy()):
        rows = np.flatnonzero(labels)
        np.testing.assert_array_equal(np.c_[rows, labels[rows]], recording[f"{k}/labels"])
    assert torch.equal(targets["box_reg_targets"].any(dim=2), targets["reg_weights"] == 1)


PROGRAM = """
import multiprocessing, sys
import pcdet
from pcdet.ops.pointnet2 import pointnet2_stack_cuda

try:
    pointnet2_stack_cuda.ball_query_wrapper()
except ImportError as error:
    print(error)
with multiprocessing.get_context("spawn").Pool(1) as worker:
    print(__name__, sys.argv[1:], worker.apply(pcdet.overlap))
"""
PACKAGE = """
from .version import __version__

def overlap():
    import torch
    from .ops.iou3d_nms import iou3d_nms_cuda

    box, out = torch.ones(1, 7), torch.zeros(1, 1)
    iou3d_nms_cuda.boxes_iou_bev_cpu(box, box, out)
    return out.item()
"""


def test_the_launcher_also_serves_spawned_workers(tmp_path):
    empty = {f"pcdet/ops/{name}/__init__.py": "" for name in (".", "iou3d_nms", "pointnet2")}
    write(tmp_path, empty | {"pcdet/__init__.py": PACKAGE, "tools/train.py": PROGRAM})
    launcher = "-m", "lidaranchors.integrations.openpcdet"
    printed = python(*launcher, "train.py", "--epochs", 1, cwd=tmp_path / "tools")
    assert "pointnet2_stack_cuda.ball_query_wrapper needs the real build" in printed
    assert printed.endswith("__main__ ['--epochs', '1'] 1.0\n")


def test_installing_too_late_is_refused():
    with pytest.raises(AssertionError, match=r"call install\(\) before importing pcdet"):
        script("""
            import sys
            sys.modules["pcdet.ops.iou3d_nms.iou3d_nms_cuda"] = sys
            from lidaranchors.integrations.openpcdet import install
            install()
        """)
