"""Dask's private API. Dask is an extra, so it is imported only on use."""

from collections.abc import Callable
from typing import Any

import pandas as pd


def active_client() -> Any:
    """The client that would compute a graph now, or None if a local scheduler would."""
    from dask.base import get_scheduler

    return getattr(get_scheduler(), "__self__", None)


def callbacks_with(finished: Callable[[Any], Any]) -> list[Any]:
    """The user's callbacks, and one that is told the key of each finished task.

    Registering it in the public way would show it the tasks of other threads too.
    """
    from dask.callbacks import Callback

    return [*Callback.active, Callback(posttask=lambda key, *_: finished(key))._callback]


def without_rows(table: Any) -> pd.DataFrame:
    """A Dask table's columns and types, found without reading it."""
    return table._meta
