"""`gpulse.phase`: the native class, and what lets `torch.compile` see through it.

The compiler traces Python code, and gives up on a function that calls native code. So each entry point here is Python,
and does nothing while it is being traced.
"""

import sys

from gpulse._native import Phase

# The command and its worker import this file too, so it does not load `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    _Function = TypeVar("_Function", bound=Callable[..., Any])


def is_traced() -> bool:
    """Whether `torch.compile` is tracing the caller, and not Python running it."""
    if "torch._dynamo" not in sys.modules:
        return False
    try:
        traced: bool = sys.modules["torch"].compiler.is_dynamo_compiling()
    except AttributeError:  # PyTorch before 2.3.
        return False
    return traced


class phase(Phase):
    """Marks a phase of the program, as a context manager or as a decorator.

    It does nothing unless `gpulse run` or a `gpulse.Monitor` is recording, nor in code that `torch.compile` has
    compiled. Phases may nest and overlap.

    items: work done in each occurrence, such as tokens, to give joules for each.
    gpu: ties the phase to one GPU, given as a CUDA ordinal, a UUID or a `torch.device`.
    events: once PyTorch uses CUDA, time the phase by when the GPU reaches it. False keeps the host's time.
    sync: wait for the GPU at both ends instead; True for the current CUDA context, or a function that waits.
    """

    __module__ = "gpulse"
    __slots__ = ()

    def __new__(
        cls,
        name: str,
        *,
        items: int = 0,
        gpu: "int | str | object | None" = None,
        events: bool = True,
        sync: "bool | Callable[[], object] | None" = None,
    ) -> "phase":
        if is_traced():
            return _CompiledAway()  # type: ignore[return-value]
        return Phase.__new__(cls, name, items, gpu, events, sync)

    def begin(self) -> None:
        """Begins an occurrence, where a `with` block does not suit."""
        if not is_traced():
            self._begin()

    def end(self) -> None:
        """Ends the latest occurrence."""
        if not is_traced():
            self._end()

    def add_items(self, items: int) -> None:
        """Counts work that is known only once the phase is under way."""
        if not is_traced():
            self._add_items(items)

    def __enter__(self) -> "phase":
        if not is_traced():
            self._begin()
        return self

    def __exit__(self, kind: object, error: object, trace: object, /) -> None:
        if not is_traced():
            self._end()

    def __call__(self, function: "_Function") -> "_Function":
        from gpulse._decorator import decorate

        return decorate(function, self.__copy__, is_traced)  # type: ignore[return-value]

    def __copy__(self) -> "phase":
        return Phase.__new__(type(self), *self._arguments())

    def __getnewargs_ex__(self) -> "tuple[tuple[str], dict[str, Any]]":
        """A model or a data set that holds a phase can be copied, or sent to a worker process."""
        name, items, gpu, events, sync = self._arguments()
        return (name,), {"items": items, "gpu": gpu, "events": events, **({} if sync is None else {"sync": sync})}


class _CompiledAway:
    """A phase that is made in compiled code."""

    def begin(self) -> None:
        pass

    def end(self) -> None:
        pass

    def add_items(self, items: int) -> None:
        pass

    def __enter__(self) -> "_CompiledAway":
        return self

    def __exit__(self, kind: object, error: object, trace: object, /) -> None:
        pass

    def __call__(self, function: "_Function") -> "_Function":
        return function
