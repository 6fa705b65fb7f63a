"""A predictor whose effect differs with another predictor, or between the levels of a grouping."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.special import chdtrc

from probreg.arrays import Array
from probreg.inference.checks.statistics.residuals import CHANCE
from probreg.inference.checks.statistics.slopes import varying_slope
from probreg.inference.checks.statistics.working import Evidence, Working, product

_LEAST_SIZE = 0.1  # as for a curve
_SUGGESTIVE = 0.03  # the chance at which the clearest product, or slope, is worth naming
_MOST_FOUND, _MOST_TESTED = 3, 10
_WIDEST, _ROWS_PER_COLUMN = 30, 5  # of a product

Pair = tuple[str, str]


@dataclass(frozen=True)
class Predictor:
    columns: Array  # a number; or an indicator of each level
    inflation: float = 1.0  # what the rows' dependence adds to the variance of its coefficients

    @property
    def df(self) -> int:
        return max(self.columns.shape[1] - 1, 1)


@dataclass(frozen=True)
class Missed:
    pair: Pair  # two predictors; for a slope, a predictor and a grouping
    evidence: Evidence
    effects: sparse.csr_array | None = None  # a slope's: rows by standard normal effects
    is_clear: bool = True  # or else only suggestive

    @property
    def is_slope(self) -> bool:
        return self.effects is not None

    @property
    def is_large(self) -> bool:
        return self.evidence.size > _LEAST_SIZE


@dataclass(frozen=True)
class Search:
    predictors: Mapping[str, Predictor]
    groupings: Mapping[str, Array]  # each row's level
    pairs: Array  # predictors by predictors: the products that the formula lacks, once each
    slopes: list[Pair]  # the slopes that it lacks

    def columns(self, pair: Pair) -> Array:
        return product(*(self.predictors[name].columns for name in pair))

    def testable(self, rows: int) -> Array:
        dfs = [each.df for each in self.predictors.values()]
        return self.pairs & (np.outer(dfs, dfs) <= min(_WIDEST, rows / _ROWS_PER_COLUMN))

    def missed(self, entries: list[Working]) -> list[Missed]:
        """The clearest first. Each is fitted before the next is looked for."""
        products, of_products, fitted = self._products(entries)
        slopes, of_slopes = self._slopes(fitted[0])
        products = [each for each in products if self._stands(each, slopes, entries)]
        is_clear = _together(of_products, of_slopes) < CHANCE
        return [replace(each, is_clear=is_clear) for each in (*products, *slopes)]

    def _stands(self, found: Missed, slopes: list[Missed], entries: list[Working]) -> bool:
        """A slope that varies at random can pass for a product with what describes the levels."""
        for slope in slopes:
            if slope.pair[0] in found.pair:
                entries = [entry.with_effects(slope.effects) for entry in entries]
                found = self._product(entries, found.pair)
        tries = self.testable(len(entries[0].scale)).sum() * len(entries)
        return bool(found.evidence.p_value * tries < _SUGGESTIVE)

    def _products(self, entries: list[Working]) -> tuple[list[Missed], list[float], list[Working]]:
        """With one p-value for them all, if there are any to test; and the fit with those found."""
        left, found = self.testable(len(entries[0].scale)), list[Missed]()
        names, tries, p_values = list(self.predictors), left.sum() * len(entries), list[float]()
        while left.any() and len(found) < _MOST_FOUND:
            pairs = [(names[i], names[j]) for i, j in self._likeliest(entries, left)]
            tests = [self._product(entries, pair) for pair in pairs]
            p_values = p_values or [min(tries * min(t.evidence.p_value for t in tests), 1.0)]
            if (best := _clearest(tests, (CHANCE if found else _SUGGESTIVE) / tries)) is None:
                break
            found.append(best)
            left[*map(names.index, best.pair)] = False
            entries = [entry.with_columns(self.columns(best.pair)) for entry in entries]
        return found, p_values, entries

    def _product(self, entries: list[Working], pair: Pair) -> Missed:
        columns = self.columns(pair)
        inflation = max(self.predictors[name].inflation for name in pair)
        tests = (entry.test(columns, inflation) for entry in entries)
        return Missed(pair, min(tests, key=lambda test: test.p_value))

    def _likeliest(self, entries: list[Working], left: Array) -> Array:
        """Rough scores of all the products cost as much as the design's own cross-products."""
        pairs = np.argwhere(left)
        if len(pairs) <= _MOST_TESTED:
            return pairs
        each = [predictor.columns for predictor in self.predictors.values()]
        X, widths = np.hstack(each), np.array([columns.shape[1] for columns in each])
        starts, cells = np.cumsum(widths) - widths, np.outer(widths, widths)
        scores = np.zeros(left.shape)
        for entry in entries:
            weights = entry.scale**2
            centred = X - weights @ X / weights.sum()
            pulls = centred.T * (entry.scale * entry.residuals) @ centred
            squares = centred**2 * entry.scale[:, None]
            gains = pulls**2 / (squares.T @ squares + 1e-300)
            gains = np.add.reduceat(np.add.reduceat(gains, starts), starts, axis=1) / cells
            gains /= entry.excess(entry.residuals, entry.leverage)
            dfs = np.outer(*[np.maximum(widths - 1, 1)] * 2)
            scores = np.maximum(scores, np.sqrt(dfs) * (np.sqrt(gains) - 1) + 1)
        return pairs[np.argsort(-scores[left])[:_MOST_TESTED]]

    def _slopes(self, entry: Working) -> tuple[list[Missed], list[float]]:
        """With each one's p-value."""
        left, found, p_values = list(self.slopes), list[Missed](), list[float]()
        while left and len(found) < _MOST_FOUND:
            tests = [self._slope(entry, pair) for pair in left]
            p_values = p_values or [test.evidence.p_value for test in tests]
            best = _clearest(tests, (CHANCE if found else _SUGGESTIVE) / len(self.slopes))
            if best is None:
                break
            found.append(best)
            left.remove(best.pair)
            entry = entry.with_effects(best.effects)
        return found, p_values

    def _slope(self, entry: Working, pair: Pair) -> Missed:
        x, codes = self.predictors[pair[0]].columns, self.groupings[pair[1]]
        return Missed(pair, *varying_slope(entry, x, codes))


def _together(of_products: list[float], of_slopes: list[float]) -> float:
    """One p-value for the whole search: by the clearest of each kind, or by all in Fisher's way."""
    ways = [len(kind) * min(kind) for kind in (of_products, of_slopes) if kind]
    if len(each := [*of_products, *of_slopes]) > 1:
        ways.append(chdtrc(2 * len(each), -2 * np.log(each).sum()))
    return len(ways) * min(ways)


def _clearest(tests: list[Missed], chance: float) -> Missed | None:
    """Of those beyond chance; a large one, if there is any."""
    clear = [test for test in tests if test.evidence.p_value < chance]
    return min(
        clear,
        key=lambda test: (not test.is_large, test.evidence.p_value, -test.evidence.size),
        default=None,
    )
