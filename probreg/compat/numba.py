"""Numba, with the options that every kernel shares, and a cache that is never stale or fatal."""

import ast
import functools
import hashlib
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np

from probreg import progress
from probreg.compat.quiet import quietly
from probreg.version import __version__

with quietly():
    import numba
    from numba.core import caching, event

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Without fast math, so that a seed repeats whether the code is fresh or from the cache."""
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    if compiled is function:  # under NUMBA_DISABLE_JIT; machine code overflows in silence too
        return np.errstate(all="ignore")(function)
    # With nowhere to write, or no source to stamp, each process compiles for itself.
    with suppress(RuntimeError, OSError):
        compiled._cache = _Cache(function)
    return compiled


def internal(function: Function) -> Function:
    """For a function that only kernels call. A way in from Python takes longer to compile than it."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(error_model="numpy", **options)(function)


def inlined(function: Function) -> Function:
    """For a function of single numbers, so that a loop over it uses the vector units."""
    return numba.njit(inline="always", error_model="numpy")(function)


class _Cache(caching.FunctionCache):
    """Numba's stamp is of a kernel's own file, though its machine code holds what it imports."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = __version__, _digest(function.__module__)

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):
            super().save_overload(*arguments)


@functools.cache
def _digest(module: str) -> str:
    """Of a module's source, and of all in the package that it imports, directly or not."""
    source = inspect.getsource(sys.modules[module])
    digest = hashlib.sha256(source.encode())
    for line in ast.parse(source).body:
        if isinstance(line, ast.ImportFrom) and str(line.module).split(".")[0] == "probreg":
            for name in (f"{line.module}.{each.name}" for each in line.names):
                digest.update(_digest(name if name in sys.modules else line.module).encode())
    return digest.hexdigest()


class _Notice(event.Listener):
    is_given = False  # once in a process

    def on_start(self, _: Any) -> None:
        if not _Notice.is_given:
            _Notice.is_given = True
            progress.notice("Compiling, for up to half a minute. It is kept for the next time.")

    def on_end(self, _: Any) -> None:
        pass


def first_call(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a kernel, and say so if it has to be compiled."""
    if not numba.extending.is_jitted(function) or function.signatures:  # type: ignore[attr-defined]
        return function(*arguments)
    with quietly(), event.install_listener("numba:compile", _Notice()):
        return function(*arguments)


# Under NUMBA_DISABLE_JIT, where a place stands for an address.
_PLAIN: list[Callable[..., None]] = []
_TABLE = numba.types.float64[:, ::1]
_ON_TABLES = (_TABLE, _TABLE, _TABLE, numba.types.int64)


@functools.cache
def address_of(function: Any) -> int:
    """Of a kernel that takes three tables and an address. Its callers need no compiling for it."""
    if not numba.extending.is_jitted(function):
        _PLAIN.append(function)
        return len(_PLAIN) - 1
    with quietly(), event.install_listener("numba:compile", _Notice()):
        function.compile(_ON_TABLES)
    compiled = function.overloads[_ON_TABLES]
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


@numba.extending.intrinsic
def _call_compiled(_: Any, address: Any, first: Any, second: Any, third: Any, passed: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        convention, nothing = context.call_conv, numba.types.none
        kind = convention.get_function_type(nothing, _ON_TABLES).as_pointer()
        pointer = builder.inttoptr(arguments[0], kind)
        convention.call_function(builder, pointer, nothing, _ON_TABLES, arguments[1:])
        return context.get_dummy_value()

    return numba.types.none(numba.types.int64, *_ON_TABLES), generate


def _call_plain(address: int, *arguments: Any) -> None:
    _PLAIN[address](*arguments)


call_at: Any = _call_plain if numba.config.DISABLE_JIT else _call_compiled
