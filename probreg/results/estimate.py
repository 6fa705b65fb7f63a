"""A point estimate with its standard errors."""

import functools
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import ndtri

from probreg.analysis.uncertainty import Wald
from probreg.arrays import Array
from probreg.classical import firth, newton, profile
from probreg.errors import ConvergenceError, OptionError, check_choice, check_share, warn
from probreg.reporting.text import number
from probreg.results.fit import Fit
from probreg.threads import serial_blas


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Fit):
    """A fit by OLS, IRLS, Firth's method, gradient descent or ``find_MAP``. See also `Fit`.

    Attributes
    ----------
    loglik : float or None
        The log-likelihood at the estimate, with all constants; None for the MAP and for Firth.
    deviance, null_deviance : float
        Twice the log-likelihood short of a perfect fit; in a linear model, the weighted sum of
        squared errors. The null model keeps the intercept, the offset and the weights.
    """

    _RECORDED = ("loglik", "aic", "bic", "r2", "adj_r2", "deviance", "null_deviance")

    _wald: Wald
    loglik: float | None
    deviance: float
    null_deviance: float
    _hc3: bool = False
    _separated: bool = False
    _path: Array | None = None  # iterations by cost and coefficients
    _profiled: dict[str, Array] = field(default_factory=dict)  # slow, so kept once computed

    @property
    def _uncertainty(self) -> Wald:
        return self._wald

    def _doubt_intervals(self) -> None:
        if self._separated:
            warn(
                "The classes are separated, so the intervals of Firth's predictions and effects, "
                "which are Wald intervals, are not reliable. Take them from sample()."
            )

    def _penalised(self, per_parameter: float) -> float | None:
        parameters = len(self._wald.coef) + (self.sigma is not None)
        if self.loglik is None or not self.converged:
            return None
        return per_parameter * parameters - 2 * self.loglik

    @property
    def aic(self) -> float | None:
        """Akaike's criterion, counting sigma as R does; None off the likelihood's maximum."""
        return self._penalised(2.0)

    @property
    def bic(self) -> float | None:
        """The Bayesian information criterion; None where `aic` is."""
        return self._penalised(float(np.log(self.nobs)))

    @property
    def r2(self) -> float:
        """The share of the null deviance explained: R², or a pseudo-R² in a logistic model."""
        return 1 - self.deviance / self.null_deviance if self.null_deviance else np.nan

    @property
    def adj_r2(self) -> float:
        """`r2`, adjusted for the number of coefficients."""
        total = self.nobs - self._source.encoding.formula.intercept
        residual = self.nobs - len(self._wald.coef)
        return 1 - (1 - self.r2) * total / residual if residual > 0 else np.nan

    @property
    def history(self) -> pd.DataFrame | None:
        """The ``cost`` and the coefficients by iteration, for IRLS and gradient descent.

        On 50,000 rows or more, IRLS starts from a rough fit to some of them.
        """
        if self._path is None:
            return None
        columns = ["cost", *("`cost`" if name == "cost" else name for name in self._terms)]
        return pd.DataFrame(self._path, columns=columns, copy=True).rename_axis("iteration")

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
        check_share("level", level)
        method = method or ("profile" if self.method == "firth" else "wald")
        check_choice("method", method, ("wald", "profile"))
        bounds = self._wald.interval(level) if method == "wald" else self._profile(level)
        return pd.DataFrame(bounds, self._terms, ["lower", "upper"], copy=True)

    def _profile(self, level: float) -> Array:
        if self.method == "map" or self._hc3 or not self.converged:
            raise OptionError(
                "A profile interval needs a converged maximum of the likelihood, with no prior and "
                "no HC3. Use method='wald', or sample()."
            )
        wald = self._wald
        if self.sigma is None:
            return self._from_profile(
                f"{level:.12g}", functools.partial(profile.intervals, level=level)
            )
        if self.method != "mle":
            return wald.interval(level)
        reach = np.sqrt(self.nobs * np.expm1(ndtri(0.5 + level / 2) ** 2 / self.nobs))
        return wald.coef[:, None] + np.outer(wald.se, [-reach, reach])

    def _from_profile(self, key: str, compute: "functools.partial[Array]") -> Array:
        if key not in self._profiled:
            design, wald = self._source.training("A profile interval"), self._wald
            rows, is_firth = design.rows, self.method == "firth"
            objective = newton.likelihood(rows, design.family)
            if is_firth:
                objective = firth.penalised_likelihood(rows, wald.root)
            with serial_blas():
                height = objective(wald.coef, wald.root).value
                top = newton.Optimum(wald.coef, wald.root, height, 0 * wald.coef, True, [])
                peaks = firth.peaks(rows, top, wald.root) if is_firth else [top]
                if peaks[0] is not top:  # a fit that an earlier release saved
                    raise ConvergenceError("This is only a local maximum. Run firth() again.")
                self._profiled[key] = compute(objective, peaks)
        return self._profiled[key]

    def _extra_columns(self) -> dict[str, Array]:
        if self.method == "firth":
            return {"p_value": self._from_profile("p", functools.partial(profile.p_values))}
        return {} if self.method == "map" else {"p_value": self._wald.p_values()}

    def _sigma_row(self, level: float) -> list[float]:
        return [self.sigma or 0.0, self._wald.sigma_se, *self._wald.sigma_interval(level)]

    def _footer(self) -> list[str]:
        if not self.converged:
            return ["No measures of fit are given, since this is not the optimum."]
        shown = {"log-likelihood": self.loglik, "AIC": self.aic, "BIC": self.bic}
        if self.sigma is None:
            shown |= {"deviance": self.deviance, "null deviance": self.null_deviance}
        parts = [f"{name} {value:,.1f}" for name, value in shown.items() if value is not None]
        if self.sigma is not None:
            encoding = self._source.encoding
            name = "R-squared" if encoding.formula.intercept else "Uncentred R-squared"
            name += " beyond the offset" * ("offset" in encoding.options)
            parts = [f"{name} {number(self.r2)} (adjusted {number(self.adj_r2)})", *parts]
        lines = ["; ".join(parts)]
        if self._hc3:
            lines.append("Standard errors are HC3.")
        if self.method == "firth":
            lines.append(
                "Intervals and p-values come from the profile of the penalised likelihood."
            )
        return lines
