"""The energy of each phase of a PyTorch loop that never waits for the GPU.

gpulse run -- python pytorch_phases.py
"""

from collections.abc import Callable
from contextlib import AbstractContextManager

import gpulse
import torch


def make_phases(
    dtype: torch.dtype = torch.float32, fill: Callable[..., torch.Tensor] = torch.ones
) -> dict[str, Callable[[], None]]:
    """Four kinds of work that draw very different power. Each takes about 20 ms on an H100."""
    left, right, product = (fill(4096, 4096, device="cuda", dtype=dtype) for _ in range(3))
    left *= left > 0.5
    source, target = (torch.rand(16384, 8192, device="cuda") for _ in range(2))

    def matmul() -> None:
        for _ in range(8 if dtype == torch.float32 else 130):
            torch.mm(left, right, out=product)

    def copy() -> None:
        for _ in range(44):
            target.copy_(source)

    def cumsum() -> None:
        for _ in range(4):
            torch.cumsum(source, 0, out=target)

    def stall() -> None:
        torch.cuda._sleep(30_000_000)

    return {"matmul": matmul, "copy": copy, "cumsum": cumsum, "stall": stall}


def loop(
    phases: dict[str, Callable[[], None]], steps: int, mark: Callable[[str], AbstractContextManager[object]]
) -> None:
    for _ in range(steps):
        for name, work in phases.items():
            with mark(name):
                work()
    torch.cuda.synchronize()


if __name__ == "__main__":
    loop(make_phases(), 100, gpulse.phase)
