"""A stand-in for as much of PyTorch as gpulse uses: two synthetic GPUs whose streams are queues of timed work.

It raises AssertionError for what gpulse must never do: initialise CUDA, create a context, wait for the GPU, or
record an event into a graph. The names that start with `fake_` are for the tests.
"""

import contextlib
import os
import threading
import time
from types import SimpleNamespace

fake_now = time.monotonic
fake = SimpleNamespace(pid=None, contexts=set(), drift=0.0, one_queue=False, capturing=False, failed=False)
fake.uuids = ["aaaa0000-0", "bbbb0000-1"]
fake.waits_allowed = False
_thread = threading.local()


def _check(device):
    assert fake.pid == os.getpid(), "CUDA was initialised"
    assert device in fake.contexts, "a context was created"
    if fake.failed:
        raise RuntimeError("CUDA error: device-side assert triggered")


class Stream:
    def __init__(self, priority=0, device=None):
        self.device = current_device() if device is None else device
        self.cuda_stream = id(self)
        self.busy_until = 0.0

    def next_free(self):
        return max(fake_now(), self.busy_until, _defaults[self.device].busy_until if fake.one_queue else 0)


class Event:
    def __init__(self, enable_timing):
        assert enable_timing

    def record(self, stream):
        _check(stream.device)
        assert not is_current_stream_capturing(), "an event was captured"
        self.device, self.time = stream.device, stream.next_free()

    def query(self):
        _check(self.device)
        return fake_now() >= self.time

    def elapsed_time(self, other):
        assert self.query() and other.query() and self.device == other.device
        return (other.time - self.time) * (1 + fake.drift) * 1000


def current_device():
    return getattr(_thread, "device", 0)


@contextlib.contextmanager
def device(ordinal):
    assert ordinal in fake.contexts, "a context was created"
    before, _thread.device = current_device(), ordinal
    try:
        yield
    finally:
        _thread.device = before


def current_stream(ordinal):
    _check(ordinal)
    return getattr(_thread, "stream", None) or _defaults[ordinal]


def is_current_stream_capturing():
    return fake.capturing and threading.current_thread() is threading.main_thread()


def synchronize():
    assert fake.waits_allowed, "the GPU was waited for"
    time.sleep(max(0, current_stream(current_device()).busy_until - fake_now()))


def fake_launch(seconds, ordinal=0):
    """Queues work, initialising CUDA as a program's first use does. Returns when it starts and when it ends."""
    fake.pid = os.getpid()
    fake.contexts.add(ordinal)
    stream = current_stream(ordinal)
    start = stream.next_free()
    stream.busy_until = start + seconds
    return start, stream.busy_until


def fake_use_stream(stream):
    _thread.stream = stream


_defaults = [Stream(device=0), Stream(device=1)]
version = SimpleNamespace(hip=None)
_C = SimpleNamespace(_cuda_hasPrimaryContext=lambda ordinal: ordinal in fake.contexts)
cuda = SimpleNamespace(
    Event=Event,
    Stream=Stream,
    current_device=current_device,
    current_stream=current_stream,
    device=device,
    device_count=lambda: len(_defaults),
    get_device_properties=lambda ordinal: SimpleNamespace(uuid=fake.uuids[ordinal]),
    is_current_stream_capturing=is_current_stream_capturing,
    is_initialized=lambda: fake.pid is not None and fake.pid == os.getpid(),
    synchronize=synchronize,
)
