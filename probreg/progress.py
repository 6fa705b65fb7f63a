"""Progress bars and notices, on standard error."""

import sys
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")

_SLOW = 2.0  # seconds
_wanted: ContextVar[bool | None] = ContextVar("progress", default=None)


class _Bar(tqdm):
    monitor_interval = 0  # tqdm would otherwise leave a thread running


@contextmanager
def wanted(choice: bool | None) -> Iterator[None]:
    """Show or hide progress within the block; None leaves it to where the output goes."""
    token = _wanted.set(_wanted.get() if choice is None else choice)
    try:
        yield
    finally:
        _wanted.reset(token)


def _in_notebook() -> bool:
    return _wanted.get() is None and "ipykernel" in sys.modules


def _shown() -> bool:
    choice = _wanted.get()
    terminal = sys.stderr is not None and sys.stderr.isatty()
    return terminal or _in_notebook() if choice is None else choice


def bar(label: str, total: int, unit: str) -> tqdm:
    # A notebook keeps whatever is printed, so quick work prints nothing there.
    delay = _SLOW if _in_notebook() else 0.0
    return _Bar(desc=label, total=total, unit=unit, leave=False, delay=delay, disable=not _shown())


def each(items: Collection[Item], label: str, unit: str) -> Iterator[Item]:
    """The items, with a bar if the work on them turns out to be slow."""
    yield from _Bar(items, desc=label, unit=unit, leave=False, delay=_SLOW, disable=not _shown())


def notice(message: str) -> None:
    if _shown():
        print(message, file=sys.stderr, flush=True)


@contextmanager
def waiting(label: str) -> Iterator[None]:
    """Count the seconds of work that has no steps to count, if it turns out to be slow."""
    if not _shown():
        yield
        return
    is_done = threading.Event()
    with _Bar(desc=label, bar_format="{desc}: {elapsed}", leave=False, delay=_SLOW) as clock:

        def tick() -> None:
            while not is_done.wait(_SLOW / 4):
                clock.update()

        thread = threading.Thread(target=tick, daemon=True)
        thread.start()
        try:
            yield
        finally:
            is_done.set()
            thread.join()
