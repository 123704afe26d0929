"""Times phases by when the GPU reaches them, for programs that use CUDA through PyTorch.

A mark records a CUDA event and joins a queue. A thread later asks which events are done, and writes their marks with
the GPU's times. Nothing here waits for the GPU on the program's threads, creates a CUDA context, or raises an error
of CUDA's: what cannot be timed by an event keeps the host's time.
"""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from gpulse._driver import allow_queries_during_capture, initialised_torch
from gpulse._gpu_clock import GpuClock
from gpulse._native import begin_at, end_at, now_us

_THREAD = "gpulse-events"
_PERIOD_US = 100_000
# How long a program that is ending waits for a GPU that reaches no mark.
_FLUSH_TIMEOUT_US = 10_000_000


@dataclass(slots=True)
class Occurrence:
    """One occurrence of a phase. Both its ends go on the stream that was current when it began."""

    queue: _StreamQueue
    name: str = ""
    gpu: str | None = None
    id: int = 0

    def end(self, items: int) -> None:
        # In a forked child the phase is still the parent's.
        if self.queue.gpu.resolver is _resolver:
            self.queue.add(self, items)


@dataclass(slots=True)
class _Mark:
    occurrence: Occurrence
    items: int | None  # None for a begin.
    event: Any
    host_us: int


@dataclass(slots=True)
class _StreamQueue:
    """The marks that wait on one stream, in the order in which it reaches them."""

    gpu: _Gpu
    stream: Any
    marks: deque[_Mark] = field(default_factory=deque)
    written_us: int = 0

    def add(self, occurrence: Occurrence, items: int | None) -> None:
        cuda = self.gpu.torch.cuda
        mark = _Mark(occurrence, items, None, now_us())
        try:
            # An event would become part of the graph, and never happen.
            if not cuda.is_current_stream_capturing():
                event = cuda.Event(enable_timing=True)
                event.record(self.stream)
                mark.event = event
        except RuntimeError:
            pass
        self.marks.append(mark)
        self.gpu.resolver.wake()

    def write_next(self, time_us: int) -> None:
        mark = self.marks.popleft()
        # A correction of the clock must not reorder a stream's marks.
        self.written_us = max(self.written_us, time_us)
        occurrence = mark.occurrence
        if mark.items is None:
            occurrence.id = begin_at(self.written_us, occurrence.name, occurrence.gpu)
        else:
            end_at(self.written_us, occurrence.id, mark.items)


class _Gpu:
    """A device on which the program has a context."""

    def __init__(self, resolver: _Resolver, torch: Any, ordinal: int) -> None:
        self.resolver = resolver
        self.torch = torch
        self.ordinal = ordinal
        # Unlike an ordinal, a UUID does not depend on how CUDA orders the devices. Old PyTorch gives none.
        uuid = None if torch.version.hip else getattr(torch.cuda.get_device_properties(ordinal), "uuid", None)
        self.name = str(ordinal if uuid is None else uuid)
        self.queues: dict[int, _StreamQueue] = {}
        self._clock: GpuClock | None = None

    def current_queue(self) -> _StreamQueue:
        stream = self.torch.cuda.current_stream(self.ordinal)
        return self.queues.get(stream.cuda_stream) or self.queues.setdefault(
            stream.cuda_stream, _StreamQueue(self, stream)
        )

    def waiting_queues(self) -> list[_StreamQueue]:
        return [queue for queue in list(self.queues.values()) if queue.marks]

    def resolve(self) -> int:
        """Writes the marks that the GPU has reached, and counts them."""
        queues = self.waiting_queues()
        if not queues:
            return 0
        try:
            with self.torch.cuda.device(self.ordinal):
                clock = self._clock = self._clock or GpuClock(self.torch)
                clock.probe()
                if clock.needs_fix():
                    _watch_next(clock, queues)
                return sum(_write_reached(clock, queue) for queue in queues)
        except RuntimeError:  # CUDA has failed, which the program will find out for itself.
            for queue in queues:
                while queue.marks:
                    queue.write_next(queue.marks[0].host_us)
            return 0


def _watch_next(clock: GpuClock, queues: list[_StreamQueue]) -> None:
    """Where probes are held up, gets a fix from the next mark that the GPU reaches."""
    for queue in queues:
        for mark in queue.marks.copy():
            if mark.event is not None and not mark.event.query():
                clock.watch(mark.event, mark.host_us, _PERIOD_US)
                return


def _write_reached(clock: GpuClock, queue: _StreamQueue) -> int:
    # Marks that are added meanwhile wait for the next probe.
    waiting = len(queue.marks)
    for written in range(waiting):
        mark = queue.marks[0]
        if mark.event is None:
            queue.write_next(mark.host_us)
        elif mark.event.query():
            queue.write_next(clock.to_host_us(mark.event, mark.host_us, now_us()))
        else:
            return written
    return waiting


class _Resolver:
    """The devices of this process, and the thread that serves them.

    The thread lives only while marks wait, and is no daemon. So Python lets it finish at exit, even in a child of
    `multiprocessing`, which runs no `atexit` handlers.
    """

    def __init__(self) -> None:
        self._gpus: dict[int, _Gpu] = {}
        self._running = threading.Lock()
        self._resolving = threading.RLock()

    def queue(self, gpu: str | None) -> _StreamQueue | None:
        """The current stream of the device that `gpu` names, or of the one in use; None if CUDA is not in use."""
        torch = initialised_torch()
        if torch is None:
            return None
        try:
            device = self._find(torch, gpu)
            return device.current_queue() if device else None
        except RuntimeError:
            return None

    def _find(self, torch: Any, gpu: str | None) -> _Gpu | None:
        text = (gpu or "cuda").removeprefix("cuda:")
        if text.isdecimal():
            return self._in_use(torch, int(text))
        if text == "cuda" and (current := self._in_use(torch, torch.cuda.current_device())):
            return current
        # A program may use only `cuda:1`, and leave device 0 current.
        start = "" if text == "cuda" else text.removeprefix("GPU-").removeprefix("MIG-").lower()
        devices = (self._in_use(torch, ordinal) for ordinal in range(torch.cuda.device_count()))
        return next((device for device in devices if device and device.name.startswith(start)), None)

    def _in_use(self, torch: Any, ordinal: int) -> _Gpu | None:
        if device := self._gpus.get(ordinal):
            return device
        # To record an event on any other device would create a context there, of some hundred megabytes.
        if ordinal < torch.cuda.device_count() and torch._C._cuda_hasPrimaryContext(ordinal):
            return self._gpus.setdefault(ordinal, _Gpu(self, torch, ordinal))
        return None

    def wake(self) -> None:
        """Sees to it that the marks which wait will be written."""
        if not self._running.acquire(blocking=False):
            return
        if _program_goes_on():
            with contextlib.suppress(RuntimeError):
                threading.Thread(target=self._run, name=_THREAD, daemon=False).start()
                return
        # Python is shutting down, and would not wait for a new thread.
        self._running.release()
        self.flush()

    def _run(self) -> None:
        allow_queries_during_capture()
        is_busy = True
        try:
            # It lingers for one empty round, which spares a steady loop the start of a thread.
            while is_busy and _program_goes_on():
                time.sleep(_PERIOD_US / 1e6)
                is_busy = bool(self._resolve() or self._waiting_queues())
        finally:
            self._running.release()
        # A mark that came before the release has woken nobody.
        if self._waiting_queues():
            self.wake()

    def _waiting_queues(self) -> list[_StreamQueue]:
        return [queue for device in list(self._gpus.values()) for queue in device.waiting_queues()]

    def _resolve(self) -> int:
        with self._resolving:
            return sum(device.resolve() for device in list(self._gpus.values()))

    def flush(self) -> None:
        """Waits until the marks made so far are written."""
        called_us = progress_us = now_us()
        with self._resolving:
            while queues := [queue for queue in self._waiting_queues() if queue.marks[0].host_us <= called_us]:
                if self._resolve():
                    progress_us = now_us()
                elif now_us() - progress_us < _FLUSH_TIMEOUT_US:
                    time.sleep(0.005)
                else:
                    for queue in queues:
                        for _ in range(len(queue.marks)):
                            queue.write_next(now_us())


def _program_goes_on() -> bool:
    """Whether Python has a thread to wait for, other than the resolver's."""
    return any(thread.is_alive() and not thread.daemon and thread.name != _THREAD for thread in threading.enumerate())


_resolver = _Resolver()
# A forked child must not destroy its parent's events, since that is a call to CUDA.
_inherited: list[_Resolver] = []


def _start_afresh() -> None:
    global _resolver
    _inherited.append(_resolver)
    _resolver = _Resolver()


os.register_at_fork(after_in_child=_start_afresh)


def begin(name: str, gpu: str | None) -> Occurrence | None:
    """Begins a phase on the GPU; None if the host's time must do."""
    queue = _resolver.queue(gpu)
    if queue is None:
        return None
    occurrence = Occurrence(queue, name, None if gpu is None else queue.gpu.name)
    queue.add(occurrence, None)
    return occurrence


def end(id: int, gpu: str | None, items: int) -> bool:
    """Ends on the GPU a phase that began on the host; False if the host's time must do."""
    queue = _resolver.queue(gpu)
    if queue is not None:
        Occurrence(queue, id=id).end(items)
    return queue is not None


def flush() -> None:
    """Waits until the GPU has reached the marks made so far, and they are written."""
    _resolver.flush()
