"""Estimates without group terms. `model` is a `Dense`, and `weights` are sampling weights."""

import numpy as np
from scipy import optimize

from tests.oracle.calculus import gradient_and_hessian, jacobian

STEP = 1e-4


def log_densities(model, values):
    return model.log_densities(values, model.eta(values))


def loglik(model, values, weights=1.0):
    return np.sum(weights * log_densities(model, values))


def least_squares(model, weights=1.0):
    """The coefficients, (X'WX)^-1, and sigma."""
    X, y, W = model.X, model.y - model.offset, np.diag(weights * model.size * 1.0)
    unscaled = np.linalg.inv(X.T @ W @ X)
    coef = unscaled @ X.T @ W @ y
    errors = y - X @ coef
    return coef, unscaled, np.sqrt(errors @ W @ errors / (len(y) - len(coef)))


def moments(model, values, shift=0.0):
    return model.family.moments(model.eta(values) + shift, model.size, model.parameters(values))


def working_weights(model, values):
    """Each row's expected information about its eta: (d mean / d eta)^2 / variance."""
    slope = (moments(model, values, STEP)[0] - moments(model, values, -STEP)[0]) / (2 * STEP)
    return slope**2 / moments(model, values)[1]


def expected_information(model, values, weights=1.0):
    return model.X.T @ np.diag(weights * working_weights(model, values)) @ model.X


def pearson(model, values):
    """The mean square of the standardised residuals."""
    mean, variance = moments(model, values)
    return np.sum((model.y - mean) ** 2 / variance) / (len(model.y) - len(model.coefs))


def firth(model, values):
    """The log-likelihood under Jeffreys's prior."""
    share = moments(model, values)[0] / model.size
    information = model.X.T * (model.size * share * (1 - share)) @ model.X
    return loglik(model, values) + np.linalg.slogdet(information).logabsdet / 2


def profile(function, start, index, value):
    """The most that a function reaches with one of its arguments held."""
    found = optimize.minimize(
        lambda rest: -function(np.insert(rest, index, value)), np.delete(start, index), tol=1e-5
    )
    return -found.fun


def sandwich(model, values, cov, cluster=(), lags=0, weights=1.0):
    """The coefficients' covariance, as R's sandwich package defines it."""
    n, p, steps = len(model.y), len(model.coefs), np.full(len(values), STEP)
    scores = jacobian(lambda at: weights * log_densities(model, at), values, steps)
    if model.family.expected_information:
        scores, bread = scores[:, :p], np.linalg.inv(expected_information(model, values, weights))
    else:
        _, hessian = gradient_and_hessian(lambda at: loglik(model, at, weights), values, 3 * steps)
        bread = np.linalg.inv(-hessian)

    if cov in ("HC2", "HC3"):
        leverage = weights * working_weights(model, values) * np.diag(model.X @ bread @ model.X.T)
        scores = scores / (1 - leverage[:, None]) ** {"HC2": 0.5, "HC3": 1}[cov]

    # How much the product of each two rows' scores counts.
    apart = np.abs(np.subtract.outer(np.arange(n), np.arange(n)))
    pairs = np.maximum(1 - apart / (lags + 1), 0)
    if len(cluster) == 1:
        pairs = _together(model, cluster)
    if len(cluster) == 2:
        pairs = _together(model, cluster[:1]) + _together(model, cluster[1:])
        pairs -= _together(model, cluster)

    if cov == "HC1":
        df = n - p - (len(model.family.parameters) if model.family.cutpoints else 0)
        pairs = pairs * (n - 1 if cluster else n) / df
    return (bread @ scores.T @ pairs @ scores @ bread)[:p, :p]


def _together(model, columns):
    """G / (G - 1) for two rows in the same one of G clusters, and zero for others."""
    clusters = model.rows.groupby(list(columns)).ngroup().to_numpy()
    count = clusters.max() + 1
    return np.equal.outer(clusters, clusters) * count / (count - 1)
