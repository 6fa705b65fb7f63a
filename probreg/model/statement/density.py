"""The PyMC model's log prior and log-likelihood, as functions of a point.

The graph takes the data and the priors' numbers as inputs, so one serves every model of a family
with the same kinds of prior. Whatever is called only a few times runs as plain NumPy, with no
compiler; only NUTS, which needs many thousand gradients, is worth compiling with Numba.
"""

import functools
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from probreg import progress
from probreg.arrays import Array
from probreg.compat import graphs
from probreg.compat.pymc import numba_kernel, pm, pt, pytensor
from probreg.model.families.base import Likelihood
from probreg.model.layout import Layout
from probreg.model.names import (
    GLOBAL,
    LOCAL,
    PARTIALS,
    SLAB,
    STANDARD,
    curve_sd_name,
    free_name,
    sd_name,
)
from probreg.model.priors.arrays import PriorArrays
from probreg.model.statement.generative import Beliefs, Data, declare, response, state
from probreg.model.statement.once import once
from probreg.numerics.effect_layout import Groups
from probreg.numerics.rows import Block

ValueAndGradient = tuple[float, Array]
LogDensity = Callable[[Array], ValueAndGradient]


@dataclass(frozen=True)
class Graph:
    point: Any
    beliefs: list[Any]  # the symbols that `Density.belief_values` fills
    data: list[Any]  # those that `Density.data_values` fills
    prior: Any
    prior_with_jacobian: Any
    likelihood: Any


@dataclass(frozen=True)
class Density:
    """A point holds the coefficients, their prior's own scales, the rest, and the standard effects."""

    family: Likelihood
    layout: Layout
    prior: PriorArrays

    @property
    def size(self) -> int:
        own = self.prior.own_parameters + len(self.prior.smoothing)
        return self.layout.size + own + self.layout.groups.size

    def without_effects(self) -> "Density":
        """For the prior of the parameters alone."""
        terms = tuple(replace(term, levels=0) for term in self.layout.groups.terms)
        return replace(self, layout=replace(self.layout, groups=Groups(terms)))

    def log_prior(self, point: Array, jacobian: bool) -> float:
        return float(self._prior(point, jacobian, with_gradient=False)[0])

    def prior_gradient(self, point: Array, jacobian: bool) -> ValueAndGradient:
        value, gradient = self._prior(point, jacobian, with_gradient=True)
        return float(value), gradient

    def _prior(self, point: Array, jacobian: bool, with_gradient: bool) -> list[Any]:
        def build(graph: Graph) -> graphs.Function:
            outputs = [graph.prior_with_jacobian if jacobian else graph.prior]
            if with_gradient:
                outputs.append(graphs.gradient(outputs[0], graph.point))
            return graphs.interpret([graph.point, *graph.beliefs], outputs)

        return self._once(("prior", jacobian, with_gradient), build)(point, *self.belief_values)

    def log_priors(self, points: Array) -> Array:
        """Of each point, with the Jacobian."""

        def build(graph: Graph) -> graphs.Function:
            points = pt.dmatrix("points")
            each = pytensor.graph.vectorize_graph(graph.prior_with_jacobian, {graph.point: points})
            return graphs.interpret([points, *graph.beliefs], [each])

        return self._once("priors", build)(points, *self.belief_values)[0]

    def prior_curvature(self, point: Array, along: Array, jacobian: bool) -> Array:
        """Minus the log prior's Hessian, times a vector."""

        def build(graph: Graph) -> graphs.Function:
            along = pt.dvector("along")
            slope = graphs.gradient(
                graph.prior_with_jacobian if jacobian else graph.prior, graph.point
            )
            outputs = [-graphs.gradient(pt.dot(slope, along), graph.point)]
            return graphs.interpret([graph.point, along, *graph.beliefs], outputs)

        return self._once(("curvature", jacobian), build)(point, along, *self.belief_values)[0]

    def log_likelihood(self, point: Array, block: Block) -> float:
        return float(self._likelihood(point, block, with_gradient=False)[0])

    def likelihood_gradient(self, point: Array, block: Block) -> ValueAndGradient:
        value, gradient = self._likelihood(point, block, with_gradient=True)
        return float(value), gradient

    def _likelihood(self, point: Array, block: Block, with_gradient: bool) -> list[Any]:
        def build(graph: Graph) -> graphs.Function:
            outputs = [graph.likelihood]
            if with_gradient:
                outputs.append(graphs.gradient(graph.likelihood, graph.point))
            return graphs.interpret([graph.point, *graph.beliefs, *graph.data], outputs)

        function = self._once(("likelihood", with_gradient), build, block.has_weight)
        return function(point, *self.belief_values, *self.data_values(block))

    def compiled(self, block: Block) -> LogDensity:
        """The log posterior, with the Jacobian, in machine code."""
        # With a weight even where the rows have none, so that a family compiles only once.
        prepare, kernel = self._once("compiled", _compile, self.family.weight_option is not None)
        # Numba would compile again for each other layout of the arrays.
        fixed = [
            np.array(a, order="C") for a in prepare(*self.belief_values, *self.data_values(block))
        ]
        origin = np.zeros(self.size)
        once((self._structure(True), "warm"), lambda: kernel(origin, *fixed))
        return lambda point: kernel(point, *fixed)

    @functools.cached_property
    def _beliefs(self) -> Beliefs:
        return Beliefs.of(self.prior, self.layout.groups)

    @functools.cached_property
    def belief_values(self) -> list[Array]:
        return [*map(np.asarray, self._beliefs.inputs)]

    def data_values(self, block: Block) -> list[Array]:
        values = [
            block.X[:, self.layout.used],
            block.y,
            block.offset,
            block.frequency,
            block.weight,
        ]
        values += map(block.design_of, self.layout.designs)
        values += [block.known[name] for name in self.family.known]
        if self.layout.groups:
            values += [self.layout.groups.places(block.levels), block.slopes]
        return values

    @functools.cached_property
    def _kinds(self) -> tuple[Any, ...]:
        widths = tuple(term.width for term in self.layout.groups.terms)
        return tuple(each.kind for each in self._beliefs.priors), widths, tuple(self.layout.designs)

    def _structure(self, weighted: bool) -> Hashable:
        return self.family.key, self._kinds, weighted

    def _once(self, name: Hashable, build: Callable[[Graph], Any], weighted: bool = False) -> Any:
        structure = self._structure(weighted)
        return once(
            (structure, name), lambda: build(once(structure, lambda: self._graph(weighted)))
        )

    def _graph(self, weighted: bool) -> Graph:
        layout, beliefs, point = self.layout, self._beliefs.symbolic(), pt.dvector("point")
        X, (y, offset, frequency, weight) = pt.dmatrix("X"), pt.dvectors("y", "o", "f", "w")
        data = Data(
            X=X,
            further={name: pt.dmatrix(name) for name in layout.designs},
            known={name: pt.dvector(name) for name in self.family.known},
            offset=offset if layout.levels is None else None,
            weight=weight if weighted else None,
            places=pt.lmatrix("places"),
            slopes=pt.dmatrix("slopes"),
        )
        with pm.Model(model=None) as model:
            eta, parameters = state(layout, declare(layout, beliefs), data)
        each = _logp(self.family, y, eta, data.weight, parameters)
        (likelihood,) = model.replace_rvs_by_values([pt.sum(frequency * each)])
        densities = [
            graphs.without_checks(model.logp(jacobian=False)),
            graphs.without_checks(model.logp()),
            graphs.impossible_outside(likelihood),
        ]
        values = {
            model.rvs_to_values[model[n]]: v for n, v in _parts(layout, beliefs, point).items()
        }
        of_groups = [data.places, data.slopes] if layout.groups else []
        return Graph(
            point,
            beliefs.inputs,
            [
                X,
                y,
                offset,
                frequency,
                weight,
                *data.further.values(),
                *data.known.values(),
                *of_groups,
            ],
            *pytensor.graph.graph_replace(densities, values, strict=False),
        )


def _logp(family: Likelihood, y: Any, eta: Any, weight: Any, parameters: dict[str, Any]) -> Any:
    """On stand-ins, or PyMC would take the priors for a part of a censored distribution."""
    stand_ins = {variable: variable.type() for variable in (eta, *parameters.values())}
    given = {name: stand_ins[variable] for name, variable in parameters.items()}
    distribution = response(family, stand_ins[eta], weight, given)
    each = graphs.stable_logp(distribution, y.astype(distribution.dtype))
    return pytensor.graph.graph_replace(each, {v: k for k, v in stand_ins.items()}, strict=False)


def _parts(layout: Layout, beliefs: Beliefs, point: Any) -> dict[str, Any]:
    """Each free variable's part of a point, for any number of coefficients and effects."""
    groups = layout.groups
    parts = {f"theta_{name}": point[place] for name, place in beliefs.places.items()}
    if "horseshoe" in beliefs.places:
        own, count = point[beliefs.order.shape[0] :], beliefs.places["horseshoe"].shape[0]
        parts |= {GLOBAL: own[0], SLAB: own[1], LOCAL: own[2:][:count]}
    count = beliefs.order.shape[0]
    parts |= {curve_sd_name(j): point[count + j] for j in range(len(beliefs.smoothing))}
    if groups:
        end = point.shape[0] - beliefs.kinds.shape[0]
        point, parts[STANDARD] = point[:end], point[end:]

    def entries(start: int, count: int) -> Any:
        return pt.specify_shape(point[start - layout.size :][:count], count)

    for parameter, place in layout.blocks.items():
        if parameter.labels is None:
            parts[free_name(parameter)] = point[place.start - layout.size]
        else:
            parts[free_name(parameter)] = entries(place.start, len(parameter.names))
    first_sd = layout.variances.start
    parts |= {sd_name(j): point[first_sd + j - layout.size] for j in range(groups.width)}
    if groups.cors:
        parts[PARTIALS] = entries(first_sd + groups.width, len(groups.cors))
    return parts


def _compile(graph: Graph) -> tuple[graphs.Function, Callable[..., Any]]:
    """A function for all that the data and the priors fix, and one of that and the point."""
    progress.notice(
        "Compiling the model for NUTS. The first time on a machine takes up to half a minute; "
        "after that it loads from a cache."
    )
    total = graph.prior_with_jacobian + graph.likelihood
    gradient = pytensor.grad(total, graph.point, disconnected_inputs="ignore")
    outputs, given = [total, gradient], [*graph.beliefs, *graph.data]
    # Such as the log factorial of each count, which would cost more than all the rest.
    costly = graphs.independent_of(outputs, graph.point, given)
    stand_ins = {array: array.type() for array in costly}
    outputs = pytensor.graph.clone_replace(outputs, stand_ins)
    inputs = [graph.point, *given, *stand_ins.values()]
    # With fast math, fresh and cached code round differently, so a seed would not repeat exactly.
    with pytensor.config.change_flags(numba__fastmath=False):
        function = pytensor.function(inputs, outputs, mode="NUMBA", on_unused_input="ignore")
    return graphs.interpret(given, [*given, *costly]), numba_kernel(function)
