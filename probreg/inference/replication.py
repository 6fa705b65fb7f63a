"""Answers under every draw of a posterior."""

from typing import Any

import numpy as np
import pandas as pd

from probreg import limits
from probreg.arrays import Array
from probreg.errors import DataError, OptionError
from probreg.inference import by_rows
from probreg.inference.answer import Answer, SampledAnswer
from probreg.inference.predictions import Asked, entries, scale_for
from probreg.inference.survival import as_recorded
from probreg.numerics.rows import Block
from probreg.seeds import generator


def check_against_pymc(answer: SampledAnswer) -> None:
    """Before the family's twin scores or simulates the training rows."""
    from probreg.bayes.self_check import check_twin

    if answer.source.design is not None:
        fixed = answer.source.design.fixed
        check_twin(fixed, answer.uncertainty.some_draws(2)[:, : fixed.layout.size])


def predict_draws(answer: SampledAnswer, new: Any, asked: Asked, seed: Any) -> pd.DataFrame:
    kind, (scale, options) = asked.kind, scale_for(answer, *asked)
    if seed is not None and kind != "observation" and not answer.layout.groups:
        raise OptionError("Only kind='observation' is random. Leave out seed=.")
    table, draws = answer.source.every_row(new, "predict_draws()", *options), answer.uncertainty
    labels, count = entries(answer, kind), draws.count
    check_size(answer, len(table))
    rng = generator(answer.seed if seed is None else seed)

    def each(block: Block) -> Array:
        if kind == "observation":
            return scale.observation(simulate(answer, block, rng))
        return draws.means(scale, block, rng)

    values = by_rows.for_each_row(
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


def simulate(answer: SampledAnswer, block: Block, rng: np.random.Generator) -> Array:
    etas, parameters = answer.uncertainty.by_draw(block, rng)
    return answer.family.simulate(rng, etas, block.weight[:, None], **parameters)


def check_size(answer: SampledAnswer, rows: int) -> None:
    draws, levels = answer.uncertainty.count, len(answer.family.levels)
    if draws * rows * max(levels, 1) > limits.CELLS:
        sizes = f"{rows:,} rows by {draws:,} draws" + (f" by {levels} levels" if levels else "")
        raise DataError(
            f"{sizes} is over the limit of {limits.CELLS:,} numbers. "
            "Use fewer rows, or predict() and loo(), which work in blocks."
        )


def totals_of_copies(answer: Answer, block: Block, count: int, rng: np.random.Generator) -> Array:
    """Data sets by rows: the sum of the simulated responses of each row's copies, as recorded."""
    family, (etas, parameters) = answer.family, answer.uncertainty.some_etas(block, count)
    if family.pools_trials:
        return family.simulate(rng, etas, block.people[:, None], **parameters).T
    replicas = family.simulate(rng, etas, block.weight[:, None], **parameters).T
    replicas = as_recorded(block, replicas, rng)[0]
    if "frequencies" not in block.extras:
        return replicas
    means: Array
    if answer.source.censoring is not None:  # whose recorded values have no mean in closed form
        means = replicas.mean(axis=0)
    elif family.has_levels:
        means = (family.mean(etas, **parameters) @ np.arange(len(family.levels))).T
    else:
        means = family.mean(etas, **parameters).T * block.extras.get("trials", 1.0)
    # The copies have noises of their own.
    return block.counted(means) + (replicas - means) * np.sqrt(block.frequency)
