"""Against lme4, and reference posteriors."""

import pandas as pd
import pytest

import probreg as pr
from tests.support import allow_warnings, read_case, reference_cases

pytestmark = allow_warnings
KINDS = {"normal": pr.Normal, "exponential": pr.Exponential, "lkj": pr.LKJ}


def prior(spec):
    return spec and KINDS[spec[0]](*spec[1:])


def model(case):
    stated = case["posterior"]["priors"]
    priors = pr.Priors(
        coef={name: prior(spec) for name, spec in stated["coef"].items()} or None,
        intercept=prior(stated["intercept"]),
        parameters={name: prior(spec) for name, spec in stated["parameters"].items()},
        group_sd=prior(stated["group_sd"]),
        group_cor=prior(stated["group_cor"]),
    )
    return pr.Model(
        case["formula"], read_case(case), case["family"], trials=case["trials"], priors=priors
    )


def flat(effects):
    return pd.Series(
        {(name, level): v for name, each in effects.items() for level, v in each.items()}
    )


def effects_of(fit):
    table = fit.group_effects()
    names = [(f"{term} | {group}", str(level)) for group, level, term in table.index]
    return table.set_axis(pd.MultiIndex.from_tuples(names))


def assert_matches(fit, expected):
    se = pd.Series(expected["se"])
    assert (abs(fit.coef - pd.Series(expected["coef"])) < 1e-3 * se).all()
    assert fit.se.to_dict() == pytest.approx(expected["se"], rel=1e-3)
    assert list(fit.parameters.index) == list(expected["parameters"])
    assert fit.parameters.estimate.to_dict() == pytest.approx(
        expected["parameters"], rel=1e-3, abs=0
    )
    assert fit.loglik == pytest.approx(expected["loglik"], abs=1e-5)
    for name, error in expected.get("parameters_se", {}).items():
        assert fit.parameters.se[name] == pytest.approx(error, rel=1e-3)


@pytest.mark.parametrize("case", reference_cases("groups"))
def test_estimates(case):
    stated = model(case)
    fit, modes = stated.mle(), flat(case["group_effects"])
    assert_matches(fit, case["ml"])
    assert effects_of(fit).estimate[modes.index].to_numpy() == pytest.approx(
        modes.to_numpy(), rel=1e-3
    )
    assert any("estimated at zero" in warning for warning in fit.warnings) == case["singular"]
    if case["quadrature"]:
        assert_matches(stated.mle(quadrature=25), case["quadrature"])
    if case["reml"]:
        fit = stated.reml()
        assert_matches(fit, case["reml"])
        assert fit.summary().df.to_dict() == pytest.approx(
            case["reml"]["satterthwaite_df"], rel=0.01
        )


@pytest.mark.parametrize("case", reference_cases("groups"))
@pytest.mark.slow
def test_posteriors(case):
    fit, expected = model(case).sample(2000, seed=1), case["posterior"]
    assert fit.converged and fit.sampler == "group"
    found = pd.DataFrame({"estimate": fit.draws.mean(), "se": fit.draws.std()})
    means, sds = (flat(expected["group_effects"][moment]) for moment in ("mean", "sd"))
    for table, mean, sd in (
        (found, pd.Series(expected["mean"]), pd.Series(expected["sd"])),
        (effects_of(fit), means, sds),
    ):
        assert (abs(table.estimate[mean.index] - mean) < 0.08 * sd).all()
        assert (abs(table.se[sd.index] / sd - 1) < 0.08).all()
