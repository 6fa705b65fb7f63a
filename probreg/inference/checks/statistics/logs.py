"""Whether logs would suit the response, or straighten a curve."""

from dataclasses import replace

import numpy as np

from probreg.arrays import Array
from probreg.data.formula.expressions import column_name
from probreg.inference.checks.sample import Sample
from probreg.inference.checks.statistics.curves import missed_curves
from probreg.inference.checks.statistics.residuals import Residuals, orthonormal

_SKEWED = 3.0  # a column's largest value, over its median
_CLEAR_GAIN = 5.0  # in log-likelihood


def to_log(sample: Sample, rows: Residuals, strays: Array) -> list[str] | None:
    """The very skewed predictors, if the response fits clearly better by its log."""
    encoding = sample.answer.encoding
    y, X = sample.rows.y, sample.block.X.copy(order="F")
    is_plain = column_name(encoding.formula.response) is not None
    if not (encoding.family.is_location and is_plain and y.min() > 0):
        return None
    if "offset" in encoding.options or encoding.family.known or not encoding.formula.intercept:
        return None
    names, best = list[str](), _misfit(X, np.log(y))
    for name, x in encoding.plain_columns(X).items():
        if x.min() > 0 and x.max() > _SKEWED * np.median(x):
            before, x[:] = x.copy(), np.log(x)
            if (logged := _misfit(X, np.log(y))) < best - _CLEAR_GAIN:
                names, best = [*names, name], logged
            else:
                x[:] = before
    # Logs must beat any curves too, and not merely by taming the stray rows.
    others = np.delete(np.arange(len(y)), strays)
    for kept, margin in ((slice(None), _CLEAR_GAIN), (others, 0.0)):
        logged = _misfit(X[kept], np.log(y[kept])) + np.log(y[kept]).sum()
        if logged > _misfit(rows.basis[kept], y[kept]) - margin:
            return None
    return names


def straightens(sample: Sample, name: str, strays: Array) -> bool:
    """Whether no curve is left with a column's log in its place."""
    X = sample.block.X.copy(order="F")
    x = sample.answer.encoding.plain_columns(X).get(name)
    if x is None or x.min() <= 0 or sum(name in each for each in sample.sources) > 1:
        return False
    x[:] = np.log(x)
    basis, terms = orthonormal(X, sample.design.intercept)[0], sample.block.X @ sample.coef.T
    eta = sample.rows.eta - terms + basis @ (basis.T @ terms)
    logged = replace(sample.rows, basis=basis, eta=eta).without(strays)
    return not missed_curves(logged, {name: x}, {name: 1.0})[0]


def _misfit(X: Array, y: Array) -> float:
    """Minus the normal log-likelihood at the least-squares fit, up to a constant."""
    basis, y = orthonormal(X, intercept=False)[0], y - y.mean()
    return float(len(y) * np.log(np.linalg.norm(y - basis @ (basis.T @ y))))
