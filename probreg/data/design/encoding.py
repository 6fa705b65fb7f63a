"""The recipe that turns rows into numbers: the same for training rows and for new ones."""

import ast
import functools
import itertools
import math
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from probreg import limits
from probreg.arrays import Array
from probreg.data.columns.levels import match_labels
from probreg.data.columns.table import Table, as_frame, column_names
from probreg.data.design import numerals
from probreg.data.design.groupings import Grouping
from probreg.data.design.kinds import Kind, kind_of
from probreg.data.design.labels import Classes
from probreg.data.design.matrix import fill
from probreg.data.design.options import IN_ETA, option_values, people
from probreg.data.formula.columns import Columns, lay_out
from probreg.data.formula.expressions import (
    State,
    called,
    column_name,
    columns,
    evaluate,
    evaluate_labels,
    label,
    operands,
)
from probreg.data.formula.parser import Formula
from probreg.errors import DataError, FormulaError, listing, suggestion
from probreg.model.families.base import Likelihood
from probreg.model.layout import Curve, Layout
from probreg.numerics.effect_layout import Groups, GroupTerm
from probreg.numerics.rows import DESIGN_OF, KNOWN, Block


class Coefficient(NamedTuple):
    term: str
    sources: set[str]  # the table's columns behind it
    parameter: str | None  # whose formula it is in; None for the mean's


@dataclass(frozen=True)
class Encoding:
    family: Likelihood
    formula: Formula
    options: dict[str, str]  # such as offset or trials, and the column of each
    state: State
    classes: Classes | None
    positional: bool = False  # made from arrays, so new rows may be a bare array too
    mean_weight: float = 1.0  # of the training rows' sampling weights
    groupings: dict[str, Grouping] = field(default_factory=dict)
    # The groupings whose levels new rows do not take as their own: "new" or "none", by name.
    pooled: dict[str, str] = field(default_factory=dict)

    @functools.cached_property
    def columns(self) -> Columns:
        taken = tuple(name for parameter in self.family.parameters for name in parameter.names)
        return lay_out(self.formula, self.state, taken)

    @functools.cached_property
    def kind(self) -> Kind:
        return kind_of(self.family, self.formula.response, self.classes)

    @functools.cached_property
    def layout(self) -> Layout:
        layout = self.family.layout(tuple(self.columns.names))
        designs = {name: tuple(each.columns.names) for name, each in self.further.items()}
        layout = replace(layout, groups=self.groups, designs=designs)
        curves = [
            Curve(
                name if own.prefix is None else f"{own.prefix} ~ {name}",
                slice(at.start + shift, at.stop + shift),
            )
            for own, part in zip(layout.predictors, [self, *self.further.values()])
            for shift in [own.coef.stop - len(part.columns.names)]
            for name, at in part.columns.curves
        ]
        absorbed = [len(self.groupings[":".join(by)].levels) for by in self.formula.absorbed]
        return replace(layout, curves=tuple(curves), absorbed=tuple(absorbed))

    @functools.cached_property
    def further(self) -> dict[str, "Encoding"]:
        """Each further formula's own, by parameter and in the family's order."""
        formulas = dict(self.formula.further)
        return {
            each.name: replace(self, formula=formulas[each.name], groupings={})
            for each in self.family.parameters
            if each.name in formulas
        }

    @functools.cached_property
    def parts(self) -> dict[str | None, "Encoding"]:
        """The mean's formula alone, under None, and then each further one."""
        return {None: replace(self, formula=replace(self.formula, further=()))} | self.further

    @functools.cached_property
    def coefficients(self) -> list[Coefficient]:
        of_mean = [*map(Coefficient, self.columns.terms, self.sources, itertools.repeat(None))]
        return of_mean[self.layout.used] * len(self.layout.of_mean) + [
            Coefficient(f"{name} ~ {term}", sources, name)
            for name, each in self.further.items()
            for term, sources in zip(each.columns.terms, each.sources)
        ]

    @property
    def is_least_squares(self) -> bool:
        """Whether the rows count only through their number and their squared errors."""
        return self.family.least_squares and not self.formula.further

    @functools.cached_property
    def slope_columns(self) -> list[Columns]:
        return [lay_out(each.slopes, self.state, ()) for each in self.formula.varying]

    @functools.cached_property
    def groups(self) -> Groups:
        terms = []
        for each, slopes in zip(self.formula.varying, self.slope_columns):
            together = [slopes.names] if each.correlated else [[name] for name in slopes.names]
            levels = len(self.groupings[each.group].levels)
            terms += [GroupTerm(each.group, tuple(names), levels) for names in together]
        groups = Groups(tuple(terms))
        if groups.width > limits.GROUP_SLOPES:
            raise FormulaError(
                f"The group terms have {groups.width:,} columns; the limit is "
                f"{limits.GROUP_SLOPES}. For a factor f, write (1 | g:f) in place of (f | g)."
            )
        return groups

    def without_groups(self) -> "Encoding":
        return replace(self, formula=replace(self.formula, varying=(), absorbed=()), groupings={})

    def without_wiggles(self) -> "Encoding":
        state = {
            name: each | {"heights": [row[:1] for row in each["heights"]]}
            if "heights" in each
            else each
            for name, each in self.state.items()
        }
        return replace(self, state=state)

    def pooling(self, how: str, but: Collection[str] = ()) -> "Encoding":
        """With every grouping "own", "new" or "none"; `but` those of only these columns, "own"."""
        others = [name for name, each in self.groupings.items() if not {*each.by} <= {*but}]
        pooled = {} if how == "own" else dict.fromkeys(others, how)
        return self if pooled == self.pooled else replace(self, pooled=pooled)

    @property
    def own_groupings(self) -> dict[str, Grouping]:
        return {name: each for name, each in self.groupings.items() if name not in self.pooled}

    @property
    def names(self) -> list[str]:
        """Of the coefficients."""
        return self.layout.names[self.layout.coef]

    @property
    def effect_labels(self) -> list[str]:
        """Such as ``Intercept | site[north]``, for each group effect in order."""
        labels = [
            f"{column} | {term.group}[{level}]"
            for term in self.layout.groups.terms
            for level in self.groupings[term.group].names
            for column in term.columns
        ]
        counts = Counter(labels)  # two levels may read alike, and ArviZ would show only one
        return [label if counts[label] == 1 else f"{label} {j}" for j, label in enumerate(labels)]

    @property
    def response(self) -> str:
        return label(self.formula.response)

    @property
    def levelled(self) -> dict[ast.expr, list[Any]]:
        """The categorical factors, with their levels."""
        states = {factor: self.state.get(label(factor), {}) for factor in self.formula.factors}
        return {factor: state["levels"] for factor, state in states.items() if "levels" in state}

    def needs(self, *options: str, response: bool = False) -> list[str]:
        """The columns that a task reads: the predictors, the offset and whatever else it names."""
        named = [self.options[o] for o in self._read(options, response) if o in self.options]
        outcomes = self.formula.outcomes if response else []
        grouping = [name for each in self.own_groupings.values() for name in each.by]
        return list(dict.fromkeys([*outcomes, *self.formula.predictors, *grouping, *named]))

    def _read(self, options: Collection[str], response: bool) -> list[str]:
        """The options that a task reads, given those that it names."""
        family = self.family
        known = family.known if response else family.known_to_mean
        return [*IN_ETA, *options, *(family.known[name] for name in known)]

    @property
    def facts(self) -> list[str]:
        """Its options, in words."""
        limits = {role: f"{v:.10g}" for role, v in self.family.wrapping.items() if role != "zeros"}
        named = {role: v for role, v in self.options.items() if role not in self.family.columns}
        return [f"{role.capitalize()}: {value}." for role, value in (named | limits).items()]

    def read(self, new: Any, names: list[str], optional: Collection[str] = ()) -> Table:
        """New rows, matched to the training columns by name."""
        if self.positional and isinstance(new, np.ndarray | list | tuple):
            new = self._from_array(np.asanyarray(new))
        frame = as_frame(new)
        names = names + [name for name in column_names(frame) if name in optional]
        table = Table.of(frame, names, self.formula.readings, is_fitted=True)
        if all(column.labels is None for column in table.columns.values()):
            return table
        # A code is missing wherever the training rows had numbers, and a label among words.
        labels = self._known_labels()
        worded = {name for name, known in labels if not all(map(numerals.is_numeral, known))}
        numeric = set(names) - worded - numerals.quoted_columns(self.formula)
        return numerals.clean(table, numeric, labelled=[name for name, _ in labels])

    def _known_labels(self) -> list[tuple[str, list[Any]]]:
        """The columns that are taken as labels, with their levels or classes."""
        known = {labelled_part(factor): levels for factor, levels in self.levelled.items()}
        if self.kind.labels:
            known[self.formula.response] = self.kind.labels
        found = [(name, labels) for node, labels in known.items() if (name := column_name(node))]
        return found + [pair for g in self.groupings.values() for pair in zip(g.by, g.labels)]

    def _from_array(self, array: Array) -> pd.DataFrame:
        names = self.formula.predictors
        if array.ndim == 1:
            array = array[:, None] if len(names) == 1 else array[None, :]
        if array.ndim != 2 or array.shape[1] != len(names):
            raise DataError(f"The new rows have shape {array.shape}. Give {len(names)} columns.")
        return pd.DataFrame(array, columns=names)

    def block(self, table: Table, *options: str, response: bool = False) -> Block:
        """Encode complete rows. An option that is not asked for, or not there, is neutral."""
        read = self._read(options, response)
        extras = {
            option: option_values(table, option, name).copy()
            for option, name in self.options.items()
            if option in read and name in table.columns
        }
        if "errors" in extras and response:
            why = "but a standard error must be above zero. Correct it, or leave that row out."
            table.refuse(extras["errors"] == 0, self.options["errors"], why)
        for name, option in self.family.known.items():
            if option in extras:
                extras[KNOWN + name] = extras.pop(option)
            elif option in read and option in self.family.wrapping:
                extras[KNOWN + name] = np.full(len(table), self.family.wrapping[option])
        if "precisions" in extras:
            why = "which leaves that row's noise unbounded. Give a precision above zero."
            table.refuse(extras["precisions"] == 0, self.options["precisions"], why)
        if "exposure" in extras:
            extras["offset"] = extras.get("offset", 0.0) + np.log(extras["exposure"])
        if "weights" in extras:
            extras["weights"] /= self.mean_weight
            extras["frequencies"] = extras.get("frequencies", 1.0) * extras["weights"]
        if self.formula.varying:
            extras |= self._group_extras(table)
        if self.formula.absorbed:
            extras["absorbed"] = np.column_stack(
                [
                    np.full(len(table), -1) if name in self.pooled else each.known_codes(table)
                    for name, each in self.groupings.items()
                ]
            )
        extras |= {DESIGN_OF + name: each.matrix(table) for name, each in self.further.items()}
        block = Block(self.matrix(table), np.broadcast_to(0.0, len(table)), extras)
        return replace(block, y=self.kind.encode(table, self.state, block)) if response else block

    def _group_extras(self, table: Table) -> dict[str, Array]:
        codes = {
            name: each.as_new(table) if name in self.pooled else each.codes(table)
            for name, each in self.groupings.items()
        }
        slopes = [
            self._matrix(columns, table) * (0.0 if self.pooled.get(each.group) == "none" else 1.0)
            for each, columns in zip(self.formula.varying, self.slope_columns)
        ]
        return {
            "levels": np.column_stack([codes[term.group] for term in self.groups.terms]),
            "slopes": np.ascontiguousarray(np.hstack(slopes)),
        }

    def people(self, table: Table) -> Array | None:
        counts, is_weighted = (
            people(table, self.options),
            self.options.get("weights") in table.columns,
        )
        return counts / self.mean_weight if is_weighted and counts is not None else counts

    def matrix(self, table: Table) -> Array:
        return self._matrix(self.columns, table)

    def _matrix(self, columns: Columns, table: Table) -> Array:
        return fill(columns, len(table), functools.cache(lambda factor: self.values(factor, table)))

    @functools.cached_property
    def sources(self) -> list[set[str]]:
        """The table's columns behind each column of the design."""
        found: list[set[str]] = [set()] if self.formula.intercept else []
        for product in self.columns.products:
            names = {name for coded in product for name in columns(coded.factor)}
            found += [names] * math.prod(len(coded.names) for coded in product)
        return found

    def stands_alone(self, name: str) -> bool:
        """Whether a column acts only through design columns that depend on no other."""
        formula = self.formula
        elsewhere = [*self.options.values(), *formula.grouping_columns]
        for each in formula.varying:
            elsewhere += each.slopes.predictors
        for further in self.further.values():
            elsewhere += further.formula.predictors
        return name not in elsewhere and all(
            used == {name} for used in self.sources if name in used
        )

    def plain_columns(self, X: Array) -> dict[str, Array]:
        """The columns of a design matrix that are a table's own, unchanged."""
        found, position = {}, int(self.formula.intercept)
        for product in self.columns.products:
            name = column_name(product[0].factor)
            if len(product) == 1 and name is not None and product[0].coding is None:
                found[name] = X[:, position]
            position += math.prod(len(coded.names) for coded in product)
        return found

    def seen(self, table: Table) -> Array:
        """Which complete rows hold only levels that the training rows had."""
        seen = np.ones(len(table), dtype=bool)
        for factor in self.levelled:
            seen &= self._codes(factor, table) >= 0
        for by in self.formula.absorbed:
            seen &= self.groupings[":".join(by)].codes(table) >= 0
        return seen

    def sides_by_level(self, table: Table) -> tuple[Array, ...]:
        """For each of `levelled`, the total at each level of all that the family calls a side."""
        block = self.block(table, "trials", response=True)
        sides = self.family.one_sided(block.y, block.weight, **block.known).values()
        return tuple(
            np.array([np.bincount(self._codes(f, table), side, len(levels)) for side in sides])
            for f, levels in self.levelled.items()
        )

    def values(self, factor: ast.expr, table: Table) -> Array:
        """A numeric factor's columns, or the number of each row's level."""
        levels = self.state.get(label(factor), {}).get("levels")
        if levels is None:
            return evaluate(factor, table, self.state).reshape(len(table), -1)
        codes = self._codes(factor, table)
        if codes.min() < 0:
            first = int(codes.argmin())
            value = evaluate_labels(labelled_part(factor), table, self.state).item(first)
            raise DataError(
                f"Column {listing(columns(factor))} has the level {value!r} in {table.row(first)}, "
                f"which the model has not seen.{suggestion(str(value), map(str, levels))} "
                f"Use one of {listing(levels)}."
            )
        return codes

    def _codes(self, factor: ast.expr, table: Table) -> Array:
        column = evaluate_labels(labelled_part(factor), table, self.state)
        return match_labels(column.labels or [], self.state[label(factor)]["levels"])[column.values]


def labelled_part(factor: ast.expr) -> ast.expr:
    return operands(factor)[0] if called(factor) == "C" else factor
