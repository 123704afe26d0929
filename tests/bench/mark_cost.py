"""What `with gpulse.phase(...)` costs in CPU time, while a monitor takes every mark.

Run it through tests/bench/marks.
"""

import importlib
import sys
import time

import gpulse

PAIRS = 10_000
ROUNDS = 41
TARGET_NS = 2000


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


def main() -> int:
    measure("not recording")
    with gpulse.Monitor() as monitor:
        medians = [measure("recording")]
        importlib.import_module("torch")
        medians.append(measure("recording, a fake PyTorch imported but not using CUDA"))
    dropped = len(medians) * ROUNDS * PAIRS - monitor.read().phases["forward"]["count"]
    print(f"Python: {dropped} dropped")
    return 0 if dropped == 0 and max(medians) <= TARGET_NS else 1


if __name__ == "__main__":
    sys.exit(main())
