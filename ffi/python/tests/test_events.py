"""Phases timed by CUDA events, on a fake PyTorch that objects to being initialised or waited for."""

import json

import pytest
from conftest import counts


def spans(recording):
    return recording.to_polars("occurrences").sort("start_us").select("name", "start_us", "end_us").rows()


@pytest.mark.parametrize("one_queue", [False, True])
def test_phases_get_the_gpus_times_though_the_host_runs_ahead_and_exits(machine, one_queue):
    recording = machine.record(f"""
        import torch
        torch.fake.one_queue = {one_queue}
        torch.fake_launch(1.0)
        for name, seconds in [("forward", 0.02), ("backward", 0.04)] * 10:
            with gpulse.phase(name):
                torch.fake_launch(seconds)
    """)
    assert counts(recording) == {"forward": 10, "backward": 10}
    # The clock's own accuracy is tested on a scripted one, since this machine may be busy.
    assert recording.phases["forward"]["seconds"] == pytest.approx(0.2, abs=0.08)
    assert recording.phases["backward"]["seconds"] == pytest.approx(0.4, abs=0.08)
    assert spans(recording)[0][1] - recording.summary["start_us"] > 900_000


def test_a_process_that_has_not_used_cuda_gets_host_time(machine):
    assert machine.counts("""
        import threading, torch
        with gpulse.phase("host", gpu=0), gpulse.phase("synchronised", sync=True):
            assert threading.active_count() == 1
    """) == {"host": 1, "synchronised": 1}


def test_a_phase_that_starts_cuda_ends_with_its_work(machine):
    phases = machine.record("""
        import torch
        with gpulse.phase("load"):
            torch.fake_launch(0.5)
    """).phases
    assert phases["load"]["seconds"] > 0.49


def test_sync_and_host_time_can_be_chosen(machine):
    phases = machine.record("""
        import threading, torch
        torch.fake.waits_allowed = True
        with gpulse.phase("synchronised", sync=True):
            torch.fake_launch(0.3)
        with gpulse.phase("host", events=False):
            torch.fake_launch(3600)
        assert threading.active_count() == 1
    """).phases
    assert phases["synchronised"]["seconds"] > 0.29
    assert phases["host"]["seconds"] < 60


def test_the_device_in_use_is_found_and_tied_by_uuid(machine):
    phases = machine.record("""
        import torch
        # CUDA's order is not the driver's.
        torch.fake.uuids = [f"0000000{index}-0000-4000-8000-000000000000" for index in (1, 0)]
        torch.fake_launch(0, ordinal=1)
        for name, gpu in [("untied", None), ("ordinal", 1), ("uuid", "GPU-00000000")]:
            with gpulse.phase(name, gpu=gpu):
                torch.fake_launch(0.3, ordinal=1)
    """).phases
    assert phases["untied"]["seconds"] > 0.25
    for name in ("ordinal", "uuid"):
        assert phases[name]["energy_j"] / phases[name]["seconds"] == pytest.approx(300, rel=0.02)


def test_a_slow_stream_does_not_hold_up_another(machine):
    recording = machine.record("""
        import torch
        torch.fake_launch(2.0)
        with gpulse.phase("slow"):
            torch.fake_launch(0.01)
        torch.fake_use_stream(torch.Stream())
        with gpulse.phase("quick"):
            torch.fake_launch(0.01)
    """)
    assert [name for name, _, _ in spans(recording)] == ["quick", "slow"]


def test_graph_capture_and_a_failed_gpu_fall_back_to_host_time(machine):
    assert machine.counts("""
        import torch
        torch.fake_launch(0)
        torch.fake.capturing = True
        with gpulse.phase("captured"):
            pass
        torch.fake.capturing = False
        with gpulse.phase("failing"):
            torch.fake_launch(3600)
            torch.fake.failed = True
        with gpulse.phase("failed"):
            pass
    """) == {"captured": 1, "failing": 1, "failed": 1}


def test_a_forked_worker_leaves_cuda_and_the_parents_marks_alone(machine):
    assert machine.counts("""
        import os, sys, torch
        torch.fake_launch(0.5)
        with gpulse.phase("epoch"):
            if os.fork() == 0:
                with gpulse.phase("worker"):
                    sys.exit()
            assert os.wait()[1] == 0
    """) == {"epoch": 1, "worker": 1}


def test_marks_survive_every_orderly_way_out(machine):
    assert machine.counts(
        """
        import atexit, multiprocessing, threading, time, torch

        def work(name, delay=0):
            time.sleep(delay)
            torch.fake_launch(0.1)
            with gpulse.phase(name):
                torch.fake_launch(0.1)

        child = multiprocessing.get_context("fork").Process(target=work, args=["child"])
        child.start()
        child.join()
        atexit.register(work, "handler")
        threading.Thread(target=work, args=["thread", 0.5]).start()
        work("main")
        raise SystemExit(3)
    """,
        status=3,
    ) == {"child": 1, "handler": 1, "thread": 1, "main": 1}


def test_a_daemon_thread_that_keeps_marking_does_not_keep_the_program_alive(machine):
    assert (
        machine.counts("""
        import threading, time, torch
        started = threading.Event()

        def forever():
            while True:
                with gpulse.phase("step"):
                    torch.fake_launch(0.001)
                started.set()
                time.sleep(0.002)

        threading.Thread(target=forever, daemon=True).start()
        started.wait()
    """)["step"]
        >= 1
    )


def test_a_monitor_waits_for_the_gpu_before_it_stops(machine):
    printed = machine.python("""
        import json, torch
        with gpulse.Monitor() as monitor:
            torch.fake_launch(0.5)
            with gpulse.phase("late"):
                torch.fake_launch(0.5)
        print(json.dumps(monitor.read().phases["late"]))
    """).stdout
    row = json.loads(printed)
    assert row["seconds"] == pytest.approx(0.5, abs=0.1)
    assert row["energy_j"] / row["seconds"] == pytest.approx(400, rel=0.02)


def test_a_measurement_waits_for_the_gpu_when_it_is_read(machine):
    printed = machine.python("""
        import torch
        with gpulse.Monitor(gpus=[0]) as monitor:
            torch.fake_launch(0.2)
            with monitor.measure("generate") as block:
                torch.fake_launch(1.0)
            print(block.seconds, block.energy_j)
    """).stdout
    seconds, energy_j = map(float, printed.split())
    assert seconds > 0.9
    assert energy_j == pytest.approx(300 * seconds, rel=0.02)
