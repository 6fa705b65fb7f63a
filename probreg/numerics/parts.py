"""A table in parts, and the one way to pass over it: a function of a part, and a way to combine."""

import functools
import operator
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

Part = TypeVar("Part")
Result = TypeVar("Result")


def add(left: Any, right: Any) -> Any:
    """Combine by addition, entry by entry for tuples."""
    return tuple(map(operator.add, left, right)) if isinstance(left, tuple) else left + right


class Parts(ABC, Generic[Part]):
    @abstractmethod
    def map(self, function: Callable[[Part], Result]) -> "Parts[Result]":
        """Transform every part."""

    @abstractmethod
    def reduce(
        self, function: Callable[[Part], Result], combine: Callable[[Result, Result], Result] = add
    ) -> Result:
        """Make one pass: apply `function` to every part, and combine the results in order."""


@dataclass(frozen=True)
class InMemory(Parts[Part]):
    whole: Part

    def map(self, function: Callable[[Part], Result]) -> "InMemory[Result]":
        return InMemory(function(self.whole))

    def reduce(
        self, function: Callable[[Part], Result], combine: Callable[[Result, Result], Result] = add
    ) -> Result:
        return function(self.whole)


@dataclass(frozen=True)
class InPieces(Parts[Part]):
    """Other parts, cut up and transformed afresh on every pass."""

    source: Parts[Any]
    cut: Callable[[Any], list[Any]]
    transform: Callable[[Any], Part]

    def map(self, function: Callable[[Part], Result]) -> "InPieces[Result]":
        return InPieces(self.source, self.cut, lambda piece: function(self.transform(piece)))

    def reduce(
        self, function: Callable[[Part], Result], combine: Callable[[Result, Result], Result] = add
    ) -> Result:
        def over(part: Any) -> Result:
            return functools.reduce(combine, map(function, map(self.transform, self.cut(part))))

        return self.source.reduce(over, combine)


def is_dask(data: Any) -> bool:
    module = sys.modules.get("dask.dataframe")
    return module is not None and isinstance(data, module.DataFrame)
