"""Subgroups, pairs of arms and folds of whole groups, against statsmodels and SciPy."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit
from statsmodels.stats.anova import anova_lm
from statsmodels.stats.multitest import multipletests

import probreg as pr
from tests.support import allow_warnings


@pytest.fixture
def trial():
    rng, n = np.random.default_rng(4), 500
    table = pd.DataFrame(
        {
            "arm": rng.choice(["control", "drug"], n),
            "dose": rng.choice([*"abcd"], n, p=[0.4, 0.3, 0.2, 0.1]),
            "sex": rng.choice(["f", "m"], n),
            "site": rng.integers(1, 5, n),
            "age": rng.normal(size=n),
        }
    )
    eta = 0.4 * table.age - (table.arm == "drug") * (table.sex == "f") + 0.3 * (table.dose == "b")
    return table.assign(y=eta + rng.normal(size=n), hit=rng.binomial(1, expit(eta)))


def likelihood_ratio(small, big, table):
    small, big = (
        smf.logit(each, table).fit(
            disp=0, method="lbfgs", pgtol=1e-10, factr=1, maxiter=999, skip_hessian=True
        )
        for each in (small, big)
    )
    return stats.chi2.sf(2 * (big.llf - small.llf), len(big.params) - len(small.params))


def test_linear_subgroups_are_the_products_coefficients_and_f_test(trial):
    found = pr.LinearModel("y ~ arm + age + site", trial).subgroups("arm", by=["sex", "site"])
    for by, rest in {"sex": "age + site", "site": "age"}.items():
        big = smf.ols(f"y ~ {rest} + C({by}) / arm", trial).fit()
        own = big.params.index.str.contains(":")
        assert_allclose(found.loc[by].estimate, big.params[own])
        assert_allclose(found.loc[by, ["lower", "upper"]], big.conf_int()[own])
        test = anova_lm(smf.ols(f"y ~ {rest} + C({by}) + arm", trial).fit(), big)
        assert_allclose(found.loc[by].p_interaction, test["Pr(>F)"].iloc[1])
        assert found.loc[by].n.to_dict() == trial[by].value_counts().to_dict()


def test_a_subgroups_risk_ratio_is_that_of_its_own_table(trial):
    found = pr.LogisticModel("hit ~ arm", trial).subgroups("arm", by="sex", scale="ratio")
    cells = trial.groupby(["sex", "arm"]).hit.agg(["sum", "size"])
    for sex, row in found.loc["sex"].iterrows():
        peer = stats.contingency.relative_risk(*cells.loc[sex, "drug"], *cells.loc[sex, "control"])
        expected = [peer.relative_risk, *peer.confidence_interval()]
        assert_allclose([row.estimate, row.lower, row.upper], expected, rtol=1e-6)
    expected = likelihood_ratio("hit ~ arm + sex", "hit ~ arm * sex", trial)
    assert_allclose(found.p_interaction, expected, rtol=1e-4)


def test_a_subgroup_without_events_in_one_arm_is_blank_but_still_tested(trial):
    trial.loc[(trial.site == 2) & (trial.arm == "drug"), "hit"] = 0
    with pytest.warns(pr.ProbregWarning, match="Where 'site' is 2.*left blank"):
        found = pr.LogisticModel("hit ~ arm", trial).subgroups("arm", by="site").loc["site"]
    assert found.estimate.isna().tolist() == [False, True, False, False]
    assert "A blank subgroup has no estimate" in " ".join(pr.table(found).notes)
    # The product model is saturated, so its likelihood is that of each cell's own share.
    shares = trial.groupby(["site", "arm"]).hit.transform("mean")
    top = stats.bernoulli.logpmf(trial.hit, shares).sum()
    small = smf.logit("hit ~ arm + C(site)", trial).fit(disp=0).llf
    assert_allclose(found.p_interaction, stats.chi2.sf(2 * (top - small), 3), rtol=1e-4)


def test_a_subgroup_with_one_arm_is_blank_and_not_tested(trial):
    trial.loc[trial.site == 2, "arm"] = "drug"
    with pytest.warns(pr.ProbregWarning, match="left blank"):
        found = pr.LinearModel("y ~ arm", trial).subgroups("arm", by="site")
    rest = pr.LinearModel("y ~ arm", trial[trial.site != 2]).subgroups("arm", by="site")
    pd.testing.assert_frame_equal(found.dropna(), rest, check_dtype=False, check_index_type=False)


def test_subgroups_by_a_posterior_and_under_a_sandwich(trial):
    model = pr.LinearModel("y ~ arm + age", trial)
    plain, drawn = (model.subgroups("arm", "sex", each, seed=1) for each in (None, "posterior"))
    assert (abs(drawn.estimate - plain.estimate) < 0.1 * plain.se).all()
    assert "prob_positive" in drawn and drawn.p_interaction.equals(plain.p_interaction)
    peer = smf.ols("y ~ arm * sex + age", trial).fit(cov_type="HC3", use_t=True)
    robust = model.subgroups("arm", "sex", cov="HC3")
    assert_allclose(robust.p_interaction, peer.pvalues["arm[T.drug]:sex[T.m]"])


@pytest.mark.parametrize(
    ("call", "said"),
    [
        ({"by": "age"}, "Group them"),
        ({"by": "arm"}, "its own effect"),
        ({"by": "sexx"}, "'sex'"),
        ({"by": "sex", "method": "mle", "cov": "HC3"}, "are for ols and irls"),
    ],
)
def test_subgroups_that_cannot_be_had(trial, call, said):
    with pytest.raises(pr.ProbregError, match=said):
        pr.LinearModel("y ~ arm + age", trial).subgroups("arm", **call)


def test_effects_by_a_column_without_its_product_say_so(trial):
    with pytest.warns(pr.ProbregWarning, match=r"'arm:sex'.*model.subgroups\('arm', by='sex'\)"):
        pr.LogisticModel("hit ~ arm + sex", trial).irls().effects(["arm"], by="sex")
    assert len(pr.LogisticModel("hit ~ arm * sex", trial).irls().effects(["arm"], by="sex")) == 2


def test_all_pairs_are_tukeys(trial):
    fit = pr.LinearModel("y ~ dose", trial).ols()
    found = fit.effects(["dose"], pairs=True, adjust="tukey")
    peer, pairs = stats.tukey_hsd(*(y for _, y in trial.groupby("dose").y)), np.triu_indices(4, 1)
    assert [*map("".join, zip(found["from"], found["to"]))] == ["ab", "ac", "ad", "bc", "bd", "cd"]
    assert_allclose(found.estimate, peer.statistic.T[pairs])
    # With unequal groups, Tukey and Kramer's range is a little conservative.
    assert np.all(found.p_value < peer.pvalue[pairs] + 1e-3)
    rng = np.random.default_rng(0)
    means = rng.normal(size=(400_000, 4)) / np.sqrt(
        trial.dose.value_counts().sort_index().to_numpy()
    )
    gaps = (means[:, pairs[1]] - means[:, pairs[0]]) * fit.sigma / found.se.to_numpy()
    largest = abs(gaps).max(axis=1) / np.sqrt(rng.chisquare(496, len(means)) / 496)
    expected = [np.mean(largest > t) for t in abs(found.estimate / found.se)]
    assert_allclose(found.p_value, expected, atol=4.5 * np.sqrt(0.25 / len(means)))
    reach = (found.upper - found.estimate) / found.se
    assert np.mean(largest < reach.iloc[0]) == pytest.approx(0.95, abs=0.0016)


def test_equal_groups_have_the_studentized_range():
    table = pd.DataFrame(
        {"g": np.repeat([*"abcde"], 4), "y": np.random.default_rng(1).normal(size=20)}
    )
    table.y += 3 * (table.g == "a")
    found = pr.LinearModel("y ~ g", table).ols().effects("g", pairs=True, adjust="tukey")
    peer, pairs = stats.tukey_hsd(*(y for _, y in table.groupby("g").y)), np.triu_indices(5, 1)
    assert_allclose(found.p_value, peer.pvalue[pairs], rtol=5e-3)
    assert_allclose(found.lower, peer.confidence_interval().low.T[pairs], atol=2e-3)


def test_holms_adjustment_of_pairs_and_contrasts(trial):
    fit = pr.LogisticModel("hit ~ dose + age", trial).irls()
    for ask in (
        lambda **adjust: fit.effects("dose", scale="ratio", pairs=True, **adjust),
        lambda **adjust: fit.contrast(["age", "`dose[T.b]`", "exp(`dose[T.c]`)"], **adjust),
    ):
        plain, holm, tukey = ask(), ask(adjust="holm"), ask(adjust="tukey")
        assert_allclose(holm.p_value, multipletests(plain.p_value, method="holm")[1])
        assert_allclose(holm.lower, plain.lower)
        assert (tukey.lower < plain.lower).all() and (tukey.p_value > plain.p_value).all()


def test_pairs_and_adjustments_are_never_ignored(trial):
    model = pr.LinearModel("y ~ dose + age", trial)
    with pytest.raises(pr.OptionError, match="levels of a factor"):
        model.ols().effects("age", pairs=True)
    posterior = model.sample(seed=1)
    with pytest.raises(pr.OptionError, match="priors has none"):
        posterior.effects("dose", pairs=True, adjust="holm")
    assert posterior.effect_draws("dose", pairs=True).shape[1] == 6
    assert posterior.contrast("age").columns.name == "P(> 0)"


@allow_warnings
@pytest.mark.parametrize("formula", ["y ~ age", "y ~ age + (1 | site)"])
def test_folds_of_whole_groups_leave_each_out(trial, formula):
    trial.y += trial.site
    errors = []
    for site, held in trial.groupby("site"):
        model = pr.LinearModel(formula, trial[trial.site != site])
        fit = model.reml() if "|" in formula else model.ols()
        errors.append(held.y - fit.coef["Intercept"] - fit.coef["age"] * held.age)
    found = pr.LinearModel(formula, trial).cross_validate(by="site", seed=1).loc["rmse"]
    assert found.estimate == pytest.approx(np.sqrt(np.mean(pd.concat(errors) ** 2)))
    without = [np.sqrt(np.mean(pd.concat(errors[:j] + errors[j + 1 :]) ** 2)) for j in range(4)]
    assert found.se == pytest.approx(np.std(without) * np.sqrt(3))


def test_folds_of_groups_that_cannot_be_had(trial):
    with pytest.raises(pr.OptionError, match=r"\(1 \| site\)"):
        pr.LinearModel("y ~ C(site)", trial).cross_validate(by="site")
    with pytest.raises(pr.OptionError, match="from 2 to 4"):
        pr.LinearModel("y ~ age", trial).cross_validate(5, by="site")
