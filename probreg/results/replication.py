"""Answers under every draw of a posterior, as frames and in ArviZ's container."""

from typing import Any

import numpy as np
import pandas as pd

from probreg import limits
from probreg.analysis import loo, prediction
from probreg.arrays import Array
from probreg.design.rows import Block
from probreg.errors import DataError, OptionError
from probreg.generative.arrays import PriorArrays
from probreg.generative.names import coordinates, free_name
from probreg.results import multilevel
from probreg.results.answer import SampledAnswer
from probreg.results.appraisal import log_priors
from probreg.results.questions import entries, scale_for
from probreg.seeds import generator


def check_against_pymc(answer: SampledAnswer) -> None:
    """Before the family's twin scores or simulates the training rows."""
    from probreg.generative.checks import check_twin

    if answer.source.design is not None:
        fixed = answer.source.design.fixed
        check_twin(fixed, answer.uncertainty.some_draws(2)[:, : fixed.layout.size])


def to_arviz(
    answer: SampledAnswer, log_likelihood: bool, predictive: bool, seed: Any, log_prior: bool
) -> Any:
    from probreg.compat.arviz import from_groups

    answer = answer.with_all_effects()
    groups = {
        "posterior": _variables(answer),
        "sample_stats": {name: values.copy() for name, values in answer.statistics.items()},
    }
    if log_prior:
        each, layout = log_priors(answer), answer.layout
        groups["log_prior"] = {"coef": each[..., layout.coef], **layout.split(each)[1]}
        groups["log_prior"] |= {p.name: each[..., at] for p, at in layout.group_blocks.items()}
    if log_likelihood or predictive:
        block = answer.source.training("to_arviz()").whole("to_arviz()")[1]
        _check_size(answer, answer.source.nobs)
        check_against_pymc(answer)
        block = block[np.repeat(np.arange(len(block)), block.frequency.astype(int))]
        shape = (*answer.chains.shape[:2], len(block))
        groups["observed_data"] = {"y": block.y.astype(int if answer.family.discrete else float)}
        if log_likelihood:
            values = loo.log_likelihood(answer.family, answer.uncertainty, block)
            groups["log_likelihood"] = {"y": values.T.reshape(shape)}
        if predictive:
            values = _simulate(answer, block, generator(answer.seed if seed is None else seed))
            groups["posterior_predictive"] = {"y": values.T.reshape(shape)}
    return from_groups(groups, *coordinates(answer.layout))


def _variables(answer: SampledAnswer) -> dict[str, Array]:
    """The reported parameters, and the free variables of the plain model."""
    layout, chains, centred = answer.layout, answer.chains.copy(), answer.at_anchor()
    variables = {"coef": chains[..., layout.coef], **layout.split(chains)[1]}
    assert answer.priors is not None
    for name, places in PriorArrays.of(answer.priors, layout, answer.anchor).groups.items():
        if len(places):
            variables[f"theta_{name}"] = centred[..., places]
    for parameter, place in layout.blocks.items():
        variables.setdefault(free_name(parameter), centred[..., place])
    if layout.groups:
        variables |= multilevel.variables(answer)
    return variables | {name: values.copy() for name, values in answer.latent.items()}


def predict_draws(
    answer: SampledAnswer, new: Any, kind: str, seed: Any, back_transform: bool
) -> pd.DataFrame:
    scale, options = scale_for(answer, kind, back_transform)
    if seed is not None and kind != "observation" and not answer.layout.groups:
        raise OptionError("Only kind='observation' is random. Leave out seed=.")
    table, draws = answer.source.every_row(new, "predict_draws()", *options), answer.uncertainty
    labels, count = entries(answer, kind), len(draws.coefs)
    _check_size(answer, len(table))
    rng = generator(answer.seed if seed is None else seed)

    def each(block: Block) -> Array:
        if kind == "observation":
            return scale.observation(_simulate(answer, block, rng))
        return scale.mean(draws.etas(block, rng), block.weight[:, None], draws.parameters)

    values = prediction.for_each_row(
        answer.encoding,
        table,
        options,
        each,
        shape=(count,) if labels is None else (count, len(labels)),
        size=len(table) + 1,  # one block, since threads would race for `rng`
        training=new is None,
    )
    if labels is not None:
        columns = pd.MultiIndex.from_product(
            [labels, table.index.to_flat_index()], names=["level", None]
        )
        return pd.DataFrame(
            values.transpose(1, 2, 0).reshape(count, -1), columns=columns
        ).rename_axis("draw")
    frame = pd.DataFrame(values.T, columns=table.index, copy=False).rename_axis("draw")
    if kind == "observation" and answer.family.has_levels:
        return frame.map(lambda code: answer.family.levels[int(code)], na_action="ignore")
    return frame


def _simulate(answer: SampledAnswer, block: Block, rng: np.random.Generator) -> Array:
    draws = answer.uncertainty
    etas = draws.etas(block, rng)
    return answer.family.simulate(rng, etas, block.weight[:, None], **draws.parameters)


def _check_size(answer: SampledAnswer, rows: int) -> None:
    draws, levels = len(answer.uncertainty.coefs), len(answer.family.levels)
    if draws * rows * max(levels, 1) > limits.CELLS:
        sizes = f"{rows:,} rows by {draws:,} draws" + (f" by {levels} levels" if levels else "")
        raise DataError(
            f"{sizes} is over the limit of {limits.CELLS:,} numbers. "
            "Use fewer rows, or predict() and loo(), which work in blocks."
        )
