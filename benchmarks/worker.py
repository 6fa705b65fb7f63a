"""Time one tool on one workload, in a process of its own. Print the times and the answer as JSON."""

import functools
import json
import resource
import sys
import tempfile
import time
import warnings
from dataclasses import replace
from importlib import import_module

import numpy as np

from benchmarks import agreement, bambi_peer, workloads


def model(work):
    import probreg as pr

    return pr.Model(work.formula, work.data, work.family, **work.options)


@functools.cache
def own_poisson():
    import pymc as pm

    import probreg as pr

    return pr.Family("own Poisson", lambda eta: pm.Poisson.dist(pm.math.exp(eta)))


def statsmodels(work, seed):
    import statsmodels.formula.api as smf

    if work.family == "linear":
        fit = smf.ols(work.formula, work.data).fit()
    else:
        fit = smf.logit(work.formula, work.data).fit(disp=0)
    return fit.params, fit.bse


def statsmodels_arrays(work, seed):
    from statsmodels.regression.linear_model import OLS

    table = work.data.to_numpy()
    fit = OLS(table[:, -1], np.column_stack([np.ones(len(table)), table[:, :-1]])).fit()
    return fit.params, fit.bse


def sklearn(work, seed):
    from sklearn.linear_model import LogisticRegression

    fit = LogisticRegression(C=np.inf).fit(work.data.drop(columns="y"), work.data.y)
    return np.append(fit.intercept_, fit.coef_), None


def classical(work, seed):
    fit = model(work).ols() if work.family == "linear" else model(work).irls()
    return fit.coef, fit.se


def clustered(work, seed):
    fitted = model(work)
    return (fitted.ols if work.family == "linear" else fitted.irls)(cluster="firm")


def printed_firth(work, seed):
    fit = model(work).firth()
    str(fit)
    return fit


def analysis(work, seed):
    posterior = model(work).sample(seed=seed)
    return posterior, posterior.loo(), posterior.predict()


def separation(work, seed):
    import probreg as pr

    try:
        model(work).irls()
    except pr.SeparationError as error:
        return error
    raise AssertionError("the workload is not separated")


def log_likelihoods(work, seed):
    """The unit of LOO: each row's log-likelihood at 4,000 draws, by NumPy, on every core."""
    from probreg.threads import serial_blas, thread_map

    signed = work.data.drop(columns="y").to_numpy() * (1 - 2 * work.data[["y"]].to_numpy())
    draws = np.random.default_rng(seed).normal(0, 0.2, (signed.shape[1], 4000))
    blocks = np.array_split(signed, len(signed) // 32)
    with serial_blas():
        return list(thread_map(lambda rows: -np.log1p(np.exp(rows @ draws)).sum(axis=1), blocks))


def one_pass(work, seed):
    """The floor of a linear posterior: the QR of the table, in blocks, on every core."""
    from probreg.numerics.triangles import triangle
    from probreg.threads import thread_map

    table = work.data.to_numpy()
    blocks = np.array_split(table, max(len(table) // 4096, 1))
    return list(thread_map(triangle, blocks))


def one_product(work, seed):
    """The floor of a logistic posterior: rows times 4,000 draws, in tiles, on every core."""
    from probreg.threads import thread_map

    table, draws = work.data.to_numpy(float), np.ones((32, work.data.shape[1], 125))
    blocks = np.array_split(np.ascontiguousarray(table), len(table) // 512)
    return list(thread_map(lambda block: sum((block @ tile)[0, 0] for tile in draws), blocks))


TOOLS = {
    "sample": lambda work, seed: model(work).sample(seed=seed),
    "own": lambda work, seed: model(replace(work, family=own_poisson())).sample(seed=seed),
    "nuts": lambda work, seed: model(work).sample(seed=seed, sampler="nuts"),
    **{
        method: lambda work, seed, method=method: getattr(model(work), method)()
        for method in ("irls", "reml", "mle", "map", "firth", "gradient_descent")
    },
    **{tool.__name__: tool for tool in (classical, clustered, printed_firth)},
    **{tool.__name__: tool for tool in (statsmodels, statsmodels_arrays, sklearn)},
    **{tool.__name__: tool for tool in (analysis, one_pass, one_product)},
    **{tool.__name__: tool for tool in (separation, log_likelihoods)},
}
# Questions to a finished fit: the tool that makes the fit, which is not timed, and the question.
QUESTIONS = {
    "predict": ("sample", lambda fit, work: fit.predict(work.data.head(1), "observation")),
    "loo": ("sample", lambda fit, work: fit.loo()),
    "effects": ("irls", lambda fit, work: fit.effects()),
}
SAMPLERS = ("sample", "nuts", "own")
READERS = {"read_data": "probreg", "read_csv": "pandas"}


def answer_of(tool, work, result):
    """The estimates, in the form that `agreement.compare` takes; None if there are none."""
    if tool == "bambi":
        return agreement.of_draws(bambi_peer.draws(work, result))
    if tool in SAMPLERS:
        return agreement.of_draws(result.draws)
    if tool in ("irls", "reml", "mle", "clustered"):
        return agreement.of_estimate(result)
    if tool in ("classical", "statsmodels"):
        return agreement.of_coefficients(result[0].index, *result)
    if tool in ("statsmodels_arrays", "sklearn"):
        return agreement.of_coefficients(["Intercept", *work.data.columns.drop("y")], *result)
    return None


def least_ess(result):
    """By ArviZ for both sides, outside the timing."""
    import arviz

    ess = arviz.ess(getattr(result, "idata", result), method="bulk")
    return min(float(values.min()) for values in ess.data_vars.values())


def peak_megabytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def main(tool, name, runs, first_rows, priors):
    warnings.simplefilter("ignore")
    work, run, fit = workloads.load(name), TOOLS.get(tool), None
    if tool == "bambi":
        run = functools.partial(bambi_peer.fit, priors=json.loads(priors))
    if tool in QUESTIONS:
        method, ask = QUESTIONS[tool]
        fit = TOOLS[method](work, 0)
        run = lambda work, seed: ask(fit, work)  # noqa: E731
    if tool in READERS:
        folder = tempfile.TemporaryDirectory()
        path, read = f"{folder.name}/table.csv", getattr(import_module(READERS[tool]), tool)
        work.data.to_csv(path, index=False)
        run = lambda work, seed: read(path)  # noqa: E731
    report = {"seconds": [], "ess": [], "peak": None}
    for seed in range(int(runs)):
        short = first_rows and seed == 0
        given = replace(work, data=work.data.head(int(first_rows))) if short else work
        if tool == "loo" and seed > 0:  # a fit remembers its scores
            fit = TOOLS[method](work, seed)
        result = None  # the last one's memory is free before the next starts
        start = time.perf_counter()
        result = run(given, seed)
        report["seconds"].append(time.perf_counter() - start)
        if not short:  # of the first whole fit, before ArviZ adds to it
            report["peak"] = report["peak"] or peak_megabytes()
        if tool in (*SAMPLERS, "bambi"):
            report["ess"].append(least_ess(result))

    from benchmarks.certificates import (
        certify,
    )  # only now, or its imports would flatter a first fit

    report["sampler"] = getattr(result, "sampler", None)
    report["priors"] = bambi_peer.described(result.priors) if tool == "sample" else None
    report["answer"] = answer_of(tool, work, result)
    report["checks"] = certify(tool, work, result, fit)
    print(json.dumps(report))


if __name__ == "__main__":
    main(*sys.argv[1:])
