"""A launch-bound loop that measures what the `gpulse run` above it costs it. Prints the result as JSON.

Two runs of one program differ by more than the effect, so there is one run, in which gpulse's processes are stopped
for every other block of 0.1 s. They catch up when they are continued: all the work of their usual schedule falls in
the blocks in which they run, and the time that those lose is the time that the whole run loses.
"""

import json
import os
import random
import signal
import statistics
import sys
import time

import torch
from processes import descendants

BLOCK_SECONDS = 0.1
x = torch.zeros(64, device="cuda")


def block(launches: int) -> float:
    start = time.perf_counter()
    for _ in range(launches):
        x.add_(1)
    torch.cuda.synchronize()
    return time.perf_counter() - start


def main(seconds: float) -> None:
    samplers = [pid for pid in descendants(os.getppid()) if pid not in descendants(os.getpid())]
    block(50_000)
    launches = round(BLOCK_SECONDS / block(20_000) * 20_000)
    order, losses = random.Random(1), []
    try:
        for _ in range(round(seconds / BLOCK_SECONDS / 2)):
            took = {}
            for state in order.sample([signal.SIGSTOP, signal.SIGCONT], 2):
                for pid in samplers:
                    os.kill(pid, state)
                took[state] = block(launches)
            losses.append((took[signal.SIGCONT] - took[signal.SIGSTOP]) / (2 * took[signal.SIGSTOP]) * 100)
    finally:
        for pid in samplers:
            os.kill(pid, signal.SIGCONT)
    margin = 1.96 * statistics.stdev(losses) / len(losses) ** 0.5
    print(
        json.dumps(
            {"percent": statistics.mean(losses), "margin": margin, "launches_a_second": launches / BLOCK_SECONDS}
        )
    )


main(float(sys.argv[1]))
