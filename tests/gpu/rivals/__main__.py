"""Runs gpulse beside its rivals on GPU 0, idle and under load, and prints what each costs.

    python3 tests/gpu/rivals [--gpulse target/release/gpulse]

It needs an NVIDIA GPU, a C compiler with nvml.h, PyTorch and nvitop, and takes about six minutes.
"""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from processes import cpu_percent, cpu_seconds, load, pss_mib, running, wall_ms
from tables import header, row, spread

HERE = Path(__file__).resolve().parent
SIX = "power,gpu_util,mem_util,mem_used,temperature,sm_clock"
SIX_FIELDS = "power.draw,utilization.gpu,utilization.memory,memory.used,temperature.gpu,clocks.sm"
NVITOP = """
import nvitop, time
collector = nvitop.ResourceMetricCollector(nvitop.Device.all()[:1], root_pids={1}, interval=1).start("all")
time.sleep(1e6)
"""
# By then gpulse asks about a lone process at its steady rate.
SETTLE_S = 25

Commands = dict[str, list[str]]
Figures = dict[str, list[float]]


def contenders(gpulse: str, bare: str, folder: Path) -> tuple[Commands, Commands]:
    """The samplers that wake seldom, and those that wake each millisecond."""

    def record(name: str, *flags: str) -> list[str]:
        return [gpulse, "record", "--gpus", "0", "--force", "-o", str(folder / f"{name}.gpulse"), *flags]

    def query(fields: str) -> list[str]:
        return ["nvidia-smi", "-i", "0", f"--query-gpu={fields}", "--format=csv,noheader,nounits", "-lms", "20"]

    slow = {
        "gpulse, power": record("power", "--metrics", "power"),
        "nvidia-smi -lms 20, power": query("power.draw"),
        "gpulse, six metrics": record("six", "--metrics", SIX),
        "nvidia-smi -lms 20, six": query(SIX_FIELDS),
        "bare C, six": [bare, "drain"],
        "gpulse, default": record("default"),
        "nvidia-smi pmon -s um": ["nvidia-smi", "pmon", "-i", "0", "-s", "um"],
        "nvitop collector, 1 s": [sys.executable, "-c", NVITOP],
    }
    fast = {"gpulse, 1 ms": record("fast", "--metrics", SIX, "--interval", "1ms"), "bare C, 1 ms": [bare, "poll"]}
    return slow, fast


def steady_cpu(commands: Commands, settle_s: float, window_s: float, folder: Path, is_verbose: bool) -> Figures:
    """Percent of one core in each of several windows, with all the commands running side by side."""
    with contextlib.ExitStack() as stack:
        pids = {}
        for index, (name, command) in enumerate(commands.items()):
            pids[name] = stack.enter_context(running(command, folder / f"{index}.out"))
            # Spread over the second, they seldom wait for each other in the driver.
            time.sleep(1 / len(commands))
        time.sleep(settle_s)
        return cpu_percent(pids, window_s, is_verbose)


def start_up(command: list[str], folder: Path) -> tuple[float, float]:
    """Milliseconds of CPU in the first 0.9 s, and PSS at 3.5 s. It runs alone, so that it shares no library."""
    with running(command, folder / "alone.out") as pid:
        time.sleep(0.9)
        cpu_ms = 1000 * sum(cpu_seconds(pid).values())
        time.sleep(2.6)
        return cpu_ms, pss_mib(pid)


def rate(gpulse: str, recording: Path, metric: str) -> float:
    """Samples a second in a recording: a cost counts only if the sampling was done."""
    report = json.loads(subprocess.check_output([gpulse, "report", "--json", str(recording)]))
    return float(report["gpus"][0]["metrics"][metric]["count"] / report["duration_s"])


def compiled(name: str, folder: Path) -> str:
    """Builds one of the C programs beside this file."""
    cuda, program = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")), str(folder / name)
    flags = ["-O2", f"-I{cuda}/include", f"-L{cuda}/lib64/stubs", "-lnvidia-ml"]
    subprocess.run(["cc", HERE / f"{name}.c", "-o", program, *flags], check=True)
    return program


def print_calls(folder: Path) -> None:
    """What the driver's calls cost by themselves, under load."""
    with load(folder):
        lines = subprocess.check_output([compiled("calls", folder)], text=True).splitlines()
    header("Call", "CPU", "Every", "Percent of a core")
    total = 0.0
    for name, ms, period_s in (line.split("\t") for line in lines):
        percent = float(ms) / int(period_s) / 10
        row(name, f"{float(ms):.2f} ms", f"{period_s} s", f"{percent:.3f}")
        total += percent
    row("All of these", "", "", f"{total:.3f}")


def print_ratios(cpu: dict[str, Figures]) -> None:
    header("CPU of", "against", "Target", *cpu)
    for ours, theirs, limit in [
        ("gpulse, power", "nvidia-smi -lms 20, power", 1 / 12),
        ("gpulse, power", "nvidia-smi -lms 20, six", 1 / 12),
        ("gpulse, six metrics", "nvidia-smi -lms 20, six", 1 / 8),
        ("gpulse, six metrics", "bare C, six", 1.25),
        ("gpulse, default", "nvidia-smi pmon -s um", 1 / 40),
        ("gpulse, default", "nvitop collector, 1 s", 1 / 10),
        ("gpulse, 1 ms", "bare C, 1 ms", 1.25),
    ]:
        ratios = [sum(figures[ours]) / sum(figures[theirs]) for figures in cpu.values()]
        shown = [f"1/{1 / ratio:.1f}" if limit < 1 else f"{ratio:.2f} times" for ratio in [limit, *ratios]]
        row(
            ours,
            theirs,
            shown[0],
            *[text + ", MISSED" * (ratio > limit) for text, ratio in zip(shown[1:], ratios, strict=True)],
        )


def main(arguments: argparse.Namespace, folder: Path) -> None:
    gpulse, bare = str(arguments.gpulse.resolve()), compiled("bare", folder)
    subprocess.run(["nvidia-smi", "-i", "0", "--query-gpu=name,driver_version", "--format=csv,noheader"], check=True)
    slow, fast = contenders(gpulse, bare, folder)

    wrapped = [gpulse, "run", "--quiet", "--force", "-o", str(folder / "run.gpulse"), "--"]
    others = {"bare C, NVML initialised": [bare, "idle"], "gpulse run -- sleep": [*wrapped, "sleep", "1000"]}
    alone = {name: start_up(command, folder) for name, command in (slow | fast | others).items()}
    true_ms = [wall_ms([gpulse, "run", "--require-gpu", "--", "true"], folder) for _ in range(15)]
    cpu, rates = {}, {}
    for state in arguments.states:
        with load(folder) if state == "load" else contextlib.nullcontext():
            cpu[state] = steady_cpu(slow, SETTLE_S, arguments.window, folder, arguments.threads)
            # What a wake-up costs depends on the core that a process lands on, so these are started several times.
            starts = [steady_cpu(fast, 2.5, arguments.window / 20, folder, arguments.threads) for _ in range(4)]
            cpu[state] |= {name: [statistics.mean(start[name]) for start in starts] for name in fast}
        wanted = [("power", "power"), ("six", "gpu_util"), ("fast", "temperature")]
        rates[state] = [rate(gpulse, folder / f"{name}.gpulse", metric) for name, metric in wanted]

    header("Sampler", *[f"CPU {state}, % of a core" for state in cpu], "CPU to start, ms", "PSS, MiB")
    for name, (start_ms, pss) in alone.items():
        row(
            name,
            *[spread(figures[name], 3) if name in figures else "" for figures in cpu.values()],
            f"{start_ms:.0f}",
            f"{pss:.1f}",
        )
    print_ratios(cpu)
    if arguments.calls:
        print_calls(folder)

    header("What", "Target", "Measured")
    for state, (power, utilisation, ticks) in rates.items():
        row(
            f"Samples a second, {state}: power, utilisation, 1 ms",
            "50, 5, 990",
            f"{power:.1f}, {utilisation:.1f}, {ticks:.0f}",
        )
    extra = [
        alone[name][1] - alone["bare C, NVML initialised"][1] for name in ("gpulse, default", "gpulse run -- sleep")
    ]
    row("PSS over a bare NVML program's: record, run", "8 MiB", f"{extra[0]:.1f}, {extra[1]:.1f} MiB")
    row("`gpulse run -- true`", "100 ms", f"{spread(true_ms, 0)} ms")
    if arguments.slowdown:
        loop = json.loads(
            subprocess.check_output([*wrapped, sys.executable, str(HERE / "slowdown.py"), str(arguments.slowdown)])
        )
        measured = (
            f"{loop['percent']:.2f}% ± {loop['margin']:.2f} (95%), at {loop['launches_a_second']:.0f} launches a second"
        )
        row("Slowdown of a launch-bound loop", "0.5%", measured)


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--gpulse", type=Path, default=Path("target/release/gpulse"))
parser.add_argument("--window", type=float, default=20, help="seconds in each of the three windows")
parser.add_argument("--states", nargs="+", choices=["idle", "load"], default=["idle", "load"])
parser.add_argument("--slowdown", type=float, default=40, help="seconds of the launch-bound loop; 0 for none")
parser.add_argument("--threads", action="store_true", help="also print the CPU of each thread")
parser.add_argument("--calls", action="store_true", help="also print the CPU of each of the driver's calls")
with tempfile.TemporaryDirectory() as scratch:
    main(parser.parse_args(), Path(scratch))
