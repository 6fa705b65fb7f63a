"""Check an estimate's effects and likelihood against the PyMC model, group terms included."""

import numpy as np
from scipy.linalg import block_diag

from probreg.arrays import Array
from probreg.bayes.target import Target
from probreg.classical.integrated.certificate import require_stationary
from probreg.classical.integrated.peak import Peak
from probreg.numerics.effect_layout import Groups

# The graph's coordinates put an sd of zero and a perfect correlation at infinity.
LEAST_LOG_SD, _MOST_LOGIT = -300.0, 36.0


def certify_by_pymc(target: Target, peak: Peak) -> None:
    density, mode = target.density, peak.mode
    layout, groups = target.layout, target.layout.groups
    partials, turn = _as_stated(groups, mode.root)
    with np.errstate(divide="ignore", invalid="ignore"):
        point, logits = target.point(peak.values), 2 * np.arctanh(partials)
    log_sds = np.maximum(point[layout.variances][: groups.width], LEAST_LOG_SD)
    point[layout.variances] = np.append(log_sds, np.clip(logits, -_MOST_LOGIT, _MOST_LOGIT))
    point[layout.vanishing] = np.maximum(point[layout.vanishing], LEAST_LOG_SD)
    point = np.append(point, groups.scaled(turn, mode.standard))

    loglik, gradient = target.rows.reduce(
        lambda block: density.likelihood_gradient(point, block),
        size=max(65_536, groups.size),
    )
    target.require_same(np.array(mode.loglik), np.array(loglik))
    if mode.factor is None:
        return
    in_effects = (gradient + density.prior_gradient(point, jacobian=False)[1])[layout.size :]
    require_stationary(mode.factor, groups.scaled(turn.T, in_effects), "the PyMC model")


def _as_stated(groups: Groups, root: Array) -> tuple[Array, Array]:
    """A root's partial correlations, and the rotation of its standard effects to the graph's.

    They come from the root itself, since correlations near 1 have too few digits left.
    """
    partials, turns = [], [np.empty((0, 0))]
    for at in groups.placed:
        Q, R = np.linalg.qr(root[at.columns, at.columns].T)
        signs = np.where(np.diag(R) < 0, -1.0, 1.0)
        triangle = R.T * signs
        turns.append((Q * signs).T)
        for column, row in at.term.pairs:
            partials.append(triangle[row, column] / (np.linalg.norm(triangle[row, column:]) or 1.0))
    return np.array(partials), block_diag(*turns)
