"""ArviZ 0.x and ArviZ 1.x: the container, and their rules for PSIS."""

import math
from typing import TYPE_CHECKING, Any, TypeAlias

from probreg.arrays import Array
from probreg.compat.quiet import importing

with importing():
    import arviz as az

OLD = az.__version__.startswith("0.")
TAIL_HAS_TIES = not OLD  # weights that equal the largest outside it

if TYPE_CHECKING:
    import xarray

    InferenceData: TypeAlias = az.InferenceData | xarray.DataTree  # under 0.x, and under 1.x


def from_groups(
    groups: dict[str, dict[str, Array]], coords: dict[str, Any], dims: dict[str, list[str]]
) -> Any:
    """An InferenceData under ArviZ 0.x, and a DataTree under 1.x."""
    if OLD:
        idata = az.from_dict(**groups, coords=coords, dims=dims)
        if "log_prior" in groups:  # which from_dict drops
            log_prior = az.dict_to_dataset(groups["log_prior"], coords=coords, dims=dims)
            idata.add_groups(log_prior=log_prior)
        return idata
    return az.from_dict(groups, coords=coords, dims=dims, sample_dims=["chain", "draw"])


def pareto_tail(draws: int, r_eff: float) -> int:
    """How many of the largest importance weights this ArviZ would smooth."""
    usual = 3 * math.sqrt(draws / r_eff)
    if OLD:
        return math.ceil(min(draws / 5, usual))
    return math.floor(usual if draws * r_eff > 225 else draws / 5)
