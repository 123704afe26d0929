"""Wraps a function in a phase that lasts as long as its work does."""

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import AbstractContextManager, aclosing, nullcontext
from typing import Any


def decorate(
    function: Callable[..., Any], new_phase: Callable[[], AbstractContextManager[object]], is_traced: Callable[[], bool]
) -> Callable[..., Any]:
    """A function of the same kind as `function`. Each call has a phase of its own, since calls may overlap."""
    if not callable(function):
        raise TypeError(f"a phase can decorate a function, not {type(function).__name__}")

    def plain(*args: Any, **kwargs: Any) -> Any:
        with nullcontext() if is_traced() else new_phase():
            return function(*args, **kwargs)

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        with new_phase():
            return await function(*args, **kwargs)

    def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        with nullcontext() if is_traced() else new_phase():
            return (yield from function(*args, **kwargs))

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        # There is no asynchronous `yield from`, so what is sent or thrown in is passed on here.
        with new_phase():
            async with aclosing(function(*args, **kwargs)) as inner:
                step = inner.asend(None)
                while True:
                    try:
                        item = await step
                    except StopAsyncIteration:
                        return
                    try:
                        step = inner.asend((yield item))
                    except GeneratorExit:
                        raise
                    except BaseException as error:
                        step = inner.athrow(error)

    wrapper: Callable[..., Any] = plain
    if inspect.iscoroutinefunction(function):
        wrapper = coroutine
    elif inspect.isgeneratorfunction(function):
        wrapper = generator
    elif inspect.isasyncgenfunction(function):
        wrapper = async_generator
    # `torch.compile` counts its compilations for each code object, and stops compiling one after a few.
    wrapper.__code__ = wrapper.__code__.replace()
    return functools.wraps(function)(wrapper)
