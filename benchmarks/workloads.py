"""The data and formulas that the benchmarks time."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

REFERENCE = Path(__file__).parents[2] / "shared" / "reference"
REAL = {
    "houses": (
        "linear",
        "price ~ lotsize + bedrooms + bathrooms + stories + aircon + prefer",
        "lm/houseprices.csv",
    ),
    "wells": ("logistic", "switch ~ dist100 + arsenic + educ4 + assoc", "glm/wells.csv"),
}


@dataclass
class Work:
    family: str
    formula: str
    data: pd.DataFrame


def synthetic(family, n, p, seed=0):
    """Standard normal predictors with correlation 0.7^|i - j|. The slopes ignore the seed."""
    slopes, rng = np.random.default_rng(0).normal(0, 20**-0.5, p), np.random.default_rng([1, seed])
    X = rng.standard_normal((p, n))
    for j in range(1, p):
        X[j] = 0.7 * X[j - 1] + 0.51**0.5 * X[j]
    eta = slopes @ X - 0.5
    y = eta + rng.normal(size=n) if family == "linear" else rng.binomial(1, expit(eta))
    data = pd.DataFrame(X.T, copy=False).add_prefix("x")
    return Work(family, "y ~ " + " + ".join(data.columns), data.assign(y=y))


def load(name):
    """A real set by name, or `family:rows:columns` with an optional twist after another colon."""
    if name in REAL:
        family, formula, file = REAL[name]
        return Work(family, formula, pd.read_csv(REFERENCE / file))
    family, n, p, *twist = name.split(":")
    work = synthetic(family, int(n), int(p))
    data = work.data
    if twist == ["raw-units"]:
        for j in range(int(p)):
            data[f"x{j}"] = (data[f"x{j}"] + 5) * 10.0 ** (j % 7 - 3)
    elif twist == ["50-levels"]:
        data["g"] = [
            f"level{level}" for level in np.random.default_rng(2).integers(50, size=int(n))
        ]
        work.formula += " + g"
    elif twist == ["rare-level"]:  # 40 rows and no events: too skewed for independent proposals
        data["rare"] = (data.index < 40).astype(int)
        data.loc[:39, "y"] = 0
        work.formula += " + rare"
    return work
