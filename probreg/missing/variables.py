"""A table's columns, as the models that impute them see them."""

import ast
import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import boxcox

from probreg.arrays import Array
from probreg.data.columns.table import Table
from probreg.data.design.encoding import Encoding, labelled_part
from probreg.data.formula.expressions import called, column_name, columns, evaluate, inside_out
from probreg.errors import DataError
from probreg.missing.support import Support

_MOST_CLASSES = 50
_REPEATS_TO_TELL = 10  # rows that repeat their group's value, before that is taken as a rule
_SKEWED = 1.0
_FARTHEST = 0.4  # past the observed range, as a share of it
Scale = Callable[[Array], Array]  # from raw numbers


@dataclass(frozen=True, kw_only=True)
class Variable:
    name: str
    values: Array  # numbers on a standard scale; or each row's class
    classes: int  # 0 for numbers
    is_ordered: bool
    observed: Array  # rows
    missing: Array
    support: Support
    is_linear: bool  # the formula has it only as these features
    group: Array | None  # each row's level of a grouping within which it never varies

    @property
    def width(self) -> int:
        return self.classes - 1 if self.classes else 1

    @functools.cached_property
    def _shares(self) -> Array:
        return np.bincount(self.values[self.observed], minlength=self.classes) / len(self.observed)

    def features(self, values: Array) -> Array:
        """Rows by the columns that it gives to the models of others."""
        if not self.classes:
            return values[:, None]
        return (values[:, None] == np.arange(1, self.classes)) - self._shares[1:]


def variable(name: str, encoding: Encoding, table: Table, is_gap: Array) -> Variable:
    """`table` has some observed value in each gap."""
    column, observed, formula = table.columns[name], np.flatnonzero(~is_gap), encoding.formula
    distinct, codes = np.unique(column.values, return_inverse=True)
    uses = [node for node in (*formula.factors, formula.response) if name in columns(node)]
    is_factor = any(column_name(labelled_part(each)) == name for each in encoding.levelled)
    is_factor |= name in formula.outcomes and encoding.family.has_levels
    is_classes = column.labels is not None or is_factor or len(distinct) <= 2
    if is_classes and len(distinct) > _MOST_CLASSES and is_gap.any():
        raise DataError(
            f"Column {name!r} has gaps among {len(distinct):,} levels, and at most {_MOST_CLASSES} "
            "can be imputed. Merge levels, or leave out the rows that lack it."
        )
    is_alone = is_linear = all(columns(node) == [name] for node in uses)
    values: Array = codes
    support = Support.observed(column.values, codes, observed)
    if not is_classes:
        raw = table.numbers(name)
        own = _formulas_scale(uses, encoding, table, name) if is_alone else None
        scale, is_linear = own or np.asarray, own is not None
        if (
            is_gap.any()
            and name not in formula.outcomes
            and _skewness(scale(raw[observed])) > _SKEWED
        ):
            scale, is_linear = _least_skewed(raw[observed]), False
        scale = _standardised(scale, raw[observed])
        values = scale(raw)
        support = Support.observed(raw, values, observed)
        is_bounded = any(called(node) == "bs" for each in uses for node in inside_out(each))
        if is_gap.any() and is_alone and not is_bounded and name not in formula.readings:
            if_valid = functools.partial(_if_valid, scale, encoding, table, name)
            # A family's own draws are plausible however far out, as a large count is.
            is_drawn = name in formula.outcomes and not encoding.family.is_location
            support = support.filled(if_valid).extended(if_valid, np.inf if is_drawn else _FARTHEST)
    return Variable(
        name=name,
        values=values,
        classes=len(distinct) if is_classes else 0,
        is_ordered=column.ordered,
        observed=observed,
        missing=np.flatnonzero(is_gap),
        support=support,
        is_linear=is_linear,
        group=_constant_within(encoding, table, codes, observed) if is_gap.any() else None,
    )


def with_values(table: Table, name: str, raw: Array) -> Table:
    """The first row, with each of these in one column."""
    rows = table.take(np.zeros(len(raw), dtype=int))
    column = replace(rows.columns[name], values=raw)
    return replace(rows, columns=rows.columns | {name: column})


def _formulas_scale(
    uses: list[ast.expr], encoding: Encoding, table: Table, name: str
) -> Scale | None:
    """Such as log(x), if the formula has only that, and it keeps the numbers' order."""
    if not uses:
        return np.asarray
    if len(uses) > 1 or uses[0] in encoding.levelled:
        return None

    def scale(raw: Array) -> Array:
        return np.asarray(evaluate(uses[0], with_values(table, name, raw), encoding.state), float)

    values = scale(np.unique(table.numbers(name)))
    is_monotone = values.ndim == 1 and abs(np.sign(np.diff(values)).mean()) == 1
    return scale if is_monotone else None


def _skewness(values: Array) -> float:
    centred = values - values.mean()
    return float(np.abs(np.mean(centred**3)) / (np.mean(centred**2) ** 1.5 or 1.0))


def _least_skewed(raw: Array) -> Scale:
    """The numbers, their root or their log. Below the least of them it goes on in a straight line."""
    low = raw.min()
    start = low if low > 0 else np.quantile(raw[raw > low] - low, 0.1) if np.any(raw > low) else 1.0

    def of(power: float) -> Scale:
        def scale(values: Array) -> Array:
            above = 1 + (values - low) / start
            return boxcox(np.maximum(above, 1), power) + np.minimum(above - 1, 0)

        return scale

    return min(map(of, (1.0, 0.5, 0.0)), key=lambda scale: _skewness(scale(raw)))


def _standardised(scale: Scale, raw: Array) -> Scale:
    values = scale(raw)
    return lambda more: (scale(more) - values.mean()) / (values.std() or 1.0)


def _if_valid(
    scale: Scale, encoding: Encoding, table: Table, name: str, raw: Array
) -> Array | None:
    try:
        encoding.block(with_values(table, name, raw), *encoding.options, response=True)
    except DataError:
        return None
    return scale(raw)


def _constant_within(
    encoding: Encoding, table: Table, codes: Array, observed: Array
) -> Array | None:
    """The coarsest such grouping."""
    for grouping in sorted(encoding.groupings.values(), key=lambda each: len(each.levels)):
        levels = grouping.codes(table)
        one = np.empty(len(grouping.levels), dtype=int)
        one[levels[observed]] = codes[observed]
        repeats = len(observed) - len(np.unique(levels[observed]))
        if repeats >= _REPEATS_TO_TELL and np.all(one[levels[observed]] == codes[observed]):
            return levels
    return None
