"""Passes over the partitions of a Dask table. Dask does all the scheduling and retrying."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import dask
from dask.delayed import Delayed

from probreg import progress
from probreg.compat.dask import active_client, callbacks_with
from probreg.errors import DataError, ProbregError
from probreg.numerics.parts import Part, Parts, Result, add
from probreg.threads import serial_blas

_FAN_IN = 8


@dataclass(frozen=True)
class OnDask(Parts[Part]):
    partitions: tuple[Delayed, ...]
    steps: tuple[Callable[[Any], Any], ...] = ()

    def map(self, function: Callable[[Part], Result]) -> "OnDask[Result]":
        return OnDask(self.partitions, (*self.steps, function))

    def reduce(
        self, function: Callable[[Part], Result], combine: Callable[[Result, Result], Result] = add
    ) -> Result:
        # All the steps are one task, so a worker holds one partition at a time.
        run = dask.delayed(functools.partial(_run, (*self.steps, function)))
        fold = dask.delayed(functools.partial(_fold, combine))
        tasks = leaves = [run(part, number) for number, part in enumerate(self.partitions)]
        while len(tasks) > 1:
            tasks = [fold(*tasks[i : i + _FAN_IN]) for i in range(0, len(tasks), _FAN_IN)]
        try:
            with serial_blas():
                return _compute(tasks[0], leaves)
        except ProbregError:
            raise
        except Exception:
            self._name_unreadable()
            raise

    def _name_unreadable(self) -> None:
        """Find a failed read by reading the partitions one by one: Dask's error may not say."""
        for number, partition in enumerate(self.partitions):
            try:
                dask.delayed(len)(partition).compute()
            except Exception as error:
                raise DataError(
                    f"Partition {number} (counting from 0) cannot be read: {error} "
                    "Mend or remove its file; nothing was fitted."
                ) from error


def _run(steps: tuple[Callable[[Any], Any], ...], part: Any, number: int) -> Any:
    try:
        for step in steps:
            part = step(part)
    except DataError as error:
        raise DataError(f"In partition {number} (counting from 0): {error}") from None
    return part


def _fold(combine: Callable[[Any, Any], Any], *results: Any) -> Any:
    return functools.reduce(combine, results)


def _compute(total: Delayed, leaves: list[Delayed]) -> Any:
    """Compute on the user's client if there is one, counting the partitions as they finish."""
    client = active_client()
    with progress.bar("Pass over the table", len(leaves), " partitions") as bar:
        if client is None:
            keys = {leaf.key for leaf in leaves}
            return total.compute(callbacks=callbacks_with(lambda key: bar.update(key in keys)))
        from distributed import as_completed

        result, *parts = client.compute([total, *leaves])
        for part in as_completed(parts):
            bar.update()
            if part.status == "error":
                break
        return result.result()
