import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

import probreg as pr
from probreg.api.fit import answer_of
from probreg.api.saved.seal import seal_for
from probreg.api.saved.storage import FORMAT_VERSION
from probreg.output.sheets import record
from tests.support import ROOT, allow_warnings, finish, start_python

FIXTURES = ROOT / "tests" / "saved"


@allow_warnings
@pytest.mark.parametrize("data", [False, True])
@pytest.mark.parametrize(
    "method", ["ols", "irls", "firth", "mle", "map", "gradient_descent", "sample"]
)
def test_a_fit_comes_back_whole(table, tmp_path, method, data):
    table = table.rename(columns={"x": "é/x"}).assign(hit=table.hit.map({0: "no", 1: "yes"}))
    table.loc[3, "z"], table.loc[4, "g"] = np.nan, None
    table.index = table.index.map("row {}".format).rename("who")
    terms, options = "scale(`é/x`) * g + cr(z, df=3) + C(f)", {"offset": "off", "frequencies": "n"}
    options["priors"] = pr.Priors({"g": pr.StudentT(4, 0, 2)})
    models = (
        pr.LinearModel(f"log(price) ~ {terms}", table, **options),
        pr.LogisticModel(f"hit ~ {terms}", table, **options),
    )
    for model in (model for model in models if hasattr(model, method)):
        fit = getattr(model, method)(**{"seed": 1} if method == "sample" else {})
        fit.save(tmp_path / "fit.nc", data=data)
        loaded = pr.load(tmp_path / "fit.nc")
        assert type(loaded) is type(fit) and str(loaded) == str(fit)
        assert loaded.priors == fit.priors and record(answer_of(loaded)) == record(answer_of(fit))
        rows = None if data else table
        assert_frame_equal(loaded.predict(rows, "observation"), fit.predict(rows, "observation"))
        assert_frame_equal(loaded.effects(new=table.head(9)), fit.effects(new=table.head(9)))
        assert_allclose(loaded.score(rows), fit.score())
        for member in ("history", "draws", "diagnostics"):
            if getattr(fit, member, None) is not None:
                assert_frame_equal(getattr(loaded, member), getattr(fit, member))


def test_rows_are_left_out_unless_asked_for(table, tmp_path):
    posterior = pr.LinearModel("y ~ x", table).sample(seed=1)
    posterior.save(tmp_path / "fit.nc")
    with xr.open_dataset(tmp_path / "fit.nc") as dataset:
        assert len(table) not in dataset.sizes.values()
        assert_allclose(dataset.coef.sel(term="x").mean(), posterior.coef.x)
    loaded = pr.load(tmp_path / "fit.nc")
    for member in (
        loaded.predict,
        loaded.loo,
        loaded.residuals,
        loaded.effects,
        lambda: loaded.plot("ppc"),
    ):
        with pytest.raises(pr.DataError, match="data=True"):
            member()


@pytest.mark.slow
@pytest.mark.parametrize("write", ["comparison.fits['posterior'].save", "comparison.report"])
def test_a_full_disk_is_an_error_that_leaves_the_old_file(tmp_path, write):
    (tmp_path / "out").write_text("old")
    code = f"""
import resource, probreg as pr
comparison = pr.LinearModel("y ~ x", dict(x=range(30), y=[1, 5, 2] * 10)).compare(seed=1)
{write}({str(tmp_path / "first")!r})
resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000))
try:
    {write}({str(tmp_path / "out")!r})
except OSError as error:
    print(error)
"""
    assert str(tmp_path / "out") in finish(start_python(code))[0]
    assert sorted(file.name for file in tmp_path.iterdir()) == ["first", "out"]
    assert (tmp_path / "out").read_text() == "old"


@pytest.mark.parametrize("method", ["ols", "sample"])
def test_damage_is_found_before_hdf5_sees_the_file(table, tmp_path, monkeypatch, method):
    path, model = tmp_path / "fit.nc", pr.LinearModel("y ~ scale(x) + g", table)
    (model.ols() if method == "ols" else model.sample(seed=1)).save(path, data=True)
    good, rng = path.read_bytes(), np.random.default_rng(0)

    def damaged():
        for start in range(0, len(good), 512):
            yield (good[:start] + bytes(512) + good[start + 512 :])[: len(good)]
            yield good[:start]
        for place in [*rng.integers(len(good), size=300), *range(64), *range(-90, 0)]:
            flipped = bytearray(good)
            flipped[place] ^= 1 << rng.integers(8)
            yield flipped

    monkeypatch.setattr(xr, "open_dataset", lambda *_, **__: pytest.fail("it was parsed"))
    for content in (content for content in damaged() if content != good):
        path.write_bytes(content)
        with pytest.raises(pr.DataError, match="damaged"):
            pr.load(path)


def test_files_that_cannot_be_loaded(table, tmp_path):
    good, bad = tmp_path / "good.nc", tmp_path / "bad.nc"
    posterior = pr.LinearModel("y ~ x", table).sample(seed=1)
    posterior.save(good)
    content, dataset = good.read_bytes(), xr.load_dataset(good)
    about = json.loads(dataset.probreg_fit)

    def with_formula(formula):
        dataset.assign_attrs(probreg_fit=json.dumps(about | {"formula": formula})).to_netcdf(
            bad, engine="h5netcdf"
        )
        bad.write_bytes(bad.read_bytes() + seal_for(bad.read_bytes()))

    for write, message in [
        (lambda: None, "no file"),
        (lambda: bad.write_bytes(content[: len(content) // 2]), "truncated"),
        (
            lambda: bad.write_bytes(
                content.replace(posterior.draws.x.values[7].tobytes(), bytes(8))
            ),
            "damaged",
        ),
        (lambda: bad.write_text("x,y\n1,2\n"), "not a saved"),
        (lambda: xr.Dataset({"a": 1}).to_netcdf(bad, engine="h5netcdf"), "not a saved"),
        (
            lambda: dataset.assign_attrs(probreg_format_version=99).to_netcdf(
                bad, engine="h5netcdf"
            ),
            "newer",
        ),
        (lambda: dataset.to_netcdf(bad, engine="h5netcdf"), "lost its checksum"),
        (lambda: with_formula("y ~ print(x)"), "cannot call"),
        (lambda: with_formula("y ~ x + z"), "damaged"),
    ]:
        write()
        with pytest.raises(pr.ProbregError, match=message):
            pr.load(bad)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_released_format_opens(version):
    """The fixtures are fits to data/penguins.csv, each saved under one PyMC generation."""
    penguins = pd.read_csv(ROOT / "data" / "penguins.csv").dropna().head(200)
    posterior = pr.load(FIXTURES / f"v{version}-posterior-pymc5.nc")
    flipper = penguins.flipper_length_mm
    X = np.column_stack(
        [np.ones(200), (flipper - flipper.mean()) / flipper.std(), penguins.sex == "male"]
    )
    assert_allclose(posterior.predict(penguins).estimate, X @ posterior.draws.mean().iloc[:3])
    least_squares = np.linalg.lstsq(X, np.log(penguins.body_mass_g))[0]
    assert (abs(posterior.coef - least_squares) < 0.2 * posterior.se).all()
    assert posterior.loo().p_loo == pytest.approx(4, abs=1)
    assert posterior.idata["posterior"].sizes["draw"] == 250

    estimate = pr.load(FIXTURES / f"v{version}-estimate-pymc6.nc")
    errors = (penguins.sex == "male") - estimate.predict(penguins).estimate
    assert errors @ penguins.bill_depth_mm == pytest.approx(0, abs=1e-4)  # the score equation
    assert set(estimate.classify(penguins)) == {"female", "male"}


@pytest.mark.parametrize("version", range(2, FORMAT_VERSION + 1))
def test_a_multilevel_fit_of_every_format_opens(version):
    penguins = pd.read_csv(ROOT / "data" / "penguins.csv").dropna()
    fit = pr.load(FIXTURES / f"v{version}-multilevel.nc")
    sigma, sd = fit.parameters.estimate[["sigma", "sd(Intercept | species)"]]
    mass = penguins.groupby("species").body_mass_g
    pooled = (mass.mean() - fit.coef.iloc[0]) * sd**2 / (sd**2 + sigma**2 / mass.size())
    assert_allclose(fit.group_effects().estimate, pooled, rtol=1e-6)
    assert_allclose(fit.predict({"species": pooled.index}).estimate, fit.coef.iloc[0] + pooled)


@pytest.mark.parametrize(
    ("name", "fault", "new"),
    [
        ("crossed", "64 crossed effects", {"x": [0.5], "a": [1], "b": [2]}),
        ("ordinal", "ordinal model's group effects", {"x": [0.5], "school": [1]}),
        ("quadrature", "did not check its quadrature", {"g": [1]}),
    ],
)
def test_a_wrong_fit_of_the_first_release_opens_with_a_warning(name, fault, new, tmp_path):
    with pytest.warns(pr.ProbregWarning, match=f"0.1.0.*{fault}.*Fit the model again"):
        fit = pr.load(FIXTURES / f"v2-{name}.nc")
    assert np.isfinite(fit.predict(new)).all(axis=None) and fault in fit.warnings[-1]
    fit.save(tmp_path / "again.nc")
    with pytest.warns(pr.ProbregWarning, match=fault):
        assert pr.load(tmp_path / "again.nc").warnings == fit.warnings


def test_version_2_kept_too_little_for_shares_of_variance_under_precisions():
    with pytest.raises(pr.DataError, match="needs the precisions"):
        pr.load(FIXTURES / "v2-precisions.nc").variance_shares()
    assert pr.load(FIXTURES / "v2-multilevel.nc").variance_shares().estimate.sum() == pytest.approx(
        1
    )


@pytest.mark.parametrize("method", ["ols", "mle"])
def test_a_version_1_estimate_keeps_its_sigma(method):
    penguins = pd.read_csv(ROOT / "data" / "penguins.csv").dropna().head(200)
    fit = pr.load(FIXTURES / f"v1-{method}.nc")
    line = stats.linregress(penguins.flipper_length_mm, np.log(penguins.body_mass_g))
    errors = np.log(penguins.body_mass_g) - line.intercept - line.slope * penguins.flipper_length_mm
    df = 198 if method == "ols" else 200
    sigma = np.sqrt(errors @ errors / df)
    assert_allclose(fit.parameters.loc["sigma"].iloc[:2], [sigma, sigma / np.sqrt(2 * df)], 1e-5)
    assert_allclose(fit.se.iloc[1], line.stderr * np.sqrt(198 / df), 1e-5)


def test_predicting_from_a_file_imports_no_pymc():
    code = f"""
import sys, probreg as pr
fit = pr.load({str(FIXTURES / "v1-posterior-pymc5.nc")!r})
print(fit, fit.predict({{"flipper_length_mm": [200], "sex": ["male"]}}))
assert not {{"pymc", "pytensor", "arviz", "nutpie"}} & set(sys.modules)
"""
    assert "estimate" in finish(start_python(code))[0]
