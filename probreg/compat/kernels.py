"""Functions of loops over arrays, which run as they are written or as machine code.

Loading Numba takes half a second, and compiling takes several, so nothing here does either until
machine code is asked for.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

Function = Callable[..., Any]

# Multiplications that a process does as plain Python: about a second's worth.
PLAIN_WORK = 2_000_000


class Kernel:
    """A call runs plain Python. `compiled` runs machine code, for it and the kernels it calls."""

    plain_work_left = PLAIN_WORK  # shared by all kernels

    def __init__(self, function: Function, **options: Any) -> None:
        functools.update_wrapper(self, function)
        self.py_func, self.targetoptions = function, options  # Numba inlines by these two names

    def __call__(self, *arguments: Any) -> Any:
        return self.py_func(*arguments)

    def plain(self, *arguments: Any) -> Any:
        """Machine code overflows in silence too."""
        with np.errstate(all="ignore"):
            return self.py_func(*arguments)

    def compiled(self, *arguments: Any) -> Any:
        if self.dispatcher is self.py_func:  # under NUMBA_DISABLE_JIT
            return self.plain(*arguments)
        if self.dispatcher.signatures:
            return self.dispatcher(*arguments)
        with _numba().compiling():
            return self.dispatcher(*arguments)

    def for_work(self, work: int, calls: int) -> Function:
        """The cheaper way, for about so many calls of so many multiplications each.

        It is for kernels that round alike both ways, since the choice depends on earlier calls.
        """
        if work * calls > PLAIN_WORK or work > Kernel.plain_work_left:
            return self.compiled
        Kernel.plain_work_left -= work
        return self.plain

    @functools.cached_property
    def dispatcher(self) -> Any:
        return _numba().jit(self.py_func, self.targetoptions)

    @property
    def _numba_type_(self) -> Any:
        return self.dispatcher._numba_type_


def kernel(function: Function) -> Kernel:
    """Its machine code is kept for the next process."""
    return Kernel(function, nogil=True, cache=True)


def internal(function: Function) -> Kernel:
    """For one whose machine code only kernels call. A way in from Python is slow to compile."""
    return Kernel(function, no_cpython_wrapper=True)


def inlined(function: Function) -> Kernel:
    """For a function of single numbers, so that a loop over it uses the vector units."""
    return Kernel(function, inline="always")


def _numba() -> Any:
    from probreg.compat import numba

    Kernel.plain_work_left = 0  # loading it was most of the cost
    return numba


_PLAIN: list[Kernel] = []  # under NUMBA_DISABLE_JIT, where a place stands for an address


@functools.cache
def address_of(function: Kernel) -> int:
    """Of a kernel that takes three tables and an address. Its callers need no compiling for it."""
    if function.dispatcher is function.py_func:
        _PLAIN.append(function)
        return len(_PLAIN) - 1
    return _numba().address_of(function.dispatcher)


class _CallAt(Kernel):
    @functools.cached_property
    def dispatcher(self) -> Any:
        return _numba().call_at


call_at = _CallAt(lambda address, *arguments: _PLAIN[address](*arguments))
