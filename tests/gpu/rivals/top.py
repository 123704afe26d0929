"""Runs `gpulse top` beside nvitop, each in a terminal of 80 x 24, under load, and prints what each costs.

    python3 tests/gpu/rivals/top.py [target/release/gpulse]

It needs an NVIDIA GPU, PyTorch and nvitop, and takes 80 seconds.
"""

import contextlib
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import termios
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from processes import cpu_seconds, load

WINDOW_S = 20
REPEATS = 3


def discard(descriptor: int) -> None:
    with contextlib.suppress(OSError):
        while os.read(descriptor, 1 << 16):
            pass


@contextlib.contextmanager
def in_terminal(command: list[str]) -> Iterator[int]:
    """Runs `command` meanwhile, and gives its pid. It is an error if it ends by itself."""
    screen, device = os.openpty()
    termios.tcsetwinsize(device, (24, 80))
    threading.Thread(target=discard, args=[screen], daemon=True).start()
    environment = os.environ | {"TERM": "xterm-256color", "LANG": "C.UTF-8"}
    with subprocess.Popen(command, stdin=device, stdout=device, env=environment) as process:
        try:
            yield process.pid
            if process.poll() is not None:
                raise RuntimeError(f"{' '.join(command)} ended early, with {process.returncode}")
        finally:
            process.kill()


def steady_cpu(commands: dict[str, list[str]]) -> dict[str, list[float]]:
    """Percent of one core in each window, with all the commands running side by side."""
    with contextlib.ExitStack() as stack:
        pids = {name: stack.enter_context(in_terminal(command)) for name, command in commands.items()}
        looks = []
        for wait_s in [5] + [WINDOW_S] * REPEATS:
            time.sleep(wait_s)
            looks.append({name: sum(cpu_seconds(pid).values()) for name, pid in pids.items()})
    return {name: [100 * (b[name] - a[name]) / WINDOW_S for a, b in itertools.pairwise(looks)] for name in commands}


def wall_ms(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return 1000 * (time.perf_counter() - start)


def spread(values: list[float], digits: int) -> str:
    return f"{statistics.mean(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def main(gpulse: str, folder: Path) -> None:
    subprocess.run(["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"], check=True)
    nvitop = [sys.executable, "-m", "nvitop"]
    with load(folder):
        cpu = steady_cpu({"gpulse top": [gpulse, "top"], "nvitop": [*nvitop, "--monitor"]})
        once = {"gpulse top": [gpulse, "top", "--once"], "nvitop": [*nvitop, "--once"]}
        print("| View | CPU, % of a core | One frame, ms |\n| --- | --- | --- |")
        for name, command in once.items():
            print(f"| {name} | {spread(cpu[name], 2)} | {spread([wall_ms(command) for _ in range(8)], 0)} |")
    print(f"gpulse takes 1/{sum(cpu['nvitop']) / sum(cpu['gpulse top']):.1f} of nvitop's CPU; the aim is 1/5.")


with tempfile.TemporaryDirectory() as scratch:
    main(sys.argv[1] if len(sys.argv) > 1 else "target/release/gpulse", Path(scratch))
