"""Seeds, checked, and never taken from a global generator."""

import secrets
from typing import Any

import numpy as np

from probreg.errors import check_whole


def settle_seed(seed: Any) -> int:
    """The given seed, or a fresh one that can be recorded."""
    if seed is None:
        return secrets.randbits(32)
    if isinstance(seed, np.random.Generator):
        return int(seed.integers(2**32))
    check_whole("seed", seed, 0, 2**64 - 1)
    return int(seed)


def generator(seed: Any) -> np.random.Generator:
    return np.random.default_rng(settle_seed(seed))


def steady_rng(stream: int = 0) -> np.random.Generator:
    """The same numbers each time, but not those of a seed that simulated data may come from."""
    return np.random.default_rng([*b"plots", stream])
