"""The tie between a GPU's clock and the host's, on a scripted clock."""

import importlib.util
import random
from types import SimpleNamespace

import pytest
from conftest import HERE
from gpulse import _gpu_clock


class Script:
    """A clock on which each look takes 5 µs, and sometimes, as if the thread were descheduled, 5 ms."""

    def __init__(self, stalls):
        self.seconds = 1000.0
        self.stalls = stalls
        self.random = random.Random(1)

    def now(self):
        self.seconds += 5e-3 if self.random.random() < self.stalls else 5e-6
        return self.seconds

    def sleep(self, seconds):
        self.seconds += seconds


def start(monkeypatch, stalls, **state):
    specification = importlib.util.spec_from_file_location("fake", HERE / "fake_torch/torch.py")
    torch = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(torch)
    script = Script(stalls)
    torch.fake_now = script.now
    vars(torch.fake).update(state)
    monkeypatch.setattr(_gpu_clock, "now_us", lambda: round(script.now() * 1e6))
    monkeypatch.setattr(_gpu_clock, "time", SimpleNamespace(sleep=script.sleep))
    torch.fake_launch(0.5)
    return torch, script, _gpu_clock.GpuClock(torch)


@pytest.mark.parametrize("drift", [-100e-6, 100e-6])
@pytest.mark.parametrize(("one_queue", "stalls", "limit_us"), [(False, 0, 50), (False, 0.1, 200), (True, 0, 500)])
def test_ten_minutes_behind_a_full_queue_stay_close(monkeypatch, drift, one_queue, stalls, limit_us):
    torch, script, clock = start(monkeypatch, stalls, drift=drift, one_queue=one_queue)
    waiting, errors_us = [], []
    while script.seconds < 1600:
        while not waiting or waiting[-1][0].time < script.seconds + 0.5:
            torch.fake_launch(0.073)
            waiting.append((torch.Event(enable_timing=True), _gpu_clock.now_us()))
            waiting[-1][0].record(torch.current_stream(0))
        script.sleep(0.1)
        clock.probe()
        if clock.needs_fix():
            clock.watch(*next(mark for mark in waiting if not mark[0].query()), 100_000)
        while waiting[0][0].query():
            event, host_us = waiting.pop(0)
            errors_us.append(clock.to_host_us(event, host_us, _gpu_clock.now_us()) - event.time * 1e6)
    assert len(errors_us) > 8000
    # Left alone, the drift would come to 60,000 µs.
    assert max(map(abs, errors_us)) < limit_us
