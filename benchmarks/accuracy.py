"""The figures in docs/accuracy.md: digits on NIST, gaps from R and Stan, and calibration."""

import json
import sys
import warnings

import formulaic
import numpy as np
import pandas as pd
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression, LogisticRegression

from benchmarks import calibration
from tests.reference import test_families, test_multilevel
from tests.reference.test_linear_and_logistic import classical, gap, model, priors
from tests.support import REFERENCE, read_case


def cases(*folders):
    for folder in folders:
        for name, case in json.loads((REFERENCE / folder / "expected.json").read_text()).items():
            yield name, case | {"folder": folder}


def matrices(case):
    y, X = formulaic.model_matrix(case["formula"], read_case(case))
    return np.asarray(y, float)[:, 0], np.asarray(X, float)


def scikit_learn(estimator, case):
    (y, X), first = matrices(case), int("Intercept" in case["coef"])
    fit = estimator.set_params(fit_intercept=bool(first)).fit(X[:, first:], y)
    return np.append(fit.intercept_, fit.coef_)[1 - first :]


def digits():
    rows = {}
    for name, case in cases("nist"):
        answers = {
            "probreg": model(case).ols().coef.to_numpy(),
            "statsmodels": sm.OLS(*matrices(case)).fit().params,
            "scikit-learn": scikit_learn(LinearRegression(), case),
        }
        certified = np.array(list(case["coef"].values()))
        errors = {tool: abs(coef / certified - 1).max() for tool, coef in answers.items()}
        rows[name] = {tool: -np.log10(np.clip(error, 1e-15, 1)) for tool, error in errors.items()}
    print("Correct digits in the worst coefficient", pd.DataFrame(rows).T.abs().round(1), sep="\n")


def against_r():
    rows = []
    for _, case in cases("lm", "glm"):
        if case.get("separation"):
            exact = case["firth"]["coef"]
            rows.append({"Firth, relative": gap(model(case).firth().coef, exact, exact)})
            continue
        fit, se = classical(case), case["se"]
        row = {
            "coef": gap(fit.coef, case["coef"], se),
            "se": gap(fit.se, se, se),
            "HC3": gap(classical(case, cov="HC3").se, case["se_hc3"], se),
            "mle": gap(model(case).mle().coef, case["coef"], se),
        }
        if case["folder"] == "glm":
            ends = fit.interval(method="profile").to_numpy() - list(case["ci95_profile"].values())
            row["profile"] = (abs(ends).max(axis=1) / fit.se).max()
        if case["folder"] == "glm" and not case["trials"]:
            peers = {
                "statsmodels Logit": sm.Logit(*matrices(case)).fit(disp=0).params,
                "scikit-learn, no penalty": scikit_learn(LogisticRegression(C=np.inf), case),
            }
            row |= {
                tool: gap(pd.Series(c, list(se)), case["coef"], se) for tool, c in peers.items()
            }
        rows.append(row)
    print(
        "Largest gap from R, in standard errors",
        pd.DataFrame(rows).max().map("{:.0e}".format),
        sep="\n",
    )


def against_stan():
    for sampler in ("auto", "nuts"):
        rows = []
        for _, case in cases("posteriordb", "lm", "glm"):
            stan = case.get("rstanarm", case)
            fit = model(case, priors=priors(stan["priors"])).sample(2500, seed=1, sampler=sampler)
            draws = fit.draws[list(stan["mean"])]
            row = {
                m: gap(getattr(draws, f)(), stan[m], stan["sd"])
                for m, f in (("mean", "mean"), ("sd", "std"))
            }
            row["elpd"] = abs(fit.loo().elpd - stan["elpd_loo"]) if "elpd_loo" in stan else 0
            rows.append(row | {"sampler": fit.sampler})
        table = pd.DataFrame(rows)
        worst = table.drop(columns="sampler").max().round(3).to_dict()
        print(f"Largest gap from Stan, {sampler}:", worst, table.sampler.value_counts().to_dict())


def posterior_gaps(posterior, expected):
    draws, sd = posterior.draws[list(expected["mean"])], expected["sd"]
    return {
        "posterior mean": gap(draws.mean(), expected["mean"], sd),
        "posterior sd": gap(draws.std(), sd, sd),
    }


def estimate_gaps(name, fit, coef, se, loglik):
    return {
        f"{name} coef": gap(fit.coef, coef, se),
        f"{name} se": gap(fit.se, se, se),
        f"{name} loglik": abs(fit.loglik - loglik),
    }


def other_families():
    rows = []
    for _, case in cases("families"):
        stated, coef, se = test_families.model(case), case["coef"], case["se"]
        fit = stated.irls()
        rows.append(
            {"irls coef": gap(fit.coef, coef, se), "irls se": gap(fit.se, se, se)}
            | estimate_gaps("mle", stated.mle(), coef, case["se_observed"], case["loglik"])
            | posterior_gaps(test_families.posterior_of(case), case["posterior"])
        )
    print(f"Largest gap in {len(rows)} other models", pd.DataFrame(rows).max(), sep="\n")


def against_lme4():
    rows = []
    for _, case in cases("groups"):
        stated = test_multilevel.model(case)
        rows.append(posterior_gaps(stated.sample(2500, seed=1), case["posterior"]))
        for method, r in (("mle", case["ml"]), ("reml", case["reml"])):
            if r:
                fit = getattr(stated, method)()
                others = fit.parameters.estimate / pd.Series(r["parameters"]) - 1
                rows[-1] |= estimate_gaps(method, fit, r["coef"], r["se"], r["loglik"])
                rows[-1][f"{method} variances, relative"] = others.abs().max()
    print(f"Largest gap in {len(rows)} multilevel models", pd.DataFrame(rows).max(), sep="\n")


def calibrate(simulations):
    def show(name, found):
        covered, p = np.mean(abs(found - 0.5) < 0.45), calibration.uniformity(found)
        print(f"Calibration, {name}: 90% intervals cover {covered:.1%}; "
              f"least of {len(p)} p-values {p.min():.3f}", flush=True)  # fmt: skip

    for family in calibration.ROWS:
        for sampler in ("auto", "nuts") if family in ("linear", "logistic") else ("auto",):
            show(f"{family}, {sampler}", calibration.ranks(family, sampler, simulations))
    for family in ("linear", "logistic", "negative_binomial", "gamma", "student", "probit"):
        show(f"{family}, groups", calibration.group_ranks(family, simulations))
    for way in calibration.RECORDED:
        show(way, calibration.recorded_ranks(way, simulations))
    for family in ("linear", "negative_binomial"):
        show(f"{family}, further formula", calibration.further_ranks(family, simulations))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if REFERENCE.is_dir():
        digits(), against_r(), against_stan(), other_families(), against_lme4()
    else:
        print("The outside reference data are not beside the checkout; running calibration alone.")
    calibrate(int(sys.argv[1]) if len(sys.argv) > 1 else 500)
