"""Numba, with the options that every kernel shares."""

from collections.abc import Callable
from typing import Any, TypeVar

from probreg import progress
from probreg.compat.quiet import quietly

with quietly():
    import numba
    from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Without fast math, so that a seed repeats whether the code is fresh or from the cache."""
    return numba.njit(cache=True, nogil=True, error_model="numpy")(function)


def inlined(function: Function) -> Function:
    """For a function of single numbers, so that a loop over it uses the vector units."""
    return numba.njit(inline="always", error_model="numpy")(function)


class _Notice(event.Listener):
    is_given = False

    def on_start(self, _: Any) -> None:
        if not self.is_given:
            self.is_given = True
            progress.notice(
                "Compiling for group terms. It takes up to a minute, once on a machine."
            )

    def on_end(self, _: Any) -> None:
        pass


def first_call(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a kernel, and say so if it has to be compiled."""
    if function.signatures:  # type: ignore[attr-defined]
        return function(*arguments)
    with quietly(), event.install_listener("numba:compile", _Notice()):
        return function(*arguments)
