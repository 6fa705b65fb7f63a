"""Measures of a posterior as a whole: the variance that it explains, and its debt to the prior."""

import numpy as np
import pandas as pd

from probreg.analysis import loo, sensitivity
from probreg.analysis.quantities import SUMMARY
from probreg.analysis.scales import Scale
from probreg.arrays import Array
from probreg.design.rows import Block
from probreg.distributions import frozen
from probreg.errors import OptionError, check_share
from probreg.generative.arrays import in_layout
from probreg.layout import REAL
from probreg.results.answer import SampledAnswer


def r2(answer: SampledAnswer, level: float) -> pd.Series:
    check_share("level", level)
    family, draws, design = answer.family, answer.uncertainty, answer.source.training("r2()")
    if family.has_levels:
        raise OptionError("Levels have no variance to explain. Use score().")
    centre = draws.mean(Scale(family), design.first_rows).mean()  # so that no digits cancel

    def sums(block: Block) -> tuple[Array, ...]:
        means, people = draws.means(Scale(family), block), block.people
        if family.has_event:
            noise = means * (1 - means)
        elif family.normal_noise:
            noise = draws.parameters["sigma"] ** 2 / block.weight[:, None]
        else:
            noise = (block.y[:, None] - means) ** 2
        return (
            people.sum(),
            people @ (means - centre),
            people @ (means - centre) ** 2,
            people @ noise,
        )

    count, total, squares, noise = design.rows.reduce(sums, size=draws.block_rows)
    explained = np.maximum(squares - total**2 / count, 0) / (count - 1)
    shares = explained / (explained + noise / count)
    return pd.Series(draws.summarise(shares, level, REAL), SUMMARY, name="r2")


def log_priors(answer: SampledAnswer) -> Array:
    """Chains by draws by parameters; zero where the prior is flat."""
    if answer.latent:
        raise OptionError("A horseshoe has no one density to scale. Sample with another expected=.")
    assert answer.priors is not None
    values = answer.at_anchor()
    for j, prior in enumerate(in_layout(answer.priors, answer.layout)):
        density = frozen(prior)
        values[..., j] = 0.0 if density is None else density.logpdf(values[..., j])
    layout, cors = answer.layout, slice(answer.layout.size - len(answer.layout.groups.cors), None)
    if layout.groups.cors:  # up to a constant, each pair's share of the LKJ density
        etas = np.array([prior.eta for prior in in_layout(answer.priors, layout)[cors]])
        values[..., cors] = (etas - 1) * np.log1p(
            -(layout.groups.partials(answer.chains[..., cors]) ** 2)
        )
    return values


def power_scaling(answer: SampledAnswer) -> pd.DataFrame:
    answer = answer.with_all_effects()
    family, draws, rows = (
        answer.family,
        answer.uncertainty,
        answer.source.training("sensitivity()").rows,
    )
    prior = log_priors(answer).sum(axis=2).ravel()
    likelihood = rows.reduce(
        lambda block: block.frequency @ loo.log_likelihood(family, draws, block),
        size=draws.block_rows,
    )
    table = pd.DataFrame(
        {
            "prior": sensitivity.sensitivity(draws.draws, prior),
            "likelihood": sensitivity.sensitivity(draws.draws, likelihood),
        },
        pd.Index(answer.layout.names, name="term"),
    )
    return table.assign(diagnosis=[*map(sensitivity.diagnosis, table.prior, table.likelihood)])
