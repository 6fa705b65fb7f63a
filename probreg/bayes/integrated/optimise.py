"""The MLE and the MAP of a multilevel model, by ``pm.find_MAP`` with the effects integrated out."""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from probreg.arrays import Array
from probreg.bayes.integrated.certificate import LEAST_LOG_SD
from probreg.bayes.optimise import search
from probreg.bayes.target import Target
from probreg.classical.integrated.charts import Folded, Triangles
from probreg.classical.integrated.integrals import Integral
from probreg.classical.integrated.peak import Peak, Space
from probreg.classical.integrated.search import Summit, Surface, climb, newton_move
from probreg.model.layout import Layout
from probreg.model.priors.arrays import PriorArrays
from probreg.model.priors.distributions import Flat
from probreg.model.statement.density import Density
from probreg.numerics.newton import Quadratic, whitening

_STARTS = 0.5, 3.0  # the effects' size over the noise's; the second, if the first ends at an edge
_ROUNDING = 1e-3  # of a log-likelihood
_NEAR_ZERO = 0.1  # in the folded chart


def surface_of(space: Space, integral: Integral, prior: "LogPrior | None") -> Surface:
    edges = space.edges

    def height(point: Array) -> float:
        if edges.why and edges.forbids(space.family_point(point)):
            return -np.inf
        value = integral.value(*space.arguments(point))
        return value if prior is None else value + prior.value(point)

    def coef_slope(point: Array) -> Array:
        slope = space.coef_slope(integral, point)
        return slope if prior is None else slope + prior.coef_slope(point)

    return Surface(height, space.design.layout.mean.stop, coef_slope)


class LogPrior:
    """PyMC's, of the parameters alone."""

    def __init__(self, target: Target, space: Space, jacobian: bool) -> None:
        self.target, self.space, self.jacobian = target, space, jacobian
        self.density, layout = target.density.without_effects(), space.design.layout
        start = space.start(1.0)
        moved = [self._point(start + step) for step in np.eye(len(start))[layout.mean]]
        self.moves = (np.reshape(moved, (-1, len(start))) - self._point(start))[
            :, : layout.rest.stop
        ]

    def _point(self, point: Array) -> Array:
        return self.target.point(self.space.values(point))

    def value(self, point: Array) -> float:
        return log_prior(self.density, self._point(point), self.jacobian)

    def coef_slope(self, point: Array) -> Array:
        """In the coefficients' steps."""
        gradient = prior_slope(self.density, self._point(point), self.jacobian)
        return self.moves @ gradient[: self.moves.shape[1]]


def log_prior(density: Density, stated: Array, jacobian: bool) -> float:
    """At a point without effects, whose sds may be zero."""
    groups = density.layout.groups
    value = density.log_prior(_finite(density.layout, stated), jacobian)
    if not jacobian:  # the MAP is a peak in the correlations, and not in the partial ones
        logits = stated[len(stated) - len(groups.cors) :]
        value += 2 * groups.jacobian_powers @ np.log(np.cosh(logits / 2))
    return value


def prior_slope(density: Density, stated: Array, jacobian: bool) -> Array:
    """That of `log_prior`, but for the correlations."""
    return density.prior_gradient(_finite(density.layout, stated), jacobian)[1]


def _finite(layout: Layout, stated: Array) -> Array:
    held = stated.copy()
    held[layout.vanishing] = np.fmax(stated[layout.vanishing], LEAST_LOG_SD)
    return held


def by_find_map(surface: Surface, point: Array, here: Quadratic, basis: Array) -> Array:
    step = search(surface.value_and_gradient, point, here.value, here.gradient, basis)
    # Its line search gives up where the first trial lands on a cliff, and may then return any point.
    if step.any() and surface.value(point + step) > here.value - _ROUNDING:
        return point + step
    return newton_move(surface, point, here, basis)


def find_peak(target: Target, integral: Integral, with_priors: bool) -> Peak:
    design, layout = target.design, target.design.layout
    space = Space(design, target.frame, Folded(design) if with_priors else Triangles(design))

    def summit_from(point: Array, space: Space = space, target: Target = target) -> Summit:
        def has_left(point: Array) -> bool:
            return space.edges.crossed(space.family_point(point)) is not None

        prior = LogPrior(target, space, jacobian=False) if with_priors else None
        surface = surface_of(space, integral, prior)
        summit = climb(surface, point, by_find_map, leaves=has_left)
        return _with_zeros(summit, surface, layout) if with_priors else summit

    best = summit_from(space.start(_STARTS[0]))
    if (
        space.at_edge(best.point)[: layout.variances.start + layout.groups.width].any()
        or not best.converged
    ):
        start = space.start(_STARTS[1])
        if with_priors:  # which can make a small peak at zero, on the way to a higher one
            found = summit_from(start, target=target.with_prior(_with_flat_sds(target))).point
            start = np.where(space.at_edge(found), start, found)
        other = summit_from(start)
        best = best.or_higher(other) if best.converged else other
    if design.has_off_centre_slopes:
        best = best.or_higher(summit_from(space.start(_STARTS[0], centred=True)))
    if with_priors and design.has_off_centre_slopes and not best.converged:
        whitened = replace(space, chart=Triangles(design))  # in which a ridge is wide enough
        other = summit_from(whitened.start(_STARTS[0], centred=True), whitened)
        if best.or_higher(other) is other:
            space, best = whitened, other
    peak = space.peak(best, integral)
    return _holding_variances(peak, best, space) if design.encoding.is_least_squares else peak


def _with_zeros(summit: Summit, surface: Surface, layout: Layout) -> Summit:
    """Under a prior that is level at zero, a peak there is so flat that the search stops short."""
    for sd in [*layout.vanishing, *layout.variances.start + np.arange(layout.groups.width)]:
        at_zero = np.where(np.arange(len(summit.point)) == sd, 0.0, summit.point)
        if abs(summit.point[sd]) < _NEAR_ZERO and surface.value(at_zero) > summit.value - 1e-8:
            summit = replace(summit, point=at_zero)
    return summit


def _with_flat_sds(target: Target) -> PriorArrays:
    prior, width = target.prior, target.layout.groups.width
    flat = {each.name: Flat() for each in target.layout.others if each.can_vanish}
    return replace(
        prior,
        parameters=prior.parameters | flat,
        variances=(Flat(),) * width + prior.variances[width:],
    )


def _holding_variances(peak: Peak, summit: Summit, space: Space) -> Peak:
    """In a linear model, the coefficients' expected information involves nothing else."""
    layout = space.design.layout
    whitener = whitening(summit.curvature[layout.coef, layout.coef])
    if whitener is None:
        return peak
    others = peak.root[layout.coef.stop :]
    return replace(peak, root=block_diag(space.frame.basis @ whitener, others))
