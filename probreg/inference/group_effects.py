"""What a fit says of its groups: their effects, and their shares of the variance."""

import itertools
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from probreg.arrays import Array
from probreg.errors import DataError, OptionError, check_share
from probreg.inference.answer import Answer, PointAnswer, SampledAnswer
from probreg.inference.uncertainty.base import Uncertainty
from probreg.inference.uncertainty.quantities import SUMMARY
from probreg.model.layout import Parameters
from probreg.model.names import EFFECTS, PARTIALS, STANDARD, sd_name
from probreg.model.predictors import Predictors
from probreg.model.ranges import SHARE
from probreg.numerics.rows import Block

RESIDUAL = "residual"
# The squared cosine of two columns. One whose mean is three sds has it with the intercept.
_PARALLEL = 0.9


def _grouped(answer: Answer, need: str) -> Uncertainty:
    if not answer.layout.groups:
        raise OptionError(f"{need} needs a group term in the formula, such as (1 | g).")
    return answer.uncertainty


def effect_index(answer: Answer) -> pd.MultiIndex:
    groups: list[str] = []
    levels: list[Any] = []
    columns: list[str] = []
    for term in answer.layout.groups.terms:
        names = answer.encoding.groupings[term.group].names
        groups += [term.group] * (term.levels * term.width)
        levels += [name for name in names for _ in term.columns]
        columns += term.columns * term.levels
    return pd.MultiIndex.from_arrays([groups, levels, columns], names=["group", "level", "term"])


def group_effects(answer: Answer, level: float) -> pd.DataFrame:
    check_share("level", level)
    uncertainty = _grouped(answer, "group_effects()")
    uncertainty.doubt_level(level)
    table = pd.DataFrame(uncertainty.effect_summary(level), effect_index(answer), SUMMARY)
    if isinstance(answer, SampledAnswer) and answer.effects is not None:
        table = table.assign(**vars(answer.effects.diagnostics))
    return _in_sorted_levels(table)


def _in_sorted_levels(table: pd.DataFrame) -> pd.DataFrame:
    """With labels ranked as they come, pandas finds a level without a warning about sorting."""
    index: Any = table.index
    codes, levels = zip(*(pd.factorize(index.get_level_values(j)) for j in range(index.nlevels)))
    ranked = pd.MultiIndex(levels=levels, codes=codes, names=index.names)
    return table.set_axis(ranked).iloc[np.lexsort(codes[::-1])]


def variance_shares(answer: Answer, level: float) -> pd.DataFrame:
    check_share("level", level)
    uncertainty, layout = _grouped(answer, "variance_shares()"), answer.layout
    averages, groups = answer.source.averages, layout.groups
    assert averages is not None
    if (inverse_precision := averages.inverse_precision) is None:
        raise DataError(
            "variance_shares() needs the precisions, and release 0.1.0 saved this fit without "
            "them. Fit the model again."
        )
    names = list(answer.encoding.groupings)
    members = np.equal.outer([groups.terms[t].group for t in groups.owners], names)

    def variances(*parameters: Array) -> Array:
        """Of each grouping, on average over the rows, and then of the residual."""
        values = np.zeros((len(parameters[0]), layout.size))
        values[:, layout.mean.stop :] = np.transpose(parameters)
        noise = _mean_noise(
            answer, Predictors(layout, values), averages.response, inverse_precision
        )
        each = np.sum(groups.covariance(values[:, layout.variances]) * averages.slope_squares, -1)
        return np.column_stack([each @ members, np.broadcast_to(noise, len(values))])

    parameters = [uncertainty.parameter(j) for j in range(layout.mean.stop, layout.size)]
    rows = []
    for j in range(len(names) + 1):

        def share(*given: Array, j: int = j) -> Array:
            found = variances(*given)
            return found[:, j] / found.sum(axis=1)

        with np.errstate(all="ignore"):
            rows.append(uncertainty.summarise(uncertainty.apply(share, *parameters), level, SHARE))
    table = pd.DataFrame(rows, pd.Index([*names, RESIDUAL], name="group"), SUMMARY)
    table.loc[~np.isfinite(logit(table.estimate)), ["se", "lower", "upper"]] = np.nan
    return table


def doubt_shares(answer: Answer) -> str | None:
    """Effects that are taken as independent cannot cancel, as those of an uncentred slope must."""
    groups, averages = answer.layout.groups, answer.source.averages
    assert averages is not None
    squares = np.array(averages.slope_squares)
    for one, other in itertools.combinations(groups.placed, 2):
        sizes = np.outer(np.diag(squares)[one.columns], np.diag(squares)[other.columns])
        is_parallel = np.any(squares[one.columns, other.columns] ** 2 > _PARALLEL * sizes)
        if one.term.group == other.term.group and is_parallel:
            return (
                f"A slope that varies by {one.term.group!r} is far from zero, and has no correlation "
                "with the intercept, which can inflate that share of the variance. Centre it in "
                "the group term, with center()."
            )
    return None


def _mean_noise(
    answer: Answer, given: Predictors, response: float, inverse_precision: float
) -> Any:
    """The variance that an observation adds on eta's scale, on average over the rows."""

    def noise(parameters: Parameters) -> Any:
        if (found := answer.family.noise_on_eta(response, **parameters)) is None:
            raise OptionError(
                f"The family {answer.family.name!r} has no known variance on eta's scale. Compare "
                "the sds in parameters."
            )
        return found

    def total(block: Block) -> Any:
        each = np.broadcast_to(noise(given.parameters(block)), (len(block), len(given.values)))
        return block.frequency / block.weight @ each

    if not answer.layout.further:
        return noise(given.constants) * inverse_precision
    rows = answer.source.training("variance_shares() with further formulas").rows
    return rows.reduce(total, size=answer.uncertainty.block_rows) / answer.source.nobs


def check_restrictions(answer: PointAnswer, gaps: Array) -> None:
    """Wald's test needs a normal estimate, which an sd of zero cannot have."""
    for name in answer.layout.groups.sds:
        sd = answer.wald.parameter(answer.layout.names.index(name))
        if any(np.allclose(gap, sign * sd, atol=0) for gap in gaps for sign in (1, -1)):
            raise OptionError(
                f"Zero is the edge of the range of {name}, where Wald's test fails. Fit the model "
                "without that effect too, and use pr.anova(small, big)."
            )


def variables(answer: SampledAnswer) -> dict[str, Array]:
    """For ArviZ: the variances and effects, and the free variables of the plain model."""
    assert answer.effects is not None
    layout, groups, chains = answer.layout, answer.layout.groups, answer.chains
    found = {block.name: chains[..., place].copy() for block, place in layout.group_blocks.items()}
    found |= {sd_name(j): found["group_sd"][..., j].copy() for j in range(groups.width)}
    if groups.cors:
        found[PARTIALS] = (groups.partials(found["group_cor"]) + 1) / 2
    effects, root = (
        np.moveaxis(answer.effects.values, 0, -1),
        groups.root(chains[..., layout.variances]),
    )
    return found | {EFFECTS: effects.copy(), STANDARD: groups.scaled(np.linalg.inv(root), effects)}
