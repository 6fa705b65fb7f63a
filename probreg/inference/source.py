"""What a fit remembers of its model, with the training rows or without them."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from probreg.data.columns.table import Table
from probreg.data.design.completions import Completions
from probreg.data.design.derived_columns import DerivedColumn, find_derived
from probreg.data.design.design import Censoring, Design
from probreg.data.design.encoding import Encoding
from probreg.data.design.options import COUNTS, usable_rows
from probreg.data.design.origin import lost
from probreg.data.design.ranges import Ranges, extrapolation, far_outside, measures
from probreg.data.design.sampling_columns import with_columns
from probreg.errors import DataError, OptionError, listing, warn
from probreg.inference.effects.changes import Changes, usual_changes


class GroupAverages(NamedTuple):
    """Over the training rows, for the shares of variance."""

    response: float
    slope_squares: list[list[float]]
    inverse_precision: float | None  # None in a file of format 2 that has precisions


@dataclass(frozen=True)
class Source:
    encoding: Encoding
    nobs: int
    notes: tuple[str, ...]
    design: Design | None = None
    trials: int | None = None  # in all, for a model of counts
    changes: Changes | None = None  # the default changes for effects, kept when the rows are not
    kept_ranges: Ranges | None = None  # likewise
    kept_derived: dict[str, DerivedColumn] | None = None
    averages: GroupAverages | None = None
    censoring: Censoring | None = None
    completions: Completions | None = None  # of a pooled fit, whose design is the first of them

    @classmethod
    def of(cls, design: Design) -> "Source":
        trials = None
        if "trials" in design.encoding.options:
            trials = round(design.totals.trials)
        totals, averages = design.totals, None
        if design.layout.groups:
            survey = design.group_survey
            averages = GroupAverages(
                response=totals.y / totals.nobs,
                slope_squares=survey.mean_squares.tolist(),
                inverse_precision=survey.inverse_precision / survey.slopes.count,
            )
        return cls(
            design.encoding,
            totals.nobs,
            design.notes,
            design,
            trials,
            averages=averages,
            censoring=design.censoring,
        )

    def __getstate__(self) -> dict[str, Any]:
        if self.design is None or self.design.table is not None:
            return vars(self)
        light = self.without_rows()
        return vars(replace(light, changes=self.usual_changes, kept_derived=self.derived_columns))

    def without_rows(self) -> "Source":
        completions = self.completions and replace(self.completions, filled={})
        return replace(self, design=None, kept_ranges=self.ranges, completions=completions)

    def completion(self, number: int) -> "Source":
        """As if the table had come with these values in its gaps."""
        assert self.design is not None and self.completions is not None
        return replace(
            self, design=self.design.completed(self.completions, number), completions=None
        )

    def refuse_pooled(self, what: str, why: str) -> None:
        if self.completions is not None:
            raise OptionError(f"{what} has no meaning for a fit pooled over imputations: {why}")

    @functools.cached_property
    def derived_columns(self) -> dict[str, DerivedColumn]:
        return (self.kept_derived or {}) if self.design is None else find_derived(self.design)

    @property
    def ranges(self) -> Ranges:
        return (self.kept_ranges or {}) if self.design is None else self.design.ranges

    def doubt_rows(self, table: Table) -> Table:
        """Warn of new rows that lie far outside the training rows."""
        complete = table.keep(table.complete(self.encoding.formula.predictors))
        if len(complete) == 0:
            return table
        self._doubt_levels(table)
        for name, values in measures(self.encoding, complete).items():
            if (far := far_outside(self.ranges, name, values)).any():
                first = int(far.argmax())
                what = f"{name!r} is {values[first]:g} in {complete.row(first)}"
                warn(extrapolation(self.ranges, name, what))
                break
        return table

    def _doubt_levels(self, table: Table) -> None:
        for name, grouping in self.encoding.own_groupings.items():
            if self.encoding.formula.absorbed or not {*grouping.by} <= {*table.columns}:
                continue
            rows = table.keep(table.complete(grouping.by))
            if (unseen := grouping.codes(rows) < 0).any():
                first = int(unseen.argmax())
                level = ":".join(str(rows.columns[column].item(first)) for column in grouping.by)
                warn(
                    f"{int(unseen.sum()):,} row(s) have a level of {name!r} that the fit has not "
                    f"seen, first {level!r} in {rows.row(first)}. Each such level is taken as a "
                    "new group from the same population."
                )

    def training(self, need: str, takes_new: bool = False) -> Design:
        if self.design is None:
            remedy = "Pass the rows as new=, or save" if takes_new else "Save"
            raise DataError(
                f"{need} needs the training rows, and this fit was kept without them. "
                f"{remedy} the fit with data=True."
            )
        return self.design

    def _in_memory(self, need: str) -> Design:
        design = self.training(need, takes_new=True)
        if design.table is None:
            raise DataError(
                f"{need} would gather the whole Dask table. Pass rows as new=, such as "
                "table.sample(frac=0.01).compute(); predict also takes the Dask table itself."
            )
        return design

    def every_row(self, new: Any, need: str, *options: str) -> Table:
        """The rows to answer for, complete or not."""
        if new is not None:
            encoding = self.encoding
            needed = encoding.pooling("own" if encoding.formula.absorbed else "new").needs(*options)
            labels = [name for name in encoding.formula.grouping_columns if name not in needed]
            rows = encoding.read(new, needed, optional=labels)
            for grouping in encoding.own_groupings.values():
                grouping.require_columns(rows)
            return self.doubt_rows(rows)
        table = self._in_memory(need).table
        assert table is not None
        return table if self.completions is None else self.completions.as_given(table)

    def complete_rows(
        self,
        new: Any,
        need: str,
        *options: str,
        response: bool = False,
        averaged: bool = True,
        by: Sequence[str] = (),
    ) -> Table:
        """The rows to work on, with the columns `by`. Where `averaged`, new ones count people."""
        encoding = self.encoding
        if new is None:
            return self._training_rows(need, list(by))
        needed = list(dict.fromkeys([*encoding.needs(*options, response=response), *by]))
        counts = [encoding.options[option] for option in COUNTS if option in encoding.options]
        given = encoding.read(new, needed, optional=counts)
        if averaged and (absent := [name for name in counts if name not in given.columns]):
            warn(
                f"{need} counts each new row once, since they lack {listing(absent)}, by which the "
                "fit counts its own. Add that column; fill it with 1 if each row is one person."
            )
        table = usable_rows(given, encoding.options)
        if len(table) == 0:
            raise DataError(f"{need} was given no complete row. It reads the columns {needed}.")
        if incomplete := len(given) - int(given.complete(given.columns).sum()):
            warn(f"{need} left out {incomplete:,} of {len(given):,} rows with missing values.")
        return self.doubt_rows(table)

    def _training_rows(self, need: str, by: list[str]) -> Table:
        design = self._in_memory(need)
        table = design.whole(need)[0]
        if not (further := [name for name in by if name not in table.columns]):
            return table
        if design.origin is None:
            raise lost(further, "Pass the table as new=.")
        return with_columns(design, further, "by").reduce(lambda t: t.take(table.positions))

    @functools.cached_property
    def usual_changes(self) -> Changes | None:
        if self.design is None:
            return self.changes
        return usual_changes(self.encoding, self.design.used)

    @property
    def event(self) -> str:
        """What a model of events gives the probability of."""
        return self.encoding.kind.mean_in_words(odds=True)

    @property
    def title(self) -> str:
        formula = " ".join(self.encoding.formula.text.split())
        return f"{self.encoding.family.title} model: {formula}"

    @property
    def facts(self) -> list[str]:
        counted = "" if self.trials is None else f", with {self.trials:,} trials in all"
        if self.censoring is not None:
            counted = f", of which {self.censoring.censored:,} are censored"
        facts = [f"{self.nobs:,} observations{counted}."]
        facts += [] if self.completions is None else [self.completions.fact]
        facts += self.encoding.kind.facts
        if groupings := self.encoding.groupings:
            counts = (f"{len(each.levels):,} of {name}" for name, each in groupings.items())
            kind = "Absorbed levels" if self.encoding.formula.absorbed else "Groups"
            facts.append(f"{kind}: {', '.join(counts)}.")
        return [" ".join(facts + self.encoding.facts)]
