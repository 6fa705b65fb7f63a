"""Whether the integral over the group effects has a peak, and how far its approximation is off."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from probreg.arrays import Array
from probreg.classical.integrated.integrals import Frame
from probreg.classical.integrated.laplace import Approximate
from probreg.classical.integrated.peak import Peak
from probreg.classical.integrated.quadrature import Quadrature, refined
from probreg.data.design.design import Design
from probreg.model.predictors import Predictors

LAPLACE = "Laplace's method"
_OFFERED_NODES = 25, 50, 100
_MOVED = 0.25  # standard errors
_MISSED = 0.5  # of the log-likelihood
_VAGUE = 0.6  # the mean variance that a row's eta has left, given the parameters
_STEP = 0.01  # standard errors


class _Error(NamedTuple):
    moved: float  # the sd, in its standard errors
    missed: float  # of the log-likelihood

    @property
    def matters(self) -> bool:
        return not (self.moved <= _MOVED and abs(self.missed) <= _MISSED)


class _Yardstick:
    """The true log-likelihood at an estimate with one effect a level, and to either side."""

    def __init__(self, design: Design, integral: Approximate, peak: Peak) -> None:
        self.design, self.block, count = design, integral.block, design.layout.mean.stop
        self.frame = Frame(np.zeros(count), np.eye(count))
        # As the sd moves by one error, and the rest follow.
        move = peak.root @ peak.root[-1] / (np.linalg.norm(peak.root[-1]) or 1.0)
        self.points = [self._arguments(peak.values + by * move) for by in (0, -_STEP, _STEP)]
        plain = Approximate(design, self.frame, self.block)
        with np.errstate(all="ignore"):
            self.truth = np.array([refined(plain, *point) for point in self.points])

    def _arguments(self, values: Array) -> tuple[Array, Predictors, Array]:
        layout = self.design.layout
        return (
            values[layout.mean],
            Predictors(layout, values),
            np.abs(values[layout.variances, None]),
        )

    def error(self, nodes: int) -> _Error:
        rule = Quadrature(self.design, self.frame, self.block, nodes)
        with np.errstate(all="ignore"):
            gap, below, above = [rule.value(*point) for point in self.points] - self.truth
        # The gap's slope is Newton's step to the true peak.
        return _Error(moved=abs(above - below) / (2 * _STEP), missed=gap)

    def remedy(self, tried: int) -> str:
        for nodes in _OFFERED_NODES:
            if nodes > tried and not self.error(nodes).matters:
                return f"Use mle(quadrature={nodes}), or sample()."
        return "Use sample(): the levels differ too much for quadrature to follow."


def laplace_is_off(design: Design, integral: Approximate, peak: Peak) -> Iterator[str]:
    """Measured for one effect a level; else judged from how vague the effects are."""
    if design.layout.groups.width > 1:
        left = np.average(peak.modes.errors.variance(integral.Z), weights=integral.block.frequency)
        if design.family.discrete and left > _VAGUE:
            yield (
                f"{LAPLACE} is likely off here, since each level has little data for its "
                "effects. It tends to misjudge the sds, and so the coefficients. Use sample()."
            )
        return
    yardstick = _Yardstick(design, integral, peak)
    if (moved := yardstick.error(nodes=1).moved) > _MOVED:
        yield (
            f"{LAPLACE} is off here: it misses {design.layout.names[-1]} by about {moved:.2g} "
            f"standard errors, since each level has little data. {yardstick.remedy(tried=1)}"
        )


def quadrature_is_off(design: Design, integral: Quadrature, peak: Peak) -> Iterator[str]:
    yardstick, nodes = _Yardstick(design, integral, peak), len(integral.nodes)
    if (error := yardstick.error(nodes)).matters:
        yield (
            f"Quadrature at {nodes} node(s) has not converged. It gives a log-likelihood of "
            f"{peak.loglik:,.1f} where the true one is {yardstick.truth[0]:,.1f}, and misses "
            f"{design.layout.names[-1]} by about {error.moved:.2g} standard errors. "
            f"{yardstick.remedy(tried=nodes)}"
        )
