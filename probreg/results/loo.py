"""The result of leave-one-out cross-validation, and the comparison of models by it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from probreg.analysis.loo import total_and_se
from probreg.analysis.scales import log_of_response
from probreg.arrays import Array
from probreg.design.encoding import Encoding
from probreg.design.rows import Block
from probreg.errors import DataError, OptionError
from probreg.tables.table import Table


@dataclass(frozen=True, eq=False, repr=False)
class Loo:
    """How well a posterior predicts rows that it has not seen.

    Attributes
    ----------
    elpd, se : float
        The expected log predictive density, summed over observations, and its standard error.
        Higher is better. It is on the scale of the formula's response.
    p_loo : float
        The effective number of parameters.
    pareto_k_limit : float
        The largest reliable Pareto k: 0.7, or less with under about 2,200 draws.
    """

    elpd: float
    se: float
    p_loo: float
    pareto_k_limit: float
    _response: str
    _rows: pd.DataFrame

    @property
    def pareto_k(self) -> pd.Series:
        """By row; above `pareto_k_limit` the row's estimate is unreliable."""
        return self._rows["pareto_k"]

    @property
    def pointwise(self) -> pd.Series:
        """The held-out log score of one observation of each row."""
        return self._rows["elpd"]

    def __repr__(self) -> str:
        return (
            f"LOO for {self._response}: elpd {self.elpd:,.1f} (se {self.se:,.1f}), "
            f"p_loo {self.p_loo:.1f}, largest Pareto k {self.pareto_k.max():.2f}"
        )


def make_loo(encoding: Encoding, table: Table, block: Block, pointwise: Array, limit: float) -> Loo:
    held_out, within, k = pointwise
    y, jacobian = block.y, 0.0
    if (log := log_of_response(encoding)) is not None:
        y, jacobian = table.numbers(encoding.formula.outcomes[0]), -log[0] * y - np.log(log[0])
    trials = 0.0 if encoding.family.has_sigma else block.weight  # so the families never match
    columns = {"elpd": held_out, "pareto_k": k, "in_y_units": held_out + jacobian}
    rows = pd.DataFrame(
        columns | {"y": y, "trials": trials, "frequency": block.frequency}, table.index
    )
    p_loo = float(block.frequency @ (within - held_out))
    return Loo(*total_and_se(held_out, block.frequency), p_loo, limit, encoding.response, rows)


def compare_loo(posteriors: Mapping[str, Any]) -> pd.DataFrame:
    """Rank models of the same rows by leave-one-out cross-validation.

    A model of ``log(y)`` gets the Jacobian of the log, so it can be set beside a model of y.

    Parameters
    ----------
    posteriors : dict of str to Posterior
        Two or more, by name.

    Returns
    -------
    DataFrame
        ``elpd``, ``se``, ``elpd_diff``, ``se_diff`` and ``p_loo``, the best model first.
        ``elpd_diff`` is from the best, so never positive; within about two ``se_diff`` of zero,
        the data do not tell the models apart.

    Raises
    ------
    DataError
        Unless the models have the same rows and the same response.
    """
    given = list(posteriors.values()) if isinstance(posteriors, Mapping) else []
    if len(given) < 2 or not all(hasattr(posterior, "loo") for posterior in given):
        raise OptionError("Give two or more results of sample(), as {'a': first, 'b': second}.")
    loos: dict[str, Loo] = {name: posterior.loo() for name, posterior in posteriors.items()}
    (first_name, first), *others = ((name, loo._rows) for name, loo in loos.items())
    observed = ["y", "trials", "frequency"]
    for name, rows in others:
        if not rows.index.equals(first.index):
            raise DataError(
                f"{first_name!r} ({len(first):,} rows) and {name!r} ({len(rows):,}) were fitted to "
                "different rows. Drop incomplete rows first, and fit both to that one table."
            )
        if not np.allclose(rows[observed], first[observed], rtol=1e-12, atol=0):
            raise DataError(
                f"{first_name!r} and {name!r} model different responses. LOO can compare only "
                "models of one column, or of its log, with the same event, trials and frequencies."
            )
    frequency = first["frequency"].to_numpy()
    scores = {name: loo._rows["in_y_units"].to_numpy() for name, loo in loos.items()}
    ranked = sorted(scores, key=lambda name: -(frequency @ scores[name]))
    table = [
        [
            *total_and_se(scores[name], frequency),
            *total_and_se(scores[name] - scores[ranked[0]], frequency),
            loos[name].p_loo,
        ]
        for name in ranked
    ]
    columns = ["elpd", "se", "elpd_diff", "se_diff", "p_loo"]
    return pd.DataFrame(table, pd.Index(ranked, name="model"), columns)
