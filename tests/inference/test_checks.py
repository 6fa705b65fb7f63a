"""fit.check(): quiet on sound models, right about planted faults, with remedies that can be pasted."""

import json
import pickle
import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.linalg import block_diag

import probreg as pr
from benchmarks import checks as simulation
from probreg.inference.checks import observations
from probreg.inference.checks.records import NAMES
from probreg.inference.checks.sample import sample_of
from probreg.inference.checks.statistics import curves
from probreg.inference.checks.statistics.residuals import Residuals, orthonormal
from probreg.model.families import FAMILIES
from tests.support import ROOT, allow_warnings

KINDS = simulation.KINDS


def case(name, *more):
    """A fit that needs find_MAP takes most of a second."""
    kind = KINDS[name]
    is_slow = kind.own or (kind.group_size and kind.family != "linear")
    return pytest.param(name, *more, marks=[pytest.mark.slow] if is_slow else [])


def codes(fit):
    return [finding.code for finding in fit.check()]


def only(fit, code):
    (finding,) = (each for each in fit.check() if each.code == code)
    return finding


def planted(name, fault, rows=400):
    data = simulation.simulate(KINDS[name], fault, np.random.default_rng(0), rows)
    return data, simulation.fit(KINDS[name], data)


def pasted(finding):
    """The first formula of the advice, as Python reads it."""
    text = json.loads(re.search(r'"[^"]* ~ (?:[^"\\]|\\.)*"', finding.message)[0])
    assert text == finding.remedy["formula"]
    return text


def test_every_family_is_simulated():
    assert {kind.family for kind in KINDS.values()} == set(FAMILIES)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*map(case, KINDS)])
def test_sound_models_stay_quiet(name):
    # At the 2% of docs/accuracy.md, four of 30 would speak once in 350 times.
    assert simulation.rate(name, None, runs=30) <= 0.1


PLANTED = [(name, fault) for name in KINDS for fault in KINDS[name].faults]
PLANTED.remove(("linear, 133 groups", "slope"))  # three rows a group show it only half the time


@pytest.mark.parametrize(("name", "fault"), [case(*each) for each in PLANTED])
def test_planted_faults_are_named(name, fault):
    # At 95%, four of eight would be missed once in 2,700 times.
    assert simulation.rate(name, fault, runs=8) > 0.5


def test_silence_names_the_checks(table):
    found = pr.LinearModel("y ~ x + z + g", table).ols().check()
    assert found == []
    assert found.ran == ("influence", "nonlinearity", "interaction", "limit", "variance", "tails")
    assert " ".join(str(found).split()) == (
        "No problem found by these checks: rows that change the answer, missed curves, "
        "missed interactions, a pile at a limit, unequal variance, heavy tails."
    )
    assert pr.LogisticModel("hit ~ g", table).irls().check().ran == ("influence",)


def test_a_trifle_that_only_many_rows_could_detect_is_not_reported():
    rng, n = np.random.default_rng(0), 500_000
    x = rng.normal(size=n)
    data = {"x": x, "y": x + 0.04 * x**2 + np.exp(0.06 * x) * rng.standard_t(15, n)}
    assert pr.LinearModel("y ~ x + I(x**2)", data).ols().summary().p_value.iloc[2] < 1e-100
    found = pr.LinearModel("y ~ x", data).ols().check()
    assert found == [] and "random sample" in str(found) and "500,000" in str(found)
    assert "small misfit" in str(found) and "No problem found" not in str(found)
    counts = {"x": x, "y": rng.negative_binomial(50, 50 / (50 + np.exp(1 + 0.2 * x)))}
    assert codes(pr.Model("y ~ x", counts, "poisson").irls()) == []


def test_one_wild_row_in_a_tall_table_is_not_lost_by_sampling():
    rng, n = np.random.default_rng(0), 200_000
    data = pd.DataFrame({"x": rng.normal(size=n)}).assign(y=lambda d: d.x + rng.normal(size=n))
    data.loc[123_456, "x"] = 9999
    assert only(pr.LinearModel("y ~ x", data).ols(), "influence").rows == (123_456,)


def test_the_curve_test_is_the_f_test_of_a_natural_spline():
    """Its gain is what least squares gains from the spline that a formula gives."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    data = {"x": x, "y": np.sin(2 * x) + rng.normal(size=200)}
    knots = np.sort(x)[[10, 55, 100, 145, 190]].tolist()
    spline = f"cr(x, knots={knots[1:-1]}, lower_bound={knots[0]}, upper_bound={knots[-1]})"
    line, bent = (pr.LinearModel(f"y ~ {term}", data).ols() for term in ("x", spline))
    rows = Residuals(
        family=FAMILIES["linear"],
        y=data["y"],
        weight=np.ones(200),
        eta=line.predict().estimate.to_numpy(),
        parameters={"sigma": 1.0},
        basis=orthonormal(np.column_stack([np.ones(200), x]), intercept=True)[0],
        counts=np.ones(200),
    )
    found = curves._best(rows, curves.spline(x), 1.0)
    assert found.gain == pytest.approx(line.deviance - bent.deviance)
    assert found.p_value >= pr.anova(line, bent).p_value.iloc[-1] * (1 - 1e-6)


@pytest.mark.parametrize("name", ["linear", "logistic", "poisson", "ordinal", "multinomial"])
def test_a_pasted_spline_clears_its_finding(name):
    data, fit = planted(name, "nonlinearity")
    finding = only(fit, "nonlinearity")
    curve = "cr(x, df=4)" if name == "multinomial" else "s(x)"
    assert finding.terms == ("x",) and pasted(finding) == f"y ~ {curve} + z + g"
    mended = pr.Model(pasted(finding), data, name).mle()
    assert "nonlinearity" not in codes(mended) and mended.aic < fit.aic - 10


@pytest.mark.parametrize(
    ("terms", "truth", "remedy"),
    [
        ("`a b`", np.log, "y ~ log(`a b`)"),
        ("`a b` * g", np.sin, "y ~ cr(`a b`, df=4) + g + cr(`a b`, df=4):g"),
        ("0 + g + `a b` + I(`a b`**2)", np.sin, "y ~ 0 + g + s(`a b`)"),
        ("log(`a b`)", np.abs, "y ~ s(log(`a b`))"),
        ("few", None, "y ~ C(few)"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*so this fit is by")
def test_the_remedy_suits_the_term(table, terms, truth, remedy):
    data = table.assign(**{"a b": table.z - 0.9}, few=table.f)
    data["y"] = table.x + 3 * (truth(data["a b"]) if truth else data.few == 2)
    finding = only(pr.LinearModel(f"y ~ {terms}", data).ols(), "nonlinearity")
    assert pasted(finding) == remedy
    for left in pr.LinearModel(remedy, data).ols().check():  # a sharp wave needs more knots yet
        assert codes(pr.LinearModel(pasted(left), data).ols()) == []


def test_a_long_formula_is_not_repeated():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(400, 30))).add_prefix("x")
    data["y"] = data.x7**2 + rng.normal(size=400)
    finding = only(pr.LinearModel("y ~ .", data).ols(), "nonlinearity")
    assert "s(x7) in place of x7" in finding.advice and "x8" not in finding.message
    with pytest.warns(pr.ProbregWarning, match="this fit is by reml"):  # the same call still works
        mended = pr.LinearModel(finding.remedy["formula"], data).ols()
    assert mended.method == "reml" and codes(mended) == []


def test_stray_rows_are_named_with_what_leaving_them_out_does():
    data, fit = planted("linear", "influence")
    finding = only(fit, "influence")
    assert set(data.index[data.x > 6]) <= set(finding.rows) and finding.terms == ("x",)
    rest = eval(re.search(r"data\.drop\(.*?\)", finding.advice)[0], {"data": data})
    mended = simulation.fit(KINDS["linear"], rest)
    said = map(float, re.search(r"goes from (\S+) to about (\S+)\.", finding.problem).groups())
    assert list(said) == pytest.approx([fit.coef["x"], mended.coef["x"]], abs=0.006)
    assert codes(mended) == []


def test_overdispersion_is_pearsons_and_each_remedy_clears_it():
    data, fit = planted("poisson", "dispersion")
    finding = only(fit, "dispersion")
    ratio = np.sum(fit.residuals(kind="pearson") ** 2) / fit.df_resid
    assert f"has {ratio:.1f} times the variance" in finding.problem
    assert 'family="negative_binomial"' in finding.advice
    assert codes(pr.Model("y ~ x + z + g", data, **finding.remedy).irls()) == []
    call = re.search(r"model\.irls\(.*?\)", finding.advice)[0]
    robust = eval(call, {"model": pr.Model("y ~ x + z + g", data, "poisson")})
    assert "dispersion" not in robust.check().ran and "cov=" not in str(robust.check())


def test_counts_that_vary_too_little():
    data = {"y": np.random.default_rng(0).binomial(10, 0.8, 300)}
    finding = only(pr.Model("y ~ 1", data, "poisson").irls(), "dispersion")
    assert "as wide as they need be" in finding.problem and finding.remedy == {"cov": "HC3"}


def test_the_option_offered_for_zeros_clears_them():
    data, fit = planted("negative_binomial", "zeros")
    finding = only(fit, "zeros")
    assert f"zero in {np.mean(data.y == 0):.0%} of the rows" in finding.problem
    assert 'zeros="inflated"' in finding.advice
    mended = pr.Model("y ~ x + z + g", data, "negative_binomial", **finding.remedy).irls()
    assert codes(mended) == [] and mended.aic < fit.aic - 10


def test_unequal_variance_is_sized_and_a_sandwich_is_not_told_to_be_one(table):
    data = table.assign(y=table.x + np.where(table.g == "b", 3, 1) * stats.norm.ppf(table.z / 10))
    data["id"] = np.arange(len(data)) // 4
    model = pr.LinearModel("y ~ x + g", data)
    finding, sds = only(model.ols(), "variance"), model.ols().residuals().groupby(data.g).std()
    assert finding.terms == ("g",) and "where g is b as where" in finding.problem
    ratio = float(re.search(r"strays (\S+) times", finding.problem)[1])
    assert ratio == pytest.approx(sds.max() / sds.min(), rel=0.1)
    assert finding.remedy == {"formula": "y ~ x + g; sigma ~ g"} and "HC3" in finding.advice
    for robust in (model.ols("HC3"), model.ols(cluster="id")):
        assert codes(robust) == [] and "already allow" in str(robust.check())


@pytest.mark.parametrize("name", ["linear", "gamma"])
def test_the_remedy_for_heavy_tails_clears_them(name):
    data, fit = planted(name, "tails")
    remedy = {"formula": "y ~ x + z + g"} | only(fit, "tails").remedy
    assert remedy["family"] == "student"
    assert codes(pr.Model(remedy["formula"], data, "student").irls()) == []


@allow_warnings
def test_clusters_do_not_pass_for_a_curve():
    """With x and much of the noise shared within clusters, independent rows would show one."""
    rng, cluster, spoken = np.random.default_rng(0), np.arange(1000) // 25, []
    for _ in range(20):
        x, shared = rng.normal(size=(2, 40))[:, cluster]
        data = {"x": x, "y": x + shared + rng.normal(size=1000), "id": cluster}
        model = pr.LinearModel("y ~ x", data)
        spoken.append(["nonlinearity" in codes(f) for f in (model.ols(), model.ols(cluster="id"))])
    plain, clustered = np.sum(spoken, axis=0)
    assert plain >= 10 and clustered <= 2


@pytest.fixture
def mammals():
    """Like brain and body weights: a power law over five orders of magnitude."""
    rng = np.random.default_rng(0)
    body = np.exp(np.linspace(-3, 10, 28))
    return pd.DataFrame({"body": body, "brain": 10 * body**0.5 * rng.lognormal(0, 1, 28)})


def test_sizes_over_orders_of_magnitude_are_told_to_take_logs(mammals):
    comparison = pr.LinearModel("brain ~ body", mammals).compare(seed=1)
    assert comparison.checks and comparison.checks == comparison.fits["posterior"].check()
    assert {pasted(finding) for finding in comparison.checks} == {"log(brain) ~ log(body)"}
    assert codes(pr.LinearModel("log(brain) ~ log(body)", mammals).ols()) == []
    printed = str(comparison)
    assert printed.index(f"[{comparison.checks[0].code}]") < printed.index("[agreement]")
    assert pickle.loads(pickle.dumps(comparison)).checks == comparison.checks


@allow_warnings
@pytest.mark.parametrize(
    ("file", "formula", "options"),
    [
        ("doctor_visits", "visits ~ age + sex", {"family": "poisson", "exposure": "years"}),
        ("penguins", "body_mass_g ~ flipper_length_mm + sex", {}),
        ("breast_cancer", "malignant ~ radius + texture + smoothness", {"family": "logistic"}),
        ("breast_cancer", "area ~ radius + texture", {}),
    ],
)
def test_on_real_data_each_remedy_clears_its_finding_or_improves_loo(file, formula, options):
    data = pd.read_csv(ROOT / "data" / f"{file}.csv").head(1500)
    stated = {"formula": formula, **options}
    before = pr.Model(data=data, **stated).sample(seed=1)
    assert before.check()
    for finding in before.check():
        change = dict(finding.remedy)
        rest, cov = data.drop(index=change.pop("drop", [])), change.pop("cov", None)
        model = pr.Model(data=rest, **stated | change)
        after = model.sample(seed=1) if cov is None else model.ols(cov=cov)
        if (finding.code, finding.terms) in [(f.code, f.terms) for f in after.check()]:
            # The density of a log is that of the response times the response.
            is_logged = change.get("formula", "").startswith("log(")
            jacobian = np.log(data[formula.split()[0]]).sum() if is_logged else 0
            assert after.loo().elpd - jacobian > before.loo().elpd


@allow_warnings
def test_real_counts_by_group_are_told_to_add_the_group():
    """Deaths by sex and band of age, fitted by sex alone: like Berkeley's admissions."""
    people = pd.read_csv(ROOT / "data" / "smokers.csv")
    people = people.assign(band=(people.age // 10).map("{}0s".format), dead=people.died == "yes")
    cells = people.groupby(["band", "sex"]).dead.agg(["sum", "size"]).reset_index()
    cells = cells.rename(columns={"sum": "dead", "size": "n"})
    model = pr.LogisticModel("dead ~ sex", cells, trials="n")
    formula = pasted(only(model.irls(), "dispersion"))
    assert formula == "dead ~ sex + (1 | band)"
    mended = pr.LogisticModel(formula, cells, trials="n").mle()
    assert codes(mended) == [] and mended.aic < model.irls().aic - 10


def test_numbered_groups_are_offered_and_amounts_are_not():
    rng, number = np.random.default_rng(0), np.arange(400) // 10
    for effects, is_offered in ((rng.normal(size=40), True), (np.linspace(-1.5, 1.5, 40), False)):
        data = pd.DataFrame({"number": number, "y": rng.poisson(np.exp(2 + effects[number]))})
        finding = only(pr.Model("y ~ 1", data, "poisson").irls(), "dispersion")
        assert ("(1 | number)" in finding.advice) == is_offered


@pytest.fixture
def sites():
    """Sixty sites of eight rows, with a predictor u that describes the site."""
    rng, site = np.random.default_rng(0), np.arange(480) // 8
    u, level, slope = rng.normal(size=(3, 60))[:, site]
    x = rng.normal(size=480)
    y = u + level + (1 + slope / 2) * x + rng.normal(size=480)
    return pd.DataFrame({"the site": site, "u": u, "x": x, "y": y})


def test_remedies_keep_the_group_terms_and_offer_no_sandwich(sites):
    formula = "y ~ x + u + (x || `the site`)"
    assert codes(pr.LinearModel(formula, sites).reml()) == []
    bent = sites.assign(y=sites.y + sites.x**2)
    mended = pasted(only(pr.LinearModel(formula, bent).reml(), "nonlinearity"))
    assert mended == "y ~ s(x) + u + (1 + x || `the site`)"
    assert codes(pr.LinearModel(mended, bent).reml()) == []
    _, fit = planted("linear, 40 groups", "variance")
    assert "cov=" not in only(fit, "variance").advice


def test_a_curve_that_the_intercepts_take_up_is_found(sites):
    bent = sites.assign(y=sites.y + 2 * sites.u**2)
    (finding,) = pr.LinearModel("y ~ x + u + (x | `the site`)", bent).reml().check()
    assert finding.code == "nonlinearity" and finding.terms == ("u",)
    assert codes(pr.LinearModel(pasted(finding), bent).reml()) == []


def test_a_group_far_from_the_rest_is_named(sites):
    formula, is_far = "y ~ x + u + (x | `the site`)", sites["the site"] == 17
    data = sites.assign(y=sites.y + 12 * is_far)
    finding = only(pr.LinearModel(formula, data).reml(), "tails")
    assert "deviations: 17" in finding.problem
    rest = eval(re.search(r"data\.drop\(.*?\)", finding.advice)[0], locals())
    assert 17 not in set(rest["the site"]) and codes(pr.LinearModel(formula, rest).reml()) == []


def test_a_family_that_cannot_be_simulated_is_not_an_error(table):
    import pymc as pm

    def density(eta):
        return pm.CustomDist.dist(eta, logp=lambda y, eta: -((y - eta) ** 2) / 2)

    fit = pr.Model("y ~ x", table, pr.Family("bare", density, mean=lambda eta: eta)).mle()
    assert fit.check() == [] and "not checked" in str(fit.check()) and not fit.check().ran


def test_frequencies_are_repeated_rows():
    data, _ = planted("poisson", "dispersion", rows=150)
    data["f"] = np.arange(150) % 3 + 1
    repeated = data.loc[data.index.repeat(data.f)]
    short = pr.Model("y ~ x + z + g", data, "poisson", frequencies="f").irls()
    long = pr.Model("y ~ x + z + g", repeated, "poisson").irls()
    assert only(short, "dispersion").message == only(long, "dispersion").message


def test_units_do_not_matter():
    data, fit = planted("linear", "nonlinearity")
    moved = data.assign(x=1.7e9 + 1e3 * data.x, y=1e-9 * data.y, z=1e12 * data.z)
    assert codes(simulation.fit(KINDS["linear"], moved)) == codes(fit) == ["nonlinearity"]


def test_a_dask_table_is_sampled_and_given_knots():
    dd = pytest.importorskip("dask.dataframe")
    data, _ = planted("linear", "nonlinearity", rows=30_000)
    lazy = dd.from_pandas(data, npartitions=3)
    found = pr.LinearModel("y ~ x + z + g", lazy).ols().check()
    assert [f.code for f in found] == ["nonlinearity"] and "of the 30,000" in found.notes[0]
    assert codes(pr.LinearModel(pasted(found[0]), lazy).ols()) == []


@allow_warnings
def test_what_cannot_be_checked_says_so(table, tmp_path):
    assert "too few rows" in str(pr.LinearModel("y ~ x + z", table.head(5)).ols().check())
    assert "exactly" in str(pr.LinearModel("I(2 * x) ~ x", table).ols().check())
    fit = pr.LinearModel("y ~ x", table).ols()
    fit.save(tmp_path / "fit.nc")
    with pytest.raises(pr.DataError, match="data=True"):
        pr.load(tmp_path / "fit.nc").check()
    fit.save(tmp_path / "fit.nc", data=True)
    assert str(pr.load(tmp_path / "fit.nc").check()) == str(fit.check())


def test_odds_that_are_not_proportional_are_named():
    rng, g = np.random.default_rng(0), np.repeat(["a", "b"], 1500)
    shares = {"a": [0.6, 0.3, 0.1], "b": [0.6, 0.38, 0.02]}
    data = {"g": g, "y": [rng.choice(3, p=shares[each]) for each in g]}
    finding = only(pr.Model("y ~ g", data, "ordinal").irls(), "variance")
    assert finding.terms == ("g",) and "move all the levels" in finding.problem
    assert not pr.Model("y ~ g", data, **finding.remedy).irls().check()


@allow_warnings
def test_lines_that_fan_out_get_a_group_slope():
    rng, g, x = np.random.default_rng(0), np.repeat(range(40), 8), np.tile(np.arange(8) - 3.5, 40)
    data = {"g": g, "x": x, "y": rng.normal(0, 3, 40)[g] + rng.normal(size=40)[g] * x}
    data["y"] += rng.normal(0, 0.5, len(g))
    (finding,) = pr.LinearModel("y ~ x + (1 | g)", data).reml().check()
    assert (finding.code, finding.terms) == ("interaction", ("x", "g"))
    assert finding.remedy == {"formula": "y ~ x + (1 + x | g)"}
    assert not pr.LinearModel(data=data, **finding.remedy).reml().check()


@allow_warnings
def test_a_far_group_is_judged_where_the_rows_are(sites):
    data = sites.assign(y=sites.y + 12 * (sites["the site"] == 17), x=sites.x + 2010)
    finding = only(pr.LinearModel("y ~ x + u + (x | `the site`)", data).reml(), "tails")
    assert "deviations: 17" in finding.problem


@allow_warnings
@pytest.mark.parametrize("others", ["", " + (1 | rater)"])
def test_a_shift_of_a_slopes_column_leaves_each_rows_drawn_effect(sites, others):
    sites["rater"] = np.arange(480) % 7
    sites["y"] += np.sin(sites.rater)

    def etas(shift):
        data = sites.assign(x=sites.x + shift)
        answer = pr.LinearModel(f"y ~ x + u + (x | `the site`){others}", data).reml()._answer
        return sample_of(answer, answer.source.design).rows.eta

    assert etas(2010) == pytest.approx(etas(0), abs=1e-3)  # of the noise's sd, as in the sweep


def test_drawn_effects_have_the_covariance_that_the_rows_leave(sites):
    fit = pr.LinearModel("y ~ x + (x | `the site`)", sites.head(80)).reml()
    wald = fit._answer.uncertainty
    units = [SimpleNamespace(standard_normal=lambda size, z=z: z) for z in np.eye(20)]
    groups = wald.layout.groups
    scales = groups.root(wald.values[wald.layout.variances])
    root = np.array([wald.modes.errors.draw(groups, scales, each) for each in units])
    sds, cor = (
        fit.parameters.estimate.filter(like="sd("),
        fit.parameters.estimate.filter(like="cor("),
    )
    prior = np.outer(sds, sds) * np.where(np.eye(2), 1, cor.item())
    Zs = np.column_stack([np.ones(80), sites.x[:80]]).reshape(10, 8, 2) / fit.sigma
    expected = [
        prior - prior @ Z.T @ np.linalg.solve(Z @ prior @ Z.T + np.eye(8), Z @ prior) for Z in Zs
    ]
    assert root.T @ root == pytest.approx(block_diag(*expected), abs=1e-8)


def test_a_factor_is_not_said_to_bend(table):
    data = table.assign(y=table.x + 3 * (table.f == 2))
    advice = only(pr.LinearModel("y ~ f", data).ols(), "nonlinearity").advice
    assert "each value of f an effect of its own" in advice and "bend" not in advice


def test_a_grouping_is_offered_though_the_rows_cannot_show_it_to_be_the_cause():
    """Like cattle herds seen four times each, with much of the excess within a herd."""
    rng, herd = np.random.default_rng(0), np.arange(60) // 4
    eta = rng.normal(0, 0.3, 15)[herd] + rng.normal(-1, 0.7, 60)
    data = pd.DataFrame({"herd": herd, "n": 30, "y": rng.binomial(30, stats.logistic.cdf(eta))})
    finding = only(pr.LogisticModel("y ~ 1", data, trials="n").irls(), "dispersion")
    assert '"y ~ (1 | herd)"' in finding.advice and "belong together" in finding.advice


@pytest.mark.parametrize(
    ("code", "family", "respond", "words"),
    [
        ("nonlinearity", "linear", lambda r, x: 0.05 * x**2 + r.normal(size=len(x)), "curve in x"),
        ("interaction", "linear", lambda r, x: r.normal(0.07 * x * x[::-1]), "x differs with z"),
        ("variance", "linear", lambda r, x: r.normal(0, np.exp(0.07 * x)), "times as far"),
        ("tails", "linear", lambda r, x: r.standard_t(12, len(x)), "typical deviations"),
        ("dispersion", "poisson", lambda r, x: r.poisson(r.gamma(100, 0.15, len(x))), "variance"),
        ("zeros", "poisson", lambda r, x: r.poisson(4, len(x)) * (abs(x) < 2.6), "is zero in"),
    ],
)
def test_a_clear_but_small_misfit_is_called_that(code, family, respond, words):
    rng = np.random.default_rng(0)
    x = rng.normal(size=10_000)
    model = pr.Model("y ~ x + z", {"x": x, "z": x[::-1], "y": respond(rng, x)}, family)
    found = (model.ols() if family == "linear" else model.irls()).check()
    small, quiet = " ".join(str(found).split()).split("No other problem found")
    assert found == [] and "lear but small misfit" in small and words in small
    assert code in found.ran and NAMES[code] not in quiet


def noisy(fan):
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    return pd.DataFrame({"x": x, "id": np.arange(400) // 4, "y": rng.normal(x, np.exp(fan * x))})


@pytest.mark.parametrize("errors", [{"cov": "HC3"}, {"cluster": "id"}])
def test_a_sandwich_does_not_mend_an_observations_interval(errors, monkeypatch):
    fit = pr.LinearModel("y ~ x", noisy(1)).ols(**errors)
    fit.predict()
    assert "intervals for an observation do not" in " ".join(str(fit.check()).split())
    with pytest.warns(pr.ProbregWarning, match="same variance in every row.*y strays"):
        fit.predict(kind="observation")
    monkeypatch.delattr(observations, "check")  # it is judged once
    with pytest.warns(pr.ProbregWarning, match="same variance in every row"):
        fit.plot("fit")


def test_an_observations_interval_is_doubted_only_with_cause(tmp_path):
    fit = pr.LinearModel("y ~ x", noisy(0)).ols(cov="HC3")
    fit.predict(kind="observation")
    fit.plot("fit")
    fit.save(tmp_path / "fit.nc")
    with pytest.warns(pr.ProbregWarning, match="assume the same variance.*cannot be checked"):
        pr.load(tmp_path / "fit.nc").predict(noisy(0), kind="observation")
    dd = pytest.importorskip("dask.dataframe")
    fit.predict(dd.from_pandas(noisy(0), npartitions=2), kind="observation").compute()


def test_overdispersed_counts_under_a_sandwich_are_doubted():
    data, _ = planted("poisson", "dispersion")
    fit = pr.Model("y ~ x + z + g", data, "poisson").irls(cov="HC3")
    with pytest.warns(pr.ProbregWarning, match="variance of the poisson family.*times the var"):
        fit.predict(kind="observation")
