"""What a job did on its GPUs, and what each part of it cost in energy.

`phase` names a part of a program, `Monitor` records from inside it, and `read` opens a recording or a log.
"""

from gpulse._native import Error, __version__
from gpulse._phase import phase

__all__ = ["Error", "Measurement", "Monitor", "Recording", "__version__", "phase", "read"]

# The command and its worker import this file too, so it loads nothing that they do not need, not even `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from gpulse._measurement import Measurement
    from gpulse._monitor import Monitor
    from gpulse._recording import Recording, read
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'gpulse' has no attribute '{name}'")
        from gpulse import _monitor, _recording

        return getattr(_monitor if name in ("Measurement", "Monitor") else _recording, name)

    def __dir__() -> list[str]:
        return __all__
