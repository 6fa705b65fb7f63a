"""The two commonest models, under names of their own."""

from typing import Any, Self

from probreg.api.keywords import advises_on_keywords
from probreg.api.model import Model, problem_of
from probreg.errors import OptionError
from probreg.missing.settings import Impute
from probreg.model.priors.stated import Priors


class _AbsentError(OptionError, AttributeError):
    pass


class _Absent:
    """A method of `Model` that a class lacks, as `hasattr` says too, unless a model needs it."""

    def __init__(self, instead: str) -> None:
        self.instead = instead

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name
        self.message = f"{owner.__name__} has no {name}(). Its classical fit is {self.instead}."

    def __get__(self, model: Any, owner: type) -> Any:
        if model is not None and problem_of(model).classical_method == self.name:
            return getattr(Model, self.name).__get__(model)
        raise _AbsentError(self.message)


class LinearModel(Model):
    """Linear regression with Gaussian noise. See also `Model`.

    Parameters
    ----------
    formula : str
        Such as ``"price ~ size + log(age) + C(zone)"``.
    data : table
        A pandas, polars, Arrow or Dask table, or a dict of columns.
    priors : Priors, optional
        By default weakly informative, and scaled by the data.
    offset : str, optional
        A column to add to the linear predictor.
    frequencies : str, optional
        A column of whole numbers: each row stands for that many identical rows.
    precisions : str, optional
        A column of weights: a row's variance is ``sigma**2 / precision``.
    missing : {"drop", "raise", "impute"} or Impute
        What to do about incomplete rows. Dropped ones are warned of, and shown with every fit.
        ``"impute"`` is ``Impute(seed=0)``: it keeps them, and every method gives a pooled fit.

    Examples
    --------
    >>> model = LinearModel("y ~ x", {"x": [0, 1, 2, 3], "y": [1.1, 2.9, 5.1, 6.9]})
    >>> model.ols().coef.round(2).to_dict()
    {'Intercept': 1.06, 'x': 1.96}
    """

    irls: Any = _Absent("ols(), or with group terms reml()")
    firth: Any = _Absent("ols(), or with group terms reml()")

    @advises_on_keywords
    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        priors: Priors | None = None,
        offset: str | None = None,
        frequencies: str | None = None,
        precisions: str | None = None,
        missing: str | Impute = "drop",
    ) -> None:
        options = {"offset": offset, "frequencies": frequencies, "precisions": precisions}
        super().__init__(formula, data, "linear", priors=priors, missing=missing, **options)

    @classmethod
    @advises_on_keywords
    def from_arrays(  # type: ignore[override]
        cls,
        X: Any,
        y: Any,
        *,
        intercept: bool = True,
        priors: Priors | None = None,
        offset: Any = None,
        frequencies: Any = None,
        precisions: Any = None,
        missing: str | Impute = "drop",
    ) -> Self:
        """Build the model from arrays, matched by position.

        Parameters
        ----------
        X : array or table
            Rows by predictors. An array's columns are named x0, x1, ...
        y : array
            The response.
        intercept : bool, default True
            Whether to add an intercept.
        priors, offset, frequencies, precisions, missing
            As for the class, with arrays in place of column names. New rows give those in
            columns named ``offset`` and ``precisions``.

        Returns
        -------
        LinearModel
        """
        arrays = {"offset": offset, "frequencies": frequencies, "precisions": precisions}
        return super().from_arrays(
            X, y, "linear", intercept=intercept, priors=priors, missing=missing, **arrays
        )


class LogisticModel(Model):
    """Logistic regression, for two classes or for counts of successes. See also `Model`.

    Parameters
    ----------
    formula, data, priors, offset, frequencies, missing
        As for `LinearModel`.
    trials : str, optional
        A column of attempts; the response then counts successes.
    event : label, optional
        The label to model as 1. It is known without this for 0/1, booleans, yes/no and
        true/false, and required for other labels.

    Examples
    --------
    >>> coin = LogisticModel("heads ~ 1", {"heads": [1, 1, 1, 0, 0]})
    >>> round(float(coin.irls().predict().estimate[0]), 6)
    0.6
    """

    ols: Any = _Absent("irls(); with group terms, use mle()")
    reml: Any = _Absent("irls(); with group terms, use mle()")

    @advises_on_keywords
    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        priors: Priors | None = None,
        offset: str | None = None,
        frequencies: str | None = None,
        trials: str | None = None,
        event: Any = None,
        missing: str | Impute = "drop",
    ) -> None:
        options = {"offset": offset, "frequencies": frequencies, "trials": trials, "event": event}
        super().__init__(formula, data, "logistic", priors=priors, missing=missing, **options)

    @classmethod
    @advises_on_keywords
    def from_arrays(  # type: ignore[override]
        cls,
        X: Any,
        y: Any,
        *,
        intercept: bool = True,
        priors: Priors | None = None,
        offset: Any = None,
        frequencies: Any = None,
        trials: Any = None,
        event: Any = None,
        missing: str | Impute = "drop",
    ) -> Self:
        """Build the model from arrays, matched by position.

        Parameters
        ----------
        X, y, intercept
            As for `LinearModel.from_arrays`.
        priors, offset, frequencies, trials, event, missing
            As for the class, with arrays in place of column names. New rows give those in
            columns named ``offset`` and ``trials``.

        Returns
        -------
        LogisticModel
        """
        arrays = {"offset": offset, "frequencies": frequencies, "trials": trials, "event": event}
        return super().from_arrays(
            X, y, "logistic", intercept=intercept, priors=priors, missing=missing, **arrays
        )
