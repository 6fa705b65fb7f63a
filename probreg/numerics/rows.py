"""The numbers of a regression, as blocks of rows."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from probreg.arrays import Array
from probreg.numerics.parts import InMemory, InPieces, Parts, Result, add
from probreg.threads import serial_blas, thread_map

BLOCK_ROWS = 4096
_WIDENED_CELLS = 20_000_000
KNOWN = "known "  # with its name, the key of an input that the family reads from each row
DESIGN_OF = "design of "  # with a parameter's name, the key of its formula's columns


@dataclass(frozen=True)
class Block:
    """Some rows. `extras` holds whatever else the model has for each, by the option's name."""

    X: Array
    y: Array
    extras: dict[str, Array] = field(default_factory=dict)

    def _extra(self, name: str, neutral: float) -> Array:
        return self.extras[name] if name in self.extras else np.broadcast_to(neutral, len(self))

    @property
    def offset(self) -> Array:
        """With the log of any exposure."""
        return self._extra("offset", 0.0)

    @property
    def frequency(self) -> Array:
        return self._extra("frequencies", 1.0)

    @property
    def copies(self) -> Array:
        """The frequency, without the sampling weights that it holds too."""
        return self.frequency / self._extra("weights", 1.0)

    @property
    def weight(self) -> Array:
        """Precisions or trials."""
        return self._extra("trials" if "trials" in self.extras else "precisions", 1.0)

    @property
    def has_weight(self) -> bool:
        return "trials" in self.extras or "precisions" in self.extras

    @property
    def levels(self) -> Array:
        """Rows by group terms. A level below zero is one that the model has not seen."""
        return self.extras["levels"] if "levels" in self.extras else np.empty((len(self), 0), int)

    @property
    def slopes(self) -> Array:
        """Rows by the columns of all the group terms."""
        return self.extras["slopes"] if "slopes" in self.extras else np.empty((len(self), 0))

    @property
    def known(self) -> dict[str, Array]:
        """The family's further inputs, such as a floor."""
        return {k.removeprefix(KNOWN): v for k, v in self.extras.items() if k.startswith(KNOWN)}

    @property
    def people(self) -> Array:
        """What each row counts for in an average."""
        return self.frequency * self._extra("trials", 1.0)

    def counted(self, values: Array) -> Array:
        """Values whose last axis is the rows, each times its frequency."""
        return values * self.frequency if "frequencies" in self.extras else values

    def with_extras(self, **extras: Array) -> "Block":
        return replace(self, extras=self.extras | extras)

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, rows: Any) -> "Block":
        extras = {name: values[rows] for name, values in self.extras.items()}
        return Block(self.X[rows], self.y[rows], extras)

    def split(self, size: int) -> list["Block"]:
        return [self[start : start + size] for start in range(0, max(len(self), 1), size)]

    def join(self, *others: "Block") -> "Block":
        blocks = self, *others
        # Only trials can be in some and not others, where only some parts were pooled.
        extras = {
            name: np.concatenate([block._extra(name, 1.0) for block in blocks])
            for name in dict.fromkeys(name for block in blocks for name in block.extras)
        }
        X, y = np.concatenate([b.X for b in blocks]), np.concatenate([b.y for b in blocks])
        return Block(X, y, extras)

    def eta(self, coef: Array) -> Array:
        """The columns' part, with the offset. Rows by any leading axes of `coef`."""
        eta = self.X @ coef if coef.ndim == 1 else np.tensordot(self.X, coef, (1, -1))
        if "offset" in self.extras:
            eta += self.offset.reshape(*self.offset.shape, *[1] * (eta.ndim - self.offset.ndim))
        return eta

    def design_of(self, parameter: str) -> Array:
        return self.extras[DESIGN_OF + parameter]

    def centred(self, anchor: Array) -> "Block":
        """The anchor runs through the mean's columns, and then each further design's."""
        start, extras = self.X.shape[1], dict(self.extras)
        X = self.X - anchor[:start]
        for name in filter(lambda name: name.startswith(DESIGN_OF), self.extras):
            width = extras[name].shape[1]
            extras[name], start = extras[name] - anchor[start : start + width], start + width
        return Block(X, self.y, extras)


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

    def widened(self, function: Callable[[Block], Block], growth: int) -> "Rows":
        """As `map`, where each row becomes so many numbers: a large result is never held whole."""
        size = max(_WIDENED_CELLS // growth, 1)
        if self.whole is not None and len(self.whole) <= size:
            return self.map(function)
        return Rows(InPieces(self.parts, lambda block: block.split(size), function))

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
