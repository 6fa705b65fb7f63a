"""The PyMC model as functions of a point: theta, then log sigma if there is one.

The graph takes the data and the priors as inputs, so one serves every model of a family with the
same kind of prior on sigma. Whatever is called only a few times runs as plain NumPy, with no
compiler; only NUTS, which needs many thousand gradients, is worth compiling with Numba.
"""

import functools
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from probreg import progress
from probreg.arrays import Array
from probreg.compat.pymc import numba_kernel, pm, pt, pytensor, quietly, without_checks
from probreg.design.rows import Block
from probreg.families import FAMILIES, Family
from probreg.generative.arrays import PriorArrays
from probreg.generative.model import Inputs, prior_inputs, regression

ValueAndGradient = tuple[float, Array]


@functools.cache
def _graph(family: str, noise: str) -> tuple[list[Any], dict[str, Any]]:
    shapes = [(2, None), (3, None), (None,), (None,), (2,), (None, None), *[(None,)] * 4]
    symbols = Inputs._make(
        pt.tensor(name, shape=shape, dtype="int64" if name == "order" else "float64")
        for name, shape in zip(Inputs._fields, shapes)
    )
    with pm.Model(model=None) as model:
        regression(FAMILIES[family], noise, symbols, constants=False)
    densities = {
        "prior": model.logp(model.free_RVs, jacobian=False),
        "prior_with_jacobian": model.logp(model.free_RVs),
        "likelihood": model.logp(model.observed_RVs),
    }
    point, places = pt.dvector("point"), [pt.lvector() for _ in range(3)]
    values = dict(zip(model.value_vars, [*(point[place] for place in places), point[-1]]))
    replaced = pytensor.graph.graph_replace([*densities.values()], values, strict=False)
    return [point, *places, *symbols], dict(zip(densities, without_checks(replaced)))


def _interpreted(family: str, noise: str, part: str, batched: bool) -> Callable[..., Any]:
    (point, *others), densities = _graph(family, noise)
    if batched:
        points = pt.dmatrix("points")
        point, outputs = points, pytensor.graph.vectorize_graph(densities[part], {point: points})
    else:
        outputs = [densities[part], pytensor.grad(densities[part], point)]
    mode = pytensor.compile.mode.Mode(linker="py", optimizer="merge")
    function = pytensor.function([point, *others], outputs, mode=mode, on_unused_input="ignore")
    function.trust_input = True
    lock = threading.Lock()  # the function keeps its intermediate values in shared storage

    def call(*arguments: Any) -> Any:
        with lock, np.errstate(all="ignore"):
            return function(*arguments)

    return call


def _compiled(family: str, noise: str) -> Callable[..., Any]:
    progress.notice(
        "Compiling the model for NUTS. The first time on a machine takes up to half a minute; "
        "after that it loads from a cache."
    )
    inputs, densities = _graph(family, noise)
    total = densities["prior_with_jacobian"] + densities["likelihood"]
    outputs = [total, pytensor.grad(total, inputs[0])]
    examples = [np.zeros([n or 1 for n in v.type.shape], v.dtype) + (v.ndim == 2) for v in inputs]
    # With fast math, fresh and cached code round differently, so a seed would not repeat exactly.
    with pytensor.config.change_flags(numba__fastmath=False):
        function = pytensor.function(inputs, outputs, mode="NUMBA", on_unused_input="ignore")
        jitted = numba_kernel(function)
        jitted(*examples)
    return jitted


_functions: dict[tuple[Any, ...], Callable[..., Any]] = {}


def _once(build: Callable[..., Any], *key: Any) -> Callable[..., Any]:
    if key not in _functions:
        with quietly():
            if key not in _functions:
                _functions[key] = build(*key)
    return _functions[key]


@dataclass(frozen=True)
class Density:
    family: Family
    noise: str
    arguments: tuple[Array, ...]  # those between the point and the data

    @classmethod
    def of(cls, family: Family, prior: PriorArrays) -> "Density":
        noise, inputs = prior_inputs(prior)
        places = np.split(
            np.argsort(inputs[3]), np.cumsum([inputs[0].shape[1], inputs[1].shape[1]])
        )
        return cls(family, noise, (*places, *inputs))

    def _call(self, part: str, at: Array, block: Block | None = None) -> Any:
        # The likelihood does not depend on sigma's prior, so one copy of it serves them all.
        noise = "flat" if part == "likelihood" else self.noise
        function = _once(_interpreted, self.family.name, noise, part, at.ndim == 2)
        return function(at, *self.arguments, *(_NO_DATA if block is None else vars(block).values()))

    def priors(self, points: Array) -> Array:
        """The log prior of each point, with the Jacobian of log sigma."""
        return self._call("prior_with_jacobian", points)

    def likelihoods(self, points: Array, block: Block) -> Array:
        """The log-likelihood of each point, without binomial coefficients."""
        return self._call("likelihood", points, block)

    def prior(self, point: Array) -> ValueAndGradient:
        """Without the Jacobian, as `find_MAP` wants it."""
        return tuple(self._call("prior", point))

    def likelihood(self, point: Array, block: Block) -> ValueAndGradient:
        return tuple(self._call("likelihood", point, block))

    def compiled(self, block: Block) -> Callable[[Array], ValueAndGradient]:
        """The log posterior, with the Jacobian, in machine code."""
        function = _once(_compiled, self.family.name, self.noise)
        # Numba would compile again for each other layout of the arrays.
        fixed = [np.array(a, order="C") for a in (*self.arguments, *vars(block).values())]
        return lambda point: function(point, *fixed)


_NO_DATA = (np.empty((0, 0)), *[np.empty(0)] * 4)
