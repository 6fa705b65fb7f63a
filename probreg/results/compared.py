"""The record behind a comparison, and how it is shown."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from probreg.analysis.agreement import Finding
from probreg.reporting import records, text
from probreg.results import sheets, summaries
from probreg.results.answer import Answer
from probreg.results.checking.records import Checked


@dataclass(frozen=True)
class Compared:
    answers: dict[str, Answer]  # by method
    findings: tuple[Finding, ...]
    checked: Checked  # of the main answer

    @property
    def main(self) -> Answer:
        """The one that says most: the posterior if there is one."""
        return list(self.answers.values())[-1]

    @property
    def summaries(self) -> dict[str, pd.DataFrame]:
        return {method: summaries.everything(a).iloc[:, :4] for method, a in self.answers.items()}

    def table(self) -> pd.DataFrame:
        tables = {method: summaries.summary(a).iloc[:, :4] for method, a in self.answers.items()}
        order = pd.MultiIndex.from_product(
            [self.main.terms, list(tables)], names=["term", "method"]
        )
        return pd.concat(tables, names=["method"]).swaplevel().reindex(order)

    def sheet(self) -> text.Sheet:
        explained = " ".join(finding.message for finding in self.findings)
        notes = dict.fromkeys(note for answer in self.answers.values() for note in answer.warnings)
        return text.Sheet(
            title=self.main.source.title,
            facts=self.main.source.facts,
            table=text.side_by_side(self.summaries),
            footer=["Estimates, with standard errors (for the posterior, sds) in brackets."],
            findings=[*self.checked.lines, *self.findings],
            warnings=[note for note in notes if note not in explained],
            terms=sheets.terms(self.main),
        )

    def record(self) -> dict[str, Any]:
        """For the command line's JSON."""
        fits = {method: sheets.record(answer) for method, answer in self.answers.items()}
        shared = {
            key: fits[self.main.method][key] for key in ("family", "formula", "nobs", "event")
        }
        found = {"table": self.table().reset_index(), "findings": [*map(vars, self.findings)]}
        found["checks"] = [*map(vars, self.checked.found)]
        found["checks_summary"] = self.checked.summary
        return shared | records.plain(found) | {"fits": fits}
