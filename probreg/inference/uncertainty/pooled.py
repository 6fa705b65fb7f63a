"""An estimate pooled over the completions of a table, by Rubin's rules."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from probreg.arrays import Array
from probreg.inference.uncertainty.wald import Wald
from probreg.numerics.rows import Block


def between_scale(count: int) -> float:
    """Deviations times this are a root of (1 + 1/m) B."""
    return float(np.sqrt((1 + 1 / count) / (count - 1)))


@dataclass(frozen=True, kw_only=True)
class Pooled(Wald):
    """The root ends with a column for each completion: how far its estimate lies from the mean.

    So every error has both parts. An average over the training rows also moves with the rows
    themselves, and its quantity ends with that part of each completion's deviation.
    """

    count: int

    @functools.cached_property
    def within(self) -> Wald:
        """As if nothing had been missing."""
        whole = Wald(**{each.name: getattr(self, each.name) for each in fields(Wald)})
        signs = None if self.signs is None else self.signs[: -self.count]
        return replace(whole, root=self.root[:, : -self.count], signs=signs)

    @property
    def deviations(self) -> Array:
        return self.root[:, -self.count :]

    @property
    def _plain_length(self) -> int:
        """Of the longest gradient that says nothing of the rows."""
        return self.layout.size + self.layout.effect_count

    def mean_of(self, quantities: Sequence[Array]) -> Array:
        """One quantity, from its value and gradient in each completion."""
        each = np.array(quantities)
        mean = np.pad(each.mean(axis=0), (0, 1 + self._plain_length - each.shape[1]))
        whole = (each[:, 0] - mean[0]) * between_scale(self.count)
        return np.append(mean, whole - self._between(mean[1:]))

    def _between(self, gradients: Array) -> Array:
        moves = gradients[..., : self.layout.size] @ self.deviations
        of_rows = gradients[..., self._plain_length :]
        return moves + of_rows if of_rows.size else moves

    def _plain(self, quantities: Array) -> Array:
        return quantities[..., : 1 + self._plain_length]

    def _se_of(self, quantity: Array) -> Array:
        between = np.linalg.norm(self._between(quantity[..., 1:]), axis=-1)
        return np.hypot(self.within._se_of(self._plain(quantity)), between)

    def covariance_of(self, quantities: Array) -> Array:
        between = self._between(quantities[:, 1:])
        return self.within.covariance_of(self._plain(quantities)) + between @ between.T

    def _barnard_rubin(self, share: Array, complete: Any) -> Array:
        """`share` of the variance is between completions, and `complete` the df without gaps."""
        with np.errstate(divide="ignore", invalid="ignore"):
            observed = (1 + 3 / complete) / ((complete + 1) * (1 - share))
            return 1 / (share**2 / (self.count - 1) + observed)

    def df_of(self, gradients: Array, se: Array) -> Any:
        share = _share(self._between(gradients), se)
        return self._barnard_rubin(share, self.within.df_of(gradients, se * np.sqrt(1 - share)))

    @functools.cached_property
    def dfs(self) -> Any:
        return self.df_of(np.eye(self.layout.size), self.se)

    @property
    def test_df(self) -> float:
        """The fewest of any coefficient, for an interval that has none of its own."""
        return float(np.fmin.reduce(self.dfs[self.layout.coef], initial=np.inf))

    def row_df(self, block: Block, se: Array, noisy: bool) -> Any:
        if len(self.layout.of_mean) > 1:
            return self.test_df
        share, complete = _share(self.moves(block)[0][:, -self.count :], se), self.within.test_df
        if self.cov_slopes is not None:
            moves = self.within.moves(block)[0]
            complete = self.within.df_of(self._moved_by(block), self.within.spread(moves))
        return self._barnard_rubin(share, complete)

    @property
    def missing_information(self) -> Array:
        """The fraction, for each parameter."""
        share = _share(self.deviations, self.se)
        return share + (1 - share) * 2 / (self.dfs + 3)

    def chi_squared(self, quantities: Array) -> tuple[float, int]:
        """D1 of Li, Raghunathan and Rubin (1991), times the number of restrictions."""
        statistic, count = self.within.chi_squared(quantities)
        return statistic / (1 + self._increase(quantities, count)), count

    def _increase(self, quantities: Array, count: int) -> float:
        """Of the variance by the gaps, on average over `count` distinct restrictions."""
        within = self.within.covariance_of(quantities)
        units = np.sqrt(np.diag(within))
        between = self._between(quantities[:, 1:]) / units[:, None]
        solved = np.linalg.lstsq(within / np.outer(units, units), between, rcond=1e-12)[0]
        return float(np.sum(between * solved)) / count

    def joint_df(self, quantities: Array) -> float:
        """Reiter (2007); where his series does not hold, the parts added as Barnard and Rubin do."""
        count = self.within.chi_squared(quantities)[1]
        increase, complete = self._increase(quantities, count), self.within.joint_df(quantities)
        complete = min(complete, 1e12)
        observed, total = complete * (complete + 1) / (complete + 3), count * (self.count - 1)
        a = increase * total / (total - 2) if total > 4 else np.inf
        two, four = observed - 2 * (1 + a), observed - 4 * (1 + a)
        if not four > 1:
            share = increase / (1 + increase)
            return 1 / (2 * share**2 / (total * (1 + 1 / count)) + (1 + increase) / observed)
        series = (
            two / ((1 + a) ** 2 * four)
            + (8 * two / four + 4) / ((1 + a) * four)
            + 4 / (four * two)
            + (16 * two / four + 8) / four**2
        )
        return 4 + 1 / (1 / four + a**2 * series / (total - 4))


def _share(between: Array, se: Array) -> Array:
    """Of each variance."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.minimum(np.nan_to_num(np.sum(between**2, axis=-1) / se**2), 1 - 1e-12)
