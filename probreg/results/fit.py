"""What every fit can do, whichever method made it."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, overload

import pandas as pd

from probreg.errors import check_share
from probreg.generative.priors import Priors
from probreg.reporting import text
from probreg.reporting.atomic import PathLike
from probreg.results import questions, sheets, storage, summaries
from probreg.results.answer import Answer
from probreg.tables.parts import is_dask
from probreg.tables.table import Label

if TYPE_CHECKING:
    import dask.dataframe as dd
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """The members that `Estimate` and `Posterior` share. Fits are immutable, and can be pickled."""

    _answer: Answer

    @property
    def method(self) -> str:
        """One of ols, irls, firth, mle, map, gradient_descent and posterior."""
        return self._answer.method

    @property
    def converged(self) -> bool:
        """Whether the optimiser reached its answer, or the chains passed their diagnostics."""
        return self._answer.converged

    @property
    def coef(self) -> pd.Series:
        """The coefficients by name; for a posterior, their means."""
        return summaries.of_coef(self._answer, self._answer.uncertainty.values, "estimate")

    @property
    def se(self) -> pd.Series:
        """The standard errors; for a posterior, the standard deviations."""
        return summaries.of_coef(self._answer, self._answer.uncertainty.se, "se")

    @property
    def cov(self) -> pd.DataFrame:
        """The covariance of the coefficients."""
        answer = self._answer
        root = answer.uncertainty.root[answer.layout.coef]
        return pd.DataFrame(root @ root.T, answer.terms, answer.terms)

    @property
    def parameters(self) -> pd.DataFrame:
        """``estimate``, ``se`` and the 95% ``lower`` and ``upper`` of all but the coefficients."""
        return summaries.parameters(self._answer)

    @property
    def sigma(self) -> float | None:
        """The scale of the noise, in a linear model its sd; None if the family has no sigma."""
        return self._answer.sigma

    @property
    def nobs(self) -> int:
        """The number of rows used, counting frequencies."""
        return self._answer.source.nobs

    @property
    def df_resid(self) -> int:
        """`nobs` minus the number of coefficients and cutpoints."""
        return self._answer.df_resid

    @property
    def event(self) -> Label | None:
        """The label whose probability the model gives; None unless the response has two."""
        return self._answer.event

    @property
    def priors(self) -> Priors | None:
        """The priors of a MAP or a posterior, in the data's units; None for other fits."""
        priors = self._answer.priors
        return None if priors is None else replace(priors)

    @property
    def warnings(self) -> tuple[str, ...]:
        """Every warning about the data and the fit, dropped rows included."""
        return self._answer.warnings

    def interval(self, level: float = 0.95) -> pd.DataFrame:
        """Give an interval for each coefficient; a posterior's is equal-tailed.

        Parameters
        ----------
        level : float, default 0.95
            The probability that the interval is meant to hold.

        Returns
        -------
        DataFrame
            ``lower`` and ``upper``, by term.
        """
        return summaries.interval(self._answer, level)

    def summary(self, level: float = 0.95, exponentiate: bool = False) -> pd.DataFrame:
        """Tabulate the coefficients.

        Parameters
        ----------
        level : float, default 0.95
            The level of the intervals.
        exponentiate : bool, default False
            Give exp of the estimate and its interval: odds or rate ratios, say, as the name of
            the columns then says. ``se`` is by the delta method.

        Returns
        -------
        DataFrame
            ``estimate``, ``se``, ``lower`` and ``upper`` by term; then ``p_value`` where one is
            valid, or ``r_hat``, ``ess_bulk`` and ``ess_tail`` for a posterior.
        """
        return summaries.summary(self._answer, level, exponentiate)

    @overload
    def predict(
        self, new: "dd.DataFrame", kind: str = ..., level: float = ..., back_transform: bool = ...
    ) -> "dd.DataFrame": ...

    @overload
    def predict(
        self, new: Any = ..., kind: str = ..., level: float = ..., back_transform: bool = ...
    ) -> pd.DataFrame: ...

    def predict(
        self, new: Any = None, kind: str = "mean", level: float = 0.95, back_transform: bool = False
    ) -> "pd.DataFrame | dd.DataFrame":
        """Predict each row, with an interval.

        Parameters
        ----------
        new : table, optional
            Rows with the model's columns, matched by name; by default the training rows. A Dask
            table gives a lazy one.
        kind : {"mean", "link", "observation"}
            The mean (a probability in a logistic model), the linear predictor, or a new
            observation with its noise. An observation needs the model's precisions or trials.
            Every kind needs its offset and exposure.
        level : float, default 0.95
            The level of the intervals.
        back_transform : bool, default False
            For a ``log(y)`` response, answer in y's units: the mean is exp(mu + sigma**2 / 2).

        Returns
        -------
        DataFrame
            ``estimate``, ``lower`` and ``upper`` for every input row, with its index. An
            incomplete row gives NaN.

        Raises
        ------
        DataError
            If a column is absent, or a level was not in the training rows.
        """
        check_share("level", level)
        self._answer.doubt_intervals()
        answer = questions.predict_lazily if is_dask(new) else questions.predict
        return answer(self._answer, new, kind, level, back_transform)

    def classify(self, new: Any = None, threshold: float = 0.5) -> pd.Series:
        """Give each row the event's label where its probability is above the threshold.

        Parameters
        ----------
        new : table, optional
            As for `predict`.
        threshold : float, default 0.5
            The probability above which the event is predicted.

        Returns
        -------
        Series
            The response's own labels (1 and 0 with trials), missing for an incomplete row.
        """
        return questions.classify(self._answer, new, threshold)

    def effects(
        self,
        variables: Any = None,
        new: Any = None,
        level: float = 0.95,
        back_transform: bool = False,
    ) -> pd.DataFrame:
        """Give the change in the predicted mean when one column goes from low to high.

        Every term that uses the column is evaluated again, and the change is averaged over
        people: a row counts its frequency times its trials.

        Parameters
        ----------
        variables : list or dict, optional
            Columns; or ``{"dist": (0, 100)}`` for given ends; or ``{"dist": 100}`` to add to each
            row's own value. By default every predictor. Without ends, a number goes between
            its training quartiles (its extremes if it has two values, or the quartiles are equal),
            and a factor from its baseline to each other level.
        new : table, optional
            The rows to average over; by default the training rows.
        level : float, default 0.95
            The level of the intervals, which for an `Estimate` are by the delta method. With
            `back_transform` they allow for sigma's error, and are not symmetric.
        back_transform : bool, default False
            For a ``log(y)`` response, answer in y's units.

        Returns
        -------
        DataFrame
            ``estimate``, ``se``, ``lower``, ``upper``, ``from`` and ``to``, by variable.
        """
        check_share("level", level)
        self._answer.doubt_intervals()
        return questions.effects(self._answer, variables, new, level, back_transform)

    def residuals(self, new: Any = None, kind: str = "response") -> "pd.Series | pd.DataFrame":
        """Give each complete row's residual from its predicted mean.

        Parameters
        ----------
        new : table, optional
            Rows with the response; by default the training rows that were used.
        kind : {"response", "pearson", "deviance"}
            As in R. With trials, a response residual is a difference of shares.

        Returns
        -------
        Series
        """
        return questions.residuals(self._answer, new, kind)

    def score(self, new: Any = None, back_transform: bool = False) -> pd.Series:
        """Measure the predictions against the responses, counting frequencies and trials.

        Parameters
        ----------
        new : table, optional
            Rows with the response. The default, the training rows, flatters any model.
        back_transform : bool, default False
            For a ``log(y)`` response, score the mean of y against y.

        Returns
        -------
        Series
            ``rmse`` and ``r2``; or ``log_loss``, ``brier``, ``auc``, ``calibration_intercept``
            (ideally 0; fitted with the slope held at 1) and ``calibration_slope`` (ideally 1).
        """
        return questions.score(self._answer, new, back_transform)

    def plot(self, kind: str = "coef", x: Any = None, new: Any = None) -> "Figure":
        """Draw the fit, or a check of it.

        Parameters
        ----------
        kind : str
            ``coef``, ``fit``, ``residuals``, ``calibration``, ``boundary`` (logistic) or
            ``history`` (IRLS and gradient descent). A posterior adds ``trace``, ``rank``,
            ``dist``, ``pair``, ``energy``, ``ppc``, ``prior`` and ``loo``.
        x : str or list of str, optional
            The column on the x axis of ``fit`` and ``residuals``, the two of ``boundary``, or the
            parameters to show in ``coef``, ``trace``, ``rank``, ``dist``, ``pair`` and ``prior``.
        new : table, optional
            Rows with the response, in place of the training rows, for the plots that show data.

        Returns
        -------
        matplotlib.figure.Figure
            It shows itself in a notebook; in a script, call its ``savefig``.
        """
        from probreg.results.plots import plot

        return plot(self._answer, kind, x, new)

    def save(self, path: PathLike, data: bool = False) -> None:
        """Write the fit to one netCDF file, for `load`. A failure leaves an old file whole.

        Parameters
        ----------
        path : str or path
            The file to write.
        data : bool, default False
            Keep the training rows too. They are left out unless asked for, since they may be
            confidential.
        """
        storage.save(self._answer, path, data)

    def __repr__(self) -> str:
        return text.render(sheets.sheet(self._answer))

    def _repr_html_(self) -> str:
        from probreg.reporting.pages import fragment

        return fragment(sheets.sheet(self._answer))


def answer_of(fit: Fit) -> Answer:
    """For the package's own use: the record behind a fit."""
    return fit._answer
