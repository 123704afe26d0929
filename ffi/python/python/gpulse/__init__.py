"""What a job did on its GPUs, and what each part of it cost in energy.

`phase` names a part of a program, `Monitor` records from inside it, `read` opens a recording or a log, and
`compare` sets runs side by side.
"""

from gpulse._native import Error, __version__
from gpulse._phase import phase

__all__ = ["Comparison", "Error", "Measurement", "Monitor", "Recording", "__version__", "compare", "phase", "read"]

# The command and its worker import this file too, so it loads nothing that they do not need, not even `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from gpulse._comparison import Comparison, compare
    from gpulse._measurement import Measurement
    from gpulse._monitor import Monitor
    from gpulse._recording import Recording, read
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'gpulse' has no attribute '{name}'")
        from gpulse import _comparison, _monitor, _recording

        return next(getattr(module, name) for module in (_monitor, _recording, _comparison) if hasattr(module, name))

    def __dir__() -> list[str]:
        return __all__
