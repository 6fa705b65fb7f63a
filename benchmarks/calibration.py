"""Simulation-based calibration: the truth's rank among a right posterior's draws is uniform."""

import warnings

import numpy as np
import pandas as pd
from scipy import stats

import probreg as pr
from benchmarks.workloads import TRIALS, respond

ROWS = {
    "linear": 30,
    **dict.fromkeys(
        ("poisson", "gamma", "student", "weibull", "lognormal", "beta", "beta_binomial"), 60
    ),
    **dict.fromkeys(("logistic", "probit", "cloglog", "negative_binomial"), 150),
    **dict.fromkeys(("ordinal", "multinomial"), 150),
}
CENTRE, SD = -0.5, 0.7
# Each other parameter's prior, and the same in SciPy.
SIGMA = {"sigma": (pr.HalfNormal(1), stats.halfnorm())}
DISPERSION = {"dispersion": (pr.Gamma(4, 4), stats.gamma(4, scale=1 / 4))}
PRECISION = {"precision": (pr.Gamma(6, 0.4), stats.gamma(6, scale=2.5))}
OTHERS = {
    "linear": SIGMA,
    "student": SIGMA | {"nu": (pr.Gamma(6, 1), stats.gamma(6))},
    "negative_binomial": DISPERSION,
    "gamma": DISPERSION,
    "weibull": {"shape": (pr.Gamma(8, 4), stats.gamma(8, scale=1 / 4))},
    "lognormal": SIGMA,
    "beta": PRECISION,
    "beta_binomial": PRECISION,
}
# Each way to record a response: a family that takes it, and the options that say so.
RECORDED = {
    "inflated": ("poisson", {"zeros": "inflated"}),
    "hurdle": ("gamma", {"zeros": "hurdle"}),
    "observed": ("weibull", {"observed": "seen"}),
    "floor": ("linear", {"floor": -1.0}),
    "errors": ("linear", {"errors": "se"}),
}


def simulated(family, X, rng):
    """Parameters from the priors, in the order of the draws, and a response from them."""
    others = {n: each.rvs(random_state=rng) for n, (_, each) in OTHERS.get(family, {}).items()}
    slopes = rng.normal(0, SD, (2, 2) if family == "multinomial" else (1, 2))
    shift = slopes @ X.mean(axis=0)
    if family == "ordinal":
        cutpoints = np.sort(rng.normal(CENTRE, SD, 2)) + shift
        return [*slopes[0], *cutpoints], respond(family, X @ slopes[0], rng, cutpoints=cutpoints)
    coef = np.column_stack([rng.normal(CENTRE, SD, len(slopes)) - shift, slopes])
    eta = np.squeeze(coef[:, 0] + X @ slopes.T)
    return [*coef.ravel(), *others.values()], respond(family, eta, rng, **others)


def ranks_among(draws, truth, rng):
    return ((draws < truth).sum(axis=0) + rng.random(len(truth))) / (len(draws) + 1)


def ranks(family, sampler, simulations):
    """Simulations by parameters, in (0, 1). The data are simulated without the package."""
    rng, found = np.random.default_rng(0), []
    X = rng.normal(size=(ROWS[family], 2)) @ [[1, 0.7], [0, 0.7]] + [0, 1]
    others = {name: prior for name, (prior, _) in OTHERS.get(family, {}).items()}
    priors = pr.Priors(pr.Normal(0, SD), pr.Normal(CENTRE, SD), parameters=others)
    while len(found) < simulations:
        truth, y = simulated(family, X, rng)
        # Choosing by the data alone keeps the ranks uniform.
        if family in ("ordinal", "multinomial") and len(set(y)) < 3:
            continue
        trials = {"trials": np.full(len(y), TRIALS)} if family == "beta_binomial" else {}
        model = pr.Model.from_arrays(X, y, family, priors=priors, **trials)
        with warnings.catch_warnings(action="ignore", category=pr.ProbregWarning):
            draws = model.sample(250, 2, len(found), sampler).draws.to_numpy()[::5]
        found.append(ranks_among(draws, truth, rng))
    return np.array(found)


def uniformity(found):
    """Kolmogorov-Smirnov p-values for each parameter: of the ranks, then folded, to test the width."""
    return stats.kstest(np.hstack([found, abs(2 * found - 1)]), "uniform", axis=0).pvalue


def group_ranks(family, simulations):
    """The same for five groups with correlated slopes, and for the first group's effects."""
    rng, found = np.random.default_rng(0), []
    g, x, others = np.repeat(np.arange(5), 12), rng.normal(size=60), OTHERS.get(family, {})
    priors = pr.Priors(
        pr.Normal(0, SD),
        pr.Normal(CENTRE, SD),
        parameters={name: prior for name, (prior, _) in others.items()},
        group_sd=pr.Exponential(1),
        group_cor=pr.LKJ(2),
        center=False,
    )
    while len(found) < simulations:
        coef = rng.normal([CENTRE, 0], SD)
        drawn = {name: each.rvs(random_state=rng) for name, (_, each) in others.items()}
        sds, cor = rng.exponential(size=2), 2 * rng.beta(2, 2) - 1
        effects = rng.multivariate_normal([0, 0], [[1, cor], [cor, 1]], 5) * sds
        own = coef + effects[g]
        y = respond(family, own[:, 0] + own[:, 1] * x, rng, **drawn)
        if len(set(y)) == 1:
            continue
        model = pr.Model("y ~ x + (1 + x | g)", {"y": y, "x": x, "g": g}, family, priors=priors)
        with warnings.catch_warnings(action="ignore", category=pr.ProbregWarning):
            fit = model.sample(500, 2, len(found))
        first = fit.predict_draws({"x": [0, 1], "g": [0, 0]}, "link")
        draws = np.hstack([fit.draws, first])[::10]
        truth = [*coef, *drawn.values(), *sds, cor, *np.cumsum(own[0])]
        found.append(ranks_among(draws, truth, rng))
    return np.array(found)


def further_ranks(family, simulations):
    """The same where the family's first parameter has a formula."""
    rng, found, name = np.random.default_rng(0), [], next(iter(OTHERS[family]))
    x, z = rng.normal(size=(2, 2 * ROWS[family]))
    priors = pr.Priors(
        {"x": pr.Normal(0, SD)}
        | {f"{name} ~ Intercept": pr.Normal(CENTRE, SD / 2), f"{name} ~ z": pr.Normal(0, SD / 2)},
        pr.Normal(CENTRE, SD),
        center=False,
    )
    while len(found) < simulations:
        truth = rng.normal([CENTRE, 0, CENTRE, 0], [SD, SD, SD / 2, SD / 2])
        by_row = {name: np.exp(truth[2] + truth[3] * z)}
        data = {"y": respond(family, truth[0] + truth[1] * x, rng, **by_row), "x": x, "z": z}
        model = pr.Model(f"y ~ x; {name} ~ z", data, family, priors=priors)
        with warnings.catch_warnings(action="ignore", category=pr.ProbregWarning):
            draws = model.sample(250, 2, len(found)).draws.to_numpy()[::5]
        found.append(ranks_among(draws, truth, rng))
    return np.array(found)


def recorded_ranks(way, simulations):
    """The same for extra zeros, censoring and known errors."""
    rng, found, (family, options) = np.random.default_rng(0), [], RECORDED[way]
    data = pd.DataFrame({"x": rng.normal(size=80), "se": rng.uniform(0.2, 1, 80)})
    others = OTHERS.get(family, {})
    if "zeros" in options:
        others = others | {"zero": (pr.Beta(4, 8), stats.beta(4, 8))}
    priors = pr.Priors(
        pr.Normal(0, SD),
        pr.Normal(-CENTRE, SD),
        parameters={name: prior for name, (prior, _) in others.items()},
        center=False,
    )
    while len(found) < simulations:
        coef = rng.normal([-CENTRE, 0], SD)
        drawn = {name: each.rvs(random_state=rng) for name, (_, each) in others.items()}
        truth, zero = [*coef, *drawn.values()], drawn.pop("zero", 0)
        y = respond(family, coef[0] + coef[1] * data.x.to_numpy(), rng, **drawn)
        y = np.maximum(y * (rng.random(len(y)) >= zero), options.get("floor", -np.inf))
        if way == "errors":
            y = rng.normal(y, data.se)
        ends = rng.uniform(1, 4, len(y)) if way == "observed" else np.inf
        recorded = data.assign(y=np.minimum(y, ends), seen=y <= ends)
        if recorded.y.nunique() == 1:
            continue
        with warnings.catch_warnings(action="ignore", category=pr.ProbregWarning):
            model = pr.Model("y ~ x", recorded, family, priors=priors, **options)
            draws = model.sample(250, 2, len(found)).draws.to_numpy()[::5]
        found.append(ranks_among(draws, truth, rng))
    return np.array(found)
