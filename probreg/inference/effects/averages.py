"""Average predictions with a column set or moved, and the comparisons that are made of them."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from probreg import progress
from probreg.arrays import Array
from probreg.data.columns.levels import Tally, match_labels
from probreg.data.columns.table import Label, Table
from probreg.data.design.derivatives import derivative
from probreg.data.design.encoding import Encoding
from probreg.errors import DataError, OptionError
from probreg.inference.effects.changes import Change, Shift
from probreg.inference.effects.slopes import total_slope
from probreg.inference.uncertainty.base import Uncertainty
from probreg.inference.uncertainty.quantities import SUMMARY, Derived
from probreg.inference.uncertainty.scales import Scale, log_of_response, logs_in_response
from probreg.model.ranges import POSITIVE
from probreg.numerics.rows import Block
from probreg.threads import thread_map

COMPARISONS = {
    "difference": lambda start, end: end - start,
    "ratio": lambda start, end: end / start,
    "odds_ratio": lambda start, end: end * (1 - start) / (start * (1 - end)),
}
_MOST_GROUPS = 1000
TAKEN = (*SUMMARY, "from", "to", "level", "p_value", "prob_positive", "prob_rope")


@dataclass(frozen=True)
class Population:
    """Rows to average over."""

    encoding: Encoding
    uncertainty: Uncertainty
    scale: Scale
    table: Table
    about: dict[str, Any]  # which subgroup they are
    _last: dict[str, Block] = field(default_factory=dict, init=False)  # by the column that was set

    @property
    def _options(self) -> list[str]:
        return ["precisions"] if self.scale.log is not None else []

    def _block(self, name: str, value: Label | Shift) -> Block:
        """The rows with one column set. The next call may overwrite them."""
        table, encoding, options = self.table, self.encoding, self._options
        if isinstance(value, Shift):
            shifted = table.numbers(name) + value.amount
            return encoding.block(table.with_numbers(name, shifted), *options)
        if name not in self._last or not encoding.stands_alone(name):
            self._last.clear()
            self._last[name] = encoding.block(table.with_value(name, value), *options)
            return self._last[name]
        # From one of many levels to the next, few columns change, and alike in every row.
        block, (row,) = self._last[name], encoding.matrix(table.take([0]).with_value(name, value))
        is_own = np.array([name in used for used in encoding.sources])
        changed = np.flatnonzero(is_own & (row != block.X[0]))
        block.X[:, changed] = row[changed]
        return block

    def _average(self, name: str, value: Label | Shift) -> Array:
        """One quantity for each level of the response, or just one."""
        try:
            block = self._block(name, value)
        except DataError as error:
            raise DataError(
                f"{name!r} cannot be set to {value}. With that value: {error}"
            ) from None
        return self._mean_of(block)

    def _mean_of(self, block: Block) -> Array:
        return self._per_person(
            lambda part: self.uncertainty.total(self.scale, part, part.frequency), block
        )

    def _per_person(self, total: Callable[..., Array], block: Block, *beside: Block) -> Array:
        """`total` takes some rows of each block, and counts them by the first's frequencies."""
        # From the rows as they are, so that a change in a column of trials moves no one's weight.
        people = self.encoding.people(self.table)
        people = np.ones(len(self.table)) if people is None else people
        blocks = [block.with_extras(frequencies=people), *beside]
        if self.uncertainty.has_draws and not self.scale.is_eta:
            blocks = _merged(blocks)

        def of(parts: tuple[Block, ...]) -> Array:
            with np.errstate(invalid="ignore", over="ignore"):  # far out, a mean can be infinite
                return total(*parts)

        parts = list(zip(*(each.split(self.uncertainty.block_rows) for each in blocks)))
        return np.atleast_2d(sum(thread_map(of, parts)) / people.sum())

    def _about(self, number: int, **first: Any) -> dict[str, Any]:
        family = self.encoding.family
        return first | ({"level": family.levels[number]} if family.has_levels else {}) | self.about

    def as_it_is(self) -> Iterator[Derived]:
        name = [*self.about.values()] or ["all"]
        means = self._mean_of(self.encoding.block(self.table, *self._options))
        for number, mean in enumerate(means):
            label = name[0] if len(name) == 1 else ", ".join(map(str, name))
            yield Derived(label, mean, self._about(number), self.scale.range)

    def means(self, name: str, values: list[Label]) -> Iterator[Derived]:
        for value in progress.each(values, "Averaging", " values"):
            for number, mean in enumerate(self._average(name, value)):
                yield Derived(value, mean, self._about(number), self.scale.range)

    def compared(self, changes: list[Change], how: str, level: float) -> Iterator[Derived]:
        is_as_fitted = self.scale.log is None and self.scale.parameter is None
        if how == "ratio" and is_as_fitted and logs_in_response(self.encoding):
            remedy = "Use"
            if log_of_response(self.encoding) and self.encoding.family.normal_noise:
                remedy = "For a ratio in those units, give effects() back_transform=True; or use"
            raise OptionError(
                f"A ratio of means of {self.encoding.response} would change with the units under "
                f"the log. {remedy} scale='difference', which is the log of a ratio of geometric means."
            )
        uncertainty, average = self.uncertainty, functools.cache(self._average)
        for name, first, second in progress.each(changes, "Averaging", " changes"):
            shown = [str(end) if isinstance(end, Shift) else end for end in (first, second)]
            for number, pair in enumerate(zip(average(name, first), average(name, second))):
                about = self._about(number, **dict(zip(["from", "to"], shown)))
                with np.errstate(invalid="ignore", over="ignore"):
                    if how == "difference":
                        ends = uncertainty.skewed_difference(self.scale, *pair, level)
                        is_of_logs = ends is not None and self.scale.parameter is not None
                        tested = uncertainty.apply(_log_ratio, *pair) if is_of_logs else None
                        yield Derived(name, pair[1] - pair[0], about, ends=ends, tested=tested)
                        continue
                if not all(np.all(uncertainty.plausible(each) > 0) for each in pair):
                    raise OptionError(
                        f"A ratio needs averages above zero, and for {name!r} one may not be. "
                        "Use scale='difference'."
                    )
                ratio = uncertainty.apply(COMPARISONS[how], *pair)
                yield Derived(name, ratio, about, POSITIVE, null=1.0)

    def slope(self, name: str, limits: list[float] | None) -> Iterator[Derived]:
        """The mean derivative. `limits` are those of the training rows."""
        block = self.encoding.block(self.table, *self._options)
        rates = derivative(self.encoding, self.table, block, name, limits)
        total = functools.partial(total_slope, self.uncertainty, self.scale)
        for number, slope in enumerate(self._per_person(total, block, rates)):
            yield Derived(
                name, slope, self._about(number, **dict.fromkeys(["from", "to"], "slope"))
            )


def _merged(blocks: list[Block]) -> list[Block]:
    """Rows that predict alike as one, with their frequencies added, since each costs every draw."""
    others = [v for each in blocks for name, v in each.extras.items() if name != "frequencies"]
    cells = pd.DataFrame(np.column_stack([*(each.X for each in blocks), *others]), copy=False)
    keys = pd.util.hash_pandas_object(cells, index=False)
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    if len(first) > len(keys) / 2:
        return blocks
    counted = blocks[0][first].with_extras(frequencies=np.bincount(which, blocks[0].frequency))
    return [counted, *(each[first] for each in blocks[1:])]


def subgroups(table: Table, by: list[str]) -> Iterator[tuple[dict[str, Any], Table]]:
    """The rows at each combination of these columns' values that occurs."""
    if not by:
        yield {}, table
        return
    column = table.columns[by[0]].labelled()
    values = Tally.of(column).levels()
    if len(values) > _MOST_GROUPS:
        raise OptionError(f"by={by[0]!r} has over {_MOST_GROUPS:,} values. Group them in a column.")
    positions = match_labels(column.labels or [], values)[column.values]
    heading = f"`{by[0]}`" if by[0] in TAKEN else by[0]
    for position, value in enumerate(values):
        for about, rows in subgroups(table.keep(positions == position), by[1:]):
            yield {heading: value} | about, rows


def _log_ratio(start: Array, end: Array) -> Array:
    return np.log(end / start)
