import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.base import is_classifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from probreg import DataError, ProbregWarning
from probreg.estimators import ProbregClassifier, ProbregRegressor
from tests.support import allow_warnings


@pytest.mark.slow
@allow_warnings
@pytest.mark.parametrize("estimator", [ProbregRegressor(), ProbregClassifier(draws=100, chains=2)])
def test_scikit_learns_own_checks(estimator):
    flawed = {}
    if sklearn.__version__.startswith("1.6.") and is_classifier(estimator):
        reason = "it gives the two fits of a binary classifier different labels until 1.7"
        flawed["check_sample_weight_equivalence_on_dense_data"] = reason
    results = check_estimator(estimator, expected_failed_checks=flawed, on_fail=None, on_skip=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@pytest.mark.parametrize(
    ("ours", "theirs", "response"),
    [
        (ProbregRegressor("ols"), LinearRegression(), "y"),
        (ProbregClassifier("irls"), LogisticRegression(C=1e12, tol=1e-12), "hit"),
    ],
)
def test_pipelines_under_cross_validation(table, ours, theirs, response):
    X, y = table[["x", "z"]], table[response]
    assert_allclose(
        *(cross_val_score(make_pipeline(StandardScaler(), e), X, y) for e in (ours, theirs))
    )
    assert_allclose(ours.fit(X, y).coef_, theirs.fit(X, y).coef_, rtol=1e-5)
    assert list(ours.fit_.interval().index) == ["Intercept", "x", "z"]
    assert_allclose(ours.predict_interval(X), ours.fit_.predict()[["lower", "upper"]])


@pytest.mark.parametrize(
    ("ours", "theirs", "response"),
    [
        (ProbregRegressor("ols"), LinearRegression(), "y"),
        (ProbregClassifier("irls"), LogisticRegression(C=1e12, tol=1e-12), "hit"),
    ],
)
def test_a_weight_counts_as_repeated_rows(table, ours, theirs, response):
    X, y, weights = table[["x", "z"]], table[response], table.f - 1
    assert_allclose(ours.fit(X, y, weights).coef_, theirs.fit(X, y, weights).coef_, rtol=1e-5)
    rows = table.index.repeat(weights)
    assert_allclose(ours.predict_interval(X), ours.fit(X.loc[rows], y[rows]).predict_interval(X))


@pytest.mark.parametrize("weight", [0.5, -1, float("nan"), float("inf")])
def test_a_weight_that_is_no_count_is_refused(table, weight):
    weights = table.f.astype(float).mask(table.index == 2, weight)
    with pytest.raises(DataError, match=f"sample_weight has {weight} in row 3.*whole"):
        ProbregRegressor("ols").fit(table[["x"]], table.y, weights)


def test_a_weighted_posterior_is_that_of_repeated_rows_and_keeps_the_rows_given(table):
    X, rows = table[["x", "z"]], table.index.repeat(table.f)[::-1]
    weighted = ProbregRegressor(random_state=1).fit(X, table.y, table.f)
    repeated = ProbregRegressor(random_state=1).fit(X.loc[rows], table.y[rows])
    assert weighted.fit_.draws.equals(repeated.fit_.draws)
    assert_allclose(weighted.fit_.predict().estimate, weighted.predict(X))


def test_an_exact_fit_gives_a_redundant_feature_no_coefficient(table):
    X = table[["x"]].assign(**{"x (twice)": 2 * table.x, "z (cm)": table.z})
    with pytest.warns(ProbregWarning, match="2 of the 3 features"):
        fitted = ProbregRegressor().fit(X, 1 + 3 * table.x - table.z)
    assert_allclose([fitted.intercept_, *fitted.coef_], [1, 3, 0, -1])
