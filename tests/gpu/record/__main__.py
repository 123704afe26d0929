"""Checks `gpulse run` on a PyTorch job, beside another job, against nvidia-smi and the driver's energy counter.

    python3 tests/gpu/record GPULSE RECORDING

It needs an NVIDIA GPU with nothing else on it, PyTorch and pynvml, and takes about 40 seconds.
"""

import datetime
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import pynvml

NEIGHBOUR = "import time, torch; x = torch.zeros(1 << 29, device='cuda'); print(flush=True); time.sleep(1e6)"
QUERY = ["nvidia-smi", "-i", "0", "--query-gpu=timestamp,utilization.gpu,memory.used", "--format=csv,noheader,nounits"]
MIB = 1 << 20
failures = []


def check(is_met: bool, what: str) -> None:
    print("ok    " if is_met else "FAILED", what)
    if not is_met:
        failures.append(what)


def energy_at_next_step(gpu: Any) -> tuple[int, float]:
    """Unix microseconds and joules, at a moment when the counter, which moves ten times a second, has just moved."""
    before = pynvml.nvmlDeviceGetTotalEnergyConsumption(gpu)
    while (now := pynvml.nvmlDeviceGetTotalEnergyConsumption(gpu)) == before:
        pass
    return time.time_ns() // 1000, now / 1000


def driver_power(gpu: Any) -> list[tuple[int, float]]:
    """The driver's buffer, drained by a reader of its own."""
    _, samples = pynvml.nvmlDeviceGetSamples(gpu, pynvml.NVML_TOTAL_POWER_SAMPLES, 0)
    return [(sample.timeStamp, sample.sampleValue.uiVal / 1000) for sample in samples]


def main(gpulse: str, recording: str, summary: Path) -> None:
    pynvml.nvmlInit()
    gpu = pynvml.nvmlDeviceGetHandleByIndex(0)
    neighbour = subprocess.Popen([sys.executable, "-c", NEIGHBOUR], stdout=subprocess.PIPE)
    assert neighbour.stdout and neighbour.stdout.readline()
    smi = subprocess.Popen([*QUERY, "-lms", "100"], stdout=subprocess.PIPE, text=True)
    command = [gpulse, "run", "--force", "-o", recording, "--json", str(summary), "--", "python3", "train.py", "24"]
    job = subprocess.Popen(command, cwd=Path(__file__).parent)
    time.sleep(6)
    start_us, start_j = energy_at_next_step(gpu)
    buffers = [time.sleep(2) or driver_power(gpu) for _ in range(10)]
    end_us, end_j = energy_at_next_step(gpu)
    check(job.wait() == 0, "the job ran")
    smi.terminate()
    neighbour.terminate()

    def read(*words: str) -> str:
        return subprocess.check_output([gpulse, *words, recording], text=True)

    report = json.loads(summary.read_text())
    window = json.loads(read("report", "--json", "--from", str(start_us), "--to", str(end_us)))["gpus"][0]
    samples = [json.loads(line) for line in read("export", "--format", "jsonl").splitlines()]
    rows = [line.split(", ") for line in smi.communicate()[0].splitlines()]
    stamped = [(datetime.datetime.strptime(row[0], "%Y/%m/%d %H:%M:%S.%f").timestamp() * 1e6, row) for row in rows]
    rows = [row for time_us, row in stamped if start_us <= time_us <= end_us]

    pids = [process["pid"] for process in report["processes"]]
    seen = {sample.get("pid") for sample in samples}
    check(
        len(pids) == 1 and neighbour.pid in seen - set(pids),
        f"the job has {pids}, and not its neighbour {neighbour.pid}",
    )
    check(
        report == json.loads(read("report", "--json")) | {"inputs": report.get("inputs")},
        "the recording gives the same report",
    )

    ours, theirs = window["metrics"]["mem_used"]["max"] / MIB, max(int(row[2]) for row in rows)
    check(abs(ours - theirs) <= 2, f"peak memory {ours:.0f} MiB, nvidia-smi {theirs} MiB")
    ours, theirs = window["metrics"]["gpu_util"]["mean"], statistics.mean(int(row[1]) for row in rows)
    check(abs(ours - theirs) <= 2, f"mean utilisation {ours:.1f}%, nvidia-smi {theirs:.1f}%")
    ours, theirs = window["energy_j"], end_j - start_j
    check(abs(ours / theirs - 1) <= 0.01, f"energy {ours:.0f} J, the counter {theirs:.0f} J: {ours / theirs - 1:+.2%}")

    power = [(sample["time_us"], sample["value"]) for sample in samples if sample["metric"] == "power"]
    rate = (len(power) - 1) / (power[-1][0] - power[0][0]) * 1e6
    closest_us = min(b[0] - a[0] for a, b in itertools.pairwise(power))
    check(
        48 <= rate <= 51 and closest_us > 1000, f"{rate:.2f} power samples a second, none closer than {closest_us} us"
    )
    watts = [value for _, value in power]
    same = [
        any(watts[at : at + len(buffer)] == [value for _, value in buffer] for at in range(len(watts)))
        for buffer in buffers
    ]
    check(all(same), f"{sum(same)} of {len(same)} whole buffers, drained apart, are in the recording sample for sample")
    size = Path(recording).stat().st_size / len(samples)
    if report["phases"]:
        print("The size is not checked: gpulse's Python package is installed, so the recording also holds marks.")
    else:
        check(size <= 6, f"{size:.2f} bytes a sample")


with tempfile.TemporaryDirectory() as folder:
    main(str(Path(sys.argv[1]).resolve()), str(Path(sys.argv[2]).resolve()), Path(folder) / "run.json")
sys.exit(bool(failures))
