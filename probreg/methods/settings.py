"""The checked settings of a run of MCMC."""

from dataclasses import dataclass
from typing import Any

from probreg import limits
from probreg.errors import OptionError, check_choice, check_whole
from probreg.seeds import settle_seed


@dataclass(frozen=True)
class Sampling:
    draws: int
    chains: int
    seed: int
    sampler: str

    @classmethod
    def checked(cls, draws: Any, chains: Any, seed: Any, sampler: Any, size: int) -> "Sampling":
        """`size` is the number of parameters."""
        check_whole("draws", draws, 10, limits.DRAWS)
        check_whole("chains", chains, 1, limits.CHAINS)
        check_choice("sampler", sampler, ("auto", "nuts"))
        if int(draws) * int(chains) * size > limits.DRAWN_VALUES:
            raise OptionError(
                f"{chains} chains of {draws:,} draws of {size:,} parameters is over the limit of "
                f"{limits.DRAWN_VALUES:,} values. Take fewer draws."
            )
        return cls(int(draws), int(chains), settle_seed(seed), sampler)
