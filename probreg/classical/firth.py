"""Firth's estimate: the mode of the logistic likelihood under Jeffreys' prior. It is always finite.

The penalised likelihood need not be concave. A row far from the others holds a peak of its own,
at which that row's probability stays away from 0 and 1 and so adds much information.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from probreg.arrays import Array
from probreg.classical.likelihood import likelihood
from probreg.model.families.logistic import Logistic
from probreg.model.layout import Layout
from probreg.numerics.newton import (
    Objective,
    Optimum,
    Quadratic,
    in_basis,
    maximise,
    weighted_square,
)
from probreg.numerics.rows import Block, Rows
from probreg.numerics.triangles import inverse, stack, triangle

_LOGISTIC = Logistic()
# The objective is concave wherever no row's linear predictor has a variance above 2.
_SAFE_VARIANCE = 0.5
_FAR_ROWS = 5
_MOST_PEAKS = 4
_SAME_PEAK = 0.05  # standard errors


def penalised_likelihood(rows: Rows, frame: Array) -> Objective:
    """The kernel plus half the log-determinant of the information, measured in `frame`."""

    def objective(coef: Array, basis: Array) -> Quadratic:
        R = _information_triangle(rows, coef, frame)
        if not np.abs(np.diag(R)).min() > 1e-150:
            return Quadratic(-np.inf, np.zeros(basis.shape[1]), np.zeros((basis.shape[1],) * 2))
        root = frame @ inverse(R)

        def part(block: Block) -> Quadratic:
            eta = block.eta(coef)
            each = _LOGISTIC.derivatives(block.y, eta, block.weight)
            kernel, (slope,), ((weight,),) = map(block.counted, each)
            leverage = weight * np.sum(in_basis(block, root) ** 2, axis=1)
            # As if each row had `leverage` more trials, half of them successes.
            slope = slope + leverage * (0.5 - _LOGISTIC.mean(eta))
            weight = weight + _LOGISTIC.information(eta, leverage)
            Z = in_basis(block, basis)
            return Quadratic(kernel.sum(), slope @ Z, weighted_square(Z, weight))

        kernel, gradient, curvature = rows.reduce(part)
        return Quadratic(kernel + np.log(np.abs(np.diag(R))).sum(), gradient, curvature)

    return objective


def solve(rows: Rows, start: Array, frame: Array) -> list[Optimum]:
    """The peaks, the highest first, with the root of the unpenalised information there.

    `frame` whitens the design.
    """
    objective = penalised_likelihood(rows, frame)
    optimum = maximise(objective, start, frame, max_iter=1000)
    highest, *others = peaks(rows, optimum, frame) if optimum.converged else [optimum]
    if highest is not optimum:
        optimum = maximise(objective, highest.point, highest.root, max_iter=1000)
    return [replace(optimum, root=_information_root(rows, optimum.point, frame)), *others]


def peaks(rows: Rows, first: Optimum, frame: Array) -> list[Optimum]:
    """The peaks that can be found from one of them, the highest first."""
    objective, found = penalised_likelihood(rows, frame), [first]
    for searched, peak in enumerate(found):  # the list grows as it is walked
        if searched == _MOST_PEAKS:
            break
        for start in _other_starts(rows, peak.point, frame):
            other = maximise(objective, start, frame, tolerance=1e-3)
            if other.converged and not any(_is_same(other, known) for known in found):
                found.append(other)
    return sorted(found, key=lambda peak: -peak.value)


def _is_same(one: Optimum, other: Optimum) -> bool:
    return bool(np.linalg.norm(np.linalg.solve(other.root, one.point - other.point)) < _SAME_PEAK)


def _other_starts(rows: Rows, coef: Array, frame: Array) -> Iterator[Array]:
    """Points with each far row released or held, and points on the way to the MLE."""
    root = _information_root(rows, coef, frame)
    far = rows.reduce(lambda block: _farthest(block, root), lambda a, b: _farthest(a.join(b), root))
    for x, eta in zip(far.X, far.eta(coef)):
        whitened = x @ root
        if (variance := whitened @ whitened) > _SAFE_VARIANCE:
            for goal in np.sign(eta) * np.array([-2.0, 2.0, 20.0]):
                yield coef + root @ whitened * (goal - eta) / variance
    if len(far) and np.sum((far.X[0] @ root) ** 2) > _SAFE_VARIANCE:
        unpenalised = likelihood(rows, _LOGISTIC, Layout.unnamed(len(coef)))
        path = maximise(unpenalised, coef, root, max_iter=12).path
        yield from (point for _, point in path[3::3])
        yield path[-1][1]


def _farthest(block: Block, root: Array) -> Block:
    """The rows whose linear predictors are least certain."""
    variance = np.sum(in_basis(block, root) ** 2, axis=1)
    distinct = np.unique(-variance, return_index=True)[1]
    return block[distinct[:_FAR_ROWS]]


def _information_root(rows: Rows, coef: Array, frame: Array) -> Array:
    return frame @ inverse(_information_triangle(rows, coef, frame))


def _information_triangle(rows: Rows, coef: Array, frame: Array) -> Array:
    def part(block: Block) -> Array:
        weight = _LOGISTIC.information(block.eta(coef), block.people)
        return triangle(in_basis(block, frame) * np.sqrt(weight)[:, None])

    return rows.reduce(part, stack)
