"""The two calls that are made to the GPU's driver directly. Neither loads it, nor initialises it."""

import ctypes
import os
import sys
from typing import Any

_RELAXED = 2


def initialised_torch() -> Any:
    """PyTorch, if the program has imported it and has used CUDA through it. Never in a forked child."""
    torch: Any = sys.modules.get("torch")
    try:
        return torch if torch.cuda.is_initialized() else None
    except AttributeError:  # It is absent, or half imported.
        return None


def _loaded(library: str, function: str) -> Any:
    try:
        return getattr(ctypes.CDLL(library, mode=os.RTLD_NOLOAD), function)
    except (OSError, AttributeError):
        return None


def synchronize() -> None:
    """Waits for the work of this thread's CUDA context, if it has one."""
    if torch := initialised_torch():
        if torch._C._cuda_hasPrimaryContext(torch.cuda.current_device()):
            torch.cuda.synchronize()
    elif wait := _loaded("libcuda.so.1", "cuCtxSynchronize"):
        wait()  # With no context it returns an error, and changes nothing.


def allow_queries_during_capture() -> None:
    """Without this, to query an event on this thread would spoil a CUDA graph that another thread is capturing."""
    for library, function in [
        ("libcuda.so.1", "cuThreadExchangeStreamCaptureMode"),
        ("libamdhip64.so", "hipThreadExchangeStreamCaptureMode"),
    ]:
        if exchange := _loaded(library, function):
            exchange(ctypes.byref(ctypes.c_int(_RELAXED)))
