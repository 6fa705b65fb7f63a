"""What a report says of the posterior's debt to its priors."""

from dataclasses import dataclass, field

import pandas as pd

from probreg.analysis.sensitivity import THRESHOLD, sensitivity
from probreg.results import appraisal
from probreg.results.answer import SampledAnswer

_MOST_CELLS = 100_000_000  # of rows by draws, to score the likelihood


@dataclass(frozen=True)
class Section:
    words: str
    rows: list[list[str]] = field(default_factory=list)  # a parameter, its measure and the cause


def section(answer: SampledAnswer) -> Section:
    if answer.latent:
        return Section(
            "A horseshoe's pull is not measured here. Sample with another expected= to see it."
        )
    draws, design = answer.uncertainty.draws, answer.source.design
    to_prior = sensitivity(draws, appraisal.log_priors(answer).sum(axis=2).ravel())
    moved = pd.Series(to_prior, answer.layout.names)
    moved = moved[moved >= THRESHOLD]
    if moved.empty:
        return Section(
            "The data decide: making the priors a little stronger or weaker barely moves any "
            f"parameter. The largest sensitivity is {to_prior.max():.3f}, and {THRESHOLD} would matter."
        )
    causes = pd.Series("the prior matters", moved.index)
    if design is not None and design.totals.rows * len(draws) <= _MOST_CELLS:
        causes = appraisal.power_scaling(answer).diagnosis
    return Section(
        "Making the priors a little stronger or weaker moves these parameters: their sensitivity "
        f"is {THRESHOLD} or more. Check that their priors are what you believe.",
        [[str(name), f"{size:.2f}", causes[str(name)]] for name, size in moved.items()],
    )
