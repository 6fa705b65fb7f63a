"""The log posterior at theta and z.

Theta holds the log of a least-squares sigma, the cube roots of the groups' sds, Fisher's z of their
partial correlations, and the cube roots of the curves' sds. A position holds the standard effects,
and then the steps. Where the surrogate is exact, theta and z may be a batch, along a last axis.
"""

from typing import NamedTuple

import numpy as np

from probreg.arrays import Array
from probreg.compat.kernels import call_at, internal, kernel
from probreg.numerics import vector_math
from probreg.numerics.sparse import kernels
from probreg.numerics.sparse.kernels import Matrix, Pattern

LAPLACE = -1.0  # in place of a prior's degrees of freedom


class Data(NamedTuple):
    X: Array  # each input's steps, by rows
    ends: Array  # where each input's begin in X, and the last ones end
    firsts: Array  # each input's first step
    offsets: Array  # inputs by rows
    places: Array
    slopes: Array
    rows: Array  # as the family's kernel reads them
    frequency: Array
    family: int  # that kernel's address
    within: int


class Beliefs(NamedTuple):
    # A scale s has the log-density a log s - b s - c s² - d log(1 + e s²), and a partial
    # correlation r has a log(1 - r²). Both are with the Jacobian of theta.
    theta: Array
    to_coef: Array  # from steps, and a 1, to each coefficient in units of its prior
    nu: Array
    normal: Array  # the surrogate's stand-in for those priors, as a corner
    curve_of: Array  # for each of those coefficients, where theta has its sd; or -1
    penalties: Array  # each curve's corner, at an sd of 1
    constants: Array  # the last steps' origins, and then their shapes; a share's has two powers


class Model(NamedTuple):
    pattern: Pattern
    sums: Matrix
    widths: Array  # of the terms
    noisy_rows: float  # how many sigma describes; zero if there is no sigma
    is_exact: bool  # whether the surrogate is taken as the truth
    data: Data
    beliefs: Beliefs


class State(NamedTuple):
    theta: Array
    root: Array  # over sigma
    factor: Matrix
    position: Array
    slope: Array  # each row's kernel, and then its slope in each input


@internal
def new_state(model: Model, theta: Array) -> State:
    sums, width, batch = model.sums, len(model.pattern.spans), theta.shape[1:]
    factor = Matrix(
        np.zeros(sums.sparse.shape + batch),
        np.zeros(sums.dense.shape + batch),
        np.zeros(sums.cross.shape + batch),
        np.zeros(sums.corner.shape + batch),
    )
    root = np.zeros((width, width, *batch))
    position = np.zeros((len(sums.cross) + len(sums.corner) - 1, *batch))
    slope = np.zeros((len(model.data.offsets) + 1, len(model.data.frequency)))
    return State(theta.copy(), root, factor, position, slope)


@internal
def sigma_of(model: Model, theta: Array) -> float:
    return np.exp(theta[0]) if model.noisy_rows else 1.0


@internal
def prepare(model: Model, state: State) -> tuple[float, float]:
    """Factorise at the state's theta. Give the part that z leaves alone, and the surrogate's."""
    sigma = sigma_of(model, state.theta)
    prior = _set_root(model, state.theta, sigma, state.root)
    kernels.factorise(model.pattern, model.sums, state.root, state.factor)
    corner, normal, coefs = state.factor.corner, model.beliefs.normal, len(model.sums.corner) - 1
    for j in range(coefs + 1):
        for k in range(coefs + 1):
            corner[j, k] = corner[j, k] / sigma**2 + normal[j, k]
    penalties = model.beliefs.penalties
    for curve in range(len(penalties)):
        precision = state.theta[curve - len(penalties)] ** -6.0
        for j in range(coefs + 1):
            for k in range(coefs + 1):
                corner[j, k] += precision * penalties[curve, j, k]
    kernels.cholesky(corner, coefs)
    log_det = kernels.log_det(model.pattern, state.factor, coefs)
    return prior - log_det - model.noisy_rows * np.log(sigma), -corner[coefs, coefs] / 2


@internal
def _set_root(model: Model, theta: Array, sigma: float, root: Array) -> float:
    """Give theta's log prior too, which is NaN at a negative sd."""
    shapes, first = model.beliefs.theta, 1 if model.noisy_rows else 0
    prior, column, pair = 0.0, 0, first + len(root)
    for j in range(len(theta)):
        if pair <= j < len(theta) - len(model.beliefs.penalties):
            continue
        scale = sigma if j < first else theta[j] ** 3
        prior += _of_scale(shapes[j], scale)[0]
        if first <= j < pair:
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


@internal
def _of_scale(shape: Array, scale: float) -> tuple[float, float]:
    """The log prior, and its slope in the scale's log."""
    square = shape[4] * scale * scale
    value = shape[0] * np.log(scale) - (shape[1] + shape[2] * scale) * scale
    slope = shape[0] - (shape[1] + 2 * shape[2] * scale) * scale
    return value - shape[3] * np.log1p(square), slope - 2 * shape[3] * square / (1 + square)


@internal
def of_constant(belief: Array, step: float) -> tuple[float, float]:
    """The log prior, and its slope."""
    link = belief[0] + step
    if not belief[-1]:
        return _of_scale(belief[1:], np.exp(link))
    either, share = vector_math.softplus(link)
    return belief[1] * link - (belief[1] + belief[-1]) * either, belief[1] - (
        belief[1] + belief[-1]
    ) * share


@internal
def place(model: Model, state: State, z: Array) -> None:
    """Set the state's position from z."""
    cross, corner, position = state.factor.cross, state.factor.corner, state.position
    effects, coefs = len(cross), len(corner) - 1
    for k in range(coefs):
        position[effects + k] = z[effects + k] + corner[coefs, k]
    kernels.solve_back_dense(corner, position[effects:])
    _shift(model, state, z, 1.0, position)
    kernels.solve_back(model.pattern, state.factor, position)


@internal
def standardise(model: Model, state: State) -> Array:
    """The z of the state's position."""
    corner, effects, z = state.factor.corner, len(state.factor.cross), state.position.copy()
    kernels.multiply_back(model.pattern, state.factor, z)
    _shift(model, state, z, -1.0, z)
    kernels.multiply_back_dense(corner, z[effects:])
    for k in range(len(corner) - 1):
        z[effects + k] -= corner[-1, k]
    return z


@internal
def _shift(model: Model, state: State, given: Array, sign: float, out: Array) -> None:
    """By L' times the effects' mean at the position's coefficients."""
    cross, position, scale = state.factor.cross, state.position, sign / sigma_of(model, state.theta)
    effects, coefs = len(cross), cross.shape[1] - 1
    for j in range(effects):
        fitted = 0.0
        for k in range(coefs):
            fitted += cross[j, k] * position[effects + k]
        out[j] = given[j] + scale * (cross[j, coefs] - fitted)


@internal
def real_effects(model: Model, state: State, out: Array) -> None:
    root = state.root * sigma_of(model, state.theta)
    kernels.scale_effects(model.pattern, root, state.position, out)


@internal
def true_height(model: Model, state: State) -> float:
    """Of the rows, the effects and the steps at the position. It sets the rows' slopes."""
    data, count, position, out = model.data, len(model.pattern.kinds), state.position, state.slope
    effects, inputs = np.empty(count), np.empty(data.offsets.shape)
    real_effects(model, state, effects)
    _set_inputs(data, position[count:], effects, inputs)
    if model.noisy_rows:
        inputs[1].fill(state.theta[0])
    call_at(data.family, inputs, data.rows, out, data.within)
    for j in range(1, len(out)):
        for i in range(len(data.frequency)):
            out[j, i] *= data.frequency[i]
    height = np.dot(out[0], data.frequency) + model.noisy_rows * np.log(
        sigma_of(model, state.theta)
    )
    height += _step_prior(model.beliefs, state.theta, position[count:])[0]
    return height - np.dot(position[:count], position[:count]) / 2


@internal
def _set_inputs(data: Data, steps: Array, effects: Array, inputs: Array) -> None:
    for j in range(len(inputs)):
        own, offset = inputs[j], data.offsets[j]
        for i in range(len(own)):
            own[i] = offset[i]
        for k in range(data.ends[j], data.ends[j + 1]):
            column, step = data.X[k], steps[data.firsts[j] + k - data.ends[j]]
            for i in range(len(own)):
                own[i] += step * column[i]
    places, slopes, eta = data.places, data.slopes, inputs[0]
    for i in range(len(eta)):
        for k in range(places.shape[1]):
            eta[i] += slopes[i, k] * effects[np.uint64(places[i, k])]


@internal
def _step_prior(beliefs: Beliefs, theta: Array, steps: Array) -> tuple[float, Array]:
    """And its gradient."""
    height, gradient, to_coef = 0.0, np.zeros(len(steps)), beliefs.to_coef
    for j, nu in enumerate(beliefs.nu):
        x = to_coef[j, -1]
        for k in range(len(steps)):
            x += to_coef[j, k] * steps[k]
        if beliefs.curve_of[j] >= 0:
            slope = -x * theta[beliefs.curve_of[j]] ** -6.0
            value = slope * x / 2
        elif nu == LAPLACE:
            value, slope = -abs(x), -np.sign(x)
        elif np.isinf(nu):
            value, slope = -(x**2) / 2, -x
        else:
            value, slope = -(nu + 1) / 2 * np.log1p(x**2 / nu), -(nu + 1) * x / (nu + x**2)
        height += value
        for k in range(len(steps)):
            gradient[k] += slope * to_coef[j, k]
    for j in range(-len(beliefs.constants), 0):
        value, slope = of_constant(beliefs.constants[j], steps[j])
        height += value
        gradient[j] += slope
    return height, gradient


@internal
def remainder_slope(model: Model, state: State, z: Array) -> Array:
    """The gradient in z of what the surrogate misses, after `true_height`."""
    data, places, slopes = model.data, model.data.places, model.data.slopes
    cross, corner, position = state.factor.cross, state.factor.corner, state.position
    count, sigma, slope = len(cross), sigma_of(model, state.theta), state.slope[1]
    summed, pulled = np.zeros((count, 1)), np.empty((count, 1))
    for i in range(len(slope)):
        for k in range(places.shape[1]):
            summed[np.uint64(places[i, k]), 0] += slopes[i, k] * slope[i]
    kernels.pull_back(model.pattern, state.root * sigma, summed, pulled)
    for j in range(count):
        pulled[j, 0] -= position[j]
    kernels.solve(model.pattern, state.factor, pulled)
    in_coefs, gradient = _step_prior(model.beliefs, state.theta, position[count:])[1], z.copy()
    for j in range(len(data.firsts)):
        for k in range(data.ends[j], data.ends[j + 1]):
            in_coefs[data.firsts[j] + k - data.ends[j]] += np.dot(data.X[k], state.slope[1 + j])
    for j in range(count):
        gradient[j] += pulled[j, 0]
        for k in range(len(in_coefs)):
            in_coefs[k] -= cross[j, k] * pulled[j, 0] / sigma
    for k in range(len(in_coefs)):
        total = in_coefs[k]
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
    if model.is_exact:
        return height + surrogate - np.dot(z, z) / 2, state.position
    return height + true_height(model, state), state.position
