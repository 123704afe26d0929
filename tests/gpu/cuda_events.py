#!/usr/bin/env python3
"""Checks on a real GPU what the fake PyTorch can only assume. Needs PyTorch and the gpulse wheel.

Run it also with CUDA_DEVICE_MAX_CONNECTIONS=1, which holds the clock's probes up behind the program's work.
"""

import os
import statistics
import time
from collections import deque
from collections.abc import Iterator

import gpulse
import torch

CYCLES_IN_10_MS = 20_000_000


def cuda_is_left_alone() -> None:
    with gpulse.phase("before CUDA", gpu=0), gpulse.phase("before CUDA, synchronised", sync=True):
        pass
    assert not torch.cuda.is_initialized()
    torch.cuda.init()
    with gpulse.phase("before a context"):
        pass
    assert not torch._C._cuda_hasPrimaryContext(0)


def a_graph_is_captured_while_marks_wait() -> None:
    counter = torch.zeros(1, device="cuda")
    counter += 1
    graph = torch.cuda.CUDAGraph()
    with gpulse.phase("before capture"):
        torch.cuda._sleep(30 * CYCLES_IN_10_MS)
    with torch.cuda.stream(torch.cuda.Stream()):
        graph.capture_begin()
        with gpulse.phase("captured"):
            counter += 1
        time.sleep(0.4)
        graph.capture_end()
    graph.replay()
    assert counter.item() == 2


class Items(torch.utils.data.Dataset[int]):
    def __len__(self) -> int:
        return 16

    @gpulse.phase("load")
    def __getitem__(self, index: int) -> int:
        return index


def forked_workers_mark() -> None:
    with gpulse.phase("epoch", gpu=torch.device("cuda")):
        torch.cuda._sleep(10 * CYCLES_IN_10_MS)
        assert len(list(torch.utils.data.DataLoader(Items(), num_workers=2, multiprocessing_context="fork"))) == 16


def ends_as_the_host_sees_them(count: int) -> Iterator[int]:
    """Unix microseconds, by polling an event of our own. The queue never runs dry, so host times give no hint."""
    ends: deque[torch.cuda.Event] = deque()
    for step in range(count + 5):
        if step < count:
            with gpulse.phase("timed"):
                torch.cuda._sleep(CYCLES_IN_10_MS)
            ends.append(torch.cuda.Event())
            ends[-1].record()
        if step >= 5:
            ends.popleft().synchronize()
            yield time.time_ns() // 1000


def pair_us() -> float:
    start = time.perf_counter()
    for _ in range(200):
        with gpulse.phase("empty"):
            pass
    return (time.perf_counter() - start) / 200 * 1e6


def main() -> None:
    with gpulse.Monitor() as monitor:
        cuda_is_left_alone()
        a_graph_is_captured_while_marks_wait()
        forked_workers_mark()
    counts = {name: row["count"] for name, row in monitor.read().phases.items()}
    assert (counts["load"], counts["epoch"], counts["captured"]) == (16, 1, 1), counts

    with gpulse.Monitor() as monitor:
        torch.cuda._sleep(20 * CYCLES_IN_10_MS)
        seen_us = list(ends_as_the_host_sees_them(400))
        cost_us = statistics.median(pair_us() for _ in range(9))
    marked_us = sorted(monitor.read().to_pandas("occurrences").query("name == 'timed'")["end_us"])
    apart_us = sorted(abs(marked - seen) for marked, seen in zip(marked_us, seen_us, strict=True))
    median, high, worst = (apart_us[rank] for rank in (200, 380, -1))
    print(f"CUDA_DEVICE_MAX_CONNECTIONS={os.environ.get('CUDA_DEVICE_MAX_CONNECTIONS', '')}")
    print(f"marks differ from the host's sight of them by {median} µs; 95th percentile {high}, worst {worst}")
    print(f"a pair with CUDA events costs the program's thread {cost_us:.1f} µs")
    assert high < 500


if __name__ == "__main__":
    main()
