"""Whether the responses lie around their predictions as the family says."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtr, chdtrc, fdtrc, gammainc, ndtr

from probreg.arrays import Array
from probreg.inference.checks.statistics.residuals import CHANCE, CLEAR, Residuals, robust_sd

_OVER, _UNDER = 1.3, 0.5  # the variance, over the model's
_ZEROS_SHARE, _ZEROS_RATIO = 0.02, 1.1  # the excess among all rows, and over the number expected
_FEW_ZEROS = 3
_WIDER = 1.4  # one part's spread over another's, when each is moved a standard error inward
_FEWEST_IN_A_PART, _MOST_PARTS = 8, 4
_HEAVIER = 1.06  # the sd over the mean deviation, against a normal's: a t with 6 df has about this
FAR = 3.0  # standard deviations


@dataclass(frozen=True)
class Dispersion:
    ratio: float  # the variance over the model's, by Pearson's residuals

    @property
    def is_large(self) -> bool:
        return not _UNDER <= self.ratio <= _OVER


@dataclass(frozen=True)
class Zeros:
    """As shares of the rows."""

    observed: float
    expected: float

    @property
    def is_large(self) -> bool:
        return self.observed > max(self.expected + _ZEROS_SHARE, self.expected * _ZEROS_RATIO)


def dispersion(rows: Residuals) -> Dispersion | None:
    family, given = rows.family, (rows.eta, rows.weight)
    squares = np.sum(rows.scores**2)
    is_over, is_under = chdtrc(rows.df, squares) < CHANCE, chdtr(rows.df, squares) < CHANCE / 5
    if not (is_over or is_under):
        return None
    if family.has_twin:
        gaps = family.as_mean(rows.y, rows.weight) - family.mean(rows.eta, **rows.parameters)
        squares = np.sum(gaps**2 / family.variance(*given, **rows.parameters))
    ratio = float(squares / rows.df)
    return Dispersion(ratio) if (is_over and ratio > 1) or (is_under and ratio < 1) else None


def excess_zeros(rows: Residuals) -> Zeros | None:
    family, given = rows.family, (rows.eta, rows.weight)
    observed, zero = np.sum(rows.y == 0), np.zeros(len(rows))
    if not observed:
        return None
    chances = np.exp(family.loglik(zero, *given, **rows.parameters))
    expected = chances.sum()
    # A few zeros can be far from normal in number, so they must be many for a Poisson count too.
    is_few = expected < _FEW_ZEROS and gammainc(observed, expected) > CHANCE
    if is_few or not observed > expected:
        return None
    # The parameters were fitted to these zeros too, which leaves their number less free to vary.
    own = family.derivatives(rows.y, *given, **rows.parameters)
    shared = family.derivatives(zero, *given, **rows.parameters).slopes @ chances
    follows = np.linalg.lstsq(own.curvature.sum(axis=2), shared)[0]
    free = chances @ (1 - chances)
    variance = np.clip(free - follows @ shared, free / 10, free)
    excess = observed - 0.5 - expected - follows @ own.slopes.sum(axis=1)
    found = Zeros(observed=observed / len(rows), expected=expected / len(rows))
    return found if ndtr(-excess / np.sqrt(variance)) < CHANCE else None


@dataclass(frozen=True)
class Unequal:
    name: str | None  # of the predictor; None for the prediction itself
    parts: Array  # each row's
    widest: int
    narrowest: int
    spreads: Array  # by part
    is_large: bool

    @property
    def ratio(self) -> float:
        return float(self.spreads[self.widest] / self.spreads[self.narrowest])

    @property
    def is_curved(self) -> bool:
        """Whether, along a number, the spreads stray from any steady rise or fall."""
        logs = np.log(self.spreads[self.spreads > 0])
        places = np.arange(len(logs))
        return bool(np.ptp(logs - np.polyval(np.polyfit(places, logs, 1), places)) > np.log(2))


def in_parts(values: Array, count: int) -> Array:
    """Number the rows from 0, by up to so many ranges of about as many rows each."""
    ordered = np.sort(values)
    edges = np.unique(ordered[len(values) * np.arange(1, count) // count])
    edges = edges[edges > ordered[0]]
    if not len(edges):  # most rows are at the least value
        return (values > ordered[0]).astype(int)
    return np.sum(values >= edges[:, None], axis=0)


def unequal_spread(
    rows: Residuals, numbers: Mapping[str, Array], factors: Mapping[str, Array]
) -> Unequal | None:
    """Levene's test along each predictor, and then along the prediction."""
    count = int(np.clip(len(rows) // (2 * _FEWEST_IN_A_PART), 2, _MOST_PARTS))
    scores, tries = rows.standardised, len(numbers) + len(factors) + 1
    predictors = {name: in_parts(x, count) for name, x in numbers.items()} | dict(factors)
    prediction = {None: in_parts(rows.eta, count)} if predictors else {}
    clear = list[Unequal]()
    for candidates in (predictors, prediction):
        tests = filter(None, (_levene(scores, name, parts) for name, parts in candidates.items()))
        for p_value, _, found in sorted(tests, key=lambda test: test[:2]):
            if p_value * tries < (CHANCE if found.is_large else CLEAR):
                clear.append(found)
    return max(clear, key=lambda found: found.is_large, default=None)


def _levene(scores: Array, name: str | None, parts: Array) -> tuple[float, float, Unequal] | None:
    """The p-value, minus the statistic, and the spreads."""
    sizes = np.bincount(parts)
    used, each = np.flatnonzero(sizes >= _FEWEST_IN_A_PART), np.maximum(sizes, 2)
    if len(used) < 2:
        return None
    gaps = np.abs(scores - (np.bincount(parts, scores) / each)[parts])
    gaps *= np.sqrt(each / (each - 1))[parts]
    spreads = np.bincount(parts, gaps) / each
    margin = np.exp(np.sqrt((np.pi / 2 - 1) / sizes[used]))  # a mean deviation's standard error
    at_least, at_most = spreads[used] / margin, spreads[used] * margin
    if not at_most.min() > 0:
        return None
    df = len(used) - 1, sizes[used].sum() - len(used)
    between = sizes[used] @ (spreads[used] - np.average(spreads[used], weights=sizes[used])) ** 2
    within = np.bincount(parts, (gaps - spreads[parts]) ** 2)[used].sum()
    statistic = float(between / df[0] / (within / df[1]))
    found = Unequal(
        name=name,
        parts=parts,
        widest=used[at_least.argmax()],
        narrowest=used[at_most.argmin()],
        spreads=spreads,
        is_large=bool(at_least.max() > _WIDER * at_most.min()),
    )
    return float(fdtrc(*df, statistic)), -statistic, found


@dataclass(frozen=True)
class Tails:
    distances: Array  # each row's, in typical sds
    is_large: bool


def heavy_tails(rows: Residuals, unequal: Unequal | None) -> Tails | None:
    """By Bonett and Seier's test."""
    scores, is_free = rows.standardised, rows.leverage < 0.9
    if unequal is not None:  # a mixture of spreads has heavy tails too
        is_known = np.bincount(unequal.parts) >= _FEWEST_IN_A_PART
        spreads = np.where(is_known & (unequal.spreads > 0), unequal.spreads, np.abs(scores).mean())
        scores = scores / spreads[unequal.parts]
    gaps = scores[is_free] - scores[is_free].mean()
    heavier = np.sqrt(2 / np.pi) * gaps.std() / np.abs(gaps).mean()
    statistic = np.log(heavier) * np.sqrt((len(gaps) + 2) / (np.pi / 2 - 1.5))
    # Its own tail is heavier than a normal's, unless the rows are many.
    if not ndtr(-statistic) < CHANCE / 2:
        return None
    distances = (scores - np.median(scores[is_free])) / robust_sd(scores[is_free])
    return Tails(distances, heavier > _HEAVIER) if np.any(np.abs(distances) > FAR) else None


def labels_differ(scores: Array, labels: Array) -> float:
    """The p-value of the labels' mean scores, were the model's variance right."""
    sizes = np.bincount(labels)
    between = np.sum(np.bincount(labels, scores - scores.mean()) ** 2 / np.maximum(sizes, 1))
    return float(chdtrc(np.count_nonzero(sizes) - 1, between))


def explained_share(scores: Array, labels: Array) -> float:
    """Of the scores' variance beyond 1, the part that lies between labels."""
    sizes = np.bincount(labels)
    count = np.count_nonzero(sizes)
    if not 2 <= count <= len(scores) / 2:
        return 0.0
    means = np.bincount(labels, scores) / np.maximum(sizes, 1)
    within = np.sum((scores - means[labels]) ** 2) / (len(scores) - count)
    total = scores.var(ddof=1)
    between = (total * (len(scores) - 1) - within * (len(scores) - count)) / (count - 1)
    if not fdtrc(count - 1, len(scores) - count, between / within) < CHANCE:
        return 0.0
    return float((total - within) / max(total - 1, 1e-9))
