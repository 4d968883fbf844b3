"""Two training steps under DistributedDataParallel. One process has no boxes at all."""

import sys
import weakref

import torch

# DistributedDataParallel imports this on first use. Imported that late, its default arguments hold
# the process group for good; Gloo's threads then run on into Python's exit, and may abort it.
import torch.distributed.nn
from torch import distributed
from torch.nn.utils import parameters_to_vector

from lidaranchors.nn import AnchorHead
from tests.twins import small_config


def train(rank):
    torch.manual_seed(rank)
    head = AnchorHead(small_config(), 4, weights={"iou": 1})
    model = torch.nn.parallel.DistributedDataParallel(head)
    optimiser = torch.optim.SGD(head.parameters(), 0.1)
    before = parameters_to_vector(head.parameters()).detach()
    targets = [head.grid.assign([[1, 1, 0, 4, 2, 1.5, 0.2]] * rank, [0] * rank)]
    for _ in range(2):
        optimiser.zero_grad()
        head.loss(model(torch.randn(1, 4, 24, 32) + rank), targets)["total"].backward()
        optimiser.step()
    after = parameters_to_vector(head.parameters()).detach()
    both = [before * 0, before * 0]
    distributed.all_gather(both, after)
    assert torch.equal(*both) and not torch.equal(before, after)


def work(rank, store):
    distributed.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=2)
    group = weakref.ref(distributed.group.WORLD)
    train(rank)
    distributed.destroy_process_group()
    assert group() is None


if __name__ == "__main__":
    torch.multiprocessing.spawn(work, (sys.argv[1],), nprocs=2)
    print("agreed")
