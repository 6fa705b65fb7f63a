"""The record behind a comparison."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from probreg.inference import summaries
from probreg.inference.agreement import Finding
from probreg.inference.answer import Answer
from probreg.inference.checks.records import Checked
from probreg.inference.method_names import METHODS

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
