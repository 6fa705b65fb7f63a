"""What a model with known errors says of its studies, and of how much they differ."""

import numpy as np
import pandas as pd
import scipy
from scipy.special import chdtrc, chdtri, ndtri

from probreg.arrays import Array
from probreg.errors import OptionError, check_share
from probreg.inference.answer import Answer, PointAnswer
from probreg.inference.uncertainty import mixtures
from probreg.inference.uncertainty.quantities import SUMMARY
from probreg.inference.uncertainty.scales import Scale
from probreg.model.ranges import POSITIVE
from probreg.numerics.rows import KNOWN, Block

_DRAWS = 4000
_FARTHEST = 1e6  # times the usual error, for an end of sigma's interval


def has_studies(answer: Answer) -> bool:
    return "errors" in answer.encoding.options


def _require_studies(answer: Answer, need: str, level: float) -> None:
    check_share("level", level)
    if not has_studies(answer):
        raise OptionError(
            f"{need} is for a meta-analysis. Give pr.Model errors=, the column of standard errors."
        )


def studies(answer: Answer, level: float) -> pd.DataFrame:
    """Each row's true value: its own estimate, drawn towards the model's as far as it is unsure."""
    _require_studies(answer, "studies()", level)
    table, block = answer.source.training("studies()").whole("studies()")
    errors, uncertainty = block.known["errors"], answer.uncertainty
    if isinstance(answer, PointAnswer):
        eta, parameters = answer.wald.estimate.at(block)
        trust = 1 - errors**2 / answer.family.variance_unit(**parameters)
        of_eta = (
            answer.wald.spread(answer.wald.moves(block)[0]) ** 2 + answer.wald.apart(block) ** 2
        )
        estimate = eta + trust * (block.y - eta)
        se = np.sqrt(trust * errors**2 + (1 - trust) ** 2 * of_eta)
        ends = estimate + np.outer([-1, 1], ndtri(0.5 + level / 2) * se)
    else:
        etas, parameters = uncertainty.some_etas(block, _DRAWS)
        trust = 1 - errors[:, None] ** 2 / answer.family.variance_unit(**parameters)
        means, sds = etas + trust * (block.y[:, None] - etas), np.sqrt(trust) * errors[:, None]
        estimate, se = means.mean(axis=1), np.sqrt(means.var(axis=1) + np.mean(sds**2, axis=1))
        draws = means + sds * mixtures.new_group_scores(means.shape[1], 1).T
        ends = np.quantile(draws, [0.5 - level / 2, 0.5 + level / 2], axis=1)
    found = pd.DataFrame(np.column_stack([estimate, se, *ends]), table.index, SUMMARY)
    return found.assign(observed=block.y, error=errors)


def heterogeneity(answer: Answer, level: float) -> pd.DataFrame:
    _require_studies(answer, "heterogeneity()", level)
    if answer.layout.further:
        raise OptionError(
            "With a formula for sigma, the studies have no one spread. Use "
            "predict(parameter='sigma')."
        )
    block, df = (
        answer.source.training("heterogeneity()").whole("heterogeneity()")[1],
        answer.df_resid,
    )
    sd = _spread_of_true_values(answer, level)
    if isinstance(answer, PointAnswer) and not answer.layout.groups:
        sd[1:] = _q_profile(block, df, level)
    usual = _usual_variance(block, df)
    rows = {"sigma": sd, "i_squared": 1 - usual / (sd**2 + usual)}
    if not answer.encoding.formula.predictors and "offset" not in answer.encoding.options:
        rows["new_study"] = _new_study(answer, block[:1], level)
    table = pd.DataFrame(rows, ["estimate", "lower", "upper"]).T
    if isinstance(answer, PointAnswer):
        table.loc["sigma", "p_value"] = chdtrc(df, _q(block, 0.0))
    return table


def _spread_of_true_values(answer: Answer, level: float) -> Array:
    """Estimate, lower and upper of their sd, between groups and within them."""
    uncertainty, layout, averages = answer.uncertainty, answer.layout, answer.source.averages

    def sd(*given: Array) -> Array:
        *variances, sigma = given
        if averages is None:
            return sigma
        covariance = layout.groups.covariance(np.transpose(variances))
        return np.sqrt(sigma**2 + np.sum(covariance * averages.slope_squares, axis=(-2, -1)))

    given = [uncertainty.parameter(j) for j in range(layout.coef.stop, layout.size)]
    with np.errstate(all="ignore"):
        return np.array(uncertainty.summarise(uncertainty.apply(sd, *given), level, POSITIVE))[
            [0, 2, 3]
        ]


def _new_study(answer: Answer, row: Block, level: float) -> Array:
    row = row.with_extras(**{f"{KNOWN}errors": np.zeros(1)})
    if answer.layout.groups:
        row = row.with_extras(levels=np.full_like(row.levels, -1))
    return answer.uncertainty.predict(Scale(answer.family), row, level, noisy=True)[0]


def _whitened(block: Block, sigma: float) -> tuple[Array, Array, Array]:
    """Each row's precision, an orthonormal basis of the weighted columns, and the weighted y."""
    precision = 1 / (block.known["errors"] ** 2 + sigma**2)
    root = np.sqrt(block.counted(precision))
    return precision, np.linalg.qr(block.X * root[:, None])[0], (block.y - block.offset) * root


def _usual_variance(block: Block, df: int) -> float:
    """Higgins and Thompson's typical sampling variance, for any columns."""
    precision, basis, _ = _whitened(block, 0.0)
    return df / float(precision @ (block.frequency - np.sum(basis**2, axis=1)))


def _q(block: Block, sigma: float) -> float:
    """Cochran's statistic, which is chi-squared if this is the true sigma."""
    _, basis, y = _whitened(block, sigma)
    return float(np.sum((y - basis @ (basis.T @ y)) ** 2))


def _q_profile(block: Block, df: int, level: float) -> list[float]:
    """The sigmas that Cochran's statistic allows. Unlike Wald's interval, this one is exact."""
    usual = np.sqrt(_usual_variance(block, df))

    def sigma_at(q: float) -> float:
        if _q(block, 0.0) <= q:
            return 0.0
        if _q(block, _FARTHEST * usual) > q:
            return np.inf
        return usual * scipy.optimize.brentq(lambda size: _q(block, size * usual) - q, 0, _FARTHEST)

    return [sigma_at(q) for q in chdtri(df, [0.5 - level / 2, 0.5 + level / 2])]
