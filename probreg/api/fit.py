"""What every fit can do, whichever method made it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from probreg.api.questions import Questions
from probreg.api.saved import storage
from probreg.data.columns.table import Label
from probreg.errors import warn
from probreg.inference import summaries
from probreg.inference.answer import Answer
from probreg.inference.checks.records import Checks
from probreg.inference.checks.run import check
from probreg.inference.curves import smooths
from probreg.inference.group_effects import doubt_shares, group_effects, variance_shares
from probreg.inference.meta_analysis import heterogeneity, studies
from probreg.inference.survival import hazard_ratios, survival
from probreg.model.priors.stated import Priors
from probreg.output import sheets, text
from probreg.output.atomic import PathLike, check_destination
from probreg.output.displays import Report, written

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Questions):
    """The members that `Estimate` and `Posterior` share. Fits are immutable, and can be pickled."""

    @property
    def method(self) -> str:
        """One of ols, irls, reml, firth, mle, map, gradient_descent and posterior."""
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
        shown = np.ix_(answer.layout.shown, answer.layout.shown)
        return pd.DataFrame(answer.uncertainty.covariance[shown], answer.terms, answer.terms)

    @property
    def parameters(self) -> pd.DataFrame:
        """``estimate``, ``se`` and the 95% ``lower`` and ``upper`` of all but the coefficients."""
        return summaries.parameters(self._answer)

    @property
    def smooths(self) -> pd.DataFrame:
        """A row for each curve: its ``edf``, ``k`` and ``sd``, and an estimate's ``p_value`` of flat."""
        return smooths(self._answer)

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

    def summary(
        self, level: float = 0.95, exponentiate: bool = False, method: str | None = None
    ) -> pd.DataFrame:
        """Tabulate the coefficients.

        Parameters
        ----------
        level : float, default 0.95
            The level of the intervals.
        exponentiate : bool, default False
            Give exp of the estimate and its interval: odds or rate ratios, say, as the name of
            the columns then says. ``se`` is by the delta method.
        method : {"wald", "profile"}, optional
            As for `Estimate.interval`. With the profile, p-values are likelihood-ratio tests.

        Returns
        -------
        DataFrame
            ``estimate``, ``se``, ``lower`` and ``upper`` by term; then ``p_value`` where one is
            valid, or ``r_hat``, ``ess_bulk`` and ``ess_tail`` for a posterior.
        """
        table = summaries.summary(self._answer, level, exponentiate, method)
        return summaries.with_curves(self._answer, table)

    def group_effects(self, level: float = 0.95) -> pd.DataFrame:
        """Give how far each level's coefficients lie from the common ones.

        Parameters
        ----------
        level : float, default 0.95
            The level of the intervals. An estimate's allow for the coefficients' errors, and
            take the variances as known.

        Returns
        -------
        DataFrame
            ``estimate``, ``se``, ``lower`` and ``upper`` by ``group``, ``level`` and ``term``;
            then a posterior's diagnostics.
        """
        return group_effects(self._answer, level)

    def variance_shares(self, level: float = 0.95) -> pd.DataFrame:
        """Divide the variance that the coefficients leave between the groupings and the residual.

        It is on the scale of the linear predictor, and averaged over the rows where slopes vary.
        With intercepts alone, a grouping's share is its intraclass correlation.

        Parameters
        ----------
        level : float, default 0.95

        Returns
        -------
        DataFrame
            ``estimate``, ``se``, ``lower`` and ``upper`` of each share.

        References
        ----------
        Nakagawa, Johnson and Schielzeth (2017), Journal of the Royal Society Interface 14.
        """
        shares = variance_shares(self._answer, level)
        if doubt := doubt_shares(self._answer):
            warn(doubt)
        return shares

    def survival(
        self, times: Any, new: Any = None, level: float = 0.95, *, groups: str = "own"
    ) -> pd.DataFrame:
        """Give each row's chance to outlast each time.

        Parameters
        ----------
        times : number or list of numbers
            In the response's units. One beyond the longest follow-up gets a warning.
        new : table, optional
            As for `predict`.
        level : float, default 0.95
            The level of the intervals.
        groups : {"own", "new", "none"}
            As for `predict`.

        Returns
        -------
        DataFrame
            Its ``estimate``, ``lower`` and ``upper`` are each a table of rows by times.
        """
        return survival(self._answer.pooling(groups), times, new, level)

    def hazard_ratios(self, level: float = 0.95) -> pd.DataFrame:
        """Give a Weibull model's coefficients as hazard ratios, exp(-shape * coefficient).

        Parameters
        ----------
        level : float, default 0.95
            The level of the intervals, which allow for the shape's uncertainty.

        Returns
        -------
        DataFrame
            A table of estimates, for `table` and `forest` too. For time ratios, use
            ``summary(exponentiate=True)``.
        """
        return hazard_ratios(self._answer, level)

    def studies(self, level: float = 0.95) -> pd.DataFrame:
        """Give a meta-analysis's shrunken estimate of each row's true value.

        Parameters
        ----------
        level : float, default 0.95
            The level of the intervals. Only a posterior's allow for sigma's uncertainty.

        Returns
        -------
        DataFrame
            ``estimate``, ``se``, ``lower`` and ``upper``, beside the row's ``observed`` value and
            its ``error``.
        """
        return studies(self._answer, level)

    def heterogeneity(self, level: float = 0.95) -> pd.DataFrame:
        """Say how much the true values of a meta-analysis differ.

        Parameters
        ----------
        level : float, default 0.95
            The level of the intervals.

        Returns
        -------
        DataFrame
            The rows ``sigma``, their sd, with that of any groups; ``i_squared``, their share of
            the variance; and, without predictors, ``new_study``, the true value of another study.
            An estimate has Cochran's ``p_value``, and without groups a Q-profile interval.
        """
        return heterogeneity(self._answer, level)

    def plot(
        self,
        kind: str = "coef",
        x: Any = None,
        new: Any = None,
        *,
        by: Any = None,
        reference: Any = None,
        scale: str | None = None,
        exponentiate: bool = False,
        labels: Mapping[str, str] | None = None,
    ) -> "Figure":
        """Draw the fit, or a check of it. An option that the kind does not use is an error.

        Parameters
        ----------
        kind : str
            ``coef``, ``forest``, ``fit``, ``residuals``, ``calibration``, ``influence``, ``roc``
            (events or levels), ``boundary`` (events), ``history`` (IRLS and gradient descent),
            ``groups`` (the group effects, in rising order), ``imputations`` or ``survival`` (the
            Kaplan-Meier curve among the model's).
            The ``forest`` of a meta-analysis shows its studies.
            A posterior adds ``trace``, ``rank``, ``dist``, ``pair``, ``energy``, ``ppc``,
            ``prior``, ``prior_predictive`` and ``loo``.
        x : str or list of str, optional
            The column on the x axis of ``fit`` and ``residuals``, the two of ``boundary``, or the
            parameters to show in ``coef``, ``forest``, ``trace``, ``rank``, ``dist``, ``pair`` and
            ``prior``. For ``groups``, the groupings to show.
        new : table, optional
            Rows with the response, in place of the training rows, for the plots that show data.
        by : str or dict, optional
            For ``fit``, a predictor: a curve for each level, or for the 10th, 50th and 90th
            percentiles of a number, or for given values, as ``{"age": [30, 60]}``. For ``ppc``, any
            column of the table: a panel for each level, or for each third of a number. For
            either, a grouping: a thin line, or a simulated mean, for each of its levels.
        reference : number or level, optional
            For ``fit``, compare the prediction at each value of `x` with that at this one.
        scale : {"difference", "ratio", "odds_ratio"}, optional
            How to compare with `reference`. By default an odds ratio if the model is logistic, a
            ratio under a log or cloglog link, and else a difference.
        exponentiate, labels
            For ``forest``, as in `probreg.forest`.

        Returns
        -------
        matplotlib.figure.Figure
            It shows itself in a notebook; in a script, call its ``savefig``.
        """
        from probreg.output.plots import plot

        return plot(
            self._answer,
            kind,
            x=x,
            new=new,
            by=by,
            reference=reference,
            scale=scale,
            exponentiate=exponentiate or None,
            labels=labels,
        )

    def check(self) -> Checks:
        """Look for ways in which the model misses its data, by enough to matter.

        The checks are for rows that change the answer, missed curves, overdispersion, too many
        zeros, unequal variance and heavy tails. Past 10,000 rows they use a sample.

        Returns
        -------
        Checks
            A list of findings, each with its size and a remedy. Printed, it names the checks too.

        Raises
        ------
        DataError
            If the fit was saved without its rows.
        """
        return Checks(check(self._answer))

    def report(
        self,
        path: PathLike,
        focus: str | Sequence[str] | None = None,
        labels: Mapping[Any, str] | None = None,
        hide: str | Sequence[str] | None = None,
    ) -> Report:
        """Write the answer, what threatens it, and its tables and plots as one HTML file.

        Parameters
        ----------
        path : str or path
            The file to write. A failure leaves an old one whole.
        focus : str or list of str, optional
            The variables that the study is about, in order. The report speaks of these alone, and
            names the others as adjustments. A product, such as ``"treated:after"``, leads with how
            far one variable's association depends on the other.
        labels : dict, optional
            Your words for columns, levels, terms and parameters, as in ``{"rx": "Treatment"}``.
        hide : str or list of str, optional
            Variables, terms or parameters to leave out of the sentences, their plots and the
            tables. They stay in the model, and a note names them.

        Returns
        -------
        Report
            It shows the page in a notebook, and has its ``path`` and ``html``.
        """
        from probreg.output.report.page import of_fit
        from probreg.output.report.subject import Subject

        check_destination(path)
        subject = Subject.checked(self._answer.encoding, focus, labels, hide)
        return written(path, of_fit(self._answer, subject))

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
        from probreg.output.pages import fragment

        return fragment(sheets.sheet(self._answer))


def answer_of(fit: Fit) -> Answer:
    """For the package's own use: the record behind a fit."""
    return fit._answer
