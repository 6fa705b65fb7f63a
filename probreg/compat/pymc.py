"""PyMC 5 and PyMC 6."""

import functools
import warnings
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from probreg.arrays import Array
from probreg.compat.quiet import importing, quietly

with importing():
    import pymc as pm
    import pytensor
    import pytensor.tensor as pt

__all__ = ["find_map", "numba_kernel", "pm", "pt", "pytensor", "quietly"]

_AS_WRITTEN = pytensor.compile.Mode(linker="py", optimizer=None)


class _Evaluate(pytensor.graph.Op):
    """A density's value and gradient, and the point: a function, so find_MAP need not compile it."""

    itypes, otypes = [pt.dvector], [pt.dscalar, pt.dvector, pt.dvector]

    def __init__(self, density: Callable[[Array], tuple[float, Array]]) -> None:
        self.density = density
        self.last: tuple[bytes, Any] = (b"", None)

    def connection_pattern(self, node: Any) -> list[list[bool]]:
        return [[False] * 3]  # constants, as far as differentiation goes

    def perform(self, node: Any, inputs: Any, output_storage: Any) -> None:
        # PyMC 5 asks for the value and the gradient separately.
        if inputs[0].tobytes() != self.last[0]:
            self.last = inputs[0].tobytes(), self.density(inputs[0])
        for storage, value in zip(output_storage, (*self.last[1], inputs[0])):
            storage[0] = np.array(value, dtype=np.float64)


def find_map(density: Callable[[Array], tuple[float, Array]], size: int, gtol: float) -> Array:
    """Maximise a log-density with ``pm.find_MAP``, starting from zero."""
    options = {"ftol": 0.0, "gtol": gtol, "maxfun": 4000, "maxcor": 30}
    with quietly(), pytensor.config.change_flags(mode=_AS_WRITTEN, cxx="", floatX="float64"):
        with pm.Model(model=None) as model:
            z = pm.Flat("z", shape=size)
            value, gradient, held = _Evaluate(density)(z)
            # The second term is zero, and hands the known gradient to automatic differentiation.
            pm.Potential("log_density", value + pt.dot(gradient, z - held))
        if pm.__version__.startswith("5."):
            point, raw = pm.find_MAP(
                model=model, progressbar=False, return_raw=True, options=options
            )
            if raw is None:  # it swallows Ctrl-C, and returns the point that it had reached
                raise KeyboardInterrupt
            return point["z"]
        _load_optimisers()
        # An InferenceData would load ArviZ and Matplotlib, which takes longer than most searches.
        warnings.filterwarnings("ignore", "`find_MAP` will return an `InferenceData`")
        return pm.find_MAP(
            model=model, progressbar=False, jitter=False, return_inferencedata=False, **options
        )["z"]


@functools.cache
def _load_optimisers() -> None:
    """PyMC 6 leaves them to its first search."""
    with importing():
        import_module("better_optimize")


def draw(variables: list[Any], draws: int, seed: int) -> list[Array]:
    """Forward draws from a model, with a leading axis even for one draw."""
    with quietly(), pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        values = pm.draw(variables, draws, random_seed=seed)
    return [value[None] for value in values] if draws == 1 else values


def numba_kernel(function: Any) -> Callable[..., Any]:
    """The Numba code inside a PyTensor function. It keeps no state, so threads can share it."""
    return function.vm.jit_fn


def is_distribution(value: Any) -> bool:
    op = getattr(getattr(value, "owner", None), "op", None)
    return isinstance(op, pt.random.op.RandomVariable | pm.SymbolicRandomVariable)


def distribution_name(distribution: Any) -> str:
    """As PyMC prints it."""
    return distribution.owner.op._print_name[0]


def _is_count_without_zero(distribution: Any) -> bool:
    base = getattr(distribution.owner.op, "base_rv_op", None)
    if not isinstance(base, pt.random.basic.PoissonRV | pt.random.basic.NegBinomialRV):
        return False
    bounds = [getattr(bound, "data", None) for bound in distribution.owner.inputs[-2:]]
    return bounds == [1, np.inf]


def distribution_mean(distribution: Any) -> Any:
    """Raises NotImplementedError where PyMC knows none."""
    from pymc.distributions.moments.means import mean

    op, inputs = distribution.owner.op, distribution.owner.inputs
    if type(op).__name__ == "_HurdleRV":
        *_, weights, _, nonzero = inputs
        return weights[..., 1] * distribution_mean(nonzero)
    if _is_count_without_zero(distribution):
        count = op.base_rv_op.make_node(*inputs[:-2]).default_output()
        return distribution_mean(count) / -pt.expm1(pm.logp(count, 0, warn_rvs=False))
    try:
        return mean(distribution)
    except pm.exceptions.UndefinedMomentException as error:
        raise NotImplementedError from error


def resized(distribution: Any, size: Any) -> Any:
    """As a ``CustomDist`` asks for it: `size` may be PyTensor's None."""
    if isinstance(size.type, pt.type_other.NoneTypeT):
        return distribution
    return pm.distributions.shape_utils.change_dist_size(distribution, size)
