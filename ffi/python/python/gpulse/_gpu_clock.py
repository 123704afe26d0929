"""Puts one GPU's events on the host's clock, without making the GPU wait.

CUDA gives only the time between two events. But every event also has a bracket on the host's clock: it happened
after it was recorded, and before it was seen to be done. So each event is timed from the one before, and moved into
its bracket if it falls outside. A probe, which is an event on an otherwise empty stream, has a bracket some tens of
microseconds wide. One every tenth of a second sets the clock and takes out its drift. A wide bracket, as when this
thread was descheduled, is still true, and so does no harm.
"""

import time
from typing import Any

from gpulse._native import now_us

# A bracket this narrow counts as a fix.
_NARROW_US = 400
# Clocks that differ by 100 parts in a million drift by 0.2 ms in this time.
_FIX_LASTS_US = 2_000_000
_POLL_S = 100e-6


class GpuClock:
    """The clock of the device that is current when this is made, and whenever it is used."""

    def __init__(self, torch: Any) -> None:
        self._torch = torch
        # PyTorch hands out streams from a pool for each priority, and programs seldom draw on this one.
        self._probes = torch.cuda.Stream(priority=-1)
        self._latest: Any = None
        self._latest_us = 0.0
        self._fixed_until_us = 0

    def needs_fix(self) -> bool:
        return now_us() > self._fixed_until_us

    def probe(self) -> None:
        """Tries for a fix. It fails if the probe is held up, as when all streams share one hardware queue."""
        event = self._torch.cuda.Event(enable_timing=True)
        recorded_us = now_us()
        event.record(self._probes)
        self.watch(event, recorded_us, _NARROW_US)

    def watch(self, event: Any, earliest_us: int, patience_us: int) -> None:
        """Polls for a while, so as to catch the moment at which `event` happens."""
        started_us = asked_us = now_us()
        while not event.query():
            earliest_us = asked_us
            waited_us = now_us() - started_us
            if waited_us > patience_us:
                return
            if waited_us > _NARROW_US:
                time.sleep(_POLL_S)
            asked_us = now_us()
        self.to_host_us(event, earliest_us, now_us())

    def to_host_us(self, event: Any, earliest_us: int, latest_us: int) -> int:
        """The time of an event that is known to have happened within a bracket."""
        time_us = float(earliest_us)
        if self._latest is not None:
            # The result has only single precision, which is one more reason to go from one event to the next.
            time_us = self._latest_us + 1000 * self._latest.elapsed_time(event)
        self._latest, self._latest_us = event, min(max(time_us, earliest_us), latest_us)
        if latest_us - earliest_us <= _NARROW_US:
            self._fixed_until_us = latest_us + _FIX_LASTS_US
        return round(self._latest_us)
