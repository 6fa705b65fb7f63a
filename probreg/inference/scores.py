"""How well predicted means match the responses: residuals, and scores."""

import functools
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from probreg.arrays import Array
from probreg.classical.likelihood import likelihood
from probreg.data.design.kinds import Event, Kind, Levels, Limited
from probreg.errors import OptionError
from probreg.model.families.base import Likelihood
from probreg.model.families.logistic import Logistic
from probreg.model.layout import Layout, Parameters
from probreg.numerics.moments import Moments
from probreg.numerics.newton import maximise
from probreg.numerics.rows import Block, Rows

_ROUNDING = 1e-14


@dataclass(frozen=True)
class Fitted:
    """Rows with their predicted means, and eta and the other parameters at the estimate."""

    block: Block
    mean: Array
    eta: Array
    parameters: Parameters


def _log_odds(chance: Array) -> Array:
    return logit(np.clip(chance, 1e-300, 1 - 2**-53))


def residuals(family: Likelihood, fitted: Fitted, kind: str) -> Array:
    block = fitted.block
    raw = family.completed(block.y, fitted.eta, block.weight, **fitted.parameters) - fitted.mean
    if kind == "pearson":
        return raw / np.sqrt(family.variance(fitted.eta, block.weight, **fitted.parameters))
    if kind == "deviance":
        deviance = family.deviance(block.y, fitted.eta, block.weight, **fitted.parameters)
        if family.has_levels or np.isnan(deviance).all():
            raise OptionError(
                f"The family {family.name!r} has no deviance residuals. Use kind='pearson'."
            )
        return np.sign(raw) * np.sqrt(np.maximum(deviance, 0))
    return raw


@functools.singledispatch
def scores(kind: Kind, block: Block, mean: Array) -> dict[str, float]:
    observed = Moments.of(block.y, block.frequency)
    errors = block.frequency @ (block.y - mean) ** 2
    r2 = 1 - errors / observed.squares if observed.squares else np.nan
    return {"rmse": np.sqrt(errors / observed.count), "r2": r2}


@scores.register
def _of_limited(kind: Limited, block: Block, mean: Array) -> dict[str, float]:
    return {"log_loss": -np.average(block.extras["log_density"], weights=block.frequency)}


@scores.register
def _of_levels(kind: Levels, block: Block, chances: Array) -> dict[str, float]:
    observed = block.y[:, None] == np.arange(chances.shape[1])
    each = {
        "log_loss": -np.log(np.maximum(chances[observed], 1e-300)),
        "brier": np.sum((observed - chances) ** 2, axis=1),
        "accuracy": chances.argmax(axis=1) == block.y,
    }
    return {name: np.average(values, weights=block.frequency) for name, values in each.items()}


@scores.register
def _of_events(kind: Event, block: Block, chance: Array) -> dict[str, float]:
    """Each trial counts as one observation."""
    events, trials = block.frequency * block.y, block.frequency * block.weight
    others, eta = trials - events, _log_odds(chance)
    ones = np.ones((len(block), 1))
    return {
        "log_loss": -Logistic().kernel(events, eta, trials).sum() / trials.sum(),
        "brier": (events @ (1 - chance) ** 2 + others @ chance**2) / trials.sum(),
        "auc": _auc(chance, events, others),
        "calibration_intercept": _last_coefficient(replace(block, X=ones).with_extras(offset=eta)),
        "calibration_slope": _last_coefficient(
            replace(block, X=np.column_stack([ones, eta - eta[0]])).with_extras(offset=0 * eta)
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
    return float(events @ (np.cumsum(others) - others / 2) / pairs) if pairs else np.nan


def _last_coefficient(block: Block) -> float:
    """Of a logistic regression on these columns; NaN where it does not exist."""
    size = block.X.shape[1]
    objective = likelihood(Rows.of(block), Logistic(), Layout.unnamed(size))
    fit = maximise(objective, np.zeros(size), np.eye(size), max_iter=40)
    return fit.point[-1] if fit.converged else np.nan
