"""The peaks of a multilevel posterior, with the effects integrated out. Samplers start at the first."""

from dataclasses import dataclass

import numpy as np

from probreg.arrays import Array
from probreg.bayes.integrated.optimise import LogPrior, surface_of
from probreg.bayes.target import Target
from probreg.classical.integrated.charts import Logs
from probreg.classical.integrated.choice import integral_of
from probreg.classical.integrated.integrals import Integral
from probreg.classical.integrated.peak import Space
from probreg.classical.integrated.search import Summit, climb
from probreg.errors import listing

_SHARE = 0.5  # of the noise, by which the effects move eta at the start
_NEAR_ENOUGH = 0.05  # sds
_NEGLIGIBLE = 4.5  # log mass below the main peak's


@dataclass(frozen=True)
class Summits:
    space: Space
    integral: Integral
    main: Summit
    others: list[Summit]  # that have enough of the mass to matter; they may be the main one again

    @classmethod
    def of(cls, target: Target) -> "Summits":
        """Any curves are held wide, since they hardly decide between the peaks."""
        prior, design = target.prior, target.design
        if prior.smoothing:
            widest = prior.scale[[curve.wiggles.start for curve in target.layout.curves]]
            target = target.with_prior(prior.given(widest))
        space, integral = (
            Space(design, target.frame, Logs(design)),
            integral_of(design, target.frame),
        )
        surface = surface_of(space, integral, LogPrior(target, space, jacobian=True))
        starts = [space.start(_SHARE)]
        if design.has_off_centre_slopes:
            starts.append(space.start(_SHARE, centred=True))
        found = [climb(surface, start, aim=_NEAR_ENOUGH) for start in starts]
        main, *others = sorted(found, key=_log_mass, reverse=True)
        least = _log_mass(main) - _NEGLIGIBLE
        return cls(space, integral, main, [each for each in others if _log_mass(each) > least])

    @property
    def around(self) -> tuple[Array, Array]:
        """The values at the main peak, and a root of their covariance."""
        point, layout = self.main.point, self.space.design.layout
        axes = np.hstack(self.main.root(layout.mean.stop, np.zeros(layout.size, dtype=bool)))
        return self.space.values(point), self.space.carry(point, axes)

    def doubts(self, values: Array) -> tuple[str, ...]:
        """If these draws never came near a peak."""
        layout = self.space.design.layout
        places = layout.variances.start + np.arange(layout.groups.width)
        lows, highs = values[..., places].min(axis=(0, 1)), values[..., places].max(axis=(0, 1))
        peaks = np.array([self.space.values(each.point) for each in (self.main, *self.others)])
        missed = ((peaks[:, places] < lows) | (peaks[:, places] > highs)).any(axis=0)
        if not missed.any():
            return ()
        return (
            f"The posterior has a mode in {listing([layout.names[j] for j in places[missed]])} "
            "that the chains did not reach, so this answer may be wrong. A group term's slope is "
            "far from zero: centre it there, with center().",
        )


def _log_mass(summit: Summit) -> float:
    """By Laplace's method."""
    return summit.value - float(np.linalg.slogdet(summit.curvature).logabsdet) / 2
