"""ArviZ 0.x and ArviZ 1.x: the container, and PSIS."""

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from probreg.arrays import Array
from probreg.compat.quiet import importing

with importing():
    import arviz as az

OLD = az.__version__.startswith("0.")

if TYPE_CHECKING:
    import xarray

    InferenceData: TypeAlias = az.InferenceData | xarray.DataTree  # under 0.x, and under 1.x


def from_groups(
    groups: dict[str, dict[str, Array]], coords: dict[str, Any], dims: dict[str, list[str]]
) -> Any:
    """An InferenceData under ArviZ 0.x, and a DataTree under 1.x."""
    if OLD:
        return az.from_dict(**groups, coords=coords, dims=dims)
    return az.from_dict(groups, coords=coords, dims=dims, sample_dims=["chain", "draw"])


def psis(loglik: Array, r_eff: float) -> tuple[Array, Array]:
    """Smoothed, normalised leave-one-out log-weights for rows by draws, and each row's Pareto k."""
    with np.errstate(all="ignore"):
        if OLD:
            return az.psislw(-loglik, reff=r_eff)
        from arviz_stats.base import array_stats

        return array_stats.psislw(loglik, r_eff=r_eff)  # this one negates for itself
