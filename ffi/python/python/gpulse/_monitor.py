"""Records from inside a program."""

from __future__ import annotations

import os
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from gpulse._child import Path
from gpulse._command import command_line
from gpulse._measurement import Figures, Measurement
from gpulse._native import Error, Session, find_occurrences
from gpulse._phase import phase
from gpulse._recording import Recording


@dataclass(frozen=True)
class Options:
    source: str
    gpus: str | None
    metrics: str | None
    interval: float | None


class Monitor:
    """Records the GPUs and this program's phases, with no `gpulse run` around it. Use `with`, or `start` and `stop`.

    A worker process talks to the driver, so a driver that hangs or crashes leaves the program alone.

    path: where to keep the recording. Without it, a temporary file is used.
    overwrite: whether a file at `path` may be replaced.
    gpus: indices, as `nvidia-smi` shows them, or UUIDs. By default, those that CUDA may use.
    metrics: as for `--metrics`, such as `["power", "gpu_util@100ms"]`. By default, the usual ones.
    interval: poll at this fixed rate, in seconds, in place of the cheap default.
    source: `auto`, `nvml`, `smi`, `amd` or `replay:FILE`.
    """

    def __init__(
        self,
        path: Path | None = None,
        *,
        overwrite: bool = False,
        gpus: Iterable[int | str] | None = None,
        metrics: Iterable[str] | None = None,
        interval: float | None = None,
        source: str = "auto",
    ) -> None:
        self._path = None if path is None else os.path.abspath(path)
        self._overwrite = overwrite
        self._options = Options(source, _list(gpus), _list(metrics), interval)
        self._run: _Run | None = None

    def start(self) -> Monitor:
        """Returns once the GPUs are being sampled. Raises `gpulse.Error` if there is none to sample."""
        if self._run and self._run.stop.alive:
            raise RuntimeError("the monitor is running already")
        self._run = _Run(self._path, self._overwrite, self._options)
        return self

    def stop(self) -> None:
        """Ends the recording, once the GPU has reached every mark. A monitor that is left running stops at exit."""
        if self._run:
            self._run.stop()

    def read(self) -> Recording:
        """What has been recorded. The monitor may still be running."""
        if not self._run:
            raise RuntimeError("the monitor has not been started")
        self._run.sync()
        return Recording([self._run.path], keep=self._run)

    def latest(self) -> dict[str, float]:
        """The current values, as `{"gpu0/power": 350.0, …}`, for a logger. What is absent or stale is left out.

        The first call reads everything, and starts to poll utilisation each second. Later calls wait for nothing.
        """
        return self._running().session.latest()

    def measure(
        self,
        name: str,
        *,
        items: int = 0,
        gpu: int | str | object | None = None,
        events: bool = True,
        sync: bool | Callable[[], object] | None = None,
    ) -> Measurement:
        """A `with` block whose energy and time can be read after it. The arguments are those of `gpulse.phase`."""
        return self._running().measure(phase(name, items=items, gpu=gpu, events=events, sync=sync))

    def __enter__(self) -> Monitor:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _running(self) -> _Run:
        if not (self._run and self._run.stop.alive):
            raise RuntimeError("the monitor is not running")
        return self._run


class _MarksVariable:
    """A session sets `GPULSE_MARKS`, which leads children's marks to it. The last one to stop restores the variable."""

    NAME = "GPULSE_MARKS"

    def __init__(self) -> None:
        self._sessions = 0
        self._original: str | None = None

    def save(self) -> None:
        if self._sessions == 0:
            self._original = os.environ.get(self.NAME)
        self._sessions += 1

    def restore(self) -> None:
        self._sessions -= 1
        if self._sessions == 0:
            os.environ.pop(self.NAME, None)
            os.environ.update({} if self._original is None else {self.NAME: self._original})


_MARKS = _MarksVariable()


class _Run:
    """One recording, from `start` on."""

    def __init__(self, path: str | None, overwrite: bool, options: Options) -> None:
        if path is None:
            # It has no name, so nothing is left behind.
            file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, file.close).atexit = False
            self.path = f"/proc/{os.getpid()}/fd/{file.fileno()}"
            self.session = _start(self.path, options)
        else:
            self.path = path
            self.session = _record_to(path, overwrite, options)
        self.stop = weakref.finalize(self, _stop, self.session)
        self._unread: weakref.WeakSet[Measurement] = weakref.WeakSet()

    def sync(self) -> None:
        """Brings the file up to the present."""
        if self.stop.alive:
            _wait_for_events()
            self.session.flush()

    def measure(self, marks: phase) -> Measurement:
        measurement = Measurement(marks, self._resolve)
        self._unread.add(measurement)
        return measurement

    def _resolve(self, wanted: Measurement) -> Figures:
        """One reading of the file serves every measurement that has ended."""
        ended = [measurement for measurement in self._unread if measurement._has_ended]
        self.sync()
        found = find_occurrences(self.path, [measurement._id() for measurement in ended])
        for measurement in ended:
            if figures := found.get(measurement._id()):
                measurement._figures = Figures(*figures)
                self._unread.discard(measurement)
        if wanted._figures is None:
            raise Error("the block is not whole in the recording: the monitor had stopped, or its marks were lost")
        return wanted._figures


def _record_to(path: str, overwrite: bool, options: Options) -> Session:
    """The file gets its name only once sampling has started, so that a failure costs no earlier recording."""
    if os.path.lexists(path) and not (overwrite and os.path.isfile(path)):
        raise FileExistsError(f"{path} exists; choose another name, or pass overwrite=True to replace a file")
    draft = f"{path}.{os.getpid()}.new"
    open(draft, "xb").close()
    try:
        session = _start(draft, options)
        os.replace(draft, path)
    except BaseException:
        os.unlink(draft)
        raise
    return session


def _start(path: str, options: Options) -> Session:
    _MARKS.save()
    try:
        return Session(path, options, command_line())
    except BaseException:
        _MARKS.restore()
        raise


def _stop(session: Session) -> None:
    try:
        _wait_for_events()
    finally:
        _MARKS.restore()
        session.stop()


def _wait_for_events() -> None:
    if events := sys.modules.get("gpulse._events"):
        events.flush()


def _list(items: Iterable[int | str] | None) -> str | None:
    return items if items is None or isinstance(items, str) else ",".join(map(str, items))
