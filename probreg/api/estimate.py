"""A point estimate with its standard errors."""

from dataclasses import dataclass

import pandas as pd

from probreg.api.fit import Fit
from probreg.inference import summaries
from probreg.inference.answer import PointAnswer

_NO_LIKELIHOOD = "each completed table has its own likelihood. Compare models by test() or anova()."


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Fit):
    """A fit by OLS, IRLS, Firth's method, gradient descent or ``find_MAP``. See also `Fit`."""

    _answer: PointAnswer

    @property
    def loglik(self) -> float | None:
        """The log-likelihood at the estimate, with all constants; None for the MAP and for Firth."""
        self._answer.source.refuse_pooled("The log-likelihood", _NO_LIKELIHOOD)
        return self._answer.goodness.loglik

    @property
    def deviance(self) -> float:
        """Twice the log-likelihood short of a perfect fit; NaN for a `Family` of your own.

        In a linear model it is the weighted sum of squared errors.
        """
        return self._answer.goodness.deviance

    @property
    def null_deviance(self) -> float:
        """`deviance` with only the intercept, the offset, the weights and the other parameters."""
        return self._answer.goodness.null_deviance

    @property
    def aic(self) -> float | None:
        """Akaike's criterion, counting every parameter; None off the likelihood's maximum."""
        self._answer.source.refuse_pooled("AIC", _NO_LIKELIHOOD)
        return self._answer.aic

    @property
    def bic(self) -> float | None:
        """The Bayesian information criterion; None where `aic` is."""
        self._answer.source.refuse_pooled("BIC", _NO_LIKELIHOOD)
        return self._answer.bic

    @property
    def r2(self) -> float:
        """The share of the null deviance explained: R² in a linear model, else a pseudo-R².

        With trials a perfect fit is one of each row's share, so it is higher than for single rows.
        """
        return self._answer.r2

    @property
    def within_r2(self) -> float:
        """In a linear model, the share explained of what the absorbed factors leave; else NaN."""
        return self._answer.within_r2

    @property
    def adj_r2(self) -> float:
        """`r2`, adjusted for the number of coefficients."""
        return self._answer.adj_r2

    @property
    def history(self) -> pd.DataFrame | None:
        """The ``cost`` and the coefficients by iteration, for IRLS and gradient descent.

        On 50,000 rows or more, IRLS starts from a rough fit to some of them.
        """
        return summaries.history(self._answer)

    def interval(self, level: float = 0.95, method: str | None = None) -> pd.DataFrame:
        """Give a confidence interval for each coefficient.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level.
        method : {"wald", "profile"}, optional
            From the standard error, or from the likelihood's profile. The default is the profile
            for Firth's estimate, and Wald otherwise. For OLS the two are the same.

        Returns
        -------
        DataFrame
            ``lower`` and ``upper``, by term.
        """
        return summaries.interval(self._answer, level, method)
