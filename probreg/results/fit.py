"""What every fit can do, whichever method made it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from probreg.analysis import effects, prediction, scores
from probreg.analysis.scales import Scale, choose_scale
from probreg.analysis.uncertainty import Uncertainty
from probreg.arrays import Array
from probreg.compat.dask import without_rows
from probreg.design.rows import Block
from probreg.errors import OptionError, check_choice, check_share, warn
from probreg.generative.priors import Priors
from probreg.reporting import records, text
from probreg.reporting.atomic import PathLike
from probreg.results.source import Source
from probreg.tables.parts import InMemory, is_dask
from probreg.tables.table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Fit(ABC):
    """The members that `Estimate` and `Posterior` share. Fits are immutable, and can be pickled.

    Attributes
    ----------
    method : str
        ``"ols"``, ``"irls"``, ``"firth"``, ``"mle"``, ``"map"``, ``"gradient_descent"`` or
        ``"posterior"``.
    converged : bool
        Whether the optimiser reached its answer, or the chains passed their diagnostics.
    """

    _RECORDED: ClassVar[tuple[str, ...]]

    method: str
    converged: bool
    _source: Source
    _priors: Priors | None
    _notes: tuple[str, ...]

    @property
    @abstractmethod
    def _uncertainty(self) -> Uncertainty: ...

    @abstractmethod
    def _extra_columns(self) -> dict[str, Array]: ...

    @abstractmethod
    def _sigma_row(self, level: float) -> list[float]: ...

    @abstractmethod
    def _footer(self) -> list[str]: ...

    @property
    def _terms(self) -> pd.Index:
        return pd.Index(self._source.encoding.names, name="term")

    @property
    def coef(self) -> pd.Series:
        """The coefficients by name; for a posterior, their means."""
        return pd.Series(self._uncertainty.coef, self._terms, name="estimate", copy=True)

    @property
    def se(self) -> pd.Series:
        """The standard errors; for a posterior, the standard deviations."""
        return pd.Series(self._uncertainty.se, self._terms, name="se")

    @property
    def cov(self) -> pd.DataFrame:
        """The covariance of the coefficients."""
        root = self._uncertainty.root
        return pd.DataFrame(root @ root.T, self._terms, self._terms)

    @property
    def sigma(self) -> float | None:
        """The standard deviation of a linear model's noise; None for a logistic model."""
        return self._uncertainty.sigma

    @property
    def nobs(self) -> int:
        """The number of rows used, counting frequencies."""
        return self._source.nobs

    @property
    def event(self) -> Any:
        """The label whose probability a logistic model gives; None for counts or a linear model."""
        classes = self._source.encoding.classes
        return None if classes is None else classes.event

    @property
    def priors(self) -> Priors | None:
        """The priors of a MAP or a posterior, in the data's units; None for other fits."""
        return self._priors and replace(self._priors)

    @property
    def warnings(self) -> tuple[str, ...]:
        """Every warning about the data and the fit, dropped rows included."""
        return self._source.notes + self._notes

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
        check_share("level", level)
        self._uncertainty.doubt_level(level)
        return pd.DataFrame(self._uncertainty.interval(level), self._terms, ["lower", "upper"])

    def summary(self, level: float = 0.95, exponentiate: bool = False) -> pd.DataFrame:
        """Tabulate the coefficients.

        Parameters
        ----------
        level : float, default 0.95
            The level of the intervals.
        exponentiate : bool, default False
            Give exp of the estimate and its interval: odds ratios in a logistic model. ``se`` is
            then by the delta method.

        Returns
        -------
        DataFrame
            ``estimate``, ``se``, ``lower`` and ``upper`` by term; then ``p_value`` where one is
            valid, or ``r_hat``, ``ess_bulk`` and ``ess_tail`` for a posterior.
        """
        table = pd.concat([self.coef, self.se, self.interval(level)], axis=1)
        if exponentiate:
            with np.errstate(over="ignore"):
                table = np.exp(table).assign(se=np.exp(table.estimate) * table.se)
        return table.assign(**self._extra_columns())

    def predict(
        self, new: Any = None, kind: str = "mean", level: float = 0.95, back_transform: bool = False
    ) -> Any:
        """Predict each row, with an interval.

        Parameters
        ----------
        new : table, optional
            Rows with the model's columns, matched by name; by default the training rows. A Dask
            table gives a lazy one.
        kind : {"mean", "link", "observation"}
            The mean (a probability in a logistic model), the linear predictor, or a new
            observation with its noise. An observation needs the model's precisions or trials.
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
        self._doubt_intervals()
        if is_dask(new):
            light = replace(self, _source=self._source.without_rows())
            each = partial(light.predict, kind=kind, level=level, back_transform=back_transform)
            return new.map_partitions(each, meta=each(without_rows(new)))
        scale, options = self._scale(kind, back_transform)
        uncertainty, noisy = self._uncertainty, kind == "observation"
        if not noisy:
            uncertainty.doubt_level(level)
        table = self._source.every_row(new, "predict()", *options)
        values = prediction.for_each_row(
            self._source.encoding, table, options,
            lambda block: uncertainty.predict(scale, block, level, noisy),
            (3,), uncertainty.block_rows, training=new is None,
        )  # fmt: skip
        return pd.DataFrame(values, table.index, ["estimate", "lower", "upper"])

    def _doubt_intervals(self) -> None:  # noqa: B027
        """Warn if the intervals of predictions and effects are known to be poor."""

    def _scale(self, kind: str, back_transform: bool) -> tuple[Scale, tuple[str, ...]]:
        """The scale of a kind of prediction, and the options whose columns it reads."""
        check_choice("kind", kind, ("mean", "link", "observation"))
        encoding = self._source.encoding
        scale = choose_scale(encoding, kind == "link", back_transform)
        return scale, (encoding.weight_option,) * (kind == "observation" or scale.uses_noise)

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
        encoding, uncertainty = self._source.encoding, self._uncertainty
        if encoding.family.has_sigma:
            raise OptionError("A linear model has no classes. Use predict().")
        if threshold not in (0, 1):
            check_share("threshold", threshold)
        table = self._source.every_row(new, "classify()")
        chance = prediction.for_each_row(
            encoding, table, (), lambda block: uncertainty.mean(Scale(encoding.family), block),
            (), uncertainty.block_rows, training=new is None,
        )  # fmt: skip
        return prediction.classify(encoding, table, chance, threshold)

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
        self._doubt_intervals()
        encoding = self._source.encoding
        scale, options = self._scale("mean", back_transform)
        table = self._source.complete_rows(new, "effects()", *options)
        self._uncertainty.doubt_level(level)
        usual = self._source.usual_changes
        if usual is None:
            usual = effects.usual_changes(encoding, InMemory(table))
            if not isinstance(variables, Mapping):
                warn(
                    "This fit was saved without its training quartiles, so numbers go between those "
                    "of the new rows. Give the ends, as in effects({'x': (0, 10)}, new)."
                )
        changes = list(effects.chosen_changes(variables, usual))
        effects.doubt_changes(changes, self._source.ranges)
        return effects.average_effects(encoding, self._uncertainty, scale, table, changes, level)

    def residuals(self, new: Any = None, kind: str = "response") -> pd.Series:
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
        check_choice("kind", kind, ("response", "pearson", "deviance"))
        table = self._observed(new, "residuals()", weighted=kind != "response", averaged=False)
        values = scores.residuals(self._source.encoding.family, *self._fitted(table), kind)
        return pd.Series(values, table.index, name="residual")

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
        scale, _ = self._scale("mean", back_transform)
        table = self._observed(new, "score()", weighted=scale.uses_noise, averaged=True)
        block, means = self._fitted(table, scale)
        if back_transform:
            block = replace(block, y=scale.mean(block.y, 0.0))
        return pd.Series(scores.scores(self._source.encoding.family, block, means), name="score")

    def _observed(self, new: Any, need: str, weighted: bool, averaged: bool) -> Table:
        options = ("trials", "precisions") if weighted else ("trials",)
        return self._source.complete_rows(new, need, *options, response=True, averaged=averaged)

    def _fitted(self, table: Table, scale: Scale | None = None) -> tuple[Block, Array]:
        encoding, uncertainty = self._source.encoding, self._uncertainty
        block = encoding.block(table, *encoding.options, response=True)
        scale = scale or Scale(encoding.family)
        means = prediction.in_blocks(
            block, lambda b: uncertainty.mean(scale, b), uncertainty.block_rows
        )
        return block, means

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
        from probreg.results.plotting import plot

        return plot(self, kind, x, new)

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
        from probreg.results.storage import save

        save(self, path, data)

    def _with_sigma(self) -> pd.DataFrame:
        table = self.summary()
        if self.sigma is not None:
            table.loc["sigma"] = np.nan
            row = self._sigma_row(0.95)
            table.loc["sigma", table.columns[: len(row)]] = row
        return table

    def _sheet(self) -> text.Sheet:
        footer = self._footer()
        if self._priors is not None:
            lines = (f"  {name} ~ {prior}" for name, prior in text.prior_lines(self._priors))
            footer += ["Priors:", *lines]
        facts = [*self._source.facts, f"Method: {text.METHODS[self.method]}, with 95% intervals."]
        table = text.summary_text(self._with_sigma())
        return text.Sheet(self._source.title, facts, table, footer, (), self.warnings)

    def _record(self) -> dict[str, Any]:
        """For the command line's JSON."""
        encoding = self._source.encoding
        shared = {name: getattr(self, name) for name in ("method", "converged", "nobs", "event")}
        return records.plain(
            {"family": encoding.family.name, "formula": encoding.formula.text}
            | shared
            | {"coef": self.coef.to_dict(), "se": self.se.to_dict(), "sigma": self.sigma}
            | {"summary": self.summary().reset_index(), "warnings": self.warnings}
            | {"priors": self._priors and dict(text.prior_lines(self._priors))}
            | {name: getattr(self, name) for name in self._RECORDED}
        )

    def __repr__(self) -> str:
        return text.render(self._sheet())

    def _repr_html_(self) -> str:
        from probreg.reporting.pages import fragment

        return fragment(self._sheet())
