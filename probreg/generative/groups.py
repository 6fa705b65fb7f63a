"""The group terms in PyMC: standard normal effects, scaled by their sds and correlations."""

import functools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from probreg.arrays import Array
from probreg.compat import graphs
from probreg.compat.pymc import pm, pt, pytensor
from probreg.design.rows import Block
from probreg.distributions import Prior
from probreg.generative.density import Density, Graph
from probreg.generative.model import Stated
from probreg.generative.names import PARTIALS, STANDARD, sd_name
from probreg.groups import Groups, cholesky_entries
from probreg.ranges import POSITIVE


def beta_shapes(groups: Groups, priors: Sequence[Any]) -> Array:
    """Under LKJ priors, the partial correlations are independent betas with these shapes."""
    return np.array([prior.eta for prior in priors[groups.width :]]) + groups.jacobian_powers


def declare_root(groups: Groups, sds: list[Stated], shapes: Any) -> Any:
    """State the variances in the current ``pm.Model``, and give their covariance's root."""
    scales = [stated.declare(sd_name(j), POSITIVE) for j, stated in enumerate(sds)]
    partials = []
    if groups.cors:
        shares = pm.Beta(PARTIALS, shapes, shapes, shape=len(groups.cors))
        partials = [2 * shares[j] - 1 for j in range(len(groups.cors))]
    entries = [[pt.zeros((), dtype=scales[0].dtype)] * groups.width for _ in scales]
    for at in groups.placed:
        first = at.columns.start
        for (row, column), entry in cholesky_entries(at.term, partials[at.cors]).items():
            entries[first + row][first + column] = scales[first + row] * entry
    return pt.stack([entry for row in entries for entry in row]).reshape((groups.width,) * 2)


def declare_effects(groups: Groups, root: Any, kinds: Any, **shape: Any) -> Any:
    """`kinds` is the slopes' column of each effect."""
    standard, positions = pm.Normal(STANDARD, **shape), pt.arange(kinds.shape[0])
    effects = pt.diag(root)[kinds] * standard
    for back in range(1, max(term.width for term in groups.terms)):
        # Past the start of its own level, an effect meets only zeros of the root.
        band = pt.concatenate([pt.zeros(back, dtype=root.dtype), pt.diag(root, -back)])
        effects += band[kinds] * standard[positions - back]
    return effects


def group_eta(effects: Any, places: Any, slopes: Any) -> Any:
    return pt.sum(slopes * effects[places.ravel()].reshape(slopes.shape), axis=1)


@dataclass(frozen=True)
class GroupDensity(Density):
    """Its `layout` has no groups. A point goes on with the variances, and the standard effects."""

    groups: Groups
    variances: tuple[Prior, ...]

    @property
    def size(self) -> int:
        return self.layout.size + len(self.variances) + self.groups.size

    def without_effects(self) -> "GroupDensity":
        """For the prior of the parameters alone."""
        terms = tuple(replace(term, levels=0) for term in self.groups.terms)
        return replace(self, groups=Groups(terms))

    @functools.cached_property
    def _sds(self) -> list[Stated]:
        return [Stated.of(prior) for prior in self.variances[: self.groups.width]]

    @functools.cached_property
    def belief_values(self) -> list[Array]:
        own = [np.asarray(argument) for stated in self._sds for argument in stated.arguments]
        shapes = beta_shapes(self.groups, self.variances).astype(np.float64)
        fixed = Density(self.family, self.layout, self.prior)
        return [*fixed.belief_values, *own, shapes, self.groups.kinds]

    def data_values(self, block: Block) -> list[Array]:
        return [*super().data_values(block), self.groups.places(block.levels), block.slopes]

    def _structure(self, weighted: bool) -> Hashable:
        widths = tuple(term.width for term in self.groups.terms)
        kinds = tuple(stated.kind.__name__ for stated in self._sds)
        return super()._structure(weighted), widths, kinds

    def _graph(self, weighted: bool) -> Graph:
        groups, fixed = self.groups, super()._graph(weighted)
        sds = [Stated(each.kind, [pt.dscalar() for _ in each.arguments]) for each in self._sds]
        shapes, kinds, places, slopes = pt.dvector(), pt.lvector(), pt.lmatrix(), pt.dmatrix()
        with pm.Model(model=None) as model:
            root = declare_root(groups, sds, shapes)
            effects = declare_effects(groups, root, kinds, shape=(kinds.shape[0],))
        (eta,) = model.replace_rvs_by_values([group_eta(effects, places, slopes)])

        point = pt.dvector("point")
        start = point.shape[0] - kinds.shape[0] - len(self.variances)
        own, count = point[start:], len(groups.cors)
        parts = {sd_name(j): own[j] for j in range(groups.width)}
        parts[STANDARD] = own[len(self.variances) :]
        if count:
            parts[PARTIALS] = pt.specify_shape(own[groups.width :][:count], count)
        values = {model.rvs_to_values[model[name]]: part for name, part in parts.items()}
        priors = [graphs.without_checks(model.logp(jacobian=with_it)) for with_it in (False, True)]
        *priors, eta = pytensor.graph.graph_replace([*priors, eta], values, strict=False)

        X, y, offset, *weights = fixed.data
        given = offset.type()
        prior, with_jacobian, likelihood = pytensor.graph.graph_replace(
            [fixed.prior, fixed.prior_with_jacobian, fixed.likelihood],
            {fixed.point: point[:start], offset: given + eta},
            strict=False,
        )
        return Graph(
            point=point,
            beliefs=[*fixed.beliefs, *(a for each in sds for a in each.arguments), shapes, kinds],
            data=[X, y, given, *weights, places, slopes],
            prior=prior + priors[0],
            prior_with_jacobian=with_jacobian + priors[1],
            likelihood=likelihood,
        )
