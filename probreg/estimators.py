"""probreg as scikit-learn estimators. Needs the ``sklearn`` extra."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from probreg.api import LinearModel, LogisticModel
from probreg.api.fit import answer_of
from probreg.api.loading import as_fit
from probreg.api.model import problem_of
from probreg.arrays import Array
from probreg.errors import DataError, ExactFitError, OptionError, check_choice, warn
from probreg.inference.source import Source
from probreg.model.priors.stated import Priors

__all__ = ["ProbregClassifier", "ProbregRegressor"]


def _frequencies(sample_weight: Any, rows: int) -> Array | None:
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.shape not in ((), (rows,)):
        raise DataError(
            f"sample_weight has shape {weights.shape}. Give one for each of {rows} rows."
        )
    weights = np.full(rows, weights)
    counts = np.isfinite(weights) & (weights >= 0) & (weights == np.floor(weights))
    if not counts.all():
        row = counts.argmin()
        raise DataError(
            f"sample_weight has {weights[row]:g} in row {row + 1}. A weight is the number of equal "
            "rows that a row stands for, so give whole numbers, 0 or more. For inverse variances, "
            "use pr.LinearModel.from_arrays(X, y, precisions=weights)."
        )
    if not weights.any():
        raise DataError("Every sample_weight is zero. Give some rows a positive weight.")
    return weights


def _distinct(rows: Array, frequencies: Array | None) -> tuple[Array, Array]:
    """The different rows that count, sorted, and how often each does."""
    distinct, places = np.unique(rows, axis=0, return_inverse=True)
    counts = np.bincount(places.ravel(), frequencies)
    return distinct[counts > 0], counts[counts > 0]


def _independent(X: Array, intercept: bool) -> list[int]:
    """The columns that are no combination of earlier ones."""
    columns = X - X[0] if intercept else X
    columns = columns / np.abs(columns).max(axis=0, initial=np.finfo(float).tiny)
    kept: list[int] = []
    for place in range(X.shape[1]):
        if np.linalg.matrix_rank(columns[:, [*kept, place]]) > len(kept):
            kept.append(place)
    return kept


class _Estimator(BaseEstimator):
    _methods: tuple[str, ...]

    def __init__(
        self,
        method: str = "posterior",
        *,
        priors: Priors | None = None,
        fit_intercept: bool = True,
        draws: int = 1000,
        chains: int = 4,
        random_state: Any = None,
    ) -> None:
        self.method = method
        self.priors = priors
        self.fit_intercept = fit_intercept
        self.draws = draws
        self.chains = chains
        self.random_state = random_state

    def _frame(self, X: Array) -> pd.DataFrame:
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(X.shape[1])])
        return pd.DataFrame(X, columns=names)

    def _fit(self, kind: Any, X: Array, y: Array, sample_weight: Any) -> Any:
        check_choice("method", self.method, self._methods)
        if self.priors is not None and self.method not in ("posterior", "map"):
            raise OptionError(
                f"method={self.method!r} uses no priors. Choose 'posterior' or 'map'."
            )
        frequencies = _frequencies(sample_weight, len(y))
        build = partial(kind.from_arrays, intercept=self.fit_intercept, priors=self.priors)
        model = build(self._frame(X), y, frequencies=frequencies)
        try:
            if self.method != "posterior":
                return getattr(model, self.method)()
            rows, counts = _distinct(np.column_stack([X, y]), frequencies)
            if counts.max() == 1:
                return self._sample(model)
            # Rounding steers a chain, so weights and repeats must reach it as the very same rows.
            merged = build(self._frame(rows[:, :-1]), rows[:, -1], frequencies=counts)
            source = Source.of(problem_of(model).design)
            return as_fit(replace(answer_of(self._sample(merged)), source=source))
        except ExactFitError:
            used = X if frequencies is None else X[frequencies > 0]
            needed = self._frame(X).iloc[:, _independent(used, self.fit_intercept)]
            warn(
                "The features give the response exactly, so only least squares has an answer. "
                f"It uses {needed.shape[1]} of the {X.shape[1]} features."
            )
            return build(needed, y, frequencies=frequencies, priors=None).ols()

    def _sample(self, model: Any) -> Any:
        seed = self.random_state
        if isinstance(seed, np.random.RandomState):
            seed = seed.randint(2**31)
        return model.sample(self.draws, self.chains, seed, progress=False)

    def _predict(self, X: Any, kind: str = "mean", level: float = 0.95) -> pd.DataFrame:
        check_is_fitted(self)
        rows = self._frame(validate_data(self, X, reset=False, dtype=np.float64))
        return self.fit_.predict(rows, kind, level)

    def predict_interval(self, X: Any, kind: str = "mean", level: float = 0.95) -> Array:
        """Give an interval for each row.

        Parameters
        ----------
        X : array or DataFrame
        kind, level
            As for `Fit.predict`.

        Returns
        -------
        ndarray
            Rows by lower and upper.
        """
        return self._predict(X, kind, level)[["lower", "upper"]].to_numpy(copy=True)


class ProbregRegressor(RegressorMixin, _Estimator):
    """Linear regression with intervals.

    Parameters
    ----------
    method : {"posterior", "map", "mle", "ols"}
        How to fit. If the features give the response exactly, it warns and uses ``"ols"``;
        a feature that is a combination of earlier ones then has a coefficient of zero.
    priors : Priors, optional
        For the posterior and the MAP. Coefficients have the features' names, or x0, x1, ...
    fit_intercept : bool, default True
    draws, chains, random_state
        For the posterior, as ``draws``, ``chains`` and ``seed`` in `Model.sample`.

    Attributes
    ----------
    fit_ : Posterior or Estimate
        The full fit, with its intervals, summary and plots.
    coef_ : ndarray
    intercept_ : float
    """

    _methods = ("posterior", "map", "mle", "ols")

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model to features `X` and responses `y`.

        A row with a `sample_weight` of 3 counts as three equal rows, in the intervals too. Weights
        must therefore be whole numbers, and a fraction is a `DataError`.
        """
        X, y = validate_data(self, X, y, y_numeric=True, dtype=np.float64, ensure_min_samples=2)
        self.fit_ = self._fit(LinearModel, X, y, sample_weight)
        coef = self.fit_.coef
        slopes = coef.iloc[1:] if self.fit_intercept else coef
        self.coef_ = slopes.reindex(self._frame(X).columns, fill_value=0.0).to_numpy(copy=True)
        self.intercept_ = coef.iloc[0] if self.fit_intercept else 0.0
        return self

    def predict(self, X: Any) -> Array:
        """Give the predicted mean of each row."""
        return self._predict(X)["estimate"].to_numpy(copy=True)


class ProbregClassifier(ClassifierMixin, _Estimator):
    """Logistic regression with intervals, for two classes. The event is ``classes_[1]``.

    Parameters
    ----------
    method : {"posterior", "map", "mle", "irls", "firth"}
        How to fit.
    priors, fit_intercept, draws, chains, random_state
        As for `ProbregRegressor`.

    Attributes
    ----------
    fit_ : Posterior or Estimate
        The full fit, with its intervals, summary and plots.
    classes_, coef_, intercept_ : ndarray
        Shaped as in scikit-learn's ``LogisticRegression``.
    """

    _methods = ("posterior", "map", "mle", "irls", "firth")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model to features `X` and labels `y`, with weights as in `ProbregRegressor`."""
        X, y = validate_data(self, X, y, dtype=np.float64, ensure_min_samples=2)
        check_classification_targets(y)
        if (kind := type_of_target(y)) != "binary":
            raise DataError(f"Only binary classification is supported. The target is {kind}.")
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.fit_ = self._fit(LogisticModel, X, codes, sample_weight)
        coef = self.fit_.coef.to_numpy(copy=True)
        self.coef_, self.intercept_ = coef[None, -X.shape[1] :], coef[:1] * self.fit_intercept
        return self

    def predict_proba(self, X: Any) -> Array:
        """Give each row's probability of each class."""
        chance = self._predict(X)["estimate"].to_numpy()
        return np.column_stack([1 - chance, chance])

    def predict(self, X: Any) -> Array:
        """Give the more probable class of each row."""
        chosen = self.predict_proba(X).argmax(axis=1)
        return self.classes_[chosen]
