"""The energy of one block of code."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from gpulse._phase import phase


class Figures(NamedTuple):
    seconds: float
    energy_j: float | None
    energy_error_j: float | None
    is_shared: bool


class Measurement:
    """One block of code, from `Monitor.measure`. It is also a phase of the recording.

    Leaving the block waits for nothing. The first figure that is read waits for the GPU and for its sensor.
    """

    def __init__(self, marks: phase, resolve: Callable[[Measurement], Figures]) -> None:
        self._marks = marks
        self._resolve = resolve
        self._occurrence: object = None
        self._has_ended = False
        self._figures: Figures | None = None

    @property
    def seconds(self) -> float:
        """How long it took; with PyTorch, on the GPU."""
        return self._read().seconds

    @property
    def energy_j(self) -> float | None:
        """What the job's GPUs drew meanwhile. None if no sample tells of it."""
        return self._read().energy_j

    @property
    def energy_error_j(self) -> float | None:
        """The bound on `energy_j`."""
        return self._read().energy_error_j

    @property
    def is_shared(self) -> bool:
        """Whether it overlapped others of its name. Its energy is then an equal share of theirs: an estimate."""
        return self._read().is_shared

    def add_items(self, items: int) -> None:
        """As for a phase."""
        self._marks.add_items(items)

    def __enter__(self) -> Measurement:
        if self._occurrence is not None:
            raise RuntimeError("a measurement serves one block; call measure() again for the next")
        self._marks.begin()
        self._occurrence = self._marks._innermost()
        return self

    def __exit__(self, *_: object) -> None:
        self._marks.end()
        self._has_ended = True

    def __repr__(self) -> str:
        if not self._has_ended:
            return f"<measurement of {self._marks!r}, not ended>"
        seconds, energy_j, error_j, _ = self._read()
        energy = "unknown energy" if energy_j is None else f"{energy_j:.4g} ± {error_j:.2g} J"
        return f"<measurement of {self._marks!r}: {energy} in {seconds:.4g} s>"

    def _id(self) -> int:
        """That of its marks. One that is timed by a CUDA event gets its id once the GPU has reached it."""
        return self._occurrence if isinstance(self._occurrence, int) else getattr(self._occurrence, "id", 0)

    def _read(self) -> Figures:
        if not self._has_ended:
            raise RuntimeError("a measurement can be read only after its `with` block")
        self._figures = self._figures or self._resolve(self)
        return self._figures
