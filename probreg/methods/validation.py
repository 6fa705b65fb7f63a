"""Cross-validation. Each fold learns its own transforms, levels and default priors."""

import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from probreg.analysis.scores import scores
from probreg.arrays import Array
from probreg.design.design import Design, assemble, usable_rows
from probreg.design.learning import learn_encoding
from probreg.design.response import Labelling
from probreg.design.rows import Block
from probreg.errors import ProbregError, check_choice, check_whole, warn
from probreg.generative.priors import Priors
from probreg.methods import classical
from probreg.methods.problem import Problem
from probreg.methods.robust import Errors
from probreg.methods.settings import Sampling
from probreg.results.answer import Answer
from probreg.results.questions import fitted
from probreg.tables.parts import InMemory
from probreg.tables.table import Table

_JACKKNIFE_GROUPS = 40


def _method(problem: Problem, name: str | None, seed: int) -> Callable[[Problem], Answer]:
    if name is None and problem.stated == Priors():
        name = problem.classical_method
    name = name or "posterior"
    check_choice(
        "method", name, ("ols", "irls", "reml", "firth", "mle", "map", "posterior", "sample")
    )
    if name in ("ols", "irls"):
        return functools.partial(getattr(classical, name), errors=Errors())
    if name == "reml":
        return classical.reml
    if name == "firth":
        return classical.firth_estimate
    from probreg.methods import bayesian  # it brings PyMC

    sample = functools.partial(bayesian.sample, settings=Sampling(1000, 4, seed, "auto"))
    return {"mle": bayesian.mle, "map": bayesian.map_estimate}.get(name, sample)


def cross_validate(problem: Problem, name: str | None, folds: int, seed: int) -> pd.DataFrame:
    design, method, rng = problem.design, _method(problem, name, seed), np.random.default_rng(seed)
    table, block = design.whole("cross_validate()")
    check_whole("folds", folds, 2, design.totals.nobs)
    order = rng.permutation(len(block))
    if design.family.has_event or design.family.has_levels:  # so that each fold has each class
        order = order[np.argsort((block.y / block.weight)[order], kind="stable")]
    pieces, unseen = [], 0
    notes: list[str] = []
    for fold in range(folds):
        held = _dealt(block.frequency, order, folds, fold)
        try:
            answer = method(
                Problem(_relearned(design, table, block.frequency - held), problem.stated)
            )
            seen = answer.encoding.seen(table)
            unseen += held[~seen].sum()
            if (scored := seen & (held > 0)).any():
                rows = fitted(answer, table.keep(scored))
                pieces.append((rows.block.with_extras(frequencies=held[scored]), rows.mean))
        except ProbregError as error:
            error.args = (f"Without fold {fold + 1} of {folds}: {error}",)
            raise
        notes += answer.notes
    if notes:
        warn(f"The fit to some fold had a warning: {notes[0]}")
    if unseen:
        warn(
            f"{unseen:,.0f} row(s) have a level that no other fold has, and were not scored. Merge "
            "rare levels."
        )
    blocks, means = zip(*pieces)
    pooled = functools.reduce(Block.join, (replace(b, X=b.X[:, :0]) for b in blocks))
    return _with_errors(design, pooled, np.concatenate(means), rng)


def _dealt(frequency: Array, order: Array, hands: int, hand: int) -> Array:
    """How many of each row's observations one hand gets, when they are dealt round in turn."""
    reached = (np.append(0, np.cumsum(frequency[order])) + hand) // hands
    return np.diff(reached)[np.argsort(order)]


def _relearned(design: Design, table: Table, frequency: Array) -> Design:
    old = design.encoding
    if "frequencies" in old.options:
        table = table.with_numbers(old.options["frequencies"], frequency)
    rows = InMemory(usable_rows(table.keep(frequency > 0), old.options))
    labelling = Labelling(old.classes and old.classes.event, list(old.family.levels) or None)
    text = {name for name, column in table.columns.items() if column.labels is not None}
    encoding, _ = learn_encoding(old.family, old.formula, old.options, labelling, rows, text, rows)
    return assemble(encoding, rows, ())


def _with_errors(
    design: Design, block: Block, means: Array, rng: np.random.Generator
) -> pd.DataFrame:
    """The scores of all the held-out rows together, and a jackknife's errors."""

    def without(left_out: Array | float) -> dict[str, float]:
        frequency = block.frequency - left_out
        kept = frequency > 0
        return scores(design.family, block.with_extras(frequencies=frequency)[kept], means[kept])

    groups = _JACKKNIFE_GROUPS
    members = rng.multinomial(block.frequency.astype(int), np.full(groups, 1 / groups))
    each = pd.DataFrame(without(members[:, group]) for group in range(groups))
    table = {"estimate": pd.Series(without(0.0)), "se": each.std(ddof=0) * np.sqrt(groups - 1)}
    return pd.DataFrame(table).rename_axis("measure")
