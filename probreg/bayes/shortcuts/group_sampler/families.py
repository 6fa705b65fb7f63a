"""Each built-in family's rows in machine code, compiled only when that family is first sampled.

`inputs` holds eta and then each other parameter on its link's scale. `rows` holds y, the weight and
the side on which a row is censored. `out` gets the kernel, and then its slope in each input.
A wrapper has the address of the family within it.
"""

import math

import numpy as np

from probreg.arrays import Array
from probreg.compat.kernels import address_of, call_at, inlined, kernel
from probreg.model.families.base import Likelihood
from probreg.numerics.rows import Block
from probreg.numerics.vector_math import exp, log, log_gamma, softplus

Y, WEIGHT, SIDE = range(3)
_FAR_TAIL = -30.0  # sds, where erfc nears underflow
_TINY = 1e-5  # an x for which two terms give 1 - exp(-x)


@inlined
def _log_cdf(z: float) -> tuple[float, float]:
    """Of the standard normal, and its slope."""
    log_density = -z * z / 2 - math.log(2 * math.pi) / 2
    if z < _FAR_TAIL:
        s = 1 / (z * z)
        slope = -z / (1 - s * (1 - 3 * s * (1 - 5 * s * (1 - 7 * s))))
        return log_density - log(slope), slope
    chance = math.erfc(-z / math.sqrt(2)) / 2
    return log(chance), exp(log_density) / chance


@inlined
def _log_any(x: float) -> tuple[float, float]:
    """log(1 - exp(-x)), and its slope."""
    none = exp(-x)
    some = x * (1 - x / 2) if x < _TINY else 1 - none
    return (log(some) if some > 1e-300 else -np.inf), none / some


@kernel
def normal(inputs: Array, rows: Array, out: Array, within: int) -> None:
    for i in range(rows.shape[1]):
        scale = math.sqrt(rows[WEIGHT, i]) * exp(-inputs[1, i])
        z = (rows[Y, i] - inputs[0, i]) * scale
        out[0, i], out[1, i], out[2, i] = -z * z / 2 - inputs[1, i], z * scale, z * z - 1
    for i in range(rows.shape[1]):
        side = rows[SIDE, i]
        if side != 0:
            scale = side * math.sqrt(rows[WEIGHT, i]) * exp(-inputs[1, i])
            z = (inputs[0, i] - rows[Y, i]) * scale
            out[0, i], slope = _log_cdf(z)
            out[1, i], out[2, i] = slope * scale, -slope * z


@kernel
def student(inputs: Array, rows: Array, out: Array, within: int) -> None:
    for i in range(rows.shape[1]):
        nu, gap = exp(inputs[2, i]), rows[Y, i] - inputs[0, i]
        precision = rows[WEIGHT, i] * exp(-2 * inputs[1, i]) / nu
        square = gap * gap * precision
        logged, pull = log(1 + square), (nu + 1) / (1 + square)
        (above, rise), (below, fall) = log_gamma((nu + 1) / 2), log_gamma(nu / 2)
        out[0, i] = above - below - inputs[1, i] - (inputs[2, i] + (nu + 1) * logged) / 2
        out[1, i], out[2, i] = pull * gap * precision, pull * square - 1
        out[3, i] = (nu * (rise - fall - logged) - 1 + pull * square) / 2


@kernel
def logistic(inputs: Array, rows: Array, out: Array, within: int) -> None:
    for i in range(rows.shape[1]):
        eta, y, trials = inputs[0, i], rows[Y, i], rows[WEIGHT, i]
        cumulant, chance = softplus(eta)
        out[0, i], out[1, i] = y * eta - trials * cumulant, y - trials * chance


@kernel
def probit(inputs: Array, rows: Array, out: Array, within: int) -> None:
    for i in range(rows.shape[1]):
        out[0, i] = out[1, i] = 0.0
        for sign, count in ((1.0, rows[Y, i]), (-1.0, rows[WEIGHT, i] - rows[Y, i])):
            if count:
                value, slope = _log_cdf(sign * inputs[0, i])
                out[0, i] += count * value
                out[1, i] += count * sign * slope


@kernel
def cloglog(inputs: Array, rows: Array, out: Array, within: int) -> None:
    for i in range(rows.shape[1]):
        hazard, y = exp(inputs[0, i]), rows[Y, i]
        (value, slope), spared = _log_any(hazard), (rows[WEIGHT, i] - y) * hazard
        out[0, i], out[1, i] = y * value - spared, y * slope * hazard - spared


@kernel
def poisson(inputs: Array, rows: Array, out: Array, within: int) -> None:
    for i in range(rows.shape[1]):
        mean = exp(inputs[0, i])
        out[0, i], out[1, i] = rows[Y, i] * inputs[0, i] - mean, rows[Y, i] - mean


@kernel
def negative_binomial(inputs: Array, rows: Array, out: Array, within: int) -> None:
    count, highest, differing = rows.shape[1], 0, 0
    for i in range(count):
        highest, differing = (
            max(highest, int(rows[Y, i])),
            differing + (inputs[1, i] != inputs[1, 0]),
        )
    if differing or 2 * highest > count:
        for i in range(count):
            size = exp(-inputs[1, i])
            (above, rise), (below, fall) = log_gamma(rows[Y, i] + size), log_gamma(size)
            out[0, i], out[2, i] = above - below, size * (rise - fall)
            out[1, i] = size
    else:  # the gamma functions cost most, and then depend on the count alone
        size, table = exp(-inputs[1, 0]), np.empty((2, highest + 1))
        for count_of in range(highest + 1):
            table[0, count_of], table[1, count_of] = log_gamma(count_of + size)
        for i in range(count):
            out[0, i] = table[0, int(rows[Y, i])] - table[0, 0]
            out[1, i], out[2, i] = size, size * (table[1, int(rows[Y, i])] - table[1, 0])
    for i in range(count):
        y, size, odds = rows[Y, i], out[1, i], inputs[0, i] + inputs[1, i]
        logged, share = softplus(odds)
        out[0, i] += y * odds - (y + size) * logged
        out[1, i] = y - (y + size) * share
        out[2, i] = out[1, i] - out[2, i] + size * logged


@kernel
def gamma(inputs: Array, rows: Array, out: Array, within: int) -> None:
    for i in range(rows.shape[1]):
        shape, gap = exp(-inputs[1, i]), rows[Y, i] - inputs[0, i]
        (logged, slope), ratio = log_gamma(shape), exp(gap)
        fit = gap - ratio - inputs[1, i]
        out[0, i], out[1, i] = shape * fit - logged, shape * (ratio - 1)
        out[2, i] = shape * (slope - fit - 1)


@kernel
def weibull(inputs: Array, rows: Array, out: Array, within: int) -> None:
    for i in range(rows.shape[1]):
        shape, side = exp(inputs[1, i]), rows[SIDE, i]
        z = shape * (rows[Y, i] - inputs[0, i])
        hazard, is_exact = exp(z), 1.0 if side == 0 else 0.0
        value, slope = is_exact * (inputs[1, i] + z) - hazard, is_exact - hazard
        if side < 0:
            value, slope = _log_any(hazard)
            slope *= hazard
        out[0, i], out[1, i], out[2, i] = value, -shape * slope, is_exact + z * slope


@kernel
def beta(inputs: Array, rows: Array, out: Array, within: int) -> None:
    """In place of y and the weight it has the logs of y and 1 - y."""
    for i in range(rows.shape[1]):
        precision, odds = exp(inputs[1, i]), exp(inputs[0, i])
        a, b = precision * odds / (1 + odds), precision / (1 + odds)
        (of_a, in_a), (of_b, in_b), (whole, in_whole) = log_gamma(a), log_gamma(b), log_gamma(a + b)
        out[0, i] = whole - of_a - of_b + a * rows[Y, i] + b * rows[WEIGHT, i]
        in_a, in_b = rows[Y, i] - in_a + in_whole, rows[WEIGHT, i] - in_b + in_whole
        out[1, i], out[2, i] = (in_a - in_b) * a / (1 + odds), a * in_a + b * in_b


@kernel
def beta_binomial(inputs: Array, rows: Array, out: Array, within: int) -> None:
    for i in range(rows.shape[1]):
        precision, odds, y = exp(inputs[1, i]), exp(inputs[0, i]), rows[Y, i]
        a, b = precision * odds / (1 + odds), precision / (1 + odds)
        of_a, in_a = _log_rise(a, y)
        of_b, in_b = _log_rise(b, rows[WEIGHT, i] - y)
        whole, in_whole = _log_rise(precision, rows[WEIGHT, i])
        out[0, i], out[1, i] = of_a + of_b - whole, (in_a - in_b) * a / (1 + odds)
        out[2, i] = a * in_a + b * in_b - precision * in_whole


@kernel
def _log_rise(x: float, steps: float) -> tuple[float, float]:
    (above, rise), (below, fall) = log_gamma(x + steps), log_gamma(x)
    return above - below, rise - fall


@kernel
def ordinal(inputs: Array, rows: Array, out: Array, within: int) -> None:
    """Its other inputs are the cutpoints below and above the row's level. The ends are censored."""
    for i in range(rows.shape[1]):
        eta, lower, upper, side = inputs[0, i], inputs[1, i], inputs[2, i], rows[SIDE, i]
        (over, in_over), (under, in_under) = softplus(eta - upper), softplus(lower - eta)
        width, in_width = _log_any(upper - lower)
        if side > 0:
            over = in_over = 0.0
        if side < 0:
            under = in_under = 0.0
        if side != 0:
            width = in_width = 0.0
        out[0, i], out[1, i] = width - over - under, in_under - in_over
        out[2, i], out[3, i] = -in_under - in_width, in_over + in_width


@kernel
def inflated(inputs: Array, rows: Array, out: Array, within: int) -> None:
    last = len(inputs)
    call_at(within, inputs[: last - 1], rows, out[:last], 0)
    shares = np.empty(rows.shape[1])
    for i in range(rows.shape[1]):
        (either, zero), is_zero = softplus(inputs[last - 1, i]), rows[Y, i] == 0
        gain, extra = softplus(inputs[last - 1, i] - out[0, i])
        out[0, i] += (gain if is_zero else 0.0) - either
        out[last, i], shares[i] = (extra if is_zero else 0.0) - zero, 1 - extra if is_zero else 1.0
    for j in range(1, last):
        for i in range(rows.shape[1]):
            out[j, i] *= shares[i]


@kernel
def hurdle(inputs: Array, rows: Array, out: Array, within: int) -> None:
    """A zero lies on the side below."""
    last = len(inputs)
    call_at(within, inputs[: last - 1], rows, out[:last], 0)
    _beside_zeros(inputs, rows, out)


@kernel
def truncated_hurdle(inputs: Array, rows: Array, out: Array, within: int) -> None:
    last, at_zero = len(inputs), np.empty((len(inputs), rows.shape[1]))
    call_at(within, inputs[: last - 1], rows, out[:last], 0)
    call_at(within, inputs[: last - 1], np.zeros(rows.shape), at_zero, 0)
    for i in range(rows.shape[1]):
        kept, at_zero[0, i] = _log_any(-at_zero[0, i])
        out[0, i] -= kept
    for j in range(1, last):
        for i in range(rows.shape[1]):
            out[j, i] += at_zero[0, i] * at_zero[j, i]
    _beside_zeros(inputs, rows, out)


@kernel
def _beside_zeros(inputs: Array, rows: Array, out: Array) -> None:
    last = len(inputs)
    for j in range(last):
        for i in range(rows.shape[1]):
            out[j, i] = out[j, i] if rows[SIDE, i] == 0 else 0.0
    for i in range(rows.shape[1]):
        (either, zero), is_zero = softplus(inputs[last - 1, i]), 0.0 if rows[SIDE, i] == 0 else 1.0
        out[0, i] += is_zero * inputs[last - 1, i] - either
        out[last, i] = is_zero - zero


@kernel
def rows_at(address: int, inputs: Array, rows: Array, out: Array, within: int) -> None:
    call_at(address, inputs, rows, out, within)


_KERNELS = {
    "linear": normal,
    "lognormal": normal,
    **{
        each.py_func.__name__: each
        for each in (
            student, logistic, probit, cloglog, poisson, negative_binomial, gamma, weibull, beta,
            beta_binomial, ordinal,
        )
    },
}  # fmt: skip
_OF_LOGS = ("gamma", "lognormal", "weibull", "beta")  # whose y is its log


def addresses(family: Likelihood) -> tuple[int, int]:
    """Of the family's kernel, and of the one within it."""
    own, zeros = address_of(_KERNELS[family.name]), family.wrapping.get("zeros")
    if zeros is None:
        return own, 0
    around = inflated if zeros == "inflated" else truncated_hurdle if family.discrete else hurdle
    return address_of(around), own


def rows_of(family: Likelihood, block: Block) -> Array:
    rows = np.array([block.y, block.weight, family.sides(block.y, **block.known)], dtype=np.float64)
    if family.name in _OF_LOGS:
        rows[Y] = np.log(np.where(block.y > 0, block.y, 1.0))
    if family.name == "beta":
        rows[WEIGHT] = np.log1p(-block.y)
    return rows
