"""The sparse network against dense PyTorch, and the second stage's geometry."""

import numpy as np
import pytest

import lidaranchors as la
from lidaranchors.detector import closeups, grids
from lidaranchors.kernels.cells import coarser, neighbours_of
from tests.twins import angle_gap, random_boxes, small_config

torch = pytest.importorskip("torch")
sparse = pytest.importorskip("lidaranchors.detector.sparse")


@pytest.fixture
def cells(rng):
    return rng.permutation(np.argwhere(rng.random((9, 13)) < 0.4)).astype(np.int32)


def on_map(values, cells, shape):
    dense = values.new_zeros(*shape, values.shape[1])
    dense[cells[:, 0], cells[:, 1]] = values
    return dense.permute(2, 0, 1)


def test_a_block_is_a_dense_convolution_at_its_cells(cells):
    block, values = sparse.Block(3).double(), torch.randn(len(cells), 3).double().requires_grad_()
    found = block(values, torch.from_numpy(neighbours_of(cells, 9, 13)))
    kernel = block.weight.unflatten(0, (3, 3)).permute(3, 2, 0, 1)
    dense = torch.conv2d(on_map(values, cells, (9, 13)), kernel, padding=1)
    expected = (block.norm(dense[:, cells[:, 0], cells[:, 1]].T) + values).relu()
    torch.testing.assert_close(found, expected)
    slopes = (
        torch.autograd.grad(own.sin().sum(), (values, block.weight)) for own in (found, expected)
    )
    torch.testing.assert_close(*slopes)


@pytest.mark.parametrize("grows", [False, True])
def test_links_between_levels(cells, grows):
    parents, children, slots = coarser(cells, 5, 7, grows)
    values = torch.rand(len(cells), 1).double().add(1).requires_grad_()
    dense = on_map(values.detach(), cells, (10, 14))
    reached = torch.max_pool2d(dense, 2 + 2 * grows, 2, int(grows))[0]
    assert np.array_equal(parents, reached.nonzero())
    tables = torch.from_numpy(children), torch.from_numpy(slots)
    expected = torch.pixel_unshuffle(dense, 2)[:, parents[:, 0], parents[:, 1]].T
    assert torch.equal(sparse.rearrange(values, *tables).view(-1, 4), expected)
    assert torch.autograd.gradcheck(lambda own: sparse.rearrange(own, *tables), values)


def test_corrections_lead_to_the_wanted_box(rng):
    boxes, signs = random_boxes(rng, 50, sizes=(2, 4)), rng.choice([-1.0, 1.0], (50, 2))
    wanted = boxes + rng.uniform(-0.5, 0.5, (50, 7))
    wanted[::2, 6] += np.pi
    found = closeups.corrected(closeups.corrections(wanted, boxes, signs), boxes, signs)
    np.testing.assert_allclose(found[:, :6], wanted[:, :6], atol=1e-12)
    assert angle_gap(found[:, 6], wanted[:, 6]).max() < 1e-12


@pytest.mark.parametrize("kind", [la.AnchorGrid, la.CenterGrid])
def test_a_box_is_learnt_by_its_occupied_cells_though_its_centre_is_empty(kind):
    grid, boxes = kind(small_config()), np.array([[0, 0, 0, 4, 2, 1.5, 1.4], [5, 3, 0, 2, 2, 1, 0]])
    cells = np.array([[8, 15], [8, 16], [0, 0], [18, 26]])  # its rear; nothing; the other box
    targets = grids.targets_at(grid, cells, boxes, np.array([0, -1]))
    assert targets.box_index.tolist() == [0, 0]
    if kind is la.CenterGrid:
        assert sorted(targets.cell) == [8 * 32 + 15, 8 * 32 + 16]
        np.testing.assert_allclose(targets.regression[:, 0] + targets.cell % 32, 16, atol=1e-6)
        return
    anchors = grid.anchors_at(targets.positive)
    np.testing.assert_allclose(anchors[:, [3, 6]], [[4, np.pi / 2]] * 2)
    np.testing.assert_allclose(la.decode(targets.deltas, anchors), boxes[[0, 0]], atol=1e-5)
    # Beside the one that learns, a cell's anchors are background; in the other box, none is.
    assert targets.ignored.tolist() == [(18 * 32 + 26) * 6 + k for k in range(6)]
