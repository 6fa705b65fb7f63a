"""The regularised horseshoe (Piironen and Vehtari, 2017), a prior with parameters of its own.

A coefficient is normal around zero. Its sd is a global scale times a local one, both half-Cauchy,
capped by a slab that is the default prior with the tails of a t with four degrees of freedom.
"""

from typing import Any

from probreg.compat.pymc import pm
from probreg.model.names import GLOBAL, LOCAL, SLAB

_SLAB_NU = 4


def declare(size: Any, arguments: list[Any], noise: Any) -> Any:
    """State the prior in the current ``pm.Model``, and give the coefficients."""
    scales = {
        GLOBAL: pm.HalfCauchy(GLOBAL, 1),
        SLAB: pm.InverseGamma(SLAB, _SLAB_NU / 2, _SLAB_NU / 2),
        LOCAL: pm.HalfCauchy(LOCAL, 1, shape=(size,)),
    }
    unit, sd = unit_and_sd(scales, arguments, noise)
    return unit * pm.Normal("theta_horseshoe", 0, sd, shape=(size,))


def unit_and_sd(scales: dict[str, Any], arguments: list[Any], noise: Any) -> tuple[Any, Any]:
    """A coefficient's prior sd, as a unit times a number of units; for symbols or arrays.

    The unit is that sd while it is too small for the data to notice, and the data's own standard
    error beyond. The posterior's width in such units hardly changes, so NUTS meets no funnel.
    """
    slab, resolution, odds = arguments
    error = resolution * noise  # of a coefficient, in slabs
    wanted = odds * error * scales[GLOBAL] * scales[LOCAL]
    precision = wanted**-2 + 1 / scales[SLAB]
    return slab / (precision + error**-2) ** 0.5, (1 + error**-2 / precision) ** 0.5
