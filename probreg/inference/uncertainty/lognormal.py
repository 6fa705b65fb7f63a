"""Intervals for the mean of y from an estimate for log(y), where sigma's error counts too.

The log of that mean is eta + sigma**2 / 2. Each part has an interval of its own, and the two are
independent, so their distances from the estimate add in squares (the method of variance estimates
recovery). Unlike the delta method, that keeps the skew of sigma**2.
"""

import numpy as np

from probreg.arrays import Array

_ANGLES = np.linspace(0, 2 * np.pi, 721)


def log_mean_reach(reach: Array, noise_reach: Array) -> Array:
    """Rows by the distance down and up, from those of eta and of the noise's part."""
    return np.hypot(reach[:, None], noise_reach) * np.array([-1, 1])


def difference_interval(means: Array, reach: Array, noise_reach: Array) -> Array:
    """The least and the greatest second mean minus the first, over the same region of errors.

    For the log of each mean, a row of `reach` is its move along each independent error of the
    coefficients, and a row of `noise_reach` is its move down and up with sigma's.
    """
    plane = np.linalg.qr(reach.T).R.T  # two means move in at most two directions
    circle = plane @ np.array([np.cos(_ANGLES), np.sin(_ANGLES)])[: plane.shape[1]]
    tilts = _ANGLES[: len(_ANGLES) // 2 + 1]
    upward = np.cos(tilts)
    noise = np.where(upward > 0, noise_reach[:, 1:], noise_reach[:, :1]) * upward
    logs = circle[:, :, None] * np.sin(tilts) + noise[:, None, :]
    first, second = means[:, None, None] * np.exp(logs)
    return np.array([np.min(second - first), np.max(second - first)])
