"""The log posterior at theta and z, in machine code.

Theta holds the log of any sigma, the cube roots of the sds, and Fisher's z of the partial
correlations. A position holds the standard effects, and then steps of the coefficients.
"""

from typing import NamedTuple

import numpy as np

from probreg.arrays import Array
from probreg.compat.numba import kernel
from probreg.numerics import vector_math
from probreg.numerics.sparse import kernels
from probreg.numerics.sparse.kernels import Matrix, Pattern

SURROGATE, HALF_SQUARE, SOFTPLUS, EXP = range(4)
CUMULANTS = {"half_square": HALF_SQUARE, "softplus": SOFTPLUS, "exp": EXP}
LAPLACE = -1.0  # in place of a prior's degrees of freedom


class Data(NamedTuple):
    """The rows, with frequencies folded into `y` and `weight`."""

    X: Array  # columns by rows
    places: Array
    slopes: Array
    offset: Array
    y: Array
    weight: Array


class Beliefs(NamedTuple):
    # A scale s has the log-density a log s - b s - c s² - d log(1 + e s²), and a partial
    # correlation r has a log(1 - r²). Both are with the Jacobian of theta.
    theta: Array
    to_coef: Array  # from steps, and a 1, to each coefficient in units of its prior
    nu: Array
    normal: Array  # the surrogate's stand-in for those priors, as a corner


class Model(NamedTuple):
    pattern: Pattern
    sums: Matrix
    widths: Array  # of the terms
    noisy_rows: float  # how many sigma describes; zero if there is no sigma
    cumulant: int  # or SURROGATE, to take that as the truth
    data: Data
    beliefs: Beliefs


class State(NamedTuple):
    theta: Array
    root: Array  # over sigma
    factor: Matrix
    position: Array
    slope: Array  # of each row's log-likelihood


@kernel
def new_state(model: Model, theta: Array) -> State:
    sums, width = model.sums, len(model.pattern.spans)
    factor = Matrix(
        np.zeros(sums.sparse.shape),
        np.zeros(sums.dense.shape),
        np.zeros(sums.cross.shape),
        np.zeros(sums.corner.shape),
    )
    position = np.zeros(len(sums.cross) + len(sums.corner) - 1)
    return State(theta.copy(), np.zeros((width, width)), factor, position, model.data.y.copy())


@kernel
def sigma_of(model: Model, theta: Array) -> float:
    return np.exp(theta[0]) if model.noisy_rows else 1.0


@kernel
def prepare(model: Model, state: State) -> tuple[float, float]:
    """Factorise at the state's theta. Give the part that z leaves alone, and the surrogate's."""
    sigma = sigma_of(model, state.theta)
    prior = _set_root(model, state.theta, sigma, state.root)
    if not np.isfinite(prior):
        return -np.inf, 0.0
    log_det = kernels.factorise(model.pattern, model.sums, state.root, state.factor)
    corner, normal, coefs = state.factor.corner, model.beliefs.normal, len(model.sums.corner) - 1
    for j in range(coefs + 1):
        for k in range(coefs + 1):
            corner[j, k] = corner[j, k] / sigma**2 + normal[j, k]
    log_det += kernels.cholesky(corner, coefs)
    return prior - log_det - model.noisy_rows * np.log(sigma), -corner[coefs, coefs] / 2


@kernel
def _set_root(model: Model, theta: Array, sigma: float, root: Array) -> float:
    """Give theta's log prior too."""
    shapes, first = model.beliefs.theta, 1 if model.noisy_rows else 0
    prior, column, pair = 0.0, 0, first + len(root)
    for j in range(pair):
        scale = sigma if j < first else theta[j] ** 3
        if not scale > 0:
            return -np.inf
        prior += shapes[j, 0] * np.log(scale) - (shapes[j, 1] + shapes[j, 2] * scale) * scale
        if shapes[j, 3]:
            prior -= shapes[j, 3] * np.log1p(shapes[j, 4] * scale**2)
        if j >= first:
            root[j - first, j - first] = scale / sigma
    for width in model.widths:
        for j in range(column, column + width):
            for i in range(j + 1, column + width):
                left = 1 / np.cosh(theta[pair])
                root[i, j], root[i, i] = root[i, i] * np.tanh(theta[pair]), root[i, i] * left
                prior += 2 * shapes[pair, 0] * np.log(left)
                pair += 1
        column += width
    return prior


@kernel
def place(model: Model, state: State, z: Array) -> None:
    """Set the state's position from z."""
    cross, corner, position = state.factor.cross, state.factor.corner, state.position
    effects, coefs = len(cross), len(corner) - 1
    for k in range(coefs):
        position[effects + k] = z[effects + k] + corner[coefs, k]
    kernels.solve_back_dense(corner, position[effects:])
    _shift(model, state, z, 1.0, position)
    kernels.solve_back(model.pattern, state.factor, position)


@kernel
def standardise(model: Model, state: State) -> Array:
    """The z of the state's position."""
    corner, effects, z = state.factor.corner, len(state.factor.cross), state.position.copy()
    kernels.multiply_back(model.pattern, state.factor, z)
    _shift(model, state, z, -1.0, z)
    kernels.multiply_back_dense(corner, z[effects:])
    for k in range(len(corner) - 1):
        z[effects + k] -= corner[-1, k]
    return z


@kernel
def _shift(model: Model, state: State, given: Array, sign: float, out: Array) -> None:
    """By L' times the effects' mean at the position's coefficients."""
    cross, position, scale = state.factor.cross, state.position, sign / sigma_of(model, state.theta)
    effects, coefs = len(cross), cross.shape[1] - 1
    for j in range(effects):
        mean = cross[j, coefs]
        for k in range(coefs):
            mean -= cross[j, k] * position[effects + k]
        out[j] = given[j] + scale * mean


@kernel
def real_effects(model: Model, state: State, out: Array) -> None:
    root = state.root * sigma_of(model, state.theta)
    kernels.scale_effects(model.pattern, root, state.position, out)


@kernel
def true_height(model: Model, state: State) -> float:
    """Of the rows, the effects and the coefficients at the position. It sets the rows' slopes."""
    X, places, slopes, offset, y, weight = model.data
    count, position = len(model.pattern.kinds), state.position
    effects = np.empty(count)
    real_effects(model, state, effects)
    eta = np.dot(position[count:], X) if len(X) else np.zeros(len(y))
    for i in range(len(y)):
        total = offset[i]
        for k in range(places.shape[1]):
            total += slopes[i, k] * effects[np.uint64(places[i, k])]
        eta[i] += total
    height = _loglik(model.cumulant, eta, y, weight, sigma_of(model, state.theta), state.slope)
    height += _coef_prior(model.beliefs, position[count:])[0]
    return height - np.dot(position[:count], position[:count]) / 2


@kernel
def _loglik(
    cumulant: int, eta: Array, y: Array, weight: Array, sigma: float, slope: Array
) -> float:
    """It overwrites eta."""
    if cumulant == SOFTPLUS:
        for i in range(len(eta)):
            odds = vector_math.exp(-abs(eta[i]))
            surprise = y[i] - weight[i] if eta[i] > 0 else y[i]
            smaller = weight[i] * odds / (1 + odds)
            slope[i] = surprise + smaller if eta[i] > 0 else surprise - smaller
            eta[i] = surprise * eta[i] - weight[i] * vector_math.log1p(odds)
    elif cumulant == EXP:
        for i in range(len(eta)):
            mean = weight[i] * vector_math.exp(eta[i])
            slope[i], eta[i] = y[i] - mean, y[i] * eta[i] - mean
    else:
        for i in range(len(eta)):
            slope[i] = (y[i] - weight[i] * eta[i]) / sigma**2
            eta[i] = -((slope[i] * sigma) ** 2) / weight[i] / 2
    return eta.sum()


@kernel
def _coef_prior(beliefs: Beliefs, steps: Array) -> tuple[float, Array]:
    """And its gradient."""
    height, gradient, to_coef = 0.0, np.zeros(len(steps)), beliefs.to_coef
    for j, nu in enumerate(beliefs.nu):
        x = to_coef[j, -1]
        for k in range(len(steps)):
            x += to_coef[j, k] * steps[k]
        if nu == LAPLACE:
            value, slope = -abs(x), -np.sign(x)
        elif np.isinf(nu):
            value, slope = -(x**2) / 2, -x
        else:
            value, slope = -(nu + 1) / 2 * np.log1p(x**2 / nu), -(nu + 1) * x / (nu + x**2)
        height += value
        for k in range(len(steps)):
            gradient[k] += slope * to_coef[j, k]
    return height, gradient


@kernel
def remainder_slope(model: Model, state: State, z: Array) -> Array:
    """The gradient in z of what the surrogate misses, after `true_height`."""
    X, places, slopes = model.data.X, model.data.places, model.data.slopes
    cross, corner, position = state.factor.cross, state.factor.corner, state.position
    count, sigma, slope = len(cross), sigma_of(model, state.theta), state.slope
    summed, pulled = np.zeros((count, 1)), np.empty((count, 1))
    for i in range(len(slope)):
        for k in range(places.shape[1]):
            summed[np.uint64(places[i, k]), 0] += slopes[i, k] * slope[i]
    kernels.pull_back(model.pattern, state.root * sigma, summed, pulled)
    for j in range(count):
        pulled[j, 0] -= position[j]
    kernels.solve(model.pattern, state.factor, pulled)
    in_coefs, gradient = _coef_prior(model.beliefs, position[count:])[1], z.copy()
    from_rows = np.dot(X, slope) if len(X) else in_coefs
    for j in range(count):
        gradient[j] += pulled[j, 0]
        for k in range(len(X)):
            in_coefs[k] -= cross[j, k] * pulled[j, 0] / sigma
    for k in range(len(X)):
        total = in_coefs[k] + from_rows[k]
        for j in range(k):
            total -= corner[k, j] * in_coefs[j]
        in_coefs[k] = total / corner[k, k]
        gradient[count + k] += in_coefs[k]
    return gradient


@kernel
def evaluate(model: Model, theta: Array, z: Array) -> tuple[float, Array]:
    """The log-density of theta and the position, up to a constant; and that position."""
    state = new_state(model, theta)
    surrogate = prepare(model, state)[1]
    place(model, state, z)
    sigma = sigma_of(model, theta)
    height = _set_root(model, theta, sigma, state.root) - model.noisy_rows * np.log(sigma)
    if model.cumulant == SURROGATE:
        return height + surrogate - np.dot(z, z) / 2, state.position
    return height + true_height(model, state), state.position
