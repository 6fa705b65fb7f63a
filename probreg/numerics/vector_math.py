"""exp and log1p as plain arithmetic, so that a compiled loop over them uses any vector unit."""

import math

import numpy as np

from probreg.compat.numba import inlined
from probreg.numerics.simd import EXP_SERIES, LOG2_HIGH, LOG2_LOW, ROUNDER

_ATANH = tuple(2 / (2 * k + 1) for k in range(10))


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
