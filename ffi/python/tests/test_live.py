"""What a running monitor tells: its latest values, and the energy of one block."""

import json

import pytest


def test_latest_is_flat_and_has_no_absent_value(machine):
    machine.environment["FAKE_NVML"] += "; gpu=1 call=GetTemperature error=3"
    printed = machine.python("""
        import json
        with gpulse.Monitor() as monitor:
            print(json.dumps(monitor.latest()))
    """).stdout
    latest = json.loads(printed)
    assert [latest[key] for key in ("gpu0/power", "gpu0/gpu_util", "gpu1/power")] == [300, 90, 100]
    assert "gpu0/temperature" in latest and "gpu1/temperature" not in latest
    assert all(isinstance(value, float) for value in latest.values())


def test_latest_keeps_utilisation_current_and_drops_a_lost_gpu(machine):
    machine.environment["FAKE_NVML"] += "; gpu=1 from=3s fault=lost"
    printed = machine.python("""
        import time
        with gpulse.Monitor() as monitor:
            monitor.latest()
            time.sleep(6)
            print(*monitor.latest())
    """).stdout.split()
    assert "gpu0/gpu_util" in printed
    assert not [key for key in printed if key.startswith("gpu1/")]


def test_a_replay_does_not_pass_for_a_gpu(machine):
    machine.record("pass")
    printed = machine.python("""
        import time
        with gpulse.Monitor(source="replay:run.gpulse") as monitor:
            while not (latest := monitor.latest()):
                time.sleep(0.01)
        print(*latest)
    """).stdout
    assert all(key.startswith("replay") for key in printed.split())


def test_each_measurement_is_its_own_occurrence(machine):
    printed = machine.python("""
        import json, time
        with gpulse.Monitor(gpus=[0]) as monitor:
            blocks = []
            for seconds in (0.1, 0.3, 0.2):
                with gpulse.phase("generate"):
                    time.sleep(0.01)
                with monitor.measure("generate") as block:
                    time.sleep(seconds)
                blocks.append(block)
                assert blocks[0].energy_j
        rows = monitor.read().to_polars("occurrences")[1::2]
        print(json.dumps([[block.seconds, block.energy_j, block.energy_error_j] for block in blocks]))
        print(json.dumps(((rows["end_us"] - rows["start_us"]) / 1e6).to_list()))
    """).stdout
    figures, exported_seconds = map(json.loads, printed.splitlines())
    assert [seconds for seconds, _, _ in figures] == pytest.approx(exported_seconds, abs=1e-7)
    for seconds, energy_j, error_j in figures:
        assert energy_j == pytest.approx(300 * seconds, rel=0.02)
        assert 0 < error_j < energy_j


def test_leaving_a_block_does_not_ask_the_sampler(machine):
    machine.python("""
        with gpulse.Monitor() as monitor:
            session, monitor._run.session = monitor._run.session, None
            with monitor.measure("step") as block:
                pass
            monitor._run.session = session
            assert block.seconds >= 0
    """)


def test_misuse_is_explained(machine):
    for program, words in [
        ("gpulse.Monitor().latest()", "not running"),
        ("gpulse.Monitor().measure('a')", "not running"),
        ("with gpulse.Monitor() as m, m.measure('a') as a: a.energy_j", "after its `with` block"),
        ("with gpulse.Monitor() as m, m.measure('a') as a, a: pass", "serves one block"),
        ("with gpulse.Monitor() as m, m.measure('a') as a: m.stop()\na.energy_j", "the monitor had stopped"),
    ]:
        assert words in machine.python(program, status=1).stderr
