"""Between the package and the oracle: the same model in both, and what agreement means."""

import functools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import probreg as pr
from tests.oracle.calculus import gradient_and_hessian
from tests.oracle.priors import log_prior

# The oracle's differences take this share of a standard error, and so are good to about its square.
STEP = 3e-3
CLOSE = 1e-3  # in standard errors, for estimates and their errors alike

# Each prior as the package takes it, and as SciPy does. They are narrow enough to matter.
ON_A_LINE = [
    (pr.Normal(0.3, 0.25), stats.norm(0.3, 0.25)),
    (pr.StudentT(4, -0.2, 0.5), stats.t(4, -0.2, 0.5)),
    (pr.Cauchy(0.1, 0.8), stats.cauchy(0.1, 0.8)),
]
POSITIVE = [
    (pr.Gamma(3, 2), stats.gamma(3, scale=1 / 2)),
    (pr.Exponential(1.5), stats.expon(scale=1 / 1.5)),
    (pr.HalfNormal(2), stats.halfnorm(scale=2)),
    (pr.HalfCauchy(0.7), stats.halfcauchy(scale=0.7)),
]
CORRELATIONS = [(pr.LKJ(2), 2), (pr.LKJ(3.5), 3.5)]
PRIORS = {
    "coef": ON_A_LINE,
    "intercept": ON_A_LINE,
    "parameters": POSITIVE,
    "group_sd": POSITIVE,
    "group_cor": CORRELATIONS,
}


def random_priors(dense):
    """The package's priors, and the oracle's log prior as a function of the values."""
    rng = dense.case.rng
    chosen = {role: pairs[rng.integers(len(pairs))] for role, pairs in PRIORS.items()}
    ours, theirs = ({role: pair[side] for role, pair in chosen.items()} for side in (0, 1))
    names = [] if dense.family.cutpoints else dense.family.parameters
    own = {name: pr.Beta(3, 4) if name == "zero" else ours["parameters"] for name in names}
    priors = pr.Priors(
        coef=ours["coef"],
        intercept=ours["intercept"],
        parameters=own,
        group_sd=ours["group_sd"] if dense.sds else None,
        group_cor=ours["group_cor"] if dense.cors else None,
    )
    return priors, functools.partial(log_prior, dense, **theirs)


@functools.cache
def own_family():
    import pymc as pm

    def weibull(eta, shape):
        return pm.Weibull.dist(shape, pm.math.exp(eta))

    return pr.Family("Weibull", weibull, parameters={"shape": pr.Gamma(2, 0.1)})


def model_of(dense, priors=None):
    case = dense.case
    family = own_family() if case.family == "own" else case.family
    options = {"family": family} | dense.family.stated | {each: each for each in case.all_options}
    return pr.Model(dense.formula, dense.table, priors=priors, **options)


def sampled(cases, share, each_family=True):
    """A seeded share of the cases is quick, and so is one of each family. The rest are slow."""
    shuffled = sorted(cases, key=lambda case: case.rng.random())
    quick = set(shuffled[: round(share * len(cases))])
    if each_family:
        quick |= set({case.family: case for case in shuffled}.values())
    # The oracle takes seconds to integrate a censored row's effects.
    quick -= {case for case in quick if case.structure and case.family.startswith("limited_")}
    return [
        pytest.param(case, id=str(case), marks=() if case in quick else pytest.mark.slow)
        for case in cases
    ]


def values_and_errors(fit, dense):
    """In the oracle's order. A variance at the edge of its range has an error of NaN."""
    values = pd.concat([fit.coef, fit.parameters.estimate])
    errors = pd.concat([fit.se, fit.parameters.se])
    assert fit.converged and sorted(values.index) == sorted(dense.names)
    return np.array(values[dense.names]), np.array(errors[dense.names])


def cov_of(fit, dense):
    return fit.cov.loc[dense.coefs, dense.coefs].to_numpy()


def assert_same_cov(found, expected, tolerance=CLOSE):
    scale = np.sqrt(np.abs(np.diag(expected)))
    assert np.abs((found - expected) / np.outer(scale, scale)).max() < tolerance


def assert_peak(function, values, errors):
    """The function has a maximum at the values. Returns the inverse of minus its Hessian there.

    The errors only size the differences. Where one is NaN, that value is held.
    """
    free = np.isfinite(errors)

    def of_free(some):
        moved = values.copy()
        moved[free] = some
        return function(moved)

    gradient, hessian = gradient_and_hessian(of_free, values[free], STEP * errors[free])
    assert np.linalg.eigvalsh(hessian).max() < 0
    cov = np.zeros((len(values), len(values)))
    cov[np.ix_(free, free)] = np.linalg.inv(-hessian)
    assert np.sqrt(gradient @ np.linalg.solve(-hessian, gradient)) < CLOSE  # Newton's next step
    return cov
