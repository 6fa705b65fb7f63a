"""Plain NumPy versions of what the benchmarks time, which share no code with the package."""

import numpy as np
from scipy.special import expit, log_ndtr

from benchmarks.agreement import RowFailed, of_coefficients

CELLS_AT_ONCE = 4_000_000


def probit_slope(y, eta):
    sign = 2 * y - 1
    return sign * np.exp(-(eta**2) / 2 - np.log(2 * np.pi) / 2 - log_ndtr(sign * eta))


# How a row's log-likelihood changes with its eta; in a linear model, at a sigma of one.
SLOPES = {
    "linear": lambda y, eta: y - eta,
    "logistic": lambda y, eta: y - expit(eta),
    "poisson": lambda y, eta: y - np.exp(eta),
    "probit": probit_slope,
}


def matrices(work, names):
    from formulaic import model_matrix  # not before a tool is timed, imports and all

    y, X = model_matrix(work.formula, work.data)
    return X[list(names)].to_numpy(float), y.to_numpy(float)[:, 0]


def in_blocks(X, y, draws):
    count = 1 + len(y) * draws // CELLS_AT_ONCE
    return zip(np.array_split(X, count), np.array_split(y, count))


def maximum(family, blocks, start):
    """The linear or logistic MLE and its errors, by Newton's method. `blocks()` yields X and y."""
    coef = start
    for _ in range(50):
        score = information = squares = rows = 0
        for X, y in blocks():
            eta = X @ coef
            slope = SLOPES[family](y, eta)
            weight = 1.0 if family == "linear" else expit(eta) * expit(-eta)
            score, information = score + slope @ X, information + X.T * weight @ X
            squares, rows = squares + slope @ slope, rows + len(y)
        cov = np.linalg.inv(information)
        coef = coef + cov @ score
        if score @ cov @ score < 1e-10:
            variance = squares / (rows - len(coef)) if family == "linear" else 1.0
            return coef, np.sqrt(variance * np.diag(cov))
    raise RowFailed("Newton's method finds no maximum from that answer.")


def posterior_scores(family, X, y, priors, values):
    """The log posterior's gradient at each row of `values`: the coefficients, and any log sigma."""
    coef = values[:, : X.shape[1]]
    scores, squares = 0, 0
    for some, responses in in_blocks(X, y, len(values)):
        slopes = SLOPES[family](responses, coef @ some.T)
        scores, squares = scores + slopes @ some, squares + np.sum(slopes**2, axis=1)

    normals = [priors.intercept, *priors.coef.values()]
    centring = np.vstack(
        [X.mean(axis=0), np.eye(X.shape[1])[1:]]
    )  # the intercept's is at the means
    gaps = coef @ centring.T - [prior.mu for prior in normals]
    pull = -gaps / [prior.sigma**2 for prior in normals] @ centring
    if family != "linear":
        return scores + pull
    sigma = np.exp(values[:, -1])
    in_log_sigma = squares / sigma**2 - len(y) - priors.sigma.rate * sigma + 1
    return np.column_stack([scores / sigma[:, None] ** 2 + pull, in_log_sigma])


def firth(X, y, coef):
    """The penalised log-likelihood, its gradient, and the inverse of the information."""
    eta = X @ coef
    share = expit(eta)
    information = X.T * (share * (1 - share)) @ X
    cov = np.linalg.inv(information)
    leverage = share * (1 - share) * np.sum(X @ cov * X, axis=1)
    value = np.sum(y * eta - np.logaddexp(0, eta)) + np.linalg.slogdet(information).logabsdet / 2
    return value, (y - share + leverage * (0.5 - share)) @ X, cov


def balanced_groups(work):
    """A linear model with `(1 | g)` and groups of equal size: variances by ANOVA, then GLS."""
    table = work.data.assign(Intercept=1.0)
    names = list(table.columns.drop(["y", "g"]))
    means = table.groupby("g").transform("mean")
    within, count = table[means.columns] - means, table.g.nunique()

    def least_squares(rows):
        return np.linalg.lstsq(rows[names], rows.y)[0]

    def squares(rows):
        return np.sum((rows.y - rows[names] @ least_squares(rows)) ** 2)

    noise = squares(within) / (len(table) - count - len(names) + 1)
    between = squares(means) / (count - len(names))
    whitened = within / np.sqrt(noise) + means / np.sqrt(between)
    cov = np.linalg.inv(whitened[names].T @ whitened[names])
    answer = of_coefficients(names, least_squares(whitened), np.sqrt(np.diag(cov)))
    answer["estimate"]["sigma"] = np.sqrt(noise)
    answer["estimate"]["sd(Intercept | g)"] = np.sqrt((between - noise) * count / len(table))
    return answer
