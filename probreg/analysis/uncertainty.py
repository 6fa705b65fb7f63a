"""The two forms that a fit's uncertainty takes, and what each predicts for a block of rows."""

import functools
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr, ndtr, ndtri, stdtr, stdtrit

from probreg.analysis.scales import Scale
from probreg.design.rows import Block
from probreg.families import Array

_CELLS_AT_ONCE = 500_000  # of rows by draws
_QUADRATURE_POINTS = 200


class Uncertainty(ABC):
    coef: Array
    sigma: float | None
    root: Array  # root @ root.T is the covariance; kept as a root, since x'Vx would cancel
    block_rows: int

    @property
    def se(self) -> Array:
        return np.linalg.norm(self.root, axis=1)

    @abstractmethod
    def interval(self, level: float) -> Array:
        """Coefficients by lower and upper."""

    @abstractmethod
    def mean(self, scale: Scale, block: Block) -> Array:
        """Each row's predicted mean."""

    @abstractmethod
    def predict(self, scale: Scale, block: Block, level: float, noisy: bool) -> Array:
        """Rows by estimate, lower and upper: of the mean, or with noise of an observation."""

    @abstractmethod
    def total(self, scale: Scale, block: Block) -> Array:
        """The sum of the rows' means, in a form that can be added up and given to `summarise`."""

    @abstractmethod
    def summarise(self, total: Array, level: float) -> list[float]:
        """Estimate, se, lower and upper."""

    @abstractmethod
    def some_draws(self, count: int) -> tuple[Array, Array]:
        """Plausible coefficients and sigmas, the same on every call."""


@dataclass(frozen=True)
class Wald(Uncertainty):
    """An estimate with a normal, or Student-t, sampling distribution."""

    coef: Array
    sigma: float | None
    root: Array
    df: float = np.inf
    block_rows: int = 4096

    def __post_init__(self) -> None:
        # One memory order, so that sums come out the same after a save.
        object.__setattr__(self, "root", np.ascontiguousarray(self.root))

    def critical(self, level: float) -> float:
        tail = 0.5 + level / 2
        return float(ndtri(tail) if self.df == np.inf else stdtrit(self.df, tail))

    def p_values(self) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            statistic = -np.abs(self.coef / self.se)
        return 2 * (ndtr(statistic) if self.df == np.inf else stdtr(self.df, statistic))

    def interval(self, level: float) -> Array:
        return self.coef[:, None] + np.outer(self.se, [-1, 1]) * self.critical(level)

    def _variance(self, block: Block) -> Array:
        return (self.sigma or 0.0) ** 2 / block.weight

    def mean(self, scale: Scale, block: Block) -> Array:
        return scale.mean(block.eta(self.coef), self._variance(block))

    def predict(self, scale: Scale, block: Block, level: float, noisy: bool) -> Array:
        eta, noise = block.eta(self.coef), self._variance(block)
        se = np.linalg.norm(block.X @ self.root, axis=1)
        if noisy and self.sigma is None:
            spread = eta[:, None] + np.outer(se, _normal_scores(_QUADRATURE_POINTS))
            chances = scale.mean(spread, 0.0)
            return _counts(self.mean(scale, block), chances, block.weight, level)
        reach = self.critical(level) * (np.sqrt(se**2 + noise) if noisy else se)
        ends = [scale.mean(end, 0.0 if noisy else noise) for end in (eta - reach, eta + reach)]
        return np.column_stack([self.mean(scale, block), *ends])

    def total(self, scale: Scale, block: Block) -> Array:
        """The value, then its gradient for the delta method."""
        slope = block.frequency * scale.slope(block.eta(self.coef), self._variance(block))
        return np.append(block.frequency @ self.mean(scale, block), slope @ block.X)

    def summarise(self, total: Array, level: float) -> list[float]:
        se = float(np.linalg.norm(total[1:] @ self.root))
        reach = se * self.critical(level)
        return [total[0], se, total[0] - reach, total[0] + reach]

    def some_draws(self, count: int) -> tuple[Array, Array]:
        z = np.random.default_rng(0).standard_normal((count, self.root.shape[1]))
        return self.coef + z @ self.root.T, np.full(count, self.sigma or 0.0)


class Draws(Uncertainty):
    """A posterior: draws by coefficients, and the draws of sigma."""

    def __init__(self, coefs: Array, sigmas: Array | None) -> None:
        self.coefs, self.sigmas = coefs, np.zeros(len(coefs)) if sigmas is None else sigmas
        self.coef = coefs.mean(axis=0)
        self.sigma = None if sigmas is None else float(sigmas.mean())
        self.root = (coefs - self.coef).T / np.sqrt(len(coefs) - 1)
        self.block_rows = max(_CELLS_AT_ONCE // len(coefs), 1)

    def interval(self, level: float) -> Array:
        return _equal_tailed(self.coefs.T, level)

    def etas(self, block: Block) -> Array:
        return block.X @ self.coefs.T + block.offset[:, None]

    def means(self, scale: Scale, block: Block) -> Array:
        """Rows by draws."""
        variance = np.outer(1 / block.weight, self.sigmas**2) if scale.uses_noise else 0.0
        return scale.mean(self.etas(block), variance)

    def mean(self, scale: Scale, block: Block) -> Array:
        return block.eta(self.coef) if scale.is_link else self.means(scale, block).mean(axis=1)

    @functools.cached_property
    def _noise(self) -> Array:
        # One evenly spread error for each draw, shared by all rows, so a row's interval depends
        # neither on chance nor on the rows beside it.
        return self.sigmas * np.random.default_rng(0).permutation(_normal_scores(len(self.coefs)))

    def predict(self, scale: Scale, block: Block, level: float, noisy: bool) -> Array:
        spread = self.means(scale, block)
        estimate = spread.mean(axis=1)
        if noisy and self.sigma is None:
            middles = (np.arange(_QUADRATURE_POINTS) + 0.5) / _QUADRATURE_POINTS
            chances = np.sort(spread, axis=1)[:, (middles * len(self.coefs)).astype(int)]
            return _counts(estimate, chances, block.weight, level)
        if noisy:
            spread = scale.mean(self.etas(block) + np.outer(block.weight**-0.5, self._noise), 0.0)
        return np.column_stack([estimate, _equal_tailed(spread, level)])

    def total(self, scale: Scale, block: Block) -> Array:
        return block.frequency @ self.means(scale, block)

    def summarise(self, total: Array, level: float) -> list[float]:
        return [total.mean(), total.std(ddof=1), *_equal_tailed(total[None], level)[0]]

    def some_draws(self, count: int) -> tuple[Array, Array]:
        chosen = np.linspace(0, len(self.coefs) - 1, count).astype(int)
        return self.coefs[chosen], self.sigmas[chosen]


def _normal_scores(count: int) -> Array:
    return ndtri((np.arange(count) + 0.5) / count)


def _equal_tailed(values: Array, level: float) -> Array:
    """As np.quantile gives along each row, but by sorting, which is several times faster."""
    ordered = np.sort(values, axis=1)
    rank = np.array([0.5 - level / 2, 0.5 + level / 2]) * (ordered.shape[1] - 1)
    below, above = ordered[:, np.floor(rank).astype(int)], ordered[:, np.ceil(rank).astype(int)]
    return below + rank % 1 * (above - below)


def _counts(chance: Array, chances: Array, trials: Array, level: float) -> Array:
    """The expected successes, and quantiles of a binomial mixed over equally likely chances."""
    if np.all(trials == 1):
        chances = chances.mean(axis=1, keepdims=True)
    ends = []
    for tail in (0.5 - level / 2, 0.5 + level / 2):
        low, high = np.zeros(len(trials)), trials.copy()
        while np.any(low < high):
            middle = (low + high) // 2
            below = bdtr(middle[:, None], trials.astype(np.int64)[:, None], chances).mean(axis=1)
            low, high = (
                np.where(below < tail, middle + 1, low),
                np.where(below < tail, high, middle),
            )
        ends.append(np.where(np.isnan(chances[:, 0]), np.nan, high))
    return np.column_stack([trials * chance, *ends])
