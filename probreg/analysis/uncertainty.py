"""The two forms that a fit's uncertainty takes, and what each predicts for a block of rows."""

import functools
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincc, chdtri, ndtr, ndtri, stdtr, stdtrit

from probreg.analysis import lognormal, mixtures
from probreg.analysis.scales import Scale
from probreg.arrays import Array
from probreg.design.rows import Block
from probreg.errors import warn

_CELLS_AT_ONCE = 500_000  # of rows by draws
_DRAWS_IN_A_TAIL = 20  # fewer do not place an observation's interval well
_FEWEST_IN_A_TAIL = 5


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

    def doubt_level(self, level: float) -> None:  # noqa: B027
        """Warn if the interval of a coefficient, a mean or an effect cannot reach this level."""

    @abstractmethod
    def mean(self, scale: Scale, block: Block) -> Array:
        """Each row's predicted mean."""

    @abstractmethod
    def predict(self, scale: Scale, block: Block, level: float, noisy: bool) -> Array:
        """Rows by estimate, lower and upper: of the mean, or with noise of an observation."""

    @abstractmethod
    def total(self, scale: Scale, block: Block, people: Array) -> Array:
        """The sum of the people's means, in a form that can be added up and given to `change`."""

    @abstractmethod
    def change(self, scale: Scale, start: Array, end: Array, level: float) -> list[float]:
        """Estimate, se, lower and upper of the step from one average to another."""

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
    log_sigma_se: float = np.nan  # needed only with infinite df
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

    @property
    def sigma_se(self) -> float:
        relative = self.log_sigma_se if self.df == np.inf else (2 * self.df) ** -0.5
        return (self.sigma or 0.0) * relative

    def sigma_interval(self, level: float) -> Array:
        if self.df == np.inf:
            factors = np.exp(np.array([-1, 1]) * self.critical(level) * self.log_sigma_se)
        else:
            factors = np.sqrt(self.df / chdtri(self.df, mixtures.tails(level)))
        return (self.sigma or 0.0) * factors

    def _variance_reach(self, level: float) -> Array:
        """How far sigma squared may lie below and above its estimate."""
        return np.abs(self.sigma_interval(level) ** 2 - (self.sigma or 0.0) ** 2)

    def _variance(self, block: Block) -> Array:
        return (self.sigma or 0.0) ** 2 / block.weight

    def mean(self, scale: Scale, block: Block) -> Array:
        return scale.mean(block.eta(self.coef), self._variance(block))

    def predict(self, scale: Scale, block: Block, level: float, noisy: bool) -> Array:
        eta, noise = block.eta(self.coef), self._variance(block)
        se = np.linalg.norm(block.X @ self.root, axis=1)
        mean = self.mean(scale, block)
        if noisy and self.sigma is None:
            shares, weights = mixtures.nodes(level)
            chances = scale.mean(eta[:, None] + np.outer(se, ndtri(shares)), 0.0)
            return _counts(mean, chances, weights, block.weight, level)
        if scale.log is not None and not noisy:
            noise_reach = np.outer(scale.log[0] / 2 / block.weight, self._variance_reach(level))
            reach = lognormal.log_mean_reach(self.critical(level) * se, noise_reach)
            return np.column_stack([mean, scale.mean(eta[:, None] + reach, noise[:, None])])
        reach = self.critical(level) * (np.sqrt(se**2 + noise) if noisy else se)
        return np.column_stack([mean, scale.mean(eta - reach, 0.0), scale.mean(eta + reach, 0.0)])

    def total(self, scale: Scale, block: Block, people: Array) -> Array:
        """The value, then its gradient in the coefficients, then its slope in sigma squared."""
        slope = people * scale.slope(block.eta(self.coef), self._variance(block))
        in_variance = 0.0 if scale.log is None else scale.log[0] / 2 * np.sum(slope / block.weight)
        return np.array([people @ self.mean(scale, block), *(slope @ block.X), in_variance])

    def change(self, scale: Scale, start: Array, end: Array, level: float) -> list[float]:
        step = end - start
        se = float(np.linalg.norm(step[1:-1] @ self.root))
        if scale.log is None:
            reach = se * self.critical(level)
            return [step[0], se, step[0] - reach, step[0] + reach]
        se = float(np.hypot(se, step[-1] * 2 * (self.sigma or 0.0) * self.sigma_se))
        both = np.array([start, end])
        means = both[:, 0] + scale.log[1]
        of_logs = both[:, 1:] / means[:, None]
        ends = lognormal.difference_interval(
            means,
            of_logs[:, :-1] @ self.root * self.critical(level),
            np.outer(of_logs[:, -1], self._variance_reach(level)),
        )
        return [step[0], se, *ends]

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

    def doubt_level(self, level: float) -> None:
        # Too few draws for the usual level have had a warning of their own.
        if level > 0.95 and self._in_a_tail(level) < _FEWEST_IN_A_TAIL:
            warn(
                f"{len(self.coefs):,} draws leave too few outside a {100 * level:g}% interval to "
                f"place its ends, so it is likely too narrow. Sample at least "
                f"{2 * _FEWEST_IN_A_TAIL / (1 - level):,.0f} draws in all, or lower the level."
            )

    def _in_a_tail(self, level: float) -> float:
        return round(len(self.coefs) * (1 - level) / 2, 6)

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
        if not noisy:
            ends = _equal_tailed(spread, level)
        elif self.sigma is None:
            shares, weights = mixtures.nodes(level)
            chances = np.sort(spread, axis=1)[
                :, np.round(shares * (len(self.coefs) - 1)).astype(int)
            ]
            return _counts(estimate, chances, weights, block.weight, level)
        else:
            ends = scale.mean(self._observation_ends(block, level), 0.0)
        return np.column_stack([estimate, ends])

    def _observation_ends(self, block: Block, level: float) -> Array:
        etas = self.etas(block)
        if self._in_a_tail(level) >= _DRAWS_IN_A_TAIL:
            return _equal_tailed(etas + np.outer(block.weight**-0.5, self._noise), level)
        sds, ends = np.outer(block.weight**-0.5, self.sigmas), []
        for share in mixtures.tails(level):
            each = etas + sds * ndtri(share)
            ends.append(
                mixtures.quantile(
                    lambda y: ndtr((y[:, None] - etas) / sds).mean(axis=1),
                    share,
                    each.min(axis=1),
                    each.max(axis=1),
                )
            )
        return np.column_stack(ends)

    def total(self, scale: Scale, block: Block, people: Array) -> Array:
        return people @ self.means(scale, block)

    def change(self, scale: Scale, start: Array, end: Array, level: float) -> list[float]:
        return self.summarise(end - start, level)

    def summarise(self, values: Array, level: float) -> list[float]:
        return [values.mean(), values.std(ddof=1), *_equal_tailed(values[None], level)[0]]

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


def _counts(chance: Array, chances: Array, weights: Array, trials: Array, level: float) -> Array:
    """The expected successes, and quantiles of a binomial mixed over weighted chances."""
    if np.all(trials == 1):
        chances, weights = chances @ weights[:, None], np.ones(1)

    def cdf(k: Array) -> Array:
        # SciPy's own binomial takes the trials as a 32-bit integer.
        below = betaincc(k[:, None] + 1, np.maximum(trials - k, 1)[:, None], chances) @ weights
        return np.where(k < trials, below, 1.0)

    ends = np.array([mixtures.whole_quantile(cdf, s, trials) for s in mixtures.tails(level)])
    ends[:, np.isnan(chances[:, 0])] = np.nan
    return np.column_stack([trials * chance, *ends])
