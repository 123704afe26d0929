"""Runs commands, and gives the time and the memory that each takes, with all the processes and threads below it."""

import contextlib
import itertools
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

WINDOWS = 3


def descendants(root: int) -> list[int]:
    """`root` and every process below it."""
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            parents[int(stat.parent.name)] = int(stat.read_text().rpartition(")")[2].split()[1])
    found = [root]
    for pid in found:
        found += [child for child, parent in parents.items() if parent == pid]
    return found


def cpu_seconds(root: int) -> dict[str, float]:
    """The scheduler's own count for each thread, which is exact where the ticks of `stat` are sampled."""
    threads = [thread for pid in descendants(root) for thread in Path(f"/proc/{pid}/task").iterdir()]
    return {
        f"{(thread / 'comm').read_text().strip()}:{thread.name}": int((thread / "schedstat").read_text().split()[0])
        / 1e9
        for thread in threads
    }


def cpu_percent(pids: dict[str, int], window_s: float, is_verbose: bool = False) -> dict[str, list[float]]:
    """Percent of one core for each named command, in each of the same few windows. Verbose, it prints each thread's."""
    counts = []
    for wait_s in [0.0] + [window_s] * WINDOWS:
        time.sleep(wait_s)
        counts.append({name: (time.monotonic(), cpu_seconds(pid)) for name, pid in pids.items()})
    percents = {}
    for name in pids:
        totals = [(count[name][0], sum(count[name][1].values())) for count in counts]
        percents[name] = [100 * (b[1] - a[1]) / (b[0] - a[0]) for a, b in itertools.pairwise(totals)]
        if is_verbose:
            (start, before), (end, after) = counts[0][name], counts[-1][name]
            threads = [f"{key} {100 * (cpu - before.get(key, 0)) / (end - start):.4f}%" for key, cpu in after.items()]
            print(f"  {name}: {', '.join(threads)}", flush=True)
    return percents


def wall_ms(command: Sequence[str], folder: Path) -> float:
    """How long `command` takes to run in `folder`."""
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return 1000 * (time.perf_counter() - start)


def pss_mib(root: int) -> float:
    """The proportional set size, in which a shared page counts once."""
    lines = [line for pid in descendants(root) for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()]
    return sum(int(line.split()[1]) for line in lines if line.startswith("Pss:")) / 1024


@contextlib.contextmanager
def running(command: Sequence[str], output: Path) -> Iterator[int]:
    """Runs `command` meanwhile, and gives its pid. It is an error if it ends by itself."""
    with output.open("wb") as file, subprocess.Popen(command, stdout=file) as process:
        try:
            yield process.pid
            if process.poll() is not None:
                raise RuntimeError(f"{' '.join(command)} ended early, with {process.returncode}")
        finally:
            process.send_signal(signal.SIGTERM)


@contextlib.contextmanager
def load(folder: Path) -> Iterator[None]:
    """Keeps the GPU busy meanwhile."""
    output = folder / "load.out"
    with running([sys.executable, str(Path(__file__).with_name("load.py"))], output) as pid:
        while not output.read_text() and "Z" not in Path(f"/proc/{pid}/stat").read_text().split():
            time.sleep(0.1)
        yield
