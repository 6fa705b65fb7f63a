"""What a fit says about rows: predictions, classes, residuals and scores."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from probreg.arrays import Array
from probreg.compat.dask import without_rows
from probreg.data.columns.table import Table
from probreg.errors import OptionError, check_choice, warn
from probreg.inference import by_rows, scores
from probreg.inference.answer import Answer, SampledAnswer
from probreg.inference.checks.observations import doubt_observations
from probreg.inference.completions import each_completion, in_gaps, pool_intervals
from probreg.inference.follow_up import doubt_follow_up
from probreg.inference.scores import Fitted
from probreg.inference.uncertainty.scales import Scale, choose_scale
from probreg.numerics.quantiles import critical

_COLUMNS = ["estimate", "lower", "upper"]


def scale_for(
    answer: Answer, kind: str, back_transform: bool, parameter: str | None = None
) -> tuple[Scale, tuple[str, ...]]:
    """The scale of a kind of prediction, and the options whose columns it reads."""
    check_choice("kind", kind, ("mean", "link", "observation"))
    if parameter is not None and kind == "observation":
        raise OptionError(f"{parameter} is not observed. Leave out kind='observation'.")
    scale = choose_scale(answer.encoding, kind == "link", back_transform, parameter)
    if scale.log is not None and isinstance(answer, SampledAnswer):
        # The mean in y's units grows as exp(sigma**2), so sigma's far tail can decide it.
        growth = (scale.log.rate * _least_certain_sigma(answer)) ** 2
        weights = np.exp(growth - growth.max())
        if weights.mean() ** 2 < 0.2 * np.mean(weights**2) or np.var(growth) > 1:
            warn(
                "Sigma is so uncertain that a few draws decide the back-transformed mean. Rely "
                "on the interval and not the estimate, or give sigma a tighter prior."
            )
    weight = answer.family.weight_option
    needs_weight = kind == "observation" or scale.log is not None
    options: tuple[str, ...] = (weight,) if weight and needs_weight else ()
    if kind == "observation" and answer.source.censoring is None:  # which a prediction leaves out
        options += tuple(answer.family.known.values())
    return scale, options


def _least_certain_sigma(answer: SampledAnswer) -> Array:
    """Its draws; where it has a formula, those of one of the first training rows."""
    kept, design = answer.uncertainty.kept, answer.source.design
    if "sigma" in kept.constants or design is None:
        return kept.constants.get("sigma", np.ones(1))
    by_row = kept.parameters(design.first_rows)["sigma"]
    return by_row[np.var(by_row**2, axis=1).argmax()]


def entries(answer: Answer, kind: str) -> list[Any] | None:
    """The labels of one row's several predictions; None if it has one."""
    if kind == "link":
        return None if answer.layout.levels is None else list(answer.layout.levels)
    return list(answer.family.levels) if answer.family.has_levels and kind == "mean" else None


class Asked(NamedTuple):
    """What is to be predicted."""

    kind: str
    back_transform: bool
    parameter: str | None


def predict(answer: Answer, new: Any, asked: Asked, level: float) -> pd.DataFrame:
    found = _predict(answer, new, asked, level)
    if asked.kind == "observation":
        doubt_observations(answer)
    return found


def _predict(answer: Answer, new: Any, asked: Asked, level: float) -> pd.DataFrame:
    kind, (scale, options) = asked.kind, scale_for(answer, *asked)
    uncertainty, noisy, labels = answer.uncertainty, kind == "observation", entries(answer, kind)
    if noisy and answer.family.has_levels:
        raise OptionError(
            "An observation of this model is a level, which has no interval. kind='mean' gives "
            "each level's probability, and classify() the likeliest."
        )
    if not noisy:
        uncertainty.doubt_level(level)
    table = answer.source.every_row(new, "predict()", *options)
    doubt_follow_up(answer, scale, table)

    def predicted(fit: Answer, rows: Table) -> Array:
        return by_rows.for_each_row(
            fit.encoding,
            rows,
            options,
            lambda block: fit.uncertainty.predict(scale, block, level, noisy),
            shape=(3,) if labels is None else (len(labels), 3),
            size=fit.uncertainty.block_rows,
            training=new is None,
        )

    values = predicted(answer, table)
    if new is None and (gaps := in_gaps(answer, predicted)) is not None:
        values[gaps.rows] = pool_intervals(gaps.values, float(critical(level, np.inf)))
        if noisy and answer.family.discrete:
            values[gaps.rows, 1:] = values[gaps.rows, 1:].round()
    if labels is None:
        return pd.DataFrame(values, table.index, _COLUMNS)
    columns = pd.MultiIndex.from_product([_COLUMNS, labels], names=[None, "level"])
    return pd.DataFrame(
        values.swapaxes(1, 2).reshape(len(table), len(columns)), table.index, columns
    )


def predict_lazily(answer: Answer, new: Any, asked: Asked, level: float) -> Any:
    light = replace(answer, source=answer.source.without_rows())
    each = partial(_predict, light, asked=asked, level=level)
    if asked.kind == "observation":
        doubt_observations(answer)
    return new.map_partitions(each, meta=each(without_rows(new)))


def classify(answer: Answer, new: Any, threshold: float) -> pd.Series:
    family, table = answer.family, answer.source.every_row(new, "classify()")

    def chances(fit: Answer, rows: Table) -> Array:
        return by_rows.for_each_row(
            fit.encoding,
            rows,
            (),
            lambda block: fit.uncertainty.mean(Scale(family), block),
            shape=(len(family.levels),) if family.levels else (),
            size=fit.uncertainty.block_rows,
            training=new is None,
        )

    chance = chances(answer, table)
    if new is None and (gaps := in_gaps(answer, chances)) is not None:
        chance[gaps.rows] = gaps.values.mean(axis=0)
    return by_rows.labelled(answer.kind, table, answer.kind.classify(chance, threshold), chance)


def residuals(answer: Answer, new: Any, kind: str) -> pd.Series | pd.DataFrame:
    return _mean_of([_residuals(each, new, kind) for each in each_completion(answer, new)])


def _mean_of(each: list[Any]) -> Any:
    return sum(each[1:], each[0]) / len(each)


def _residuals(answer: Answer, new: Any, kind: str) -> pd.Series | pd.DataFrame:
    check_choice("kind", kind, ("response", "pearson", "deviance"))
    table = observed(answer, new, "residuals()", weighted=kind != "response", averaged=False)
    rows, further = fitted(answer, table), answer.layout.further
    if further and kind == "deviance":
        raise OptionError("With further formulas there is no deviance. Use kind='pearson'.")
    values = scores.residuals(answer.family, rows, kind)
    if (
        further or rows.block.known
    ) and kind == "pearson":  # the rows have no one sigma to be measured in
        values = values / np.sqrt(answer.family.variance_unit(**rows.parameters))
    if answer.family.has_levels:
        return pd.DataFrame(values, table.index, pd.Index(answer.family.levels, name="level"))
    return pd.Series(values, table.index, name="residual")


def score(answer: Answer, new: Any, back_transform: bool) -> pd.Series:
    return _mean_of([_score(each, new, back_transform) for each in each_completion(answer, new)])


def _score(answer: Answer, new: Any, back_transform: bool) -> pd.Series:
    if back_transform and answer.source.censoring is not None:
        raise OptionError(
            "A censored model is scored by its likelihood. Leave out back_transform=True."
        )
    scale, _ = scale_for(answer, "mean", back_transform)
    table = observed(answer, new, "score()", weighted=back_transform, averaged=True)
    rows = fitted(answer, table, scale)
    block = replace(rows.block, y=scale.observation(rows.block.y))
    return pd.Series(scores.scores(answer.kind, block, rows.mean), name="score")


def observed(answer: Answer, new: Any, need: str, weighted: bool, averaged: bool) -> Table:
    """Complete rows with their responses."""
    options = ("trials", "precisions") if weighted else ("trials",)
    return answer.source.complete_rows(new, need, *options, response=True, averaged=averaged)


def fitted(answer: Answer, table: Table, scale: Scale | None = None) -> Fitted:
    encoding, uncertainty = answer.encoding, answer.uncertainty
    block = encoding.block(table, *encoding.options, response=True)
    scale = scale or Scale(answer.family)
    means = by_rows.in_blocks(block, lambda b: uncertainty.mean(scale, b), uncertainty.block_rows)
    parameters = uncertainty.estimate.parameters(block)
    eta = uncertainty.eta(block)
    if answer.source.censoring is not None:  # whose rows only the likelihood can score
        each = partial(uncertainty.log_density, answer.family)
        block = block.with_extras(
            log_density=by_rows.in_blocks(block, each, uncertainty.block_rows)
        )
    return Fitted(block=block, mean=means, eta=eta, parameters=parameters)
