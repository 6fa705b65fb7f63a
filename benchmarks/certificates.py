"""Checks of an answer that need no peer. Each raises, or says what it found."""

import re

import numpy as np
from scipy import optimize, stats
from scipy.special import expit

from benchmarks import plain
from benchmarks.agreement import (
    CONVERGED,
    MONTE_CARLO_ERRORS,
    RowFailed,
    compare,
    monte_carlo_error,
    of_coefficients,
)

ROUNDING = 1e-9


def within(what, gaps, allowed):
    gap = np.max(np.abs(gaps))
    if not gap <= allowed:
        raise RowFailed(f"{what} is off by {gap:.2g}, where {allowed:.2g} is allowed.")
    return gap


def estimate(work, coef, se):
    X, y = plain.matrices(work, coef.index)
    exact = plain.maximum(work.family, lambda: [(X, y)], coef.to_numpy())
    ours, exact = of_coefficients(coef.index, coef, se), of_coefficients(coef.index, *exact)
    return f"{compare(ours, exact, CONVERGED):.1g} standard errors from the MLE by NumPy"


def _values(work, coef, sigma):
    return np.column_stack([coef, np.log(sigma)]) if work.family == "linear" else np.asarray(coef)


def mode(work, fit):
    X, y = plain.matrices(work, fit.coef.index)
    values = _values(work, [fit.coef], [fit.sigma])
    score = plain.posterior_scores(work.family, X, y, fit.priors, values)[0, : len(fit.coef)]
    gap = within("The MAP, in standard errors,", np.sqrt(score @ fit.cov @ score), CONVERGED)
    return f"{gap:.1g} standard errors from where NumPy's gradient vanishes"


def posterior(work, fit):
    """By Stein's identities: over true draws z, the score s has E[s] = 0 and E[s z] = -1."""
    names, draws = fit.coef.index, fit.draws
    X, y = plain.matrices(work, names)
    values = _values(work, draws[names], draws.get("sigma"))
    root = np.linalg.cholesky(np.cov(values.T))
    z = np.linalg.solve(root, (values - values.mean(axis=0)).T).T
    scores = plain.posterior_scores(work.family, X, y, fit.priors, values) @ root
    zeros = np.hstack([scores, scores * z + 1])
    gaps = zeros.mean(axis=0) / monte_carlo_error(zeros)
    gap = within("Stein's identity, in Monte Carlo errors,", gaps, MONTE_CARLO_ERRORS)
    return f"Stein's identities hold within {gap:.2g} Monte Carlo errors"


def firth(work, fit):
    X, y = plain.matrices(work, fit.coef.index)
    _, score, cov = plain.firth(X, y, fit.coef.to_numpy())
    gaps = [np.sqrt(score @ cov @ score), *(fit.se / np.sqrt(np.diag(cov)) - 1)]
    gap = within("Firth's estimate, in standard errors,", gaps, CONVERGED)
    return f"{gap:.1g} standard errors from where NumPy's penalised score vanishes"


def firth_with_intervals(work, fit):
    X, y = plain.matrices(work, fit.coef.index)
    coef, se = fit.coef.to_numpy(), fit.se.to_numpy()
    peak = plain.firth(X, y, coef)[0]

    def fall(steps, j, end):
        value, score, _ = plain.firth(X, y, np.insert(np.delete(coef, j) + steps, j, end))
        return 2 * (peak - value), -2 * np.delete(score, j)

    falls = [
        optimize.minimize(fall, 0 * se[1:], (j, end), jac=True, tol=1e-3).fun
        for j, ends in enumerate(fit.interval().to_numpy())
        for end in ends
    ]
    within("A profile interval", np.sqrt(falls) - stats.norm.ppf(0.975), CONVERGED)
    return f"{firth(work, fit)}; the intervals end where its profiles say"


def _etas(work, fit):
    """Blocks of a logistic posterior's etas, rows by draws, each with its responses."""
    coef = fit.draws[fit.coef.index].to_numpy()
    for X, y in plain.in_blocks(*plain.matrices(work, fit.coef.index), len(coef)):
        yield X @ coef.T, y[:, None]


def loo(work, fit, found):
    """No row of a tall table sways the fit, so raw importance weights need no smoothing."""
    raw = [-np.log(np.mean(1 + np.exp((1 - 2 * y) * eta), axis=1)) for eta, y in _etas(work, fit)]
    # Smoothing moves a small share of the weight, and so of the penalty.
    gap = within("LOO's elpd", found.elpd - np.concatenate(raw).sum(), 0.02 * len(fit.coef))
    return f"elpd {gap:.1g} from importance sampling by NumPy"


def analysis(work, fit, found, predicted):
    means = np.concatenate([expit(eta).mean(axis=1) for eta, _ in _etas(work, fit)])
    within("A prediction", predicted.estimate - means, ROUNDING)
    return f"{posterior(work, fit)}; {loo(work, fit, found)}; the predictions are the draws' means"


def first_observation(work, fit, predicted):
    draws, (center, lower, upper) = fit.draws, predicted[["estimate", "lower", "upper"]].iloc[0]
    eta = draws[fit.coef.index] @ plain.matrices(work, fit.coef.index)[0][0]
    within("The prediction", center / eta.mean() - 1, ROUNDING)
    shares = stats.norm.cdf([[lower], [upper]], eta, draws.sigma).mean(axis=1)
    noise = np.sqrt(0.025 * 0.975 / len(draws))
    within("The interval's share of the draws", shares - [0.025, 0.975], MONTE_CARLO_ERRORS * noise)
    return f"{posterior(work, fit)}; the interval holds {np.diff(shares)[0]:.1%} of their mixture"


def effects(work, fit, found):
    """Of `y ~ x + C(g)`: each is the change in the mean probability, with its delta-method error."""
    names, coef = fit.coef.index, fit.coef.to_numpy()
    X = plain.matrices(work, names)[0]

    def average(variable, value):
        rows = X.copy()
        if variable == "x":
            rows[:, names == "x"] = value
        else:
            rows[:, names.str.startswith("C(g)")] = 0
            rows[:, names == f"C(g)[T.{value:g}]"] = 1
        share = expit(rows @ coef)
        return np.append(share.mean(), share * (1 - share) @ rows / len(rows))

    changes = np.array(
        [average(name, row["to"]) - average(name, row["from"]) for name, row in found.iterrows()]
    )
    se = np.sqrt(np.sum(changes[:, 1:] @ fit.cov.to_numpy() * changes[:, 1:], axis=1))
    gaps = [(found.estimate - changes[:, 0]) / se, found.se / se - 1]
    gap = within("An effect, in standard errors,", gaps, CONVERGED)
    return f"{estimate(work, fit.coef, fit.se)}; the effects {gap:.1g} from NumPy's"


def separation(work, error):
    events = work.data.groupby("g").y.sum()
    if set(error.terms) != {f"C(g)[T.{level}]" for level in events.index[events == 0]}:
        raise RowFailed(f"These are not the levels without events: {error.terms}.")
    return f"it names the {len(error.terms)} levels without events"


def table(work, found):
    if list(found.columns) != list(work.data.columns):
        raise RowFailed(f"These are not the columns that were written: {list(found.columns)}.")
    within("A cell", found.to_numpy() - work.data.to_numpy(), ROUNDING)
    return "every cell is as it was written"


def certify(tool, work, result, fit=None):
    """What has been checked. The list is empty where only a peer can tell.

    `fit` is the one that `result` answers a question about, if it does.
    """
    if work.options or re.search(r"[|;]|\bs\(", work.formula) or work.family not in plain.SLOPES:
        return []
    match tool:
        case "sample" | "nuts" | "own":
            return [posterior(work, result)]
        case "classical":
            return [estimate(work, *result)]
        case "mle" | "gradient_descent":
            return [estimate(work, result.coef, result.se)]
        case "map":
            return [mode(work, result)]
        case "firth":
            return [firth(work, result)]
        case "printed_firth":
            return [firth_with_intervals(work, result)]
        case "loo":
            return [posterior(work, fit), loo(work, fit, result)]
        case "analysis":
            return [analysis(work, *result)]
        case "predict":
            return [first_observation(work, fit, result)]
        case "effects":
            return [effects(work, fit, result)]
        case "separation":
            return [separation(work, result)]
        case "read_data" | "read_csv":
            return [table(work, result)]
        case "one_pass" | "one_product" | "log_likelihoods":
            return ["a unit of work, which has no answer"]
    return []
