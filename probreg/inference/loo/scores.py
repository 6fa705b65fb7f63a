"""The result of leave-one-out cross-validation."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from probreg.arrays import Array
from probreg.errors import OptionError, listing, warn
from probreg.inference.answer import SampledAnswer
from probreg.inference.loo import pointwise
from probreg.inference.replication import check_against_pymc
from probreg.inference.uncertainty.scales import log_of_response
from probreg.seeds import steady_rng

_SIMULATED_ROWS, _SIMULATED_DRAWS = 2000, 100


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


@dataclass(frozen=True)
class ScoredRows:
    rows: pd.DataFrame  # each one's scores, and what was observed
    limit: float  # on Pareto k


def refuse_pooled(answer: SampledAnswer, what: str) -> None:
    why = "its imputed values know the responses that would be left out. Use contrast() or test()."
    answer.source.refuse_pooled(what, why)


def scored_rows(answer: SampledAnswer) -> ScoredRows:
    refuse_pooled(answer, "loo()")
    if "loo" not in answer.computed:
        answer.computed["loo"] = _score(answer)
    return answer.computed["loo"]


def _score(answer: SampledAnswer) -> ScoredRows:
    encoding, draws = answer.encoding, answer.uncertainty
    table, block = answer.source.training("loo()").whole("loo()")
    if (count := draws.count) < 100:
        raise OptionError("loo() needs at least 100 draws. Sample again with more.")
    check_against_pymc(answer)
    r_eff = min(float(answer.diagnostics.ess_bulk.mean()) / count, 1.0)
    held_out, within, k = pointwise.of_rows(answer.family, draws, block, r_eff)
    y, jacobian = block.y, 0.0
    if (log := log_of_response(encoding)) is not None:
        y, jacobian = table.numbers(encoding.formula.outcomes[0]), -log.rate * y - np.log(log.rate)
        jacobian = jacobian * ~answer.family.has_mass(block.y, **block.known)
    columns = {
        "elpd": held_out,
        "within": within,
        "pareto_k": k,
        "in_y_units": held_out + jacobian,
        "y": y,
        "trials": block.extras.get("trials", np.nan),
        "frequency": block.frequency,
    }
    return ScoredRows(pd.DataFrame(columns, table.index), pointwise.pareto_k_limit(count))


def at_point_masses(answer: SampledAnswer) -> Array:
    """The rows that the family gives a probability, as at a limit of censoring.

    Only such a value can be simulated exactly.
    """
    family, block = answer.family, answer.source.training("loo()").whole("loo()")[1]
    if family.discrete or family.has_twin:
        return family.has_mass(block.y, **block.known)
    some = block[np.linspace(0, len(block) - 1, _SIMULATED_ROWS).astype(int)]
    etas, parameters = answer.uncertainty.some_etas(some, _SIMULATED_DRAWS)
    try:
        drawn = family.simulate(steady_rng(), etas, some.weight[:, None], **parameters)
        return np.isin(block.y, drawn)
    except NotImplementedError:  # a density alone
        return np.zeros(len(block), dtype=bool)


def leave_one_out(answer: SampledAnswer, title: str = "LOO") -> Loo:
    scored = scored_rows(answer)
    rows, limit, k = scored.rows, scored.limit, scored.rows.pareto_k
    if len(high := k[~(k <= limit)].sort_values(ascending=False)):
        warn(
            f"{title} is unreliable for {len(high):,} influential row(s), with a Pareto k up to "
            f"{high.max():.2f} where these draws allow {limit:.2f}: index "
            f"{listing(high.index.tolist())}. Check them for errors, or score the model on "
            "held-out rows."
        )
    frequency = rows.frequency.to_numpy()
    elpd, se = pointwise.total_and_se(rows.elpd.to_numpy(), frequency)
    p_loo = float(frequency @ (rows.within - rows.elpd))
    return Loo(elpd, se, p_loo, limit, answer.encoding.response, rows.copy())
