"""Runs a PyTorch program on the fake PyTorch, with tensors that hold nothing. Each operation queues a little work.

Usage: with_fake_tensors.py PROGRAM
"""

import runpy
import sys

import torch

OPERATION_S = 0.0001


def operation(*_arguments: object, **_options: object) -> "Tensor":
    torch.fake_launch(OPERATION_S)
    return Tensor()


class Tensor:
    copy_ = __gt__ = __imul__ = operation


vars(torch).update(Tensor=Tensor, dtype=str, float32="float32")
vars(torch).update(ones=operation, rand=operation, mm=operation, cumsum=operation)
torch.cuda._sleep = operation
torch.fake.waits_allowed = True
runpy.run_path(sys.argv[1], run_name="__main__")
