"""Against NIST, R and Stan."""

import numpy as np
import pandas as pd
import pytest

import probreg as pr
from tests.support import REFERENCE, allow_warnings, needs_reference, read_case, reference_cases

pytestmark = allow_warnings
FINITE = reference_cases("lm", "glm", where=lambda case: not case.get("separation"))
RSTANARM = reference_cases("lm", "glm", where=lambda case: case["rstanarm"])
KINDS = {
    "normal": pr.Normal,
    "student_t": pr.StudentT,
    "half_normal": pr.HalfNormal,
    "half_cauchy": pr.HalfCauchy,
    "half_student_t": pr.HalfStudentT,
    "exponential": pr.Exponential,
    "gamma": pr.Gamma,
}


def prior(spec):
    if isinstance(spec, dict):
        return {name: prior(each) for name, each in spec.items()}
    return pr.Flat() if spec == "flat" else spec and KINDS[spec[0]](*spec[1:])


def priors(spec):
    stated = (prior(spec.get(name)) for name in ("coef", "intercept", "sigma"))
    return pr.Priors(*stated, center=spec["intercept_centered"])


def model(case, **options):
    if case["folder"] == "glm":
        options |= {"trials": case["trials"], "frequencies": case["weights"]}
        return pr.LogisticModel(case["formula"], read_case(case), offset=case["offset"], **options)
    options["precisions"] = case.get("weights")
    return pr.LinearModel(case["formula"], read_case(case), **options)


def classical(case, **options):
    return getattr(model(case), "irls" if case["folder"] == "glm" else "ols")(**options)


def gap(values, expected, unit):
    assert list(values.index) == list(expected)
    return ((values - pd.Series(expected)) / pd.Series(unit)).abs().max(skipna=False)


@pytest.mark.parametrize("case", reference_cases("nist"))
def test_nist_digits(case):
    fit, digits = model(case).ols(), 7 if case["file"] == "Filip.csv" else 12
    assert gap(fit.coef, case["coef"], case["coef"]) < 10.0**-digits
    assert fit.r2 == pytest.approx(case["r2"], rel=1e-7)
    if case["sigma"]:
        assert gap(fit.se, case["se"], case["se"]) < 1e-6
        assert gap(model(case).mle().coef, case["coef"], case["se"]) < 1e-4


@pytest.mark.parametrize("case", FINITE)
def test_classical_fits_and_mle_match_r(case):
    fit, mle = classical(case), model(case).mle()
    assert gap(fit.coef, case["coef"], case["se"]) < 1e-7
    assert gap(fit.se, case["se"], case["se"]) < 1e-7
    assert gap(classical(case, cov="HC3").se, case["se_hc3"], case["se"]) < 1e-6
    assert mle.converged and gap(mle.coef, case["coef"], case["se"]) < 1e-4
    assert fit.nobs == case["n"]
    for name in {"sigma", "r2", "adj_r2", "loglik", "aic", "deviance", "null_deviance"} & {*case}:
        assert getattr(fit, name) == pytest.approx(case[name], rel=1e-9)
    assert mle.loglik == pytest.approx(case["loglik"], rel=1e-9)


@pytest.mark.parametrize("case", reference_cases("glm", where=lambda c: not c["separation"]))
def test_profile_intervals_match_r(case):
    interval = classical(case).interval(method="profile")
    for side, column in enumerate(interval):
        expected = {term: ends[side] for term, ends in case["ci95_profile"].items()}
        assert gap(interval[column], expected, case["se"]) < 1e-3


@pytest.mark.parametrize("case", reference_cases("glm", where=lambda case: case["separation"]))
def test_separation_and_firth(case):
    with pytest.raises(pr.SeparationError) as error:
        classical(case)
    assert error.value.terms == list(case["separation"]["infinite"])
    assert gap(model(case).firth().coef, case["firth"]["coef"], case["firth"]["coef"]) < 1e-4


@pytest.mark.parametrize("case", reference_cases("lm"))
def test_prediction_intervals_match_r(case):
    fit, rows = classical(case), read_case(case).head(3)
    for kind, key in (("mean", "confidence95"), ("observation", "prediction95")):
        expected = np.column_stack([case["first3"]["fit"], case["first3"][key]])
        np.testing.assert_allclose(fit.predict(rows, kind), expected, rtol=1e-9)


def assert_matches_stan(posterior, expected):
    draws = posterior.draws[list(expected["mean"])]
    assert posterior.converged
    assert gap(draws.mean(), expected["mean"], expected["sd"]) < 0.08
    assert gap(draws.std(), expected["sd"], expected["sd"]) < 0.06


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["auto", "nuts"])
@pytest.mark.parametrize("case", reference_cases("posteriordb"))
def test_posteriors_match_posteriordb(case, sampler):
    fitted = model(case, priors=priors(case["priors"])).sample(2500, seed=1, sampler=sampler)
    assert_matches_stan(fitted, case)


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["auto", "nuts"])
@pytest.mark.parametrize("case", RSTANARM)
def test_posteriors_and_loo_match_rstanarm(case, sampler):
    stan = case["rstanarm"]
    fitted = model(case, priors=priors(stan["priors"])).sample(2500, seed=1, sampler=sampler)
    assert_matches_stan(fitted, stan)
    if stan["max_pareto_k"] < 0.7:
        assert fitted.loo().elpd == pytest.approx(stan["elpd_loo"], abs=0.5)
        assert fitted.loo().se == pytest.approx(stan["elpd_loo_se"], rel=0.1)


@pytest.mark.parametrize(
    "case", reference_cases("lm", "glm", where=lambda c: not (c["weights"] or c.get("offset")))
)
def test_default_priors_are_rstanarms(case):
    ours, theirs = model(case).priors, priors(case["rstanarm"]["priors"])
    pairs = [(ours.coef[name], each) for name, each in theirs.coef.items()]
    for one, other in [*pairs, (ours.intercept, theirs.intercept), (ours.sigma, theirs.sigma)]:
        assert type(one) is type(other)
        assert one is None or vars(one) == pytest.approx(vars(other), rel=1e-9)


@pytest.mark.parametrize("case", reference_cases("glm", where=lambda c: c["file"] == "wells.csv"))
def test_descent_reaches_r_on_wells(case):
    assert gap(model(case).gradient_descent().coef, case["coef"], case["se"]) < 1e-4


@needs_reference
def test_perceptron_on_the_seismic_events():
    events, formula = pd.read_csv(REFERENCE / "seismic.csv"), "explosion ~ body_wave + surface_wave"
    separable = events.query("separable_subset == 1")
    fit = pr.baselines.perceptron(pr.LogisticModel(formula, separable))
    assert fit.converged and (fit.classify() == separable.explosion).all()
    assert not pr.baselines.perceptron(pr.LogisticModel(formula, events)).converged
