"""Rosenblatt's perceptron."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from probreg.baselines._classifier import Classifier, design_for
from probreg.classical.collinearity import SINGULAR, unit_columns
from probreg.errors import check_whole, warn
from probreg.families import Array
from probreg.results.source import Source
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
    The rule runs on whitened columns, and when progress is slow the space is squeezed along the
    current weights, which widens a narrow margin (Soheili and Peña's rescaled perceptron). So
    units do not matter. If no separator is found, it warns, ``converged`` is False, and the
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
    rows, w = unit_columns((signed @ basis).T).T, np.zeros(kept.sum())

    best, fewest, mistakes = basis @ w, np.inf, []
    for update in range(max_iter + 1):
        margins = rows @ w
        mistakes.append(round(counts @ (margins <= 1e-12)))
        if mistakes[-1] < fewest:
            best, fewest = basis @ w, mistakes[-1]
        if fewest == 0:
            break
        w = w + rows[margins.argmin()]
        if (update + 1) % _UPDATES_BEFORE_RESCALING == 0 and w.any():
            squeeze = np.eye(len(w)) - 0.5 * np.outer(w, w) / (w @ w)
            basis = basis @ squeeze
            rows, w = unit_columns((signed @ basis).T).T, np.zeros_like(w)
    return best, mistakes
