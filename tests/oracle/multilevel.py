"""Estimates with group terms: eta = X coef + offset + Z L u, where u is standard normal."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import logsumexp

from tests.oracle.calculus import by_element, jacobian

LOG_TAU = np.log(2 * np.pi)


def _marginal(model, values):
    """Of a linear model's responses, with covariance V: log |V|, and a way to apply V^-1."""
    ZL, (sigma,) = model.Z @ model.root(values), model.parameters(values)
    factor = cho_factor(ZL @ ZL.T + np.diag(sigma**2 / model.size))
    return 2 * np.log(np.diag(factor[0])).sum(), lambda columns: cho_solve(factor, columns)


def gls(model, values):
    """The coefficients and their covariance, given the variances."""
    _, solve = _marginal(model, values)
    cov = np.linalg.inv(model.X.T @ solve(model.X))
    return cov @ model.X.T @ solve(model.y - model.offset), cov


def exact(model, values):
    """A linear model's log-likelihood."""
    (log_det, solve), errors = _marginal(model, values), model.y - model.eta(values)
    return -(len(errors) * LOG_TAU + log_det + errors @ solve(errors)) / 2


def restricted(model, values):
    """The same with the coefficients integrated out, so that theirs in `values` do not matter."""
    (log_det, solve), X, y = _marginal(model, values), model.X, model.y - model.offset
    information = X.T @ solve(X)
    errors = y - X @ np.linalg.solve(information, X.T @ solve(y))
    log_det += np.linalg.slogdet(information).logabsdet
    return -((len(y) - X.shape[1]) * LOG_TAU + log_det + errors @ solve(errors)) / 2


def satterthwaite(coef_variances, at, cov):
    """Twice each squared variance over its own variance, where `at` has the covariance `cov`."""
    slopes = jacobian(coef_variances, at, 1e-3 * np.sqrt(np.diag(cov)))
    return 2 * coef_variances(at) ** 2 / np.diag(slopes @ cov @ slopes.T)


def mode(model, values, start=None):
    """By Newton's method: the likeliest u, the log density there, and minus its Hessian."""
    ZL, fixed = model.Z @ model.root(values), model.eta(values)
    identity = np.eye(ZL.shape[1])
    u = np.zeros(len(identity)) if start is None else start
    step, best = 0 * u, -np.inf
    for _ in range(200):
        rows, slope, bend = by_element(lambda eta: model.log_densities(values, eta), fixed + ZL @ u)
        height, gradient = rows.sum() - u @ u / 2, ZL.T @ slope - u
        if height < best - 1e-9:  # too far: take half of the step back
            u, step = u - step / 2, step / 2
            continue
        precision = identity - ZL.T * bend @ ZL
        if np.abs(gradient).max() < 1e-9:
            return u, height, precision
        if bend.max() > 0 and np.linalg.eigvalsh(precision).min() < 0:  # heavy tails curve upwards
            precision = identity + ZL.T * np.abs(bend) @ ZL
        step = np.linalg.solve(precision, gradient)
        step /= max(1, np.abs(ZL @ step).max())  # no eta moves by more than 1
        u, best = u + step, height
    raise AssertionError("the oracle found no mode")


def laplace(model, values, start=None):
    _, height, precision = mode(model, values, start)
    return height - np.linalg.slogdet(precision).logabsdet / 2


def _by_level(model, values, u):
    """For one effect a level: each level's log density, at each row of `u`."""
    with np.errstate(divide="ignore"):  # far out, a probability rounds to zero
        rows = model.log_densities(values, model.eta(values) + u @ (model.Z @ model.root(values)).T)
    levels = np.transpose([rows[:, members].sum(axis=1) for members in model.Z.T != 0])
    return levels - (u**2 + LOG_TAU) / 2


def quadrature(model, values, nodes, start=None):
    """By Gauss-Hermite nodes, moved to each level's mode and scaled by its curvature."""
    u, _, precision = mode(model, values, start)
    sd, (x, weights) = np.diag(precision) ** -0.5, np.polynomial.hermite_e.hermegauss(nodes)
    terms = _by_level(model, values, u + np.outer(x, sd)) + (np.log(weights) + x**2 / 2)[:, None]
    return np.sum(logsumexp(terms, axis=0) + np.log(sd))


def on_a_grid(model, values):
    """The same integral by brute force, which needs no mode."""
    grid, width = np.linspace(-8, 8, 801, retstep=True)
    terms = _by_level(model, values, np.outer(grid, np.ones(len(model.effects))))
    return np.sum(logsumexp(terms, axis=0) + np.log(width))


def effects(model, values, cov):
    """The effects' modes, and the joint covariance of the coefficients' errors and theirs.

    `cov` is that of the first values: the coefficients, and any cutpoints. The effects have errors
    of their own, and move with those.
    """
    u, _, precision = mode(model, values)
    L, count = model.root(values), len(cov)

    def moved(first):
        at = np.append(first, values[count:])
        return np.append(model.coef(at), L @ mode(model, at, u)[0])

    slopes = jacobian(moved, values[:count], 1e-3 * np.sqrt(np.diag(cov)))
    joint, p = slopes @ cov @ slopes.T, len(model.coefs)
    joint[p:, p:] += L @ np.linalg.inv(precision) @ L.T
    return L @ u, joint
