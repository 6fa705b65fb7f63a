"""What the baselines share: a linear score, and a threshold on it."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from probreg.api.model import Model, problem_of
from probreg.arrays import Array
from probreg.data.columns.table import Table
from probreg.data.design.design import Design
from probreg.errors import OptionError
from probreg.inference import by_rows
from probreg.inference.source import Source
from probreg.model.priors.stated import Priors
from probreg.numerics.rows import BLOCK_ROWS
from probreg.output import text


@dataclass(frozen=True, eq=False, repr=False)
class Classifier:
    """A linear classifier on a logistic model's columns.

    Attributes
    ----------
    method : str
        ``"perceptron"`` or ``"naive_bayes"``.
    converged : bool
        Whether training reached its goal.
    """

    method: str
    converged: bool
    _source: Source
    _weights: Array

    @property
    def coef(self) -> pd.Series:
        """The weights in the data's units, under the logistic model's names."""
        terms = pd.Index(self._source.encoding.names, name="term")
        return pd.Series(self._weights, terms, name="estimate", copy=True)

    def classify(self, new: Any = None) -> pd.Series:
        """Give each row the event's label where its score is above zero.

        Parameters
        ----------
        new : table, optional
            By default the training rows.

        Returns
        -------
        Series
        """
        table, scores = self._scores(new)
        return by_rows.labelled(self._source.encoding.kind, table, 1 * (scores > 0), scores)

    def _scores(self, new: Any) -> tuple[Table, Array]:
        table = self._source.every_row(new, "classify()")
        return table, by_rows.for_each_row(
            self._source.encoding, table, (), lambda block: block.eta(self._weights),
            (), BLOCK_ROWS, training=new is None,
        )  # fmt: skip

    def __repr__(self) -> str:
        source, table = self._source, self.coef.map(text.number).to_frame("weight")
        title = f"{self.method.replace('_', ' ').capitalize()}: {source.encoding.formula.text}"
        warnings = source.notes if self.converged else (*source.notes, "It did not converge.")
        return text.render(text.Sheet(title, source.facts, table, warnings=warnings))


def design_for(name: str, model: Any) -> Design:
    """The model's design, unless it has an option that a baseline cannot honour."""
    if not isinstance(model, Model) or not problem_of(model).design.family.has_firth:
        raise OptionError(f"{name} takes a LogisticModel, not this {type(model).__name__}.")
    design = problem_of(model).design
    refused = {
        "offset": "offset" in design.encoding.options,
        "priors": problem_of(model).stated != Priors(),
    }
    for option, given in refused.items():
        if given:
            raise OptionError(f"{name} cannot honour {option}=. Build the model without it.")
    return design
