"""The questions that every fit answers: predictions, effects, contrasts, tests and scores."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, overload

import pandas as pd

from probreg.errors import check_share
from probreg.inference import hypotheses as hypothesis_tests
from probreg.inference import predictions
from probreg.inference.answer import Answer
from probreg.inference.effects import tables
from probreg.inference.effects.populations import Over
from probreg.inference.effects.tables import Shown
from probreg.inference.influence import influence
from probreg.inference.predictions import Asked
from probreg.numerics.parts import is_dask

if TYPE_CHECKING:
    import dask.dataframe as dd


@dataclass(frozen=True, eq=False, repr=False)
class Questions:
    _answer: Answer

    @overload
    def predict(
        self,
        new: "dd.DataFrame",
        kind: str = ...,
        level: float = ...,
        back_transform: bool = ...,
        *,
        groups: str = ...,
        parameter: str | None = ...,
    ) -> "dd.DataFrame": ...

    @overload
    def predict(
        self,
        new: Any = ...,
        kind: str = ...,
        level: float = ...,
        back_transform: bool = ...,
        *,
        groups: str = ...,
        parameter: str | None = ...,
    ) -> pd.DataFrame: ...

    def predict(
        self,
        new: Any = None,
        kind: str = "mean",
        level: float = 0.95,
        back_transform: bool = False,
        *,
        groups: str = "own",
        parameter: str | None = None,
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
        groups : {"own", "new", "none"}
            With group terms: a known level's own effects, and for an unseen one those of a new
            group, with a warning; a new group's for every row; or effects of zero.
        parameter : str, optional
            Another of the family's, such as ``"sigma"``, to predict in place of the mean.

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
        answer = predictions.predict_lazily if is_dask(new) else predictions.predict
        return answer(
            self._answer.pooling(groups), new, Asked(kind, back_transform, parameter), level
        )

    def classify(
        self, new: Any = None, threshold: float = 0.5, *, groups: str = "own"
    ) -> pd.Series:
        """Give each row the event's label where its probability is above the threshold.

        Parameters
        ----------
        new : table, optional
            As for `predict`.
        threshold : float, default 0.5
            The probability above which the event is predicted.
        groups : {"own", "new", "none"}
            As for `predict`.

        Returns
        -------
        Series
            The response's own labels (1 and 0 with trials), missing for an incomplete row.
        """
        return predictions.classify(self._answer.pooling(groups), new, threshold)

    def effects(
        self,
        variables: Any = None,
        new: Any = None,
        level: float = 0.95,
        back_transform: bool = False,
        *,
        by: str | list[str] | None = None,
        scale: str = "difference",
        rope: tuple[float, float] | None = None,
        groups: str | None = None,
        pairs: bool = False,
        adjust: str | None = None,
        parameter: str | None = None,
    ) -> pd.DataFrame:
        """Give the change in the predicted mean when one column goes from low to high.

        Every term that uses the column is evaluated again, and the change is averaged over
        people: a row counts its frequency times its trials, and any sampling weight.

        Parameters
        ----------
        variables : list or dict, optional
            Columns; or ``{"dist": (0, 100)}`` for given ends; or ``{"dist": 100}`` to add to each
            row's own value. By default every predictor. Without ends, a number goes between
            its training quartiles (wider if they are equal, and between its values if it has two),
            and a factor from its baseline to each other level.
        new : table, optional
            The rows to average over; by default the training rows.
        level : float, default 0.95
            The level of the intervals, which for an `Estimate` are by the delta method. With
            `back_transform` they allow for sigma's error, and are not symmetric.
        back_transform : bool, default False
            For a ``log(y)`` response, answer in y's units.
        by : str or list of str, optional
            Columns of the table. The rows at each of their values are averaged apart. Their
            effects are their own only if the model has the product: see `Model.subgroups`.
        scale : {"difference", "ratio", "odds_ratio", "slope"}
            How the two averages are compared; an estimate's interval for a ratio is made on its
            log. A slope is the mean derivative at each row's own value, for numbers only. It
            leaves out steps, such as that of ``I(x >= 5)``, and at a corner is the mean of both sides.
        rope : (low, high), optional
            For a posterior, a region of practical equivalence.
        groups : {"own", "new", "none"}, optional
            With group terms: the rows' own groups, the population of groups, or a typical one. By
            default the population, unless `by` names the grouping; it warns where the rows' own
            groups give another conclusion.
        pairs : bool, default False
            Compare every two levels of a factor, and not each with the baseline alone.
        adjust : {"tukey", "holm"}, optional
            As for `contrast`.
        parameter : str, optional
            One with a formula, such as ``"sigma"``, whose average takes the place of the mean's.

        Returns
        -------
        DataFrame
            ``estimate``, ``se``, ``lower``, ``upper``, ``from`` and ``to`` by variable; a column
            for the response's ``level``, and for each of `by`; then as for `contrast`.
        """
        over = Over(
            new=new, by=by, groups=groups, back_transform=back_transform, parameter=parameter
        )
        asked = tables.Effects(variables=variables, scale=scale, pairs=pairs)
        return asked.table(self._answer, over, Shown(level=level, rope=rope, adjust=adjust))

    def means(
        self,
        variable: Any,
        by: str | list[str] | None = None,
        *,
        new: Any = None,
        level: float = 0.95,
        back_transform: bool = False,
        rope: tuple[float, float] | None = None,
        groups: str | None = None,
    ) -> pd.DataFrame:
        """Give adjusted means: the average prediction with every row set to each level.

        Each row keeps its own exposure and offset; for rates, pass `new` with an exposure of 1.
        The p-value compares a mean with zero. To compare the levels, use `effects`.

        Parameters
        ----------
        variable : str or dict
            A column, at its levels or quartiles; or ``{"dose": [0, 10, 20]}``.
        by, new, level, back_transform, rope, groups
            As for `effects`. An estimate's interval is made on the log-odds of a probability,
            and on the log of a mean that must be positive.

        Returns
        -------
        DataFrame
            As for `contrast`, by the variable's value, with a column for each of `by`.
        """
        over = Over(new=new, by=by, groups=groups, back_transform=back_transform)
        return tables.means(self._answer, variable, over, Shown(level=level, rope=rope))

    def average(
        self,
        new: Any = None,
        weights: str | None = None,
        by: str | list[str] | None = None,
        groups: str = "own",
        *,
        level: float = 0.95,
        back_transform: bool = False,
    ) -> pd.DataFrame:
        """Give the mean prediction over some rows as they are. For a census, that poststratifies.

        Parameters
        ----------
        new : table, optional
            The rows; by default the training rows.
        weights : str, optional
            A column with how many people each row stands for. It takes the place of the fit's
            frequencies, trials and sampling weights, which count by default.
        by : str or list of str, optional
            Columns. The rows at each of their values are averaged apart.
        groups : {"own", "new", "none"}
            As for `effects`. Under ``"own"``, the interval allows for levels that were not seen.
        level, back_transform
            As for `means`.

        Returns
        -------
        DataFrame
            ``estimate``, ``se``, ``lower`` and ``upper``: one row, or one for each subgroup with a
            column for each of `by`.
        """
        over = Over(new=new, by=by, groups=groups, weights=weights, back_transform=back_transform)
        return tables.average(self._answer, over, Shown(level=level))

    def contrast(
        self,
        expressions: str | list[str],
        level: float = 0.95,
        rope: tuple[float, float] | None = None,
        *,
        adjust: str | None = None,
    ) -> pd.DataFrame:
        """Estimate any expression in the coefficients and the other parameters.

        Parameters
        ----------
        expressions : str or list of str
            Such as ``"exp(dose + `dose:sex[T.male]`)"``, with the arithmetic and functions of a
            formula. For a posterior, ``"a > b"`` gives that probability as its estimate.
            An exponential is a ratio: it is compared with 1, and its interval is made on its log.
        level, rope
            As for `effects`. An estimate's errors are by the delta method.
        adjust : {"tukey", "holm"}, optional
            Allow for all the table's rows being tested. Tukey's method uses their joint normal or
            t, and widens the intervals too; Holm's changes only the p-values.

        Returns
        -------
        DataFrame
            ``estimate``, ``se``, ``lower`` and ``upper``. Then ``p_value`` for an estimate other
            than the MAP; or ``prob_positive`` (above 1, for a ratio) and any ``prob_rope``.
        """
        shown = Shown(level=level, rope=rope, adjust=adjust)
        return tables.contrast(self._answer, expressions, shown)

    def test(self, hypotheses: str | list[str]) -> pd.Series:
        """Test hypotheses jointly by Wald's method, with the fit's own covariance.

        Parameters
        ----------
        hypotheses : str or list of str
            Equations such as ``"a = 2 * b"``; or terms, whose coefficients are then all zero. A
            column that is no term itself, such as a spline's, stands for all the terms that use it.

        Returns
        -------
        Series
            ``statistic`` (F in a linear model, else chi-squared), ``df`` and ``p_value``.

        Raises
        ------
        OptionError
            For a posterior or a MAP, which have no p-values.
        """
        return hypothesis_tests.test(self._answer, hypotheses)

    def anova(self) -> pd.DataFrame:
        """Test each term, in the model without the terms that contain it (type II).

        Returns
        -------
        DataFrame
            ``statistic``, ``df`` and ``p_value`` by term. The statistic is F in a linear model,
            and else the likelihood ratio; under a sandwich or with group terms it is Wald's.
            A term that the clusters are too few to test has NaN, with a warning.
        """
        return hypothesis_tests.by_term(self._answer)

    def influence(self) -> pd.DataFrame:
        """Measure how much one observation of each row moves the fit.

        Returns
        -------
        DataFrame
            ``leverage``, ``studentized`` and ``cooks_distance`` by row, as in R; the last two are
            NaN where the leverage is 1. For a posterior, ``pareto_k``.
        """
        return influence(self._answer)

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
        return predictions.residuals(self._answer, new, kind)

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
        return predictions.score(self._answer, new, back_transform)
