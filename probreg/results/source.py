"""What a fit remembers of its model, with the training rows or without them."""

from dataclasses import dataclass, replace
from typing import Any

from probreg.analysis.effects import Changes, usual_changes
from probreg.design.build import Design, usable_rows
from probreg.design.encoding import Encoding
from probreg.design.tables import Table
from probreg.errors import DataError, warn


@dataclass(frozen=True)
class Source:
    encoding: Encoding
    nobs: int
    notes: tuple[str, ...]
    design: Design | None = None
    changes: Changes | None = None  # the default changes for effects, kept when the rows are not

    @classmethod
    def of(cls, design: Design) -> "Source":
        return cls(design.encoding, design.totals.nobs, design.notes, design)

    def __getstate__(self) -> dict[str, Any]:
        on_dask = self.design is not None and self.design.table is None
        return vars(replace(self, design=None) if on_dask else self)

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
            return self.encoding.read(new, self.encoding.needs(*options))
        table = self._in_memory(need).table
        assert table is not None
        return table

    def complete_rows(self, new: Any, need: str, *options: str, response: bool = False) -> Table:
        """The rows to average over. New ones count their frequencies if they have the column."""
        if new is None:
            return self._in_memory(need).whole(need)[0]
        encoding = self.encoding
        needed = encoding.needs(*options, response=response)
        given = encoding.read(new, needed, encoding.options.get("frequencies"))
        table = usable_rows(given, encoding.options)
        if len(table) == 0:
            raise DataError(f"{need} was given no complete row. It reads the columns {needed}.")
        if incomplete := len(given) - int(given.complete(given.columns).sum()):
            warn(f"{need} left out {incomplete:,} of {len(given):,} rows with missing values.")
        return table

    def usual_changes(self) -> Changes | None:
        if self.design is None or self.design.table is None:
            return self.changes
        return usual_changes(self.encoding, self.design.whole("effects()")[0])

    @property
    def event(self) -> str:
        """What a logistic model gives the probability of."""
        classes, response = self.encoding.classes, self.encoding.response
        return f"success in {response}" if classes is None else f"{response} = {classes.event}"

    @property
    def title(self) -> str:
        formula = " ".join(self.encoding.formula.text.split())
        return f"{self.encoding.family.name.capitalize()} model: {formula}"

    @property
    def facts(self) -> list[str]:
        facts = [f"{self.nobs:,} observations."]
        if not self.encoding.family.has_sigma:
            facts.append(f"The modelled event is {self.event}.")
        facts += [f"{role.capitalize()}: {name}." for role, name in self.encoding.options.items()]
        return [" ".join(facts)]
