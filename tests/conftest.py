import gc

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

# PyTensor and Numba keep millions of objects alive, which each collection would walk.
gc.set_threshold(200_000, 50, 100)


@pytest.fixture
def table():
    """Every kind of column that a model can take, with known coefficients."""
    rng, n = np.random.default_rng(7), 240
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=n),
            "z": rng.uniform(1, 9, n),
            "g": rng.choice(["a", "b", "c"], n),
            "off": rng.normal(0.3, 0.4, n),
            "f": rng.integers(1, 4, n),
            "w": rng.uniform(0.5, 3, n),
            "n": rng.integers(1, 9, n),
        }
    )
    eta = -0.8 + 0.9 * frame.x + 0.15 * frame.z + 0.5 * (frame.g == "b")
    return frame.assign(
        y=eta + rng.normal(size=n),
        price=np.exp(eta + 0.4 * rng.normal(size=n)),
        hit=rng.binomial(1, expit(eta)),
        k=rng.binomial(frame.n, expit(eta)),
    )
