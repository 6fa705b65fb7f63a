"""probreg as scikit-learn estimators. Needs the ``sklearn`` extra."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from probreg.errors import DataError, ExactFitError, OptionError, check_choice, warn
from probreg.families import Array
from probreg.generative.priors import Priors
from probreg.models import LinearModel, LogisticModel

__all__ = ["ProbregClassifier", "ProbregRegressor"]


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

    def _fit(self, kind: Any, X: Array, y: Array) -> Any:
        check_choice("method", self.method, self._methods)
        if self.priors is not None and self.method not in ("posterior", "map"):
            raise OptionError(
                f"method={self.method!r} uses no priors. Choose 'posterior' or 'map'."
            )
        model = kind.from_arrays(
            self._frame(X), y, intercept=self.fit_intercept, priors=self.priors
        )
        try:
            return self._run(model)
        except ExactFitError:
            warn("The features give the response exactly, so only least squares has an answer.")
            return model.ols()

    def _run(self, model: Any) -> Any:
        if self.method != "posterior":
            return getattr(model, self.method)()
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
        How to fit. If the features give the response exactly, it warns and uses ``"ols"``.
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

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the model to features `X` and responses `y`."""
        X, y = validate_data(self, X, y, y_numeric=True, dtype=np.float64, ensure_min_samples=2)
        self.fit_ = self._fit(LinearModel, X, y)
        coef = self.fit_.coef.to_numpy(copy=True)
        self.coef_, self.intercept_ = coef[-X.shape[1] :], coef[0] if self.fit_intercept else 0.0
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

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the model to features `X` and labels `y`."""
        X, y = validate_data(self, X, y, dtype=np.float64, ensure_min_samples=2)
        check_classification_targets(y)
        if (kind := type_of_target(y)) != "binary":
            raise DataError(f"Only binary classification is supported. The target is {kind}.")
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.fit_ = self._fit(LogisticModel, X, codes)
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
