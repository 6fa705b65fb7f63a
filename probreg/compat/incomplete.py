"""Derivatives of the incomplete beta and gamma functions, which truncation and censoring bring.

PyTensor finds those in the shape parameters by a loop, one number at a time, which it cannot
differentiate again.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from probreg.arrays import Array
from probreg.compat.pymc import pt, pytensor

_STEP = 1e-4  # of the change in a shape that matters


def _beta_density(a: Array, b: Array, x: Array) -> Array:
    return np.exp(special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) - special.betaln(a, b))


def _gamma_density(k: Array, x: Array) -> Array:
    return np.exp(special.xlogy(k - 1, x) - x - special.gammaln(k))


# Each function of the shapes and x, and then its first two derivatives in x.
_FUNCTIONS: dict[str, tuple[Callable[..., Array], ...]] = {
    "BetaInc": (
        special.betainc,
        _beta_density,
        lambda a, b, x: _beta_density(a, b, x) * ((a - 1) / x - (b - 1) / (1 - x)),
    ),
    "GammaInc": (
        special.gammainc,
        _gamma_density,
        lambda k, x: _gamma_density(k, x) * ((k - 1) / x - 1),
    ),
    "GammaIncC": (
        special.gammaincc,
        lambda k, x: -_gamma_density(k, x),
        lambda k, x: _gamma_density(k, x) * (1 - (k - 1) / x),
    ),
}


class Incomplete(pytensor.scalar.ScalarOp):
    """One of the functions, differentiated so many times in each argument. It is never compiled."""

    def __init__(self, function: str, orders: tuple[int, ...]) -> None:
        self.name, self.orders = function, orders

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Incomplete) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.name, self.orders))

    def make_node(self, *inputs: Any) -> Any:
        return pytensor.graph.Apply(self, inputs, [pytensor.scalar.float64()])

    def impl(self, *arguments: Array) -> Array:
        found = _differenced(_FUNCTIONS[self.name][self.orders[-1]], self.orders[:-1], arguments)
        # At an end of a range, as for a bound of infinity, the function is constant.
        return np.where(np.isfinite(found), found, 0.0) if any(self.orders) else found

    def pullback(self, inputs: Any, outputs: Any, gradients: Any) -> list[Any]:
        raised = (np.eye(len(inputs), dtype=int) + self.orders).tolist()
        return [gradients[0] * Incomplete(self.name, tuple(each))(*inputs) for each in raised]

    L_op = pullback  # its name before PyTensor 3


def _differenced(function: Callable[..., Array], orders: tuple[int, ...], arguments: Any) -> Array:
    if not any(orders):
        return function(*arguments)
    j = int(np.argmax(orders))
    fewer, shape = (*orders[:j], orders[j] - 1, *orders[j + 1 :]), arguments[j]
    step = _STEP * np.minimum(shape, np.sqrt(shape))
    up, down = (
        _differenced(function, fewer, (*arguments[:j], moved, *arguments[j + 1 :]))
        for moved in (shape + step, shape - step)
    )
    return (up - down) / (2 * step)


def differentiable(node: Any, inputs: list[Any]) -> Any:
    function = type(getattr(node.op, "scalar_op", None)).__name__
    if function not in _FUNCTIONS:
        return None
    return pt.elemwise.Elemwise(Incomplete(function, (0,) * len(inputs)))(*inputs)
