"""Classes without an order: eta holds the log-odds of each against the first."""

from typing import Any

import numpy as np
from scipy.special import softmax

from probreg.arrays import Array
from probreg.model.families.base import Baseline, Binary, Derivatives, Observed
from probreg.model.families.levels import Levels
from probreg.model.layout import Layout
from probreg.numerics.simd import exp_in_place


class Multinomial(Levels):
    name = "multinomial"
    options = ("frequencies", "levels")
    ratios = "relative risk ratios"

    def layout(self, columns: tuple[str, ...]) -> Layout:
        return Layout(columns, levels=tuple(map(str, self.levels[1:])))

    def distribution(self, pm: Any, eta: Any, weight: Any, /) -> Any:
        logits = pm.math.concatenate([pm.math.zeros_like(eta[..., :1]), eta], axis=-1)
        return pm.Categorical.dist(logit_p=logits)

    def describe(self, eta: str, weight: str | None) -> str:
        return f"Categorical(softmax(0, {eta}))"

    def baseline(self, observed: Observed) -> Baseline:
        return Baseline(eta=0.0)

    def kernel(self, y: Array, eta: Array, weight: Array, /) -> Array:
        # Level by level, since NumPy is slow along a short last axis.
        each = np.moveaxis(eta, -1, 0)
        own: Any = sum(np.where(y == k, entry, 0.0) for k, entry in enumerate(each, start=1))
        with np.errstate(over="ignore"):
            return -np.log(exp_in_place(-own) + sum(exp_in_place(entry - own) for entry in each))

    def derivatives(self, y: Array, eta: Array, weight: Array, /) -> Derivatives:
        chances = self.mean(eta).T[1:]
        curvature = chances * (np.eye(len(chances))[:, :, None] - chances[:, None])
        slopes = self.as_mean(y, weight).T[1:] - chances
        return Derivatives(self.kernel(y, eta, weight), slopes, curvature)

    def mean(self, eta: Array, /) -> Array:
        return softmax(np.concatenate([np.zeros((*eta.shape[:-1], 1)), eta], axis=-1), axis=-1)

    def mean_slopes(self, eta: Array, /) -> Array:
        chances = self.mean(eta)
        return chances * (np.eye(len(self.levels))[1:, None] - chances.T[1:, :, None])

    def as_binary(self, X: Array, y: Array, weight: Array) -> Binary:
        # Each row's own level beats each other one.
        rows, rivals = np.nonzero(self.as_mean(y, weight) == 0)
        levels = np.eye(len(self.levels))[:, 1:]
        contrasts = levels[y.astype(int)[rows]] - levels[rivals]
        wide = contrasts[:, :, None] * X[rows, None, :]
        columns = levels.shape[1] * X.shape[1]
        return Binary(wide.reshape(len(rows), columns), np.ones(len(rows)), np.ones(len(rows)))

    def one_sided(self, y: Array, weight: Array) -> dict[str, Array]:
        return {f"no {level!r}": y == k for k, level in enumerate(self.levels)}
