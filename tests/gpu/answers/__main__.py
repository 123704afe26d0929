"""Records the jobs of job.py, checks the first finding of each, and measures what `gpulse run` costs.

    python3 tests/gpu/answers GPULSE FOLDER [NAME]...

It needs an NVIDIA GPU from Hopper on with nothing else on it, 12 cores, PyTorch and the gpulse wheel, and takes about
four minutes. The recordings in tests/fixtures/jobs are the ones that it leaves in FOLDER.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "rivals"))
from processes import cpu_seconds, descendants

HERE = Path(__file__).resolve().parent

# For how many seconds each job works, and the finding that must come first. A healthy job must get no warning.
JOBS = {
    "healthy": (27, None),
    "starved": (14, "cpu_bound"),
    "launches": (10, "cpu_bound"),
    "checkpoints": (16, "stalls"),
    "reading": (10, "io_wait"),
    "asleep": (9, "waiting"),
    "out_of_memory": (6, "out_of_memory"),
    "one_sm": (8, "sm_activity"),
}
MAX_CPU_PERCENT, MAX_SLOWDOWN_PERCENT = 0.45, 0.5
SETTLE_S, WINDOW_S, SLOWDOWN_S = 3, 20, 24
PROCESSES = 10


def check(is_met: bool, what: str) -> bool:
    print("ok    " if is_met else "FAILED", what, flush=True)
    return is_met


def check_cpu(run: subprocess.Popen[bytes]) -> bool:
    """Measures gpulse's own threads, once the job has all its processes."""
    job: list[int] = []
    while len(job) < PROCESSES and run.poll() is None:
        time.sleep(1)
        job = max((descendants(pid) for pid in descendants(run.pid)[1:]), key=len, default=[])
    time.sleep(SETTLE_S)
    before = cpu_seconds(run.pid)
    own = before.keys() - cpu_seconds(job[0]).keys()
    time.sleep(WINDOW_S)
    after = cpu_seconds(run.pid)
    percents = {thread: round(100 * (after[thread] - before[thread]) / WINDOW_S, 3) for thread in sorted(own)}
    total = sum(percents.values())
    return check(total <= MAX_CPU_PERCENT, f"{total:.3f}% of a core, beside {len(job)} processes: {percents}")


def check_job(gpulse: str, folder: Path, name: str) -> bool:
    seconds, expected = JOBS[name]
    recording = str(folder / f"{name}.gpulse")
    command = [gpulse, "run", "--force", "--name", name, "-o", recording, "--", "python3", "job.py", name, str(seconds)]
    with (folder / f"{name}.txt").open("w") as text, subprocess.Popen(command, cwd=HERE, stderr=text) as run:
        is_cheap = name != "healthy" or check_cpu(run)
    findings = json.loads(subprocess.check_output([gpulse, "report", "--json", recording]))["findings"]
    first = next((finding["kind"] for finding in findings if finding["severity"] != "note"), None)
    return check(first == expected, f"{name}: exit code {run.returncode}, and first {first}") and is_cheap


def check_slowdown(gpulse: str, folder: Path) -> bool:
    command = [gpulse, "run", "--force", "-o", str(folder / "slowdown.gpulse"), "--", "python3", "slowdown.py"]
    done = subprocess.run([*command, str(SLOWDOWN_S)], cwd=HERE.parent / "rivals", capture_output=True, check=True)
    result = json.loads(done.stdout)
    return check(result["percent"] < MAX_SLOWDOWN_PERCENT, f"slowdown: {result}")


def main(gpulse: str, folder: Path, names: list[str]) -> bool:
    results = [
        check_slowdown(gpulse, folder) if name == "slowdown" else check_job(gpulse, folder, name) for name in names
    ]
    return all(results)


sys.exit(not main(str(Path(sys.argv[1]).resolve()), Path(sys.argv[2]).resolve(), sys.argv[3:] or [*JOBS, "slowdown"]))
