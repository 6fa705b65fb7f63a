import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from probreg.estimators import ProbregClassifier, ProbregRegressor
from tests.support import allow_warnings


@allow_warnings
@pytest.mark.parametrize("estimator", [ProbregRegressor(), ProbregClassifier(draws=100, chains=2)])
def test_scikit_learns_own_checks(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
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
