"""How well predicted means match the responses: residuals, and scores."""

from dataclasses import replace

import numpy as np
from scipy.special import logit

from probreg.arrays import Array
from probreg.classical.newton import likelihood, maximise
from probreg.design.rows import Block, Rows
from probreg.families import LOGISTIC, Family
from probreg.tables.moments import Moments

_ROUNDING = 1e-14


def _log_odds(chance: Array) -> Array:
    return logit(np.clip(chance, 1e-300, 1 - 2**-53))


def residuals(family: Family, block: Block, mean: Array, kind: str) -> Array:
    eta = mean if family.has_sigma else _log_odds(mean)
    raw = (block.y if family.has_sigma else block.y / block.weight) - mean
    if kind == "pearson":
        return raw * np.sqrt(block.weight / family.mean_slope(eta))
    if kind == "deviance":
        gap = family.saturated(block.y, block.weight) - family.kernel(block.y, eta, block.weight)
        return np.sign(raw) * np.sqrt(2 * np.maximum(gap, 0))
    return raw


def scores(family: Family, block: Block, mean: Array) -> dict[str, float]:
    return _linear(block, mean) if family.has_sigma else _logistic(block, mean)


def _linear(block: Block, mean: Array) -> dict[str, float]:
    observed = Moments.of(block.y, block.frequency)
    errors = block.frequency @ (block.y - mean) ** 2
    r2 = 1 - errors / observed.squares if observed.squares else np.nan
    return {"rmse": np.sqrt(errors / observed.count), "r2": r2}


def _logistic(block: Block, chance: Array) -> dict[str, float]:
    """Each trial counts as one observation."""
    events, trials = block.frequency * block.y, block.frequency * block.weight
    others, eta = trials - events, _log_odds(chance)
    ones = np.ones((len(block), 1))
    return {
        "log_loss": -LOGISTIC.kernel(events, eta, trials).sum() / trials.sum(),
        "brier": (events @ (1 - chance) ** 2 + others @ chance**2) / trials.sum(),
        "auc": _auc(chance, events, others),
        "calibration_intercept": _last_coefficient(replace(block, X=ones, offset=eta)),
        "calibration_slope": _last_coefficient(
            replace(block, X=np.column_stack([ones, eta - eta[0]]), offset=0 * eta)
        ),
    }


def ranks(values: Array) -> Array:
    """Number the distinct values in order. Equal rows can differ by rounding, and are tied here."""
    distinct, which = np.unique(values, return_inverse=True)
    apart = np.diff(distinct) > _ROUNDING * np.abs(distinct[1:])
    return np.append(0, np.cumsum(apart))[which]


def _auc(chance: Array, events: Array, others: Array) -> float:
    """The chance that an event outranks a non-event, ties counting half."""
    tie = ranks(chance)
    events, others = np.bincount(tie, events), np.bincount(tie, others)
    pairs = events.sum() * others.sum()
    return events @ (np.cumsum(others) - others / 2) / pairs if pairs else np.nan


def _last_coefficient(block: Block) -> float:
    """Of a logistic regression on these columns; NaN where it does not exist."""
    size = block.X.shape[1]
    fit = maximise(likelihood(Rows.of(block), LOGISTIC), np.zeros(size), np.eye(size), max_iter=40)
    return fit.coef[-1] if fit.converged else np.nan
