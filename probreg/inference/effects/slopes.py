"""The summed derivative of the rows' means, given the derivative of their design."""

from dataclasses import replace

import numpy as np

from probreg.arrays import Array
from probreg.inference.uncertainty.base import Uncertainty
from probreg.inference.uncertainty.scales import Scale
from probreg.numerics.rows import Block

_STEP = 1e-4  # of eta's unit
_PLAUSIBLE = 16  # draws that size the step


def total_slope(uncertainty: Uncertainty, scale: Scale, block: Block, rates: Block) -> Array:
    """As a quantity, with each row counting its frequency."""
    if scale.is_eta:
        return uncertainty.total(scale, rates, block.frequency)
    # Along the design's tangent only the link bends, so a small move of eta is always safe.
    speed = np.zeros(len(block))
    if scale.parameter is None:
        speed += _largest(_plausible_etas(uncertainty, rates)) / _unit(uncertainty, scale, block)
    layout, sizes = uncertainty.layout, np.abs(uncertainty.values) + np.nan_to_num(uncertainty.se)
    for name, each in zip(layout.designs, layout.further):
        speed += np.abs(rates.design_of(name)) @ sizes[each.coef]
    for name in rates.known:
        speed += 1 / (np.std(block.known[name]) or 1.0)
    if "precisions" in rates.extras:
        speed += 1 / block.weight
    step = np.divide(_STEP, speed, out=np.zeros(len(block)), where=speed > 0)
    weight = block.frequency * speed / (2 * _STEP)
    # In one block, so that both ends are averaged over groups by the same rule.
    ends = _moved(block, rates, step).join(_moved(block, rates, -step))
    return uncertainty.total(scale, ends, np.append(weight, -weight))


def _plausible_etas(uncertainty: Uncertainty, block: Block) -> Array:
    """The estimate's comes first, since a fit without errors has no other."""
    etas = uncertainty.some_etas(block, _PLAUSIBLE)[0]
    return np.concatenate([uncertainty.eta(block)[:, None], etas], axis=1)


def _largest(etas: Array) -> Array:
    return np.nanmax(np.abs(etas).reshape(len(etas), -1), axis=1)


def _unit(uncertainty: Uncertainty, scale: Scale, block: Block) -> float:
    """A change in eta over which the link bends. That of a user's own may be of any size."""
    if scale.family.has_twin:
        return 1.0
    etas = _plausible_etas(uncertainty, block)
    return float(np.nanmedian(np.abs(etas - np.nanmedian(etas)))) or 1.0


def _moved(block: Block, rates: Block, step: Array) -> Block:
    moved = {
        name: block.extras[name] + (rate.T * step).T
        for name, rate in rates.extras.items()
        if name not in ("levels", "absorbed")
    }
    return replace(block, X=block.X + rates.X * step[:, None]).with_extras(**moved)
