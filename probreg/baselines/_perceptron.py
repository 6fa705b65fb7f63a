"""Rosenblatt's perceptron."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from probreg.arrays import Array
from probreg.baselines._classifier import Classifier, design_for
from probreg.classical.collinearity import SINGULAR, unit_columns
from probreg.errors import check_whole, warn
from probreg.inference.source import Source
from probreg.threads import serial_blas

_UPDATES_BEFORE_RESCALING = 200


@dataclass(frozen=True, eq=False, repr=False)
class Perceptron(Classifier):
    """A hard threshold on a linear score. See also `Classifier`.

    Attributes
    ----------
    mistakes : tuple of int
        How many observations were misclassified before each update, and after the last.
    """

    mistakes: tuple[int, ...]


def perceptron(model: Any, max_iter: int = 10_000) -> Perceptron:
    """Look for a line that separates the classes, by the perceptron rule.

    Each update adds the most badly misclassified row to the weights, with the sign of its class.
    The rule runs on whitened columns, and when progress is slow it whitens the rows that it keeps
    getting wrong, and starts again. That widens a narrow margin, and units do not
    matter. If no separator is found, it warns, ``converged`` is False, and the
    weights are those that made the fewest mistakes.

    Parameters
    ----------
    model : LogisticModel
        Without an offset or priors.
    max_iter : int, default 10000
        The most updates to make.

    Returns
    -------
    Perceptron
        Only the direction of its ``coef`` means anything.
    """
    check_whole("max_iter", max_iter, 1, 100_000_000)
    design = design_for("perceptron", model)
    block = design.whole("perceptron()")[1].centred(design.anchor)
    events, others = block.y > 0, block.y < block.weight
    signed = np.concatenate([block.X[events], -block.X[others]])
    counts = np.concatenate([block.y[events], (block.weight - block.y)[others]])
    counts *= np.concatenate([block.frequency[events], block.frequency[others]])
    with serial_blas():
        weights, mistakes = _train(signed, counts, max_iter)
    weights[0] -= design.anchor @ weights
    if mistakes[-1]:
        warn(
            f"The perceptron did not converge in {max_iter:,} updates; at best it misclassified "
            f"{min(mistakes):,} observation(s). The classes are probably not separable by a line, "
            "so use the logistic model."
        )
    return Perceptron("perceptron", not mistakes[-1], Source.of(design), weights, tuple(mistakes))


def _train(signed: Array, counts: Array, max_iter: int) -> tuple[Array, list[int]]:
    """`signed` holds each event's row, and minus each other row."""
    norms = np.sqrt(counts @ signed**2)
    norms[norms == 0] = 1.0
    _, spread, axes = np.linalg.svd(signed / norms * np.sqrt(counts)[:, None], full_matrices=False)
    kept = spread > SINGULAR
    basis = axes[kept].T / spread[kept] / norms[:, None]

    best, fewest, mistakes, sizes = np.zeros(len(norms)), np.inf, [], np.abs(signed)
    while True:
        rows, w, used = unit_columns((signed @ basis).T).T, np.zeros(basis.shape[1]), []
        for _ in range(_UPDATES_BEFORE_RESCALING):
            weights = basis @ w
            # Judged on the rows as given, and not by a margin that rounding could have made.
            mistakes.append(int(counts[signed @ weights <= sizes @ np.abs(1e-13 * weights)].sum()))
            if mistakes[-1] < fewest:
                best, fewest = weights, mistakes[-1]
            if fewest == 0 or len(mistakes) > max_iter:
                return best, mistakes
            used.append(rows[np.argmin(rows @ w)])
            w = w + used[-1]
        # The troublesome rows lie along the boundary, so whitening them widens the margin.
        spread, axes = np.linalg.eigh(np.transpose(used) @ used / len(used))
        basis = basis @ axes / np.sqrt(spread + 0.01)
        basis /= np.abs(basis * norms[:, None]).max()
