"""Coordinates for the groups' variances, in which a search may end at a variance of zero."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from probreg.arrays import Array
from probreg.data.design.design import Design
from probreg.errors import DataError, listing

AT_ZERO = 2e-3


class Chart(ABC):
    """The `noise` is the scale of the response around eta, or 1 if the family has none."""

    def __init__(self, design: Design) -> None:
        self.design, self.groups = design, design.layout.groups
        self.squares = design.group_survey.mean_squares if self.groups else np.empty((0, 0))
        levels = np.array([term.levels for term in self.groups.terms])[self.groups.owners]
        # About the least sd that a level's rows could show; larger ones move on a log scale.
        self.resolution = np.sqrt(levels / design.totals.weight)
        self.size = self.groups.width + len(self.groups.cors)

    def sd(self, point: Array) -> Array:
        """Of one coordinate alone, in its unit."""
        return np.abs(np.sinh(point))

    def of_sd(self, sd: Any) -> Array:
        """The other way."""
        return np.arcsinh(sd)

    @abstractmethod
    def root(self, point: Array, noise: float) -> Array: ...

    def variances(self, point: Array, noise: float) -> Array:
        return self.groups.variances(self.root(point, noise))

    def start(self, share: float, centred: bool = False) -> Array:
        """Effects that move eta by this share of the noise; uncorrelated at zero, or at the means."""
        if centred:
            root = share * self.design.group_survey.from_centred
            return self.of_variances(self.groups.variances(root))
        return np.append(self.of_sd(share / self.resolution), np.zeros(len(self.groups.cors)))

    @abstractmethod
    def of_variances(self, variances: Array) -> Array:
        """The point of these sds and correlations, at a noise of one."""

    def at_zero(self, point: Array) -> Array:
        """Which coordinates have in effect reached the edge."""
        return np.abs(point) < AT_ZERO


class Triangles(Chart):
    """A Cholesky factor for each term's whitened slopes. It reaches correlations of 1 too."""

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        squares, each = self.squares, [np.empty((0, 0))]
        for at in self.groups.placed:
            try:
                each.append(np.linalg.cholesky(np.linalg.inv(squares[at.columns, at.columns])))
            except np.linalg.LinAlgError:
                raise DataError(
                    f"{listing(at.term.columns)} are collinear in the group term of "
                    f"{at.term.group!r}. Remove one."
                ) from None
        self.whitener = block_diag(*each) * self.resolution
        pairs = [
            np.add(pair, at.columns.start) for at in self.groups.placed for pair in at.term.pairs
        ]
        self.columns, self.rows = np.array(pairs, dtype=int).reshape(-1, 2).T

    def root(self, point: Array, noise: float) -> Array:
        diagonal, below = point[: self.groups.width], point[self.groups.width :]
        triangle = np.diag(np.sinh(diagonal))
        triangle[self.rows, self.columns] = np.sinh(below) * np.cosh(diagonal[self.rows])
        return noise * self.whitener @ triangle

    def of_variances(self, variances: Array) -> Array:
        triangle = np.linalg.solve(self.whitener, self.groups.root(variances))
        diagonal = np.arcsinh(np.diag(triangle))
        below = triangle[self.rows, self.columns] / np.cosh(diagonal[self.rows])
        return np.append(diagonal, np.arcsinh(below))


class Folded(Chart):
    """Each sd grows with a square, so that a prior's slope at zero leaves a smooth peak there."""

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        self.unit = self.resolution / np.sqrt(np.diag(self.squares))

    def variances(self, point: Array, noise: float) -> Array:
        sds, partials = point[: self.groups.width], point[self.groups.width :]
        cors = self.groups.from_partials(np.tanh(partials))
        return np.append(noise * self.unit * self.sd(sds), cors)

    def of_variances(self, variances: Array) -> Array:
        sds, cors = np.split(variances, [self.groups.width])
        return np.append(self.of_sd(sds / self.unit), np.arctanh(self.groups.partials(cors)))

    def sd(self, point: Array) -> Array:
        return np.sinh(point**2)

    def of_sd(self, sd: Any) -> Array:
        return np.arcsinh(sd) ** 0.5

    def root(self, point: Array, noise: float) -> Array:
        return self.groups.root(self.variances(point, noise))

    def at_zero(self, point: Array) -> Array:
        return super().at_zero(point) & (np.arange(self.size) < self.groups.width)


class Logs(Folded):
    """For a density that vanishes at the edge."""

    def sd(self, point: Array) -> Array:
        return np.exp(point)

    def of_sd(self, sd: Any) -> Array:
        return np.log(sd)

    def at_zero(self, point: Array) -> Array:
        return np.zeros(self.size, dtype=bool)
