"""PyTensor and ArviZ 0.23 make folders in the home as they load, and fail if they cannot."""

import atexit
import functools
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def somewhere_to_write() -> Iterator[None]:
    """Lend them a temporary folder, where their own cannot be made and the user has named none."""
    lent = {}
    if not _can_make(os.path.expanduser("~/.pytensor")):
        # The user's own flags come last, and so win.
        own = os.environ.get("PYTENSOR_FLAGS", "")
        lent["PYTENSOR_FLAGS"] = f"base_compiledir={_scratch()},{own}"
    if not _can_make(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")):
        lent["XDG_CACHE_HOME"] = _scratch()
    before = {name: os.environ.get(name) for name in lent}
    os.environ.update(lent)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


def _can_make(folder: str) -> bool:
    folder = os.path.abspath(folder)
    while not os.path.exists(folder) and folder != os.path.dirname(folder):
        folder = os.path.dirname(folder)
    return os.path.isdir(folder) and os.access(folder, os.W_OK)


@functools.cache
def _scratch() -> str:
    folder = tempfile.mkdtemp(prefix="probreg-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
