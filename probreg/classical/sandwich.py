"""Sandwich covariances: a bread that trusts the model, around a meat of the rows' own scores."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from probreg.arrays import Array
from probreg.data.columns.table import Table
from probreg.data.design.design import Design
from probreg.data.design.groupings import combined
from probreg.errors import DataError
from probreg.model.families.base import Likelihood
from probreg.model.layout import Layout
from probreg.model.predictors import Predictors, input_moves
from probreg.numerics.newton import in_basis
from probreg.numerics.parts import Parts
from probreg.numerics.rows import BLOCK_ROWS, Block, Rows
from probreg.numerics.triangles import inverse, stack, triangle
from probreg.threads import thread_map


def expected_root(rows: Rows, family: Likelihood, estimate: Predictors, frame: Array) -> Array:
    """A root of the inverse expected information, with the other parameters held."""

    def part(block: Block) -> Array:
        eta, parameters = estimate.at(block)
        weight = family.information(eta, block.weight, **parameters)
        assert weight is not None
        return triangle(in_basis(block, frame) * np.sqrt(block.counted(weight))[:, None])

    return frame @ inverse(rows.reduce(part, stack))


_ROWS_AT_ONCE = 250_000


class Pull(NamedTuple):
    """Of one observation of each row, with its sampling weight."""

    scores: Array  # rows by the bread's axes: how many standard errors it moves the estimate
    leverage: Array


@dataclass(frozen=True)
class Bread:
    design: Design
    values: Array
    # Of the inverse information: the expected, of the coefficients alone, where the family has
    # one; else the observed, of every parameter.
    root: Array

    @property
    def layout(self) -> Layout:
        return self.design.layout

    def pull(self, block: Block) -> Pull:
        return Pull(*map(np.concatenate, zip(*thread_map(self._pull, self._parts(block)))))

    def variances(self, block: Block) -> Array:
        """Rows by coefficients: what one observation adds to each variance, if the model is right."""
        return np.concatenate(list(thread_map(self._variances, self._parts(block))))

    def _parts(self, block: Block) -> list[Block]:
        """Each predictor has its own array of rows by parameters."""
        return block.split(max(BLOCK_ROWS // len(self.layout.predictors), 1))

    def _variances(self, block: Block) -> Array:
        (_, curvature, moved), weights = self._inputs(block), block.extras.get("weights", 1.0)
        in_coefs = [move @ self.root[self.layout.coef].T for move in moved]
        each = sum(
            (weights**2 * curvature[j, k])[:, None] * one * other
            for j, one in enumerate(in_coefs)
            for k, other in enumerate(in_coefs)
        )
        return np.maximum(each, 0)  # a row in a heavy tail curves the other way

    def _inputs(self, block: Block) -> tuple[Array, Array, list[Array]]:
        """The rows' slopes and curvatures in their inputs, and how each moves along the axes."""
        predictors = Predictors(self.layout, self.values)
        each, moved = (
            predictors.derivatives(self.design.family, block),
            input_moves(self.layout, block, self.root),
        )
        if not self.design.has_expected_information:
            return each.slopes, each.curvature, moved
        eta, parameters = predictors.at(block)
        expected = self.design.family.information(eta, block.weight, **parameters)
        assert expected is not None
        return each.slopes, expected[None, None], moved[:1]

    def _pull(self, block: Block) -> Pull:
        (slopes, curvature, moved), weights = self._inputs(block), block.extras.get("weights", 1.0)
        leverage = sum(
            curvature[j, k] * np.sum(one * other, axis=1)
            for j, one in enumerate(moved)
            for k, other in enumerate(moved)
        )
        scores = sum((weights * slope)[:, None] * move for slope, move in zip(slopes, moved))
        return Pull(np.asarray(scores), weights * np.asarray(leverage))


class Meat(NamedTuple):
    """The covariance of the scores' sum, as root @ diag(signs) @ root.T."""

    root: Array
    signs: Array | None = None  # None if all are positive


def by_row(rows: Rows, bread: Bread, power: float) -> Meat:
    """Each score is divided by this power of one minus its leverage: 1/2 for HC2, 1 for HC3."""

    def part(block: Block) -> Array:
        scores, leverage = bread.pull(block)
        if power and np.any(leverage > 1 - 1e-9):
            raise DataError(
                f"HC{1 + 2 * power:g} is undefined, since one row alone decides a coefficient (its "
                "leverage is 1), as when a level occurs once. Merge such levels, or use cov='HC1'."
            )
        return triangle(scores * (np.sqrt(block.copies) / (1 - leverage) ** power)[:, None])

    return Meat(rows.reduce(part, stack).T)


def newey_west(block: Block, bread: Bread, lags: int) -> Meat:
    """Bartlett's weights are those that the squares of moving sums of the scores give."""
    totals = np.cumsum(np.pad(bread.pull(block).scores, [(lags + 1, lags), (0, 0)]), axis=0)
    return Meat(triangle(totals[lags + 1 :] - totals[: -lags - 1]).T / np.sqrt(lags + 1))


class Clusters(NamedTuple):
    name: str
    size: int
    # For each coefficient, how many equal clusters would share its variance as these do: Carter,
    # Schnepel and Steigerwald's (2017) effective number, for rows that are independent.
    effective: Array


def by_cluster(tables: Parts[Table], bread: Bread, names: list[str]) -> tuple[Meat, list[Clusters]]:
    """Two columns' clusters overlap, and that part is taken off."""
    ways = [names] if len(names) == 1 else [names[:1], names[1:], names]

    def sums(table: Table) -> list[pd.DataFrame]:
        encoding, block = bread.design.encoding, bread.design.rows.whole
        if block is None:
            block = encoding.block(table, *encoding.options, response=True)
        codes = combined([table.columns[name].labelled() for name in names], len(table))
        examples, copies = np.zeros(codes.max(initial=-1) + 1, dtype=int), block.copies
        examples[codes] = np.arange(len(table))

        found = np.zeros((len(examples), bread.root.shape[1] + bread.layout.coef.stop))
        for start in range(0, len(block), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            part = block[rows]
            entries = copies[rows] * 1.0, codes[rows], np.arange(len(part) + 1)
            adds = sparse.csc_array(entries, (len(examples), len(part)))
            found += np.hstack([adds @ bread.pull(part).scores, adds @ bread.variances(part)])
        labels = table.take(examples).to_frame()[names]
        return [pd.DataFrame(found, pd.MultiIndex.from_frame(labels))]

    cells = pd.concat(parts := tables.reduce(sums))
    is_summed = len(parts) == len(ways) == 1
    summed = [
        (cells if is_summed else cells.groupby(level=way, observed=True).sum()).to_numpy()
        for way in ways
    ]
    totals, variances = zip(*(np.hsplit(each, [bread.root.shape[1]]) for each in summed))
    counts = [len(each) for each in totals]
    if min(counts) < 2:
        raise DataError(
            f"Column {names[counts.index(1)]!r} has one cluster only in the rows used, so the "
            "errors cannot be estimated. Cluster by a column with many."
        )
    roots = [triangle(each).T * np.sqrt(len(each) / (len(each) - 1)) for each in totals]
    clusters = [
        Clusters(name, len(each), 1 / np.sum((each / each.sum(axis=0)) ** 2, axis=0))
        for name, each in zip(names, variances)
    ]
    if len(roots) == 1:
        return Meat(roots[0]), clusters
    first, second, both = (root @ root.T for root in roots)
    sizes, axes = np.linalg.eigh(first + second - both)
    is_negative = sizes < -1e-10 * np.abs(sizes).max()
    signs = np.where(is_negative, -1.0, 1.0) if is_negative.any() else None
    return Meat(axes * np.sqrt(np.abs(sizes)), signs), clusters
