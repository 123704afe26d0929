"""Keeps the GPU busy with matrix products of changing size, until it is ended."""

import itertools

import torch

matrices = [torch.randn(size, size, device="cuda", dtype=torch.bfloat16) for size in (8192, 2048, 4096)]
print("ready", flush=True)
for matrix in itertools.cycle(matrices):
    for _ in range(50):
        matrix @ matrix
    torch.cuda.synchronize()
