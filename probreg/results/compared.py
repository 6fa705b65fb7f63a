"""The record behind a comparison, and how it is shown."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from probreg.analysis.agreement import Finding
from probreg.reporting import records, text
from probreg.results import sheets, summaries
from probreg.results.answer import Answer
from probreg.results.checking.records import Checked
from probreg.results.method_names import METHODS

_IN_A_SENTENCE = {
    "firth": "Firth's estimate",
    "mle": "the MLE",
    "map": "the MAP",
    "posterior": "the posterior",
}


def in_words(methods: Sequence[str]) -> str:
    """Such as "REML, the MLE and the MAP"."""
    *first, last = (_IN_A_SENTENCE.get(method, METHODS[method]) for method in methods)
    return f"{', '.join(first)} and {last}" if first else last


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

    @property
    def notes(self) -> dict[str, str]:
        """Each warning about a fit, and the same with the methods that it is about."""
        methods: dict[str, list[str]] = {}
        for method, answer in self.answers.items():
            for note in answer.notes:
                methods.setdefault(note, []).append(method)
        return {note: f"For {in_words(own)}: {note}" for note, own in methods.items()}

    @property
    def warnings(self) -> list[str]:
        """Of the data and of the fits, without those that a finding gives."""
        explained = " ".join(finding.message for finding in self.findings)
        of_fits = [named for note, named in self.notes.items() if note not in explained]
        return [*self.main.source.notes, *of_fits]

    def sheet(self) -> text.Sheet:
        return text.Sheet(
            title=self.main.source.title,
            facts=self.main.source.facts,
            table=text.side_by_side(self.summaries),
            footer=["Estimates, with standard errors (for the posterior, sds) in brackets."],
            findings=[*self.checked.lines, *self.findings],
            warnings=self.warnings,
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
