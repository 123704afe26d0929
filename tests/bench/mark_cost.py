"""What `with gpulse.phase(...)` costs in CPU time while a monitor takes every mark, and how long `latest()` takes.

Run it through tests/bench/marks.
"""

import importlib
import sys
import time

import gpulse

PAIRS = 10_000
ROUNDS = 41
TARGET_NS = 2000
LATEST_TARGET_US = 100


def pair_ns() -> float:
    start = time.thread_time_ns()
    for _ in range(PAIRS):
        with gpulse.phase("forward"):
            pass
    elapsed_ns = time.thread_time_ns() - start
    time.sleep(0.1)  # The rounds come to about 100,000 phases a second.
    return elapsed_ns / PAIRS


def measure(case: str) -> float:
    rounds = sorted(pair_ns() for _ in range(ROUNDS))
    low, median, high = (rounds[ROUNDS * tenths // 10] for tenths in (1, 5, 9))
    print(
        f"Python, {case}: {median:.0f} ns a pair (10th to 90th percentile of {ROUNDS} rounds: {low:.0f} to {high:.0f})"
    )
    return median


def measure_latest(monitor: gpulse.Monitor) -> float:
    def call_us() -> float:
        time.sleep(0.005)  # As between the steps of a training loop.
        start = time.perf_counter_ns()
        monitor.latest()
        return (time.perf_counter_ns() - start) / 1000

    count = len(monitor.latest())
    calls = sorted(call_us() for _ in range(500))
    print(f"Python, latest() with {count} values: {calls[250]:.0f} µs (90th percentile of 500 calls: {calls[450]:.0f})")
    return calls[250]


def main() -> int:
    measure("not recording")
    with gpulse.Monitor() as monitor:
        medians = [measure("recording")]
        importlib.import_module("torch")
        medians.append(measure("recording, a fake PyTorch imported but not using CUDA"))
        latest_us = measure_latest(monitor)
    dropped = len(medians) * ROUNDS * PAIRS - monitor.read().phases["forward"]["count"]
    print(f"Python: {dropped} dropped")
    return 0 if dropped == 0 and max(medians) <= TARGET_NS and latest_us <= LATEST_TARGET_US else 1


if __name__ == "__main__":
    sys.exit(main())
