"""exp, log and their kin as plain arithmetic, so that a compiled loop over them uses any vector unit."""

import math

import numpy as np

from probreg.compat.kernels import inlined
from probreg.numerics.simd import EXP_SERIES, LOG2_HIGH, LOG2_LOW, ROUNDER

_ATANH = tuple(2 / (2 * k + 1) for k in range(10))
_WHOLE, _ONE, _FRACTION = (
    0x433 << 52,
    0x3FF << 52,
    (1 << 52) - 1,
)  # bits of 2 ** 52, of 1, and a mask
_LOG_ROOT_TAU = math.log(2 * math.pi) / 2


@inlined
def exp(x: float) -> float:
    """Within an ulp or two, between -708 and 709; it is held at those ends."""
    x = 709.0 if x > 709.0 else (-708.0 if x < -708.0 else x)
    shifted = x * (1 / math.log(2)) + ROUNDER
    twos = shifted - ROUNDER
    r = x - twos * LOG2_HIGH - twos * LOG2_LOW
    c, square = EXP_SERIES, r * r
    even = ((((c[12] * square + c[10]) * square + c[8]) * square + c[6]) * square + c[4]) * square
    odd = ((((c[13] * square + c[11]) * square + c[9]) * square + c[7]) * square + c[5]) * square
    power = np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64)
    return (1 + (r + square * (even + c[2] + r * (odd + c[3])))) * power


@inlined
def log1p(x: float) -> float:
    """For x between 0 and 1."""
    is_large = x > math.sqrt(2) - 1
    s = (x - 1 if is_large else x) / (x + 3 if is_large else x + 2)
    c, square = _ATANH, s * s
    fourth = square * square
    even = (((c[8] * fourth + c[6]) * fourth + c[4]) * fourth + c[2]) * fourth + c[0]
    odd = (((c[9] * fourth + c[7]) * fourth + c[5]) * fourth + c[3]) * fourth + c[1]
    return s * (even + square * odd) + (math.log(2) if is_large else 0.0)


@inlined
def log(x: float) -> float:
    """For a positive x that is not subnormal."""
    bits = np.float64(x).view(np.int64)
    twos = np.int64((bits >> 52) | _WHOLE).view(np.float64) - (2.0**52 + 1023)
    return twos * math.log(2) + log1p(np.int64((bits & _FRACTION) | _ONE).view(np.float64) - 1)


@inlined
def softplus(x: float) -> tuple[float, float]:
    """And its slope, the logistic function."""
    odds = exp(-abs(x))
    return (x if x > 0 else 0.0) + log1p(odds), (1.0 if x > 0 else odds) / (1 + odds)


@inlined
def log_gamma(x: float) -> tuple[float, float]:
    """And its slope: by Stirling's series, eight steps further up."""
    first, middle = x * (x + 7), 2 * x + 7
    second, third, fourth = first + 6, first + 10, first + 12
    product = first * second * third * fourth
    rate = (
        middle * ((first + second) * third * fourth + first * second * (third + fourth)) / product
    )
    up = x + 8
    logged, inverse = log(up), 1 / up
    s = inverse * inverse
    series = 1 / 12 - s * (
        1 / 360 - s * (1 / 1260 - s * (1 / 1680 - s * (1 / 1188 - s * 691 / 360360)))
    )
    slope = s * (
        1 / 12 - s * (1 / 120 - s * (1 / 252 - s * (1 / 240 - s * (1 / 132 - s * 691 / 32760))))
    )
    value = (up - 0.5) * logged - up + _LOG_ROOT_TAU + inverse * series - log(product)
    return value, logged - inverse / 2 - slope - rate
