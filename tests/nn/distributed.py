"""Two training steps under DistributedDataParallel. One process has no boxes at all."""

import sys

import torch
from torch import distributed

from lidaranchors.nn import AnchorHead
from tests.twins import small_config


def work(rank, store):
    distributed.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=2)
    head = AnchorHead(small_config(), 4, weights={"iou": 1})
    model, optimiser = (
        torch.nn.parallel.DistributedDataParallel(head),
        torch.optim.SGD(head.parameters(), 0.1),
    )
    before = torch.nn.utils.parameters_to_vector(head.parameters()).detach()
    targets = [head.grid.assign([[1, 1, 0, 4, 2, 1.5, 0.2]] * rank, [0] * rank)]
    for _ in range(2):
        optimiser.zero_grad()
        head.loss(model(torch.randn(1, 4, 24, 32) + rank), targets)["total"].backward()
        optimiser.step()
    after, both = (
        torch.nn.utils.parameters_to_vector(head.parameters()).detach(),
        [before * 0, before * 0],
    )
    distributed.all_gather(both, after)
    assert torch.equal(*both) and not torch.equal(before, after)
    distributed.destroy_process_group()


if __name__ == "__main__":
    torch.multiprocessing.spawn(work, (sys.argv[1],), nprocs=2)
    print("agreed")
