"""REML, the MLE and the MAP against closed forms, dense algebra and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import integrate, optimize, stats
from scipy.special import expit

import probreg as pr
from tests.multilevel.support import balanced, dense, pupils
from tests.support import allow_warnings

pytestmark = allow_warnings
STRUCTURES = {
    "(1 + x + z | school)": [("school", ["Intercept", "x", "z"])],
    "(x || school)": [("school", ["Intercept"]), ("school", ["x"])],
    "(1 | school) + (1 + x | room)": [("school", ["Intercept"]), ("room", ["Intercept", "x"])],
    "(1 + x | rater) + (1 | room) + (0 + z | school)": [
        ("rater", ["Intercept", "x"]),
        ("room", ["Intercept"]),
        ("school", ["z"]),
    ],
}


def rich():
    table, rng = pupils(rows=400, slope_sd=0.6), np.random.default_rng(1)
    by_room, by_rater = (
        rng.normal(size=(2, 36))[:, table.room],
        rng.normal(size=(2, 7))[:, table.rater],
    )
    more = by_room[0] + by_rater[0] + table.x * (by_room[1] + by_rater[1]) / 2
    more += table.z * rng.normal(size=12)[table.school]
    return table.assign(y=table.y + more, w=rng.uniform(0.5, 2, len(table)))


@pytest.mark.parametrize("written", STRUCTURES)
def test_a_linear_fit_is_that_of_dense_algebra(written):
    table = rich()
    model = pr.LinearModel(f"y ~ x + {written}", table, precisions="w")
    fit, X = model.mle(), model.design_matrix().to_numpy()

    def loglik(parameters):
        Z, G = dense(table, STRUCTURES[written], parameters)
        V = Z @ G @ Z.T + np.diag(parameters["sigma"] ** 2 / table.w)
        return stats.multivariate_normal(X @ fit.coef, V).logpdf(table.y), Z, G, V

    found = fit.parameters.estimate
    top, Z, G, _ = loglik(found)
    assert fit.converged and fit.loglik == pytest.approx(top, abs=1e-7)
    assert model.loglik(fit.coef, parameters=found) == pytest.approx(top, abs=1e-7)
    for name in found.index:
        for by in (-0.02, 0.02):
            assert (
                loglik(found.to_dict() | {name: found[name] + by * fit.parameters.se[name]})[0]
                < top
            )

    # Henderson's equations give the effects, and the errors of all that is predicted from them.
    A, weight = np.hstack([X, Z]), table.w.to_numpy() / fit.sigma**2
    precision = A.T * weight @ A
    precision[2:, 2:] += np.linalg.inv(G)
    covariance = np.linalg.inv(precision)
    solution = covariance @ (A.T * weight @ table.y)
    assert fit.cov.to_numpy() == pytest.approx(covariance[:2, :2], rel=1e-4)
    effects = fit.group_effects()
    assert np.sort(effects.estimate) == pytest.approx(np.sort(solution[2:]), abs=1e-5)
    assert np.sort(effects.se) == pytest.approx(np.sort(np.diag(covariance)[2:] ** 0.5), rel=1e-4)
    predicted = fit.predict()
    assert predicted.estimate.to_numpy() == pytest.approx(A @ solution, abs=1e-5)
    reach = stats.norm.ppf(0.975) * np.sum(A @ covariance * A, axis=1) ** 0.5
    assert (predicted.upper - predicted.estimate).to_numpy() == pytest.approx(reach, rel=1e-4)


def test_reml_of_a_balanced_design_is_the_analysis_of_variance():
    table = balanced()
    fit, means = pr.LinearModel("y ~ (1 | g)", table).reml(), table.groupby("g").y.mean()
    between, within = 5 * means.var(), table.groupby("g").y.var().mean()
    expected = np.sqrt([(between - within) / 5, within])
    assert fit.parameters.estimate.to_numpy() == pytest.approx(expected, rel=1e-5)
    of_means = stats.ttest_1samp(means, 0)
    assert fit.summary().df.iloc[0] == pytest.approx(7, rel=1e-4)
    assert fit.interval().iloc[0].tolist() == pytest.approx(
        of_means.confidence_interval(), rel=1e-5
    )
    assert fit.contrast("Intercept - 10").p_value.iloc[0] == pytest.approx(
        stats.ttest_1samp(means, 10).pvalue, rel=1e-4
    )
    share = expected[0] ** 2 / np.sum(expected**2)
    assert fit.variance_shares().estimate.tolist() == pytest.approx([share, 1 - share], rel=1e-5)
    assert fit.aic is None


def test_a_term_between_groups_has_the_f_test_of_their_means():
    table = balanced(groups=12).assign(arm=lambda t: np.array(["a", "b", "c"])[t.g % 3])
    means = table.groupby(["arm", "g"]).y.mean()
    exact = stats.f_oneway(*(means[arm] for arm in "abc"))
    big, small = (pr.LinearModel(f"y ~ {terms} + (1 | g)", table).reml() for terms in ("arm", "1"))
    for row in (big.anova().loc["arm"], big.test("arm"), pr.anova(small, big).iloc[0]):
        assert [row.statistic, row.p_value] == pytest.approx(list(exact), rel=1e-4)


@pytest.mark.parametrize("method", ["reml", "mle"])
def test_against_statsmodels(method):
    table = pupils(slope_sd=0.6)
    fit = getattr(pr.LinearModel("y ~ x + z + (1 + x | school)", table), method)()
    peer = smf.mixedlm("y ~ x + z", table, groups="school", re_formula="~x")
    peer = peer.fit(reml=method == "reml", method="bfgs", gtol=1e-7)
    assert fit.loglik == pytest.approx(peer.llf, abs=1e-6)
    assert fit.coef.to_numpy() == pytest.approx(peer.fe_params.to_numpy(), abs=1e-4)
    assert fit.parameters.estimate.iloc[:2].to_numpy() == pytest.approx(
        np.diag(peer.cov_re) ** 0.5, rel=1e-3
    )


def test_the_map_is_the_peak_of_the_marginal_posterior():
    table = balanced()
    priors = pr.Priors(intercept=pr.Normal(8, 1), sigma=pr.HalfNormal(1), group_sd=pr.Gamma(3, 4))
    fit, Z = (
        pr.LinearModel("y ~ (1 | g)", table, priors=priors).map(),
        pd.get_dummies(table.g).to_numpy(float),
    )

    def cost(point):
        mean, sd, sigma = point
        rows = stats.multivariate_normal(np.full(40, mean), sd**2 * Z @ Z.T + sigma**2 * np.eye(40))
        prior = (
            stats.norm.logpdf(mean, 8)
            + stats.gamma.logpdf(sd, 3, scale=0.25)
            + stats.norm.logpdf(sigma)
        )
        return -rows.logpdf(table.y) - prior

    peak = optimize.minimize(
        cost, [9, 1, 1], method="Nelder-Mead", options={"xatol": 1e-7, "fatol": 1e-11}
    )
    assert [*fit.coef, *fit.parameters.estimate] == pytest.approx(peak.x, rel=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["logistic", "cloglog", "negative_binomial", "gamma", "ordinal"])
def test_quadrature_reaches_the_peak_of_the_integrated_likelihood(family):
    table = pupils(family)
    fit = pr.Model("y ~ x + (1 | school)", table, family).mle(quadrature=25)
    grid = np.linspace(-8, 8, 801)

    def loglik(values):
        y, extra = table.y.to_numpy()[:, None], values.get("dispersion")
        eta = values.get("Intercept", 0) + values["x"] * table.x.to_numpy()[:, None]
        eta = eta + values["sd(Intercept | school)"] * grid
        if family == "ordinal":
            cuts = np.array([-np.inf, *values.filter(regex=r"^\d\|"), np.inf])
            chance = expit(cuts[y + 1] - eta) - expit(cuts[y] - eta)
        elif family == "gamma":
            chance = stats.gamma.pdf(y, 1 / extra, scale=extra * np.exp(eta))
        elif family == "negative_binomial":
            chance = stats.nbinom.pmf(y, 1 / extra, 1 / (1 + extra * np.exp(eta)))
        else:
            chance = stats.bernoulli.pmf(
                y, expit(eta) if family == "logistic" else -np.expm1(-np.exp(eta))
            )
        by_school = pd.DataFrame(chance).groupby(table.school).prod()
        return np.log(integrate.trapezoid(by_school * stats.norm.pdf(grid), grid)).sum()

    values, se = (pd.concat([fit.summary(), fit.parameters])[c] for c in ("estimate", "se"))
    assert fit.converged and fit.loglik == pytest.approx(loglik(values), abs=1e-6)
    for step in np.diag(0.01 * se):
        assert abs(loglik(values + step) - loglik(values - step)) / 0.02 < 2e-3


def test_one_node_is_laplaces_method():
    model = pr.Model("y ~ x + (0 + x | school)", pupils("poisson", slope_sd=0.5), "poisson")
    assert model.mle(quadrature=1).summary().to_numpy() == pytest.approx(
        model.mle().summary().to_numpy(), rel=1e-4
    )


@pytest.mark.parametrize("method", ["reml", "mle", "map", "sample"])
def test_units_do_not_matter(method):
    table = pupils(slope_sd=0.6)
    fits = [
        getattr(pr.LinearModel("y ~ x + (1 + x | school)", each), method)(
            **{"seed": 1} if method == "sample" else {}
        )
        for each in (table, table.assign(y=1e7 + 1e5 * table.y, x=1e-4 * table.x))
    ]
    one, other = (pd.concat([fit.summary().iloc[1:], fit.parameters]) for fit in fits)
    units = [1e9, 1e5, 1e9, 1, 1e5]
    tolerance = 0.1 if method == "sample" else 1e-3  # 4.5 Monte Carlo errors of a difference
    assert (abs(other.estimate / units - one.estimate) < tolerance * one.se).all()
    assert (other.se / units).to_numpy() == pytest.approx(one.se.to_numpy(), rel=tolerance)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["linear", "poisson"])
def test_frequencies_are_repeated_rows(family):
    table = pupils(family).assign(f=lambda t: 1 + t.index % 3)
    counted = pr.Model("y ~ x + (1 | school)", table, family, frequencies="f")
    repeated = pr.Model("y ~ x + (1 | school)", table.loc[table.index.repeat(table.f)], family)
    assert counted.mle().loglik == pytest.approx(repeated.mle().loglik)
    for method in ("map", "sample"):
        one, other = (
            getattr(m, method)(**{"seed": 1} if method == "sample" else {})
            for m in (counted, repeated)
        )
        assert (
            abs(one.parameters.estimate - other.parameters.estimate) < 0.1 * one.parameters.se
        ).all()


def test_a_perfect_correlation_is_named():
    table = balanced(groups=10, each=6).assign(x=np.tile(np.arange(6.0), 10))
    noise = table.y - table.groupby("g").y.transform("mean")
    noise -= (table.x - 2.5) * (noise * (table.x - 2.5)).groupby(table.g).transform("sum") / 17.5
    fit = pr.LinearModel(
        "y ~ x + (1 + x | g)", table.assign(y=table.g * (1 + table.x) + noise)
    ).reml()
    assert fit.parameters.estimate.iloc[2] == pytest.approx(1) and np.isnan(
        fit.parameters.se.iloc[2]
    )
    assert fit.converged and "edge of its range" in fit.warnings[-1]


def test_a_parameter_that_the_data_do_not_determine_has_no_error():
    """Two rows a level show three variances and covariances, and the model has four."""
    rng = np.random.default_rng(0)
    g, x = np.repeat(np.arange(60), 2), np.tile([0.0, 1.0], 60)
    y = rng.normal(size=60)[g] + x * rng.normal(size=60)[g] + rng.normal(size=120)
    model = pr.LinearModel("y ~ x + (1 + x | g)", pd.DataFrame({"g": g, "x": x, "y": y}))
    with pytest.warns(pr.ProbregWarning, match="do not determine 'sigma'"):
        fit = model.reml()
    assert fit.parameters.se.isna().all()
    assert fit.se["x"] == pytest.approx(stats.sem(y[1::2] - y[::2]), rel=1e-3)


def test_findings_name_zero_variance_and_few_groups():
    table = balanced(groups=6)
    table["y"] -= table.groupby("g").y.transform("mean") * 0.99
    found = {f.code: f for f in pr.LinearModel("y ~ (1 | g)", table).compare(seed=1).findings}
    assert found["boundary"].terms == found["few_groups"].terms == ("sd(Intercept | g)",)
    sound = pr.LinearModel("y ~ x + (1 | school)", pupils(rows=800, schools=40)).compare(seed=1)
    assert list(sound.fits) == ["reml", "mle", "map", "posterior"]
    assert {finding.code for finding in sound.findings} == {"agreement"}


@pytest.mark.slow
def test_laplaces_error_is_measured():
    rng, g = np.random.default_rng(2), np.repeat(np.arange(500), 2)
    pairs = pd.DataFrame({"g": g, "y": (rng.logistic(2 * rng.normal(size=500)[g]) > 0) * 1})
    model = pr.LogisticModel("y ~ (1 | g)", pairs)
    rough, exact = model.mle(), model.mle(quadrature=25)
    assert (
        exact.parameters.estimate.iloc[0] - rough.parameters.estimate.iloc[0]
        > rough.parameters.se.iloc[0]
    )
    assert "Laplace's method is off" in rough.warnings[0] and not exact.warnings
    assert "approximation" in [finding.code for finding in model.compare(seed=1).findings]
    assert not pr.LogisticModel("y ~ x + (1 | school)", pupils("logistic")).mle().warnings


@pytest.mark.slow
def test_intervals_cover_with_few_groups():
    rng, g, covered = (
        np.random.default_rng(0),
        np.repeat(np.arange(8), [2, 3, 4, 5, 6, 8, 10, 12]),
        [],
    )
    new = {"g": [0], "arm": [1]}
    for _ in range(300):
        y = g % 2 + 1.5 * rng.normal(size=8)[g] + rng.normal(size=len(g))
        fit = pr.LinearModel("y ~ arm + (1 | g)", {"y": y, "g": g, "arm": g % 2}).reml()
        ends = [
            fit.interval(0.9).loc["arm"],
            fit.predict(new, "observation", 0.9, groups="new").iloc[0],
        ]
        covered.append([e.lower < v < e.upper for e, v in zip(ends, [1, rng.normal(1, 3.25**0.5)])])
    assert np.abs(np.mean(covered, axis=0) - 0.9).max() < 3.5 * np.sqrt(0.09 / 300)


@pytest.mark.parametrize("unit", [1, 100, 0.01])
def test_variance_shares_take_the_average_rows_noise(unit):
    table = balanced().assign(w=lambda t: unit * (1 + t.index % 4))
    fit = pr.LinearModel("y ~ (1 | g)", table, precisions="w").reml()
    sd, sigma = fit.parameters.estimate
    share = sd**2 / (sd**2 + np.mean(sigma**2 / table.w))
    assert fit.variance_shares().estimate.tolist() == pytest.approx([share, 1 - share])
