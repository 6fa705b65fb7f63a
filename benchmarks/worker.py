"""Time one tool on one workload, in a process of its own, and print the result as JSON."""

import functools
import json
import os
import resource
import sys
import tempfile
import time
import warnings
from dataclasses import replace
from importlib import import_module

import numpy as np

from benchmarks import workloads

BAMBI_FAMILIES = {
    "linear": ("gaussian", None),
    "logistic": ("bernoulli", None),
    "probit": ("bernoulli", "probit"),
    "cloglog": ("bernoulli", "cloglog"),
    "poisson": ("poisson", None),
    "negative_binomial": ("negativebinomial", None),
    "gamma": ("gamma", "log"),
    "student": ("t", None),
    "ordinal": ("cumulative", None),
    "multinomial": ("categorical", None),
}


def model(work):
    import probreg as pr

    return pr.Model(work.formula, work.data, work.family, trials=work.trials)


@functools.cache
def own_poisson():
    import pymc as pm

    import probreg as pr

    return pr.Family("own Poisson", lambda eta: pm.Poisson.dist(pm.math.exp(eta)))


def bambi(work, seed):
    import bambi

    family, link = BAMBI_FAMILIES[work.family]
    formula = work.formula
    if work.trials:
        response, terms = formula.split("~")
        formula, family = f"p({response}, {work.trials}) ~ {terms}", "binomial"
    return bambi.Model(formula, work.data, family=family, link=link).fit(
        draws=1000,
        chains=4,
        cores=os.cpu_count(),  # PyMC's default is half of them
        inference_method="nutpie",
        random_seed=seed,
        progressbar=False,
    )


def statsmodels(work, seed):
    import statsmodels.formula.api as smf

    if work.family == "linear":
        return smf.ols(work.formula, work.data).fit().bse
    return smf.logit(work.formula, work.data).fit(disp=0).bse


def statsmodels_arrays(work, seed):
    from statsmodels.regression.linear_model import OLS

    table = work.data.to_numpy()
    return OLS(table[:, -1], np.column_stack([np.ones(len(table)), table[:, :-1]])).fit().bse


def sklearn(work, seed):
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(C=np.inf).fit(work.data.drop(columns="y"), work.data.y)


def analysis(work, seed):
    posterior = model(work).sample(seed=seed)
    return posterior.loo(), posterior.predict()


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
    from probreg.classical.qr import triangle
    from probreg.threads import thread_map

    table = work.data.to_numpy()
    blocks = np.array_split(table, len(table) // 4096)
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
    "classical": lambda work, seed: (
        getattr(model(work), "ols" if work.family == "linear" else "irls")().se
    ),
    **{
        method: lambda work, seed, method=method: getattr(model(work), method)()
        for method in ("irls", "reml", "mle", "map", "firth", "gradient_descent")
    },
    "printed_firth": lambda work, seed: str(model(work).firth()),
    **{tool.__name__: tool for tool in (bambi, statsmodels, statsmodels_arrays, sklearn)},
    **{tool.__name__: tool for tool in (analysis, one_pass, one_product)},
    **{tool.__name__: tool for tool in (separation, log_likelihoods)},
}
# Questions to a finished fit: the tool that makes the fit, which is not timed, and the question.
QUESTIONS = {
    "predict": ("sample", lambda fit, work: fit.predict(work.data.head(1), "observation")),
    "loo": ("sample", lambda fit, work: fit.loo()),
    "effects": ("irls", lambda fit, work: fit.effects()),
}
READERS = {"read_data": "probreg", "read_csv": "pandas"}


def least_ess(result):
    """By ArviZ for both sides, outside the timing."""
    import arviz

    ess = arviz.ess(getattr(result, "idata", result), method="bulk")
    return min(float(values.min()) for values in ess.data_vars.values())


def peak_megabytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def main(tool, name, runs, first_rows=None):
    warnings.simplefilter("ignore")
    work, run = workloads.load(name), TOOLS.get(tool)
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
        start = time.perf_counter()
        result = run(given, seed)
        report["seconds"].append(time.perf_counter() - start)
        if not short:  # of the first whole fit, before ArviZ adds to it
            report["peak"] = report["peak"] or peak_megabytes()
        if tool in ("sample", "nuts", "own", "bambi"):
            report["ess"].append(least_ess(result))
        report["sampler"] = getattr(result, "sampler", None)
        del result
    print(json.dumps(report))


if __name__ == "__main__":
    main(*sys.argv[1:])
