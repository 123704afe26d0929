"""Runs `gpulse top` beside nvitop, each in a terminal of 80 x 24, under load, and prints what each costs.

    python3 tests/gpu/rivals/top.py [target/release/gpulse]

It needs an NVIDIA GPU, PyTorch and nvitop, and takes 80 seconds.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import termios
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from processes import cpu_percent, load, wall_ms
from tables import header, row, spread

SETTLE_S, WINDOW_S = 5, 20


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
        time.sleep(SETTLE_S)
        return cpu_percent(pids, WINDOW_S)


def main(gpulse: str, folder: Path) -> None:
    subprocess.run(["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"], check=True)
    nvitop = [sys.executable, "-m", "nvitop"]
    with load(folder):
        cpu = steady_cpu({"gpulse top": [gpulse, "top"], "nvitop": [*nvitop, "--monitor"]})
        once = {"gpulse top": [gpulse, "top", "--once"], "nvitop": [*nvitop, "--once"]}
        header("View", "CPU, % of a core", "One frame, ms")
        for name, command in once.items():
            row(name, spread(cpu[name], 2), spread([wall_ms(command, folder) for _ in range(8)], 0))
    print(f"gpulse takes 1/{sum(cpu['nvitop']) / sum(cpu['gpulse top']):.1f} of nvitop's CPU; the aim is 1/5.")


with tempfile.TemporaryDirectory() as scratch:
    main(os.path.abspath(sys.argv[1] if len(sys.argv) > 1 else "target/release/gpulse"), Path(scratch))
