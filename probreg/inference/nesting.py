"""Whether one model is a special case of another, judged from their rows and not their names."""

import functools
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import null_space

from probreg.arrays import Array
from probreg.data.design.design import Design
from probreg.errors import DataError, OptionError
from probreg.numerics.parts import Parts
from probreg.numerics.rows import DESIGN_OF, Block, Rows
from probreg.numerics.triangles import stack, triangle

NOT_NESTED = (
    "Neither model is the other with terms left out, so there is no test. Compare their aic, or "
    "their posteriors with pr.compare_loo()."
)
_ONE_TABLE = "Fit both to one table, with the same options."
_IN_THE_SPAN = 1e-7  # of a column's length


class _Pair(NamedTuple):
    """The same rows, as each model has them."""

    small: Block
    big: Block


def left_out(small: Design, big: Design) -> list[Array]:
    """Combinations of the larger model's columns whose coefficients the smaller holds at zero.

    Those of the mean's design come first, and then those of each further formula's.
    """
    if small.totals.nobs != big.totals.nobs:
        raise DataError(
            f"The fits have different rows ({small.totals.nobs:,} and {big.totals.nobs:,}). Drop "
            "incomplete rows first, and fit both to that one table."
        )
    pairs, found = _side_by_side(small, big), []
    for parameter in dict.fromkeys([None, *big.further, *small.further]):
        both = Rows(pairs.map(functools.partial(_both_designs, parameter)))
        width = _design(big.first_rows, parameter).shape[1]
        found.append(_beyond(both.reduce(lambda block: triangle(block.X), stack), width))
    if small.layout.groups:
        _require_same_groups(small, big, pairs)
    return found[: 1 + len(big.further)]


def _beyond(R: Array, width: int) -> Array:
    """From R of the larger design's `width` columns beside the smaller's."""
    units = np.linalg.norm(R, axis=0)
    outside = np.linalg.norm(R[width:, width:], axis=0) / units[width:]
    if np.any(outside > _IN_THE_SPAN):
        raise OptionError(NOT_NESTED)
    R = R[:width] / units
    return null_space(np.linalg.solve(R[:, :width], R[:, width:]).T).T * units[:width]


def _design(block: Block, parameter: str | None) -> Array:
    """A constant's is a column of ones."""
    if parameter is None:
        return block.X
    return block.extras.get(DESIGN_OF + parameter, np.ones((len(block), 1)))


def require_same_columns(small: Design, big: Design) -> None:
    """A restricted likelihood changes with the units of each design column."""
    differ = _side_by_side(small, big).reduce(
        lambda pair: np.sum((pair.small.X - pair.big.X) ** 2, axis=0)
    )
    squares = big.rows.reduce(lambda block: np.sum(block.X**2, axis=0))
    for name, is_other in zip(big.columns, differ > _IN_THE_SPAN**2 * squares):
        if is_other:
            raise DataError(
                f"{name!r} differs between the two fits' tables, and a restricted likelihood "
                f"changes with its units. {_ONE_TABLE}"
            )


def _require_same_groups(small: Design, big: Design, pairs: Parts[_Pair]) -> None:
    """Each of the smaller model's group terms must split the rows as the larger's does."""
    ours, theirs = small.layout.groups, big.layout.groups
    if not {*ours.sds, *ours.cors} <= {*theirs.sds, *theirs.cors}:
        raise OptionError(NOT_NESTED)
    for column, name in enumerate(ours.sds):
        other = theirs.sds.index(name)
        terms = ours.owners[column], theirs.owners[other]
        levels = ours.terms[terms[0]].levels, theirs.terms[terms[1]].levels
        meetings = pairs.reduce(functools.partial(_meetings, terms, levels))
        if not meetings.nnz == levels[0] == levels[1]:
            raise DataError(
                f"{ours.terms[terms[0]].group!r} puts the rows in other groups in one fit than in "
                f"the other ({levels[0]:,} and {levels[1]:,} levels). {_ONE_TABLE}"
            )
        R = pairs.reduce(functools.partial(_slopes_triangle, column, other), stack)
        if np.linalg.norm(R[1:, 1]) > _IN_THE_SPAN * np.linalg.norm(R[:, 1]):
            raise DataError(f"The slope of {name} differs between the fits' tables. {_ONE_TABLE}")


def _meetings(terms: tuple[int, int], levels: tuple[int, int], pair: _Pair) -> sparse.csr_array:
    """How many rows each level of one model's term shares with each of the other's."""
    codes = pair.small.levels[:, terms[0]], pair.big.levels[:, terms[1]]
    return sparse.csr_array((np.ones(len(pair.big)), codes), levels)


def _slopes_triangle(column: int, other: int, pair: _Pair) -> Array:
    return triangle(np.column_stack([pair.small.slopes[:, column], pair.big.slopes[:, other]]))


def _both_designs(parameter: str | None, pair: _Pair) -> Block:
    def given(block: Block) -> list[Array]:
        return [block.y, block.offset, block.weight, block.frequency, *block.known.values()]

    for one, other in zip(given(pair.small), given(pair.big)):
        if not np.allclose(one, other, rtol=1e-12, atol=0):
            raise DataError(
                "The fits differ in their response, offset, weights or limits, or in the order of their "
                f"rows. {_ONE_TABLE}"
            )
    return replace(
        pair.big, X=np.hstack([_design(each, parameter) for each in (pair.big, pair.small)])
    )


def _side_by_side(small: Design, big: Design) -> Parts[_Pair]:
    one, other = small.rows.whole, big.rows.whole
    if one is not None and other is not None and len(one) == len(other):
        return big.rows.parts.map(lambda _: _Pair(one, other))
    # The rows cannot be matched, so the smaller model reads the larger's table. Sums then show
    # whether that gives it the rows that it was fitted to.
    encodings = small.encoding, big.encoding
    needs = [set(each.needs(*each.options, response=True)) for each in encodings]
    if not needs[0] <= needs[1]:
        raise DataError("The smaller model must use only the rows and columns of the larger.")
    pairs = big.used.map(
        lambda table: _Pair(*(e.block(table, *e.options, response=True) for e in encodings))
    )
    own, sizes = small.rows.parts.reduce(lambda block: _sums(small, block))
    again, _ = pairs.reduce(lambda pair: _sums(small, pair.small))
    if np.any(abs(own - again) > 1e-11 * sizes):
        raise DataError(f"The fits' tables differ in the smaller model's columns. {_ONE_TABLE}")
    return pairs


def _sums(design: Design, block: Block) -> tuple[Array, Array]:
    """Products that do not depend on the order of the rows; and the same of their sizes."""
    own = np.column_stack([np.ones(len(block)), block.y, block.offset, block.weight])
    columns = sparse.csr_array(np.hstack([own, block.X]))
    if design.layout.groups:
        Z = design.layout.groups.matrix(block.levels, block.slopes)
        columns = sparse.hstack([columns, Z], format="csr")
    counted = block.counted(own.T)
    return counted @ columns, abs(counted) @ abs(columns)
