"""Keep the libraries' notices about themselves from our users, and leave no trace of doing so."""

import logging
import random
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module, metadata

from probreg.compat.caches import somewhere_to_write
from probreg.compat.collector import uncollected

# PyTensor's configuration and Python's warning filters belong to the whole process.
_lock = threading.RLock()
# They complain of a missing C compiler or BLAS, and probreg uses neither through PyTensor.
_LOGGERS = ("pytensor.configdefaults", "pytensor.tensor.blas", "pytensor.link.c.cmodule")
# A deprecation is reported at the caller, so those of probreg's own calls are not hidden.
_LIBRARIES = r"(arviz|better_optimize|numba|nutpie|pymc|pytensor)"


def _drop(record: logging.LogRecord) -> bool:
    return False


@contextmanager
def quietly() -> Iterator[None]:
    """Import, compile or optimise, one thread at a time."""
    with _lock, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=_LIBRARIES)
        warnings.filterwarnings("ignore", r".*np\.dot\(\) is faster")  # Numba, of PyTensor's code
        loggers = [log for log in map(logging.getLogger, _LOGGERS) if _drop not in log.filters]
        for logger in loggers:
            logger.addFilter(_drop)
        try:
            yield
        finally:
            for logger in loggers:
                logger.removeFilter(_drop)


@contextmanager
def importing() -> Iterator[None]:
    """Quietly, and undoing the draws that some libraries take from `random` as they load."""
    with quietly(), uncollected(), somewhere_to_write():
        state = random.getstate()
        try:
            _stamp_arviz()
            yield
        finally:
            random.setstate(state)


def _stamp_arviz() -> None:
    """ArviZ 0.23, which PyMC and nutpie load too, renames a stamp file on each day's first import.

    Where processes do so together the losers fail, but their next import finds the winner's stamp.
    """
    if metadata.version("arviz").startswith("0.23"):
        with suppress(FileNotFoundError):
            import_module("arviz")
