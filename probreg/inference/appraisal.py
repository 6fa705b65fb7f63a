"""Measures of a posterior as a whole: the variance that it explains, and its debt to the prior."""

from typing import Any

import numpy as np
import pandas as pd

from probreg.arrays import Array
from probreg.errors import OptionError, check_share
from probreg.inference import sensitivity
from probreg.inference.answer import SampledAnswer
from probreg.inference.completions import each_completion, in_turn
from probreg.inference.loo import pointwise
from probreg.inference.uncertainty.quantities import SUMMARY
from probreg.inference.uncertainty.scales import Scale
from probreg.model.names import GLOBAL
from probreg.model.priors.arrays import in_layout
from probreg.model.priors.distributions import frozen
from probreg.model.ranges import REAL
from probreg.numerics.rows import Block


def r2(answer: SampledAnswer, level: float) -> pd.Series:
    check_share("level", level)
    shares = in_turn([*map(_explained, each_completion(answer))])
    return pd.Series(answer.uncertainty.summarise(shares, level, REAL), SUMMARY, name="r2")


def _explained(answer: SampledAnswer) -> Array:
    """Under each draw."""
    family, draws, design = answer.family, answer.uncertainty, answer.source.training("r2()")
    if family.has_levels:
        raise OptionError("Levels have no variance to explain. Use score().")
    centre = draws.mean(Scale(family), design.first_rows).mean()  # so that no digits cancel

    def sums(block: Block) -> tuple[Array, ...]:
        means, people = draws.means(Scale(family), block), block.people
        if family.has_event:
            noise = means * (1 - means)
        elif family.normal_noise or answer.source.censoring is not None:
            (etas, given), weight = draws.by_draw(block), block.weight[:, None]
            noise = family.variance(etas, weight, **given) * family.variance_unit(**given)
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
    return explained / (explained + noise / count)


def log_priors(answer: SampledAnswer) -> Array:
    """Chains by draws by parameters; zero where the prior is flat."""
    if GLOBAL in answer.latent:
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


def _marginal_priors(answer: SampledAnswer) -> list[Any]:
    """Each parameter's as a SciPy distribution, or None if it is flat."""
    from scipy import stats

    assert answer.priors is not None
    layout = answer.layout
    priors = dict(zip(layout.names, in_layout(answer.priors, layout)))
    found = {name: frozen(prior) for name, prior in priors.items()}
    for term in layout.groups.terms:
        for name in term.cors:
            shape = priors[name].eta - 1 + term.width / 2  # of one correlation under LKJ
            found[name] = stats.beta(shape, shape, loc=-1, scale=2)
    return list(found.values())


def debt_to_priors(answer: SampledAnswer) -> pd.DataFrame:
    """What needs no rows: ``prior``, ``diagnosis`` and ``width``."""
    answer = answer.with_all_effects()
    log_prior = log_priors(answer).sum(axis=2).ravel()
    to_prior = sensitivity.sensitivity(answer.uncertainty.draws, log_prior)
    anchored = answer.at_anchor().reshape(len(log_prior), -1)
    widths, surprises = np.transpose(
        [
            (np.nan, np.nan) if prior is None else sensitivity.against_prior(draws, prior)
            for draws, prior in zip(anchored.T, _marginal_priors(answer))
        ]
    )
    diagnoses = [*map(sensitivity.diagnosis, to_prior, widths, surprises)]
    return pd.DataFrame(
        {"prior": to_prior, "diagnosis": diagnoses, "width": widths},
        pd.Index(answer.layout.names, name="term"),
    ).iloc[_alone(answer)]


def _alone(answer: SampledAnswer) -> Array:
    """The parameters that mean something alone."""
    return np.r_[answer.layout.shown, answer.layout.coef.stop : answer.layout.size]


def power_scaling(answer: SampledAnswer) -> pd.DataFrame:
    answer.source.refuse_pooled(
        "sensitivity()", "it has no one likelihood. See report() for the priors' part."
    )
    answer = answer.with_all_effects()
    family, draws = answer.family, answer.uncertainty
    rows = answer.source.training("sensitivity()").rows
    table = debt_to_priors(answer)
    likelihood = rows.reduce(
        lambda block: block.frequency @ pointwise.log_likelihood(family, draws, block),
        size=draws.block_rows,
    )
    table.insert(
        1, "likelihood", sensitivity.sensitivity(draws.draws[:, _alone(answer)], likelihood)
    )
    return table
