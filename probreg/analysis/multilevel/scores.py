"""Evenly spread stand-ins for the effects of a new group."""

import functools

import numpy as np
from scipy.special import ndtri

from probreg.arrays import Array
from probreg.seeds import steady_rng


@functools.lru_cache(maxsize=4)
def normal_scores(count: int, columns: int) -> Array:
    """All new groups share them, so that a row's interval does not depend on the rows beside it."""
    scores = ndtri((np.arange(count) + 0.5) / count)
    return steady_rng(stream=8).permuted(np.tile(scores[:, None], columns), axis=0)
