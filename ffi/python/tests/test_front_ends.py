"""One job through `run`, `record --pid`, the C monitor and the Python monitor gives the same figures."""

import json
import subprocess
import sys

import pytest
from conftest import BUILT, COMMAND

# GPU 0 draws 300 W for a neighbour. The job has GPU 1, at 100 W.
JOB = """
import ctypes, json, os, pathlib, sys, time
import gpulse

pathlib.Path("pids").write_text(f"{os.getpid()}\\n")


def work():
    time.sleep(1.2)


def in_python():
    with gpulse.Monitor("job.gpulse"), gpulse.phase("work"):
        work()


def in_c(path):
    class Options(ctypes.Structure):
        _fields_ = [("numbers", ctypes.c_int64 * 3), ("texts", ctypes.c_char_p * 6)]

    library, options, monitor, phase = ctypes.CDLL(path), Options(), ctypes.c_void_p(), ctypes.c_uint64()
    options.texts[0], options.texts[3] = b"default", b"job.gpulse"
    size = ctypes.c_size_t(ctypes.sizeof(options))
    assert library.gpulse_start(ctypes.byref(options), size, ctypes.byref(monitor)) == 0
    assert library.gpulse_begin(b"work", None, ctypes.byref(phase)) == 0
    work()
    assert library.gpulse_end(phase, ctypes.c_uint64(0)) == 0
    assert library.gpulse_stop(monitor) == 0


def under_run():
    with gpulse.phase("work"):
        work()


def under_record():
    print(flush=True)
    while not os.path.exists("job.gpulse"):
        time.sleep(0.01)
    work()


globals()[sys.argv[1]](*sys.argv[2:])
"""


def attach(machine):
    command = [sys.executable, "job.py", "under_record"]
    with subprocess.Popen(command, cwd=machine.folder, env=machine.environment, stdout=subprocess.PIPE) as job:
        try:
            job.stdout.readline()
            machine.call(COMMAND, "record", "--pid", str(job.pid), "-o", "job.gpulse")
        finally:
            job.kill()


FRONT_ENDS = {
    "run": lambda machine: machine.call(COMMAND, "run", "-o", "job.gpulse", sys.executable, "job.py", "under_run"),
    "record": attach,
    "c": lambda machine: machine.call(sys.executable, "job.py", "in_c", BUILT / "libgpulse.so"),
    "python": lambda machine: machine.call(sys.executable, "job.py", "in_python"),
}


@pytest.mark.parametrize("front_end", FRONT_ENDS)
def test_the_job_and_its_phase_are_charged_with_its_own_gpu(machine, front_end):
    machine.environment["FAKE_NVML"] += "; gpu=0 process=1; gpu=1 util=50 process=@pids mem=2GiB"
    (machine.folder / "job.py").write_text(JOB)
    FRONT_ENDS[front_end](machine)

    summary = json.loads(machine.call(COMMAND, "report", "--json", "job.gpulse").stdout)
    job = summary["job"]
    assert job["gpus_used"] == 1
    assert job["peak_mem_used"] == 2 << 30
    assert job["energy_j"] / job["wall_s"] == pytest.approx(100, rel=0.02)
    # A job that is running already cannot be told where to send its marks.
    if front_end != "record":
        (row,) = (row for row in summary["phases"] if row["name"] == "work")
        assert row["energy_j"] / row["seconds"] == pytest.approx(100, rel=0.02)
