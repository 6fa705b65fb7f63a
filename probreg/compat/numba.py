"""Numba, with the options that every kernel shares, and a cache that is never stale or fatal."""

import ast
import functools
import hashlib
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from probreg import progress
from probreg.arrays import Array
from probreg.compat.collector import uncollected
from probreg.compat.quiet import quietly
from probreg.version import __version__

with quietly(), uncollected():
    import numba
    from numba.core import caching, event


def jit(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """Without fast math, so that a seed repeats whether the code is fresh or from the cache."""
    shared = {"error_model": "numpy", "no_cfunc_wrapper": True, "cache": False}
    compiled = numba.njit(**options | shared)(function)
    if options.get("cache") and compiled is not function:
        # With nowhere to write, or no source to stamp, each process compiles for itself.
        with suppress(RuntimeError, OSError):
            compiled._cache = _Cache(function)
    return compiled


class _Cache(caching.FunctionCache):
    """Numba's stamp is of a kernel's own file, though its machine code holds what it imports."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = (
            __version__,
            _digest(__name__),
            _digest(function.__module__),
        )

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


@contextmanager
def compiling() -> Iterator[None]:
    """Say so, if anything has to be compiled."""
    with quietly(), uncollected(), event.install_listener("numba:compile", _Notice()):
        yield


_TABLE = numba.types.float64[:, ::1]
_ON_TABLES = (_TABLE, _TABLE, _TABLE, numba.types.int64)


def address_of(function: Any) -> int:
    with compiling():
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


@numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)
def call_at(address: int, first: Array, second: Array, third: Array, passed: int) -> None:
    _call_compiled(address, first, second, third, passed)
