"""Simulation-based calibration: the truth's rank among a right posterior's draws is uniform."""

import warnings

import numpy as np
from scipy import stats
from scipy.special import expit

import probreg as pr

ROWS = {"linear": 30, "logistic": 150}


def ranks(family, sampler, simulations):
    """Simulations by parameters, in (0, 1). The data are simulated without the package."""
    rng, n, found = np.random.default_rng(0), ROWS[family], []
    X = rng.normal(size=(n, 2)) @ [[1, 0.7], [0, 0.7]] + [0, 1]
    priors = {"coef": pr.Normal(0, 0.7), "intercept": pr.Normal(-0.5, 0.7)}
    for seed in range(simulations):
        slopes, centre, sigma = rng.normal(0, 0.7, 2), rng.normal(-0.5, 0.7), abs(rng.normal())
        truth = [centre - X.mean(axis=0) @ slopes, *slopes]
        eta = truth[0] + X @ slopes
        if family == "linear":
            stated = pr.Priors(**priors, sigma=pr.HalfNormal(1))
            model = pr.LinearModel.from_arrays(X, rng.normal(eta, sigma), priors=stated)
            truth.append(sigma)
        else:
            y = rng.binomial(1, expit(eta))
            model = pr.LogisticModel.from_arrays(X, y, priors=pr.Priors(**priors))
        with warnings.catch_warnings(action="ignore", category=pr.ProbregWarning):
            draws = model.sample(250, 2, seed, sampler).draws.to_numpy()[::5]
        found.append(((draws < truth).sum(axis=0) + rng.random(len(truth))) / (len(draws) + 1))
    return np.array(found)


def uniformity(found):
    """Kolmogorov-Smirnov p-values for each parameter: of the ranks, then folded, to test the width."""
    return stats.kstest(np.hstack([found, abs(2 * found - 1)]), "uniform", axis=0).pvalue
