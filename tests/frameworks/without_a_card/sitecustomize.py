"""Lets OpenPCDet, which calls `.cuda()` everywhere, run on a CPU. For tests alone."""

import sys
from types import ModuleType

import torch

if not torch.cuda.is_available():
    torch.Tensor.cuda = torch.nn.Module.cuda = lambda own, *_, **__: own
    torch.cuda.FloatTensor = torch.FloatTensor
    torch.cuda.synchronize = lambda *_: None
sys.modules.setdefault("torchvision", ModuleType("torchvision"))  # for its camera models
