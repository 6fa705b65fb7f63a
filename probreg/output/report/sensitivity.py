"""What a report says of the posterior's debt to its priors."""

import math
from dataclasses import dataclass, field

from probreg.inference import appraisal
from probreg.inference.answer import SampledAnswer
from probreg.inference.sensitivity import BOTH, CONFLICT, DATA, PRIOR, THRESHOLD
from probreg.output.report.naming import Naming, joined

_MOST_NAMED = 6


@dataclass(frozen=True)
class Section:
    words: str
    rows: list[list[str]] = field(default_factory=list)  # name, sensitivity, width and diagnosis
    of_prior: set[str] = field(default_factory=set)  # the parameters that `threat` names
    threat: str = ""


def section(answer: SampledAnswer, naming: Naming, moved: set[str]) -> Section:
    """`moved` are the parameters that a comparison saw the priors move."""
    if answer.latent:
        return Section(
            "A horseshoe's pull is not measured here. Sample with another expected= to see it."
        )
    table = appraisal.debt_to_priors(answer)
    table.loc[table.index.isin(moved) & (table.diagnosis == DATA), "diagnosis"] = BOTH
    owing = table[table.diagnosis != DATA]
    if owing.empty:
        return Section(
            "The data decide: each posterior is much narrower than its prior, and making the "
            "priors a little stronger or weaker barely moves it. The largest sensitivity is "
            f"{table.prior.max():.3f}, and {THRESHOLD} would matter."
        )
    decided, opposed = (list(table.index[table.diagnosis == each]) for each in (PRIOR, CONFLICT))
    threats = []
    if decided:
        names = joined(map(naming.parameters.__getitem__, decided), _MOST_NAMED)
        threats.append(f"The data say less than the prior does about {names}.")
    if opposed:
        names = joined(map(naming.parameters.__getitem__, opposed), _MOST_NAMED)
        threats.append(f"The data pull {names} far from what the prior expects.")
    return Section(
        words=(
            f"These parameters owe something to the priors. A sensitivity of {THRESHOLD} or more "
            "means that slightly stronger or weaker priors would move one. Its width is that of "
            "its posterior over that of its own prior: near 100%, the data added little. Check "
            "that the priors are what you believe."
        ),
        rows=[
            [naming.parameters[name], f"{prior:.2f}", _percent(width), diagnosis]
            for name, prior, diagnosis, width in owing.itertuples()
        ],
        of_prior={*decided, *opposed},
        threat=" ".join(threats),
    )


def _percent(width: float) -> str:
    if math.isnan(width):
        return "flat prior"
    return f"{width:.0%}" if width >= 0.01 else "under 1%"
