"""Derivatives by five-point differences, whose long steps leave little rounding."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from probreg.arrays import Array

_STEP = 4e-3  # of each input's scale
_MULTIPLES = (-2, -1, 1, 2)
_FIRST, _SECOND = np.array([1, -8, 8, -1]) / 12, np.array([-1, 16, 16, -1]) / 12

Function = Callable[..., Array]


def _along(function: Function, inputs: Sequence[Any], scales: Sequence[Any], *moved: int) -> Array:
    def at(by: float) -> Array:
        return function(
            *(x + by * s if j in moved else x for j, (x, s) in enumerate(zip(inputs, scales)))
        )

    return np.array([at(multiple * _STEP) for multiple in _MULTIPLES])


def slopes(function: Function, inputs: Sequence[Any], scales: Sequence[Any]) -> Array:
    """In each input. A scale is a change in that input over which the function bends."""
    each = (_along(function, inputs, scales, j) / (_STEP * s) for j, s in enumerate(scales))
    return np.array([np.tensordot(_FIRST, values, 1) for values in each])


def expansion(
    function: Function, inputs: Sequence[Any], scales: Sequence[Any]
) -> tuple[Array, ...]:
    """The value, the slopes, and minus the second derivatives."""
    value, count = function(*inputs), len(inputs)
    rises = [_along(function, inputs, scales, j) - value for j in range(count)]
    bends = np.empty((count, count, *value.shape))
    bends[np.diag_indices(count)] = [np.tensordot(_SECOND, each, 1) for each in rises]
    for j, k in itertools.combinations(range(count), 2):
        both = np.tensordot(_SECOND, _along(function, inputs, scales, j, k) - value, 1)
        bends[j, k] = bends[k, j] = (both - bends[j, j] - bends[k, k]) / 2
    steps = _STEP * np.array([np.broadcast_to(each, value.shape) for each in scales])
    first = np.array([np.tensordot(_FIRST, each, 1) for each in rises])
    return value, first / steps, -bends / (steps[:, None] * steps)
