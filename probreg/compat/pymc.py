"""PyMC 5 and PyMC 6."""

from collections.abc import Callable
from typing import Any

import numpy as np

from probreg.compat.quiet import quietly
from probreg.families import Array

with quietly():
    import pymc as pm
    import pytensor
    import pytensor.tensor as pt

__all__ = ["find_map", "pm", "pt", "pytensor", "quietly"]


class _Evaluate(pytensor.graph.Op):
    """A log-density that already exists as a function, so that find_MAP need not compile it."""

    itypes, otypes = [pt.dvector], [pt.dscalar, pt.dvector]  # noqa: RUF012

    def __init__(self, density: Callable[[Array], tuple[float, Array]]) -> None:
        self.density = density
        self.last: tuple[bytes, Any] = (b"", None)

    def perform(self, node: Any, inputs: Any, output_storage: Any) -> None:
        # PyMC 5 asks for the value and the gradient separately.
        if inputs[0].tobytes() != self.last[0]:
            self.last = inputs[0].tobytes(), self.density(inputs[0])
        for storage, value in zip(output_storage, self.last[1]):
            storage[0] = np.array(value, dtype=np.float64)


def find_map(density: Callable[[Array], tuple[float, Array]], size: int, gtol: float) -> Array:
    """Maximise a log-density with ``pm.find_MAP``, starting from zero."""
    options = {"ftol": 0.0, "gtol": gtol, "maxiter": 2000, "maxcor": 30}
    with quietly(), pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        with pm.Model(model=None) as model:
            z = pt.specify_shape(pm.Flat("z", shape=size), size)
            held = pytensor.gradient.disconnected_grad(z)
            value, gradient = _Evaluate(density)(pt.dvector().type.filter_variable(held))
            # The second term is zero, and hands the known gradient to automatic differentiation.
            pm.Potential("log_density", value + pt.dot(gradient, z - held))
        if pm.__version__.startswith("5."):
            point, raw = pm.find_MAP(
                model=model, progressbar=False, return_raw=True, options=options
            )
            if raw is None:  # it swallows Ctrl-C, and returns the point that it had reached
                raise KeyboardInterrupt
            return point["z"]
        return pm.find_MAP(
            model=model, progressbar=False, jitter=False, return_inferencedata=False, **options
        )["z"]


def draw(variables: list[Any], draws: int, seed: int) -> list[Array]:
    """Forward draws from a model, with a leading axis even for one draw."""
    with quietly(), pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        values = pm.draw(variables, draws, random_seed=seed)
    return [value[None] for value in values] if draws == 1 else values
