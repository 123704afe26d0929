#!/usr/bin/env python3
"""Runs the PyTorch example's loop under gpulse and under Zeus, and prints each tool's error and slowdown.

Needs a GPU to itself, PyTorch, the gpulse wheel and `pip install zeus`. It takes about a minute.

A phase's reference energy is its time on the GPU, by CUDA events in an unmeasured run, times the watts of its work
running alone, by the slope of the energy counter. Neither tool has a part in that. It holds only for work that runs
as fast alone as in the loop, so both times are printed: a power cap slows a steady run, and lets a burst through.
"""

import argparse
import contextlib
import json
import statistics
import sys
import threading
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import gpulse
import pynvml
import torch
from zeus.monitor import ZeusMonitor

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "ffi/python/examples"))
from pytorch_phases import loop, make_phases

Phases = dict[str, Callable[[], None]]
# The seconds that the loop took, and the joules of each phase.
Outcome = tuple[float, dict[str, float]]

SETTLE_S, STEADY_S = 0.5, 1.2
WORKING = ["matmul", "copy", "cumsum"]


def steady(work: Callable[[], None]) -> tuple[float, float]:
    """The watts of `work` running alone, and its seconds.

    The counter moves every 100 ms, so the line is fitted through the moments at which it does.
    """
    handle = pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{torch.cuda.get_device_properties(0).uuid}")
    moments: dict[float, float] = {}

    def poll() -> None:
        time.sleep(SETTLE_S)
        deadline = time.monotonic() + STEADY_S
        while time.monotonic() < deadline:
            moments.setdefault(pynvml.nvmlDeviceGetTotalEnergyConsumption(handle) / 1000, time.monotonic())

    poller = threading.Thread(target=poll)
    poller.start()
    previous = torch.cuda.Event()
    ends = []
    while poller.is_alive():
        work()
        previous.synchronize()
        previous.record()
        ends.append(time.monotonic())
    torch.cuda.synchronize()
    watts = statistics.linear_regression(list(moments.values())[1:], list(moments)[1:]).slope
    settled = ends[len(ends) // 3 :]
    return watts, (settled[-1] - settled[0]) / (len(settled) - 1)


def seconds_each(phases: Phases) -> dict[str, float]:
    events = defaultdict(list)

    @contextlib.contextmanager
    def between_events(name: str) -> Iterator[None]:
        begin, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        begin.record()
        yield
        end.record()
        events[name].append((begin, end))

    loop(phases, 15, between_events)
    return {name: statistics.mean(a.elapsed_time(b) for a, b in pairs[3:]) / 1000 for name, pairs in events.items()}


def timed(phases: Phases, steps: int, mark: Callable[[str], contextlib.AbstractContextManager[object]]) -> float:
    # Every tool's run starts from a GPU that has just been at work.
    loop(phases, 2, contextlib.nullcontext)
    start = time.perf_counter()
    loop(phases, steps, mark)
    return time.perf_counter() - start


def under_nothing(phases: Phases, steps: int) -> Outcome:
    return timed(phases, steps, contextlib.nullcontext), {}


def under_gpulse(phases: Phases, steps: int, path: Path | None = None) -> Outcome:
    with gpulse.Monitor(path) as monitor:
        seconds = timed(phases, steps, gpulse.phase)
    rows = monitor.read().phases
    return seconds, {name: rows[name]["energy_j"] for name in phases}


def under_zeus(phases: Phases, steps: int) -> Outcome:
    monitor = ZeusMonitor(gpu_indices=[0], cpu_indices=[])
    joules: dict[str, float] = defaultdict(float)

    @contextlib.contextmanager
    def window(name: str) -> Iterator[None]:
        monitor.begin_window(name)
        yield
        joules[name] += monitor.end_window(name).total_energy

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It warns of each window that reads 0 J.
        return timed(phases, steps, window), joules


def slowdowns(phases: Phases, repeats: int) -> dict[str, list[float]]:
    """Percent over the bare loop of the same repeat. The order turns, so that warming up favours none."""
    tools: dict[str, Callable[[Phases, int], Outcome]]
    tools = {"nothing": under_nothing, "gpulse": under_gpulse, "Zeus": under_zeus}
    percents = defaultdict(list)
    for repeat in range(repeats):
        order = [*tools, *tools][repeat % len(tools) :][: len(tools)]
        seconds = {tool: tools[tool](phases, 10)[0] for tool in order}
        for tool in ("gpulse", "Zeus"):
            percents[tool].append(100 * (seconds[tool] / seconds["nothing"] - 1))
    return percents


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=70, help="of the loop whose energy is measured")
    parser.add_argument("--repeats", type=int, default=6, help="of the comparison of speed")
    parser.add_argument("--keep", type=Path, help="a folder for the recording and the references")
    parser.add_argument("--bf16", action="store_true", help="multiply on the tensor cores")
    parser.add_argument("--random", action="store_true", help="multiply random matrices, which takes more power")
    options = parser.parse_args()

    pynvml.nvmlInit()
    phases = make_phases(
        torch.bfloat16 if options.bf16 else torch.float32, torch.rand if options.random else torch.ones
    )
    seconds = seconds_each(phases)
    before = {name: steady(work) for name, work in phases.items()}
    joules = {
        "gpulse": under_gpulse(phases, options.steps, options.keep and options.keep / "loop.gpulse")[1],
        "Zeus": under_zeus(phases, options.steps)[1],
    }
    after = {name: steady(work) for name, work in phases.items()}
    reference = {name: options.steps * seconds[name] * (before[name][0] + after[name][0]) / 2 for name in phases}
    if options.keep:
        (options.keep / "reference.json").write_text(json.dumps({"s": seconds, "before": before, "after": after}))

    errors = {tool: {name: 100 * (got[name] / reference[name] - 1) for name in phases} for tool, got in joules.items()}
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, {options.steps} steps")
    print("phase      ms  ms alone  steady W before, after  reference J   gpulse     Zeus")
    for name in phases:
        print(
            f"{name:7}{1000 * seconds[name]:6.1f}{1000 * after[name][1]:10.1f}",
            f"{before[name][0]:16.1f}{after[name][0]:7.1f}{reference[name]:13.1f}",
            *(f"{error[name]:+7.1f}%" for error in errors.values()),
            flush=True,
        )
    mean_errors = {tool: statistics.mean(abs(error[name]) for name in WORKING) for tool, error in errors.items()}
    slower = slowdowns(phases, options.repeats)
    for tool, percents in slower.items():
        print(
            f"{tool}: mean error of the working phases {mean_errors[tool]:.1f}%;",
            f"slowdown {statistics.mean(percents):.2f}%, from {min(percents):.2f} to {max(percents):.2f}",
            f"in {options.repeats} repeats",
        )
    return 0 if mean_errors["gpulse"] < 5 and statistics.mean(slower["gpulse"]) < 1 else 1


if __name__ == "__main__":
    sys.exit(main())
