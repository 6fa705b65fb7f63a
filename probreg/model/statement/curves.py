"""The prior of the curves' wiggles: normal, with an sd for each curve that has a prior of its own."""

from typing import Any

from probreg.compat.pymc import pm, pt

WIGGLES = "theta_wiggle"


def declare(sds: list[Any], curve_of: Any, resolution: Any) -> Any:
    """State the wiggles in the current ``pm.Model``."""
    sd = pt.stack(sds)[curve_of]
    unit = unit_of(sd, resolution)
    return unit * pm.Normal(WIGGLES, 0, sd / unit, shape=(curve_of.shape[0],))


def unit_of(sd: Any, resolution: Any) -> Any:
    """The sd while it is too small for the data to notice, so that NUTS meets no funnel."""
    return (sd**-2 + resolution**-2) ** -0.5
