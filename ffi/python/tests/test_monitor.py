"""`gpulse.Monitor`, in programs that have no `gpulse run` around them."""

import json

import gpulse
import pytest
from conftest import counts


def test_a_monitor_gives_the_energy_of_the_visible_gpus_and_leaves_no_file(machine):
    machine.environment |= {"CUDA_VISIBLE_DEVICES": "1", "TMPDIR": str(machine.folder)}
    printed = machine.python("""
        import json, time
        with gpulse.Monitor() as monitor, gpulse.phase("work"):
            time.sleep(0.3)
        recording = monitor.read()
        del monitor
        assert set(recording.to_pandas()["power"].dropna()) == {100}
        assert "libnvidia-ml" not in open("/proc/self/maps").read()
        print(json.dumps(recording.phases["work"]))
    """).stdout
    row = json.loads(printed)
    assert row["energy_j"] / row["seconds"] == pytest.approx(100, rel=0.02)
    assert sorted(path.name for path in machine.folder.iterdir()) == ["libnvidia-ml.so.1", "program.py"]


def test_it_can_be_read_while_it_runs_and_started_again(machine):
    printed = machine.python("""
        monitor = gpulse.Monitor(gpus=[0], metrics=["power"])
        for _ in range(2):
            with monitor:
                for _ in range(2):
                    with gpulse.phase("cell"):
                        pass
                    print(monitor.read().phases["cell"]["count"])
            with gpulse.phase("cell"):
                pass
    """).stdout
    assert printed.split() == ["1", "2", "1", "2"]


def test_children_are_recorded_and_do_not_stop_it(machine):
    machine.python("""
        import os, subprocess, sys
        with gpulse.Monitor("own.gpulse"):
            if os.fork() == 0:
                with gpulse.phase("forked"):
                    sys.exit()
            assert os.wait()[1] == 0
            subprocess.run("gpulse mark begin shell; gpulse mark end shell", shell=True, check=True)
            with gpulse.phase("after"):
                pass
    """)
    assert counts(gpulse.read(machine.folder / "own.gpulse")) == {"forked": 1, "shell": 1, "after": 1}


def test_one_left_running_under_a_run_is_closed_at_exit_and_both_get_the_marks(machine):
    assert machine.counts("""
        monitor = gpulse.Monitor("own.gpulse").start()
        with gpulse.phase("both"):
            pass
    """) == {"both": 1}
    assert counts(gpulse.read(machine.folder / "own.gpulse")) == {"both": 1}


def test_a_failure_says_why_and_costs_no_earlier_file(machine):
    machine.environment["FAKE_NVML"] = "call=Init error=9"
    (machine.folder / "old").write_text("precious")
    for arguments, words in [
        ("'old'", "overwrite=True"),
        ("'old', overwrite=True, source='nvml'", "hint:"),
        ("metrics=['watts']", "ValueError: there is no metric 'watts'"),
        ("interval=0", "0.001 seconds or more"),
    ]:
        assert words in machine.python(f"gpulse.Monitor({arguments}).start()", status=1).stderr
    assert [path.read_text() for path in machine.folder.glob("old*")] == ["precious"]


def test_only_the_gpus_that_the_program_uses_are_charged(machine):
    machine.environment["FAKE_NVML"] += "; gpu=0 process=1; gpu=1 process=@pids"
    printed = machine.python("""
        import os, pathlib, time
        pathlib.Path("pids").write_text(f"{os.getpid()}\\n")
        with gpulse.Monitor() as monitor, gpulse.phase("work"):
            time.sleep(0.3)
        recording = monitor.read()
        row = recording.phases["work"]
        print(recording.summary["job"]["gpus_used"], row["energy_j"] / row["seconds"])
    """).stdout
    assert list(map(float, printed.split())) == pytest.approx([1, 100], rel=0.02)


def test_the_last_monitor_to_stop_restores_the_marks_variable(machine):
    printed = machine.python("""
        import os
        first, second = gpulse.Monitor().start(), gpulse.Monitor().start()
        first.stop()
        print("GPULSE_MARKS" in os.environ)
        second.stop()
        print("GPULSE_MARKS" in os.environ)
    """).stdout.split()
    assert printed == ["True", "False"]
