"""Whether a predictor moves all the cuts between ordered levels alike: proportional odds."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from probreg.arrays import Array
from probreg.inference.checks.statistics.residuals import CHANCE, Residuals
from probreg.inference.checks.statistics.spread import in_parts

_PARTS, _FEWEST_EXPECTED = 4, 5
# A level's share less the model's, when it is moved a standard error inward.
_LEAST_GAP, _LEAST_RELATIVE_GAP = 0.02, 0.2


@dataclass(frozen=True)
class Uneven:
    """The worst cell in a table of a predictor's parts by the levels."""

    name: str
    parts: Array  # each row's
    part: int
    level: int
    observed: float
    expected: float
    is_large: bool


def uneven_shift(
    rows: Residuals, numbers: Mapping[str, Array], factors: Mapping[str, Array]
) -> Uneven | None:
    chances = rows.family.mean(rows.eta, **rows.parameters)
    predictors = {name: in_parts(x, _PARTS) for name, x in numbers.items()} | dict(factors)
    tests = [_pearson(name, parts, rows.y, chances) for name, parts in predictors.items()]
    clear = [test for test in tests if test is not None and test[0] < CHANCE / len(predictors)]
    return min(clear, key=lambda test: (not test[1].is_large, test[0]))[1] if clear else None


def _pearson(name: str, parts: Array, y: Array, chances: Array) -> tuple[float, Uneven] | None:
    """The p-value, and the worst cell. It is cautious: no fit costs it any df."""
    observed = np.array([np.bincount(parts, y == level) for level in range(chances.shape[1])])
    expected = np.array([np.bincount(parts, each) for each in chances.T])
    sizes, is_used = np.bincount(parts), expected >= _FEWEST_EXPECTED
    gaps, sds = np.abs(observed - expected), np.sqrt(np.maximum(expected, _FEWEST_EXPECTED))
    is_large = gaps - sds > np.maximum(_LEAST_GAP * sizes, _LEAST_RELATIVE_GAP * expected)
    is_large &= is_used
    if not is_used.any():
        return None
    among = is_large if is_large.any() else is_used
    level, part = np.unravel_index(np.argmax(among * gaps / sds), gaps.shape)
    found = Uneven(
        name=name,
        parts=parts,
        part=int(part),
        level=int(level),
        observed=observed[level, part] / sizes[part],
        expected=expected[level, part] / sizes[part],
        is_large=bool(is_large.any()),
    )
    df = is_used.sum() - is_used.all(axis=0).sum()
    return float(chdtrc(df, np.sum((gaps / sds)[is_used] ** 2))), found
