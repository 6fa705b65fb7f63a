"""Cross-validation. Each fold learns its own transforms, levels and default priors."""

import functools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from probreg.arrays import Array
from probreg.data.columns.spelling import spelled
from probreg.data.columns.table import Table
from probreg.data.design.design import Design, assemble
from probreg.data.design.labels import Labelling
from probreg.data.design.learning import learn_encoding
from probreg.data.design.options import usable_rows
from probreg.data.formula.expressions import columns
from probreg.errors import DataError, OptionError, ProbregError, check_whole, warn
from probreg.inference.predictions import fitted
from probreg.inference.scores import scores
from probreg.inference.source import Source
from probreg.methods.by_name import method_named
from probreg.methods.problem import Problem
from probreg.methods.robust import Errors
from probreg.model.priors.stated import Priors
from probreg.numerics.parts import InMemory
from probreg.numerics.rows import Block

_FOLDS, _JACKKNIFE_PARTS = 10, 40


def cross_validate(
    problem: Problem, name: str | None, folds: int | None, seed: int, by: str | None
) -> pd.DataFrame:
    if name is None and problem.stated == Priors():
        name = problem.classical_method
    design, method = problem.design, method_named(name or "posterior", seed, Errors())
    (table, block), rng = design.whole("cross_validate()"), np.random.default_rng(seed)
    groups = None if by is None else _groups(design, by)
    most = design.totals.nobs if groups is None else int(groups.max()) + 1
    folds = min(_FOLDS, most) if folds is None else folds
    check_whole("folds", folds, 2, most)
    if groups is None:
        each_fold = _by_rows(design, block, folds, rng)
    else:
        each_fold = _by_groups(groups, block, folds, rng)
    pieces, unseen = [], 0
    notes: list[str] = []
    for fold, held in enumerate(each_fold):
        try:
            answer = method(
                Problem(_relearned(design, table, block.frequency - held), problem.stated)
            )
            seen = answer.encoding.seen(table)
            unseen += held[~seen].sum()
            if (scored := seen & (held > 0)).any():
                rows = fitted(answer, table.keep(scored))
                counted = rows.block.with_extras(frequencies=held[scored])
                pieces.append((counted, rows.mean, np.flatnonzero(scored)))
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
    blocks, means, positions = zip(*pieces)
    pooled = functools.reduce(Block.join, (replace(b, X=b.X[:, :0]) for b in blocks))
    if groups is None:
        shares = np.full(_JACKKNIFE_PARTS, 1 / _JACKKNIFE_PARTS)
        parts = iter(rng.multinomial(pooled.frequency.astype(int), shares).T)
    else:
        parts = _by_groups(groups[np.concatenate(positions)], pooled, _JACKKNIFE_PARTS, rng)
    return _with_errors(design, pooled, np.concatenate(means), parts)


def _groups(design: Design, by: str) -> Array:
    """A number for each row's."""
    if not isinstance(by, str):
        raise OptionError("by= must name one column, whose groups the folds keep whole.")
    if any(columns(factor) == [by] for factor in design.encoding.levelled):
        raise OptionError(
            f"Each level of {by!r} has a coefficient of its own, so a fit to the others cannot "
            f"predict it. Write (1 | {spelled(by)}) in place of that term, or leave it out."
        )
    column = Source.of(design).complete_rows(None, "cross_validate()", by=[by]).columns[by]
    groups = pd.factorize(column.values)[0]
    if groups.max() == 0:
        raise DataError(f"{by!r} has one value in the rows used, so no group can be left out.")
    return groups


def _by_rows(design: Design, block: Block, folds: int, rng: np.random.Generator) -> Iterator[Array]:
    """How many of each row's observations each fold holds."""
    order = rng.permutation(len(block))
    if design.encoding.kind.is_chance:  # so that each fold has each class
        order = order[np.argsort((block.y / block.weight)[order], kind="stable")]
    return (_dealt(block.frequency, order, folds, fold) for fold in range(folds))


def _by_groups(groups: Array, block: Block, most: int, rng: np.random.Generator) -> Iterator[Array]:
    """The same, for whole groups that are dealt at random."""
    distinct, which = np.unique(groups, return_inverse=True)
    hands = rng.permutation(len(distinct))[which] % most
    return (block.frequency * (hands == hand) for hand in range(hands.max() + 1))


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
    design: Design, block: Block, means: Array, parts: Iterator[Array]
) -> pd.DataFrame:
    """The scores of all the held-out rows together, and a jackknife's errors."""

    def without(left_out: Array | float) -> dict[str, float]:
        frequency = block.frequency - left_out
        kept = frequency > 0
        return scores(
            design.encoding.kind, block.with_extras(frequencies=frequency)[kept], means[kept]
        )

    each = pd.DataFrame(map(without, parts))
    table = {"estimate": pd.Series(without(0.0)), "se": each.std(ddof=0) * np.sqrt(len(each) - 1)}
    return pd.DataFrame(table).rename_axis("measure")
