"""The numbers of a regression, as blocks of rows."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from probreg.arrays import Array
from probreg.tables.parts import InMemory, Parts, Result, add
from probreg.threads import serial_blas, thread_map

BLOCK_ROWS = 4096


@dataclass(frozen=True)
class Block:
    X: Array
    y: Array
    offset: Array
    frequency: Array
    weight: Array  # precisions or trials

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, rows: Any) -> "Block":
        return Block(*(array[rows] for array in vars(self).values()))

    def split(self, size: int) -> list["Block"]:
        return [self[start : start + size] for start in range(0, max(len(self), 1), size)]

    def join(self, other: "Block") -> "Block":
        return Block(*map(np.concatenate, zip(vars(self).values(), vars(other).values())))

    def eta(self, coef: Array) -> Array:
        return self.X @ coef + self.offset

    def centred(self, anchor: Array) -> "Block":
        return replace(self, X=self.X - anchor)


@dataclass(frozen=True)
class Rows:
    """All the rows, in memory or on Dask. The numerics see them only through `reduce`."""

    parts: Parts[Block]

    @classmethod
    def of(cls, block: Block) -> "Rows":
        return cls(InMemory(block))

    @property
    def whole(self) -> Block | None:
        return self.parts.whole if isinstance(self.parts, InMemory) else None

    def map(self, function: Callable[[Block], Block]) -> "Rows":
        return Rows(self.parts.map(function))

    def columns(self, chosen: Any) -> "Rows":
        return self.map(lambda block: replace(block, X=block.X[:, chosen]))

    def reduce(
        self,
        function: Callable[[Block], Result],
        combine: Callable[[Result, Result], Result] = add,
        size: int = BLOCK_ROWS,
    ) -> Result:
        """Make one pass, in blocks of at most `size` rows. A block may be empty."""
        return self.parts.reduce(self._in_blocks(function, combine, size), combine)

    def reduce_each(self, *sums: tuple[Callable[[Block], Any], int]) -> tuple[Any, ...]:
        """Add up several functions in one pass, each over blocks of its own size."""
        passes = [self._in_blocks(function, add, size) for function, size in sums]
        return self.parts.reduce(lambda part: tuple(over(part) for over in passes))

    def _in_blocks(
        self,
        function: Callable[[Block], Result],
        combine: Callable[[Result, Result], Result],
        size: int,
    ) -> Callable[[Block], Result]:
        # Dask already runs a partition on each core.
        each: Any = map if self.whole is None else thread_map

        def over(part: Block) -> Result:
            with serial_blas():
                return functools.reduce(combine, each(function, part.split(size)))

        return over
