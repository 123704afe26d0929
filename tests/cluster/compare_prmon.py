"""Attaches prmon and gpulse to one job, holds the job still, and compares every column and the whole summary.

It needs a network of its own, so that the traffic that they count is the same.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

# Two processes and three threads, with memory, IO and CPU time to their name. They end when their input closes.
JOB = """
import os, sys, threading, time
sys.stdin.readline()
held = bytearray(b"x") * (64 << 20)
with open("data", "wb") as file:
    file.write(held[: 10 << 20])
    os.fsync(file.fileno())
while os.times().user < 1.2:
    sum(range(100_000))
child = os.fork()
if child:
    threading.Thread(target=os.wait).start()
    with open("pids", "w") as file:
        file.write(f"{os.getpid()} {child}")
    print("still", flush=True)
os.read(0, 1)
"""

NVIDIA_SMI = """#!/bin/sh
case "$*" in
-L) echo 'GPU 0: Mock (UUID: GPU-0)'; echo 'GPU 1: Mock (UUID: GPU-1)' ;;
--query-gpu=clocks.max.sm,*) echo '1980, 81920, Mock'; echo '1410, 40960, Mock' ;;
pmon*)
    read -r first second <pids
    echo '# gpu pid type sm mem enc dec jpg ofa fb ccpm command'
    echo '# Idx # C/G % % % % % % MB MB name'
    [ -n "$first" ] && echo "0 $first C 50 20 - - - - 100 0 python3"
    echo '0 1 C 30 30 - - - - 7000 0 stranger'
    [ -n "$first" ] && echo "1 $second C 70 - - - - - 20 0 python3"
    exit 0 ;;
*) exit 2 ;;
esac
"""

# The last rows are not of one instant, and a share of the shared pages moves with every other process.
SLACK = {"Time": 4, "wtime": 4, "pss": 4096}
RATES = {"rchar", "wchar", "read_bytes", "write_bytes", "rx_bytes", "rx_packets", "tx_bytes", "tx_packets"}
DATAGRAMS = 100


def rows(name):
    path = Path(f"{name}.txt")
    lines = [line.split("\t") for line in (path.read_text() if path.exists() else "").split("\n")[:-1]]
    return [dict(zip(lines[0], map(int, line), strict=True)) for line in lines[1:]]


def wait_until(what, is_so):
    deadline = time.monotonic() + 90
    while not is_so():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.2)


def make_traffic():
    with socket.socket(type=socket.SOCK_DGRAM) as end:
        end.bind(("127.0.0.1", 0))
        for _ in range(DATAGRAMS):
            end.sendto(bytes(1000), end.getsockname())
            end.recv(1000)


def follow(programs):
    job = subprocess.Popen([sys.executable, "-c", JOB], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    monitors = []
    for name, program in programs.items():
        flags = f"--pid {job.pid} --filename {name}.txt --json-summary {name}.json --interval 1 -u -o {name}.log"
        monitors.append(subprocess.Popen([program, *flags.split()]))
    wait_until("both have a row", lambda: all(rows(name) for name in programs))
    make_traffic()
    job.stdin.write(b"go\n")
    job.stdout.readline()
    settled = time.time() + 3
    for name in programs:
        wait_until(f"{name} is up to date", lambda name=name: rows(name)[-1]["Time"] > settled)
    wait_until("both see the GPUs in use", lambda: all(rows(name)[-1]["ngpus"] == 2 for name in programs))
    for monitor in monitors:
        monitor.send_signal(signal.SIGUSR1)
    assert [monitor.wait() for monitor in monitors] == [0, 0]
    assert job.poll() is None, "SIGUSR1 must leave the job running"
    job.communicate()


def compare_rows(theirs, ours):
    assert list(ours) == list(theirs), "the headers differ"
    for column in ours:
        print(f"{column:12}{theirs[column]:>14}{ours[column]:>14}")
    assert not [column for column in ours if abs(ours[column] - theirs[column]) > SLACK.get(column, 0)]
    known = {"gpufbmem": 120 * 1024, "gpumempct": 20, "gpusmpct": 120, "ngpus": 2, "nprocs": 2, "nthreads": 3}
    assert ours.items() >= (known | {"tx_packets": DATAGRAMS}).items()
    assert ours["wchar"] >= 10 << 20 and ours["rss"] >= 128 << 10 and ours["utime"] >= 1


def compare_summaries(theirs, ours):
    assert list(ours) == list(theirs)
    assert (ours["HW"], ours["Units"]) == (theirs["HW"], theirs["Units"])
    assert (list(ours["Max"]), list(ours["Avg"])) == (list(theirs["Max"]), list(theirs["Avg"]))
    for column, peak in ours["Max"].items():
        # A peak of memory may lie between the other's samples.
        assert column in ("pss", "rss", "vmem") or abs(peak - theirs["Max"][column]) <= SLACK.get(column, 0), column
    for column, average in ours["Avg"].items():
        assert isinstance(average, float)
        if column in RATES:
            assert abs(average - ours["Max"][column] / ours["Max"]["wtime"]) < 1, column
        else:
            assert min(row[column] for row in rows("ours")) <= average <= ours["Max"][column], column


def read_with_their_scripts(folder):
    for columns in ("pss,rss", "gpusmpct,gpumempct"):
        plot = [folder / "prmon_plot.py", "--input", "ours.txt", "--xvar", "wtime", "--yvar", columns]
        subprocess.run([sys.executable, *plot], check=True)
    assert [picture.read_bytes()[:4] for picture in Path().glob("*.png")] == [b"\x89PNG"] * 2
    compress = [folder / "prmon_compress_output.py", "--input", "ours.txt", "--output", "small.txt"]
    subprocess.run([sys.executable, *compress], check=True)
    assert Path("small.txt").read_text().startswith("Time\t")


def main():
    gpulse, their_folder, work = map(Path, sys.argv[1:])
    os.chdir(work)
    Path("nvidia-smi").write_text(NVIDIA_SMI)
    Path("nvidia-smi").chmod(0o755)
    Path("pids").touch()
    Path("prmon").symlink_to(gpulse)
    os.environ.update(PATH=f"{work}:{os.environ['PATH']}", GPULSE_SOURCE="smi")
    follow({"theirs": their_folder / "prmon", "ours": work / "prmon"})
    compare_rows(rows("theirs")[-1], rows("ours")[-1])
    compare_summaries(*(json.loads(Path(f"{name}.json").read_text()) for name in ("theirs", "ours")))
    read_with_their_scripts(their_folder)


if __name__ == "__main__":
    main()
