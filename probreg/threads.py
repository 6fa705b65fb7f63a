"""Use the cores without letting their number change a result.

BLAS splits its sums differently for each thread count. So it is held to one thread while probreg
computes, and the cores work on fixed blocks of rows whose results are combined in order.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_lock = threading.Lock()
_restore = ExitStack()
_holders = 0
_cores = 1


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[int]:
    """Hold BLAS to one thread, and give the number that the user had allowed it."""
    global _holders, _cores
    with _lock:
        if _holders == 0:
            allowed = [library.num_threads for library in _blas().lib_controllers]
            _cores = min(allowed, default=os.cpu_count() or 1)
            _restore.enter_context(_blas().limit(limits=1))
        _holders += 1
    try:
        yield _cores
    finally:
        with _lock:
            _holders -= 1
            if _holders == 0:
                _restore.close()


def thread_map(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Apply `function` to the items on every core, and yield the results in order."""
    with serial_blas() as cores:
        if cores == 1 or len(items) == 1:
            yield from map(function, items)
            return
        pool = ThreadPoolExecutor(cores)
        try:
            yield from pool.map(function, items)
        finally:
            pool.shutdown(cancel_futures=True)
