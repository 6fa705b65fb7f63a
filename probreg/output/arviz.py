"""A posterior in ArviZ's container."""

from typing import Any

import numpy as np

from probreg.arrays import Array
from probreg.bayes.default_priors import with_curves, with_horseshoe
from probreg.data.columns.table import Table
from probreg.data.formula.derivatives import is_step, rate
from probreg.data.formula.expressions import column_name, inside_out
from probreg.errors import PriorError, listing, warn
from probreg.inference import group_effects
from probreg.inference.answer import SampledAnswer
from probreg.inference.appraisal import log_priors
from probreg.inference.loo import pointwise
from probreg.inference.loo.scores import refuse_pooled
from probreg.inference.replication import check_against_pymc, check_size, simulate
from probreg.model.names import EFFECTS, coordinates, free_name
from probreg.model.priors.arrays import PriorArrays, in_layout
from probreg.model.priors.distributions import Flat
from probreg.seeds import generator, settle_seed

Variables = dict[str, Array]


def to_arviz(
    answer: SampledAnswer,
    *,
    log_likelihood: bool,
    predictive: bool,
    seed: Any,
    log_prior: bool,
    prior: bool,
    free_variables: bool,
) -> Any:
    from probreg.compat.arviz import from_groups

    answer, seed = answer.with_all_effects(), answer.seed if seed is None else seed
    variables = _variables(answer)
    groups = {
        "posterior": variables if free_variables else {n: variables[n] for n in _reported(answer)},
        "sample_stats": {name: values.copy() for name, values in answer.statistics.items()},
    }
    if prior:
        groups["prior"] = _from_prior(answer, list(groups["posterior"]), settle_seed(seed))
    if log_prior:
        each, layout = log_priors(answer), answer.layout
        groups["log_prior"] = {"coef": each[..., layout.coef], **layout.split(each)[1]}
        groups["log_prior"] |= {p.name: each[..., at] for p, at in layout.group_blocks.items()}
    if log_likelihood or predictive:
        groups |= _of_rows(answer, log_likelihood, predictive, seed)
    coords, dims = coordinates(answer.layout)
    if answer.layout.groups:
        coords["effect"] = answer.encoding.effect_labels
    return from_groups(groups, coords, dims)


def _reported(answer: SampledAnswer) -> list[str]:
    effects = [EFFECTS] if answer.layout.groups else []
    return ["coef", *(each.name for each in answer.layout.all_blocks), *effects]


def _variables(answer: SampledAnswer) -> Variables:
    """The reported parameters, and the free variables of the plain model."""
    layout, chains, centred = answer.layout, answer.chains.copy(), answer.at_anchor()
    variables = {"coef": chains[..., layout.coef], **layout.split(chains)[1]}
    assert answer.priors is not None
    for name, places in PriorArrays.of(answer.priors, layout, answer.anchor).groups.items():
        if len(places) and name != "wiggle":  # which are among the latent ones
            variables[f"theta_{name}"] = centred[..., places]
    for parameter, place in layout.blocks.items():
        variables.setdefault(free_name(parameter), centred[..., place])
    if layout.groups:
        variables |= group_effects.variables(answer)
    return variables | {name: values.copy() for name, values in answer.latent.items()}


def _from_prior(answer: SampledAnswer, names: list[str], seed: int) -> Variables:
    """One chain, with as many draws as the posterior has."""
    from probreg.compat.pymc import draw, quietly
    from probreg.model.statement.plain import prior_model

    layout, priors = answer.layout, answer.priors
    assert priors is not None
    each = in_layout(priors, layout)
    if flat := [name for name, prior in zip(layout.names, each) if isinstance(prior, Flat)]:
        raise PriorError(
            f"A flat prior cannot be drawn from. Give {listing(flat)} a proper one, or leave out "
            "prior=True."
        )
    arrays = PriorArrays.of(priors, layout, answer.anchor)
    if arrays.smoothing:
        arrays = with_curves(arrays, answer.source.training("A smooth's prior"))
    if arrays.own_parameters:
        arrays = with_horseshoe(arrays, priors, answer.source.training("A horseshoe's prior"))
    with quietly():
        model = prior_model(layout, arrays)
    values = draw([model[name] for name in names], answer.uncertainty.count, seed)
    return {name: drawn[None] for name, drawn in zip(names, values)}


def _of_rows(
    answer: SampledAnswer, log_likelihood: bool, predictive: bool, seed: Any
) -> dict[str, Variables]:
    if log_likelihood:
        refuse_pooled(answer, "A row's log-likelihood")
    table, block = answer.source.training("to_arviz()").whole("to_arviz()")
    check_size(answer, answer.source.nobs)
    check_against_pymc(answer)
    repeats = np.repeat(np.arange(len(block)), block.frequency.astype(int))
    block, shape = block[repeats], (*answer.chains.shape[:2], len(repeats))
    groups = {"observed_data": {"y": block.y.astype(int if answer.family.discrete else float)}}
    if log_likelihood:
        values = pointwise.log_likelihood(answer.family, answer.uncertainty, block)
        values = values + _log_jacobian(answer, table)[repeats, None]
        groups["log_likelihood"] = {"y": values.T.reshape(shape)}
    if predictive:
        values = simulate(answer, block, generator(seed))
        groups["posterior_predictive"] = {"y": values.T.reshape(shape)}
    return groups


def _log_jacobian(answer: SampledAnswer, table: Table) -> Array:
    """What turns the density of a transformed response, such as log(y), into its column's."""
    encoding, none = answer.encoding, np.zeros(len(table))
    response, outcomes = encoding.formula.response, encoding.formula.outcomes
    if answer.family.discrete or column_name(response) is not None:
        return none
    if len(outcomes) == 1 and not any(map(is_step, inside_out(response))):
        rates = rate(response, table, encoding.state, outcomes[0], np.ones(len(table))).ravel()
        if np.isfinite(rates).all() and (np.all(rates > 0) or np.all(rates < 0)):
            return np.log(np.abs(rates))
    warn(
        f"The log-likelihood is that of {encoding.response}, which is no smooth, one-to-one "
        "function of a single column at every row. In az.compare, set it only beside models of "
        "that same response."
    )
    return none
