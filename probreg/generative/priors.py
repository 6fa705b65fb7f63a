"""The priors that users can state."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, get_args

from probreg.errors import PriorError


def _check_number(owner: str, name: str, value: Any, positive: bool) -> float:
    is_number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not is_number or (positive and float(value) <= 0):
        wanted = "a finite number above zero" if positive else "a finite number"
        raise PriorError(f"{owner}: {name}={value!r} must be {wanted}. For no prior, use Flat().")
    return float(value)


@dataclass(frozen=True)
class _Prior:
    def __post_init__(self) -> None:
        for field in fields(self):
            value, positive = getattr(self, field.name), field.name != "mu"
            checked = _check_number(type(self).__name__, field.name, value, positive)
            object.__setattr__(self, field.name, checked)

    def __str__(self) -> str:
        values = ", ".join(
            f"{v:.0f}" if 1e4 <= abs(v) < 1e7 else f"{v:.4g}" for v in vars(self).values()
        )
        return f"{type(self).__name__}({values})"


@dataclass(frozen=True)
class Normal(_Prior):
    """A normal prior on a coefficient.

    Parameters
    ----------
    mu, sigma : float
        The mean and the standard deviation, in the coefficient's own units.
    """

    mu: float
    sigma: float


@dataclass(frozen=True)
class StudentT(_Prior):
    """A Student-t prior on a coefficient.

    Parameters
    ----------
    nu, mu, sigma : float
        The degrees of freedom, the location and the scale.
    """

    nu: float
    mu: float
    sigma: float


@dataclass(frozen=True)
class Cauchy(_Prior):
    """A Cauchy prior on a coefficient: a Student-t with one degree of freedom.

    Parameters
    ----------
    mu, sigma : float
        The location and the scale.
    """

    mu: float
    sigma: float


@dataclass(frozen=True)
class Flat(_Prior):
    """An improper uniform prior on a coefficient, or on sigma itself (not on its log)."""


@dataclass(frozen=True)
class Exponential(_Prior):
    """An exponential prior on sigma.

    Parameters
    ----------
    rate : float
        One over the prior mean.
    """

    rate: float


@dataclass(frozen=True)
class HalfNormal(_Prior):
    """A half-normal prior on sigma.

    Parameters
    ----------
    sigma : float
        The scale.
    """

    sigma: float


@dataclass(frozen=True)
class HalfCauchy(_Prior):
    """A half-Cauchy prior on sigma.

    Parameters
    ----------
    sigma : float
        The scale, which is also the prior median.
    """

    sigma: float


@dataclass(frozen=True)
class HalfStudentT(_Prior):
    """A half-Student-t prior on sigma.

    Parameters
    ----------
    nu, sigma : float
        The degrees of freedom and the scale.
    """

    nu: float
    sigma: float


CoefPrior = Normal | StudentT | Cauchy | Flat
SigmaPrior = Exponential | HalfNormal | HalfCauchy | HalfStudentT | Flat
PRIORS = {kind.__name__: kind for kind in (*get_args(CoefPrior), *get_args(SigmaPrior))}


@dataclass(frozen=True)
class Priors:
    """The priors of a model. Whatever is left as None keeps its default.

    A given prior is in the data's units, and is never rescaled. The defaults are rstanarm's,
    scaled by the data so that results do not depend on units.

    Parameters
    ----------
    coef : Normal, StudentT, Cauchy, Flat or dict, optional
        One prior for all slopes, or a dict by coefficient or term name. A coefficient's own entry
        wins over its term's.
    intercept : Normal, StudentT, Cauchy or Flat, optional
        The intercept's prior.
    sigma : Exponential, HalfNormal, HalfCauchy, HalfStudentT or Flat, optional
        The prior on a linear model's noise.
    center : bool, default True
        Whether the intercept's prior applies at the design columns' means, and not at zero. The
        reported intercept is the uncentred one either way.
    default_scale : float, default 2.5
        The width of the default coefficient priors, in standard deviations of the data. It
        applies to the intercept too.
    slope_scale : float, optional
        Replaces `default_scale` for the slopes alone, which is how to shrink them.

    Examples
    --------
    >>> priors = Priors(coef={"dose": Normal(0, 0.5)}, sigma=HalfNormal(10))
    """

    coef: CoefPrior | Mapping[str, CoefPrior] | None = None
    intercept: CoefPrior | None = None
    sigma: SigmaPrior | None = None
    center: bool = True
    default_scale: float = 2.5
    slope_scale: float | None = None

    def __post_init__(self) -> None:
        on_coefs = {"coef": self.coef, "intercept": self.intercept}
        if isinstance(self.coef, Mapping):
            on_coefs |= {f"coef[{name!r}]": prior for name, prior in self.coef.items()}
            on_coefs["coef"] = None
            object.__setattr__(self, "coef", dict(self.coef))
        for name, prior in on_coefs.items():
            if not isinstance(prior, CoefPrior | None):
                raise PriorError(f"{name}={prior!r} must be pr.Normal, StudentT, Cauchy or Flat.")
        if not isinstance(self.sigma, SigmaPrior | None):
            raise PriorError(
                f"sigma={self.sigma!r} must be pr.Exponential, HalfNormal, HalfCauchy, "
                "HalfStudentT or Flat."
            )
        if not isinstance(self.center, bool):
            raise PriorError(f"center={self.center!r} must be True or False.")
        scale = _check_number("Priors", "default_scale", self.default_scale, positive=True)
        object.__setattr__(self, "default_scale", scale)
        if self.slope_scale is not None:
            scale = _check_number("Priors", "slope_scale", self.slope_scale, positive=True)
            object.__setattr__(self, "slope_scale", scale)


def parse_priors(entries: Iterable[str]) -> Priors:
    """Read entries such as ``dose=Normal(0, 1)``, as the command line takes them."""
    named = {}
    for entry in entries:
        match = re.fullmatch(r"(.+)=\s*(\w+)\(([^()]*)\)\s*", entry)
        try:
            name, kind, numbers = match.groups() if match else ()
            named[name.strip()] = PRIORS[kind](*map(float, numbers.replace(",", " ").split()))
        except PriorError:
            raise
        except (KeyError, TypeError, ValueError):
            raise PriorError(
                f"The prior {entry!r} cannot be read. Write it like 'dose=Normal(0, 1)', with one "
                f"of {', '.join(PRIORS)}."
            ) from None
    intercept, sigma, shared = (named.pop(name, None) for name in ("Intercept", "sigma", "*"))
    if shared and named:
        raise PriorError("Give one prior for all slopes with *, or priors by name, but not both.")
    return Priors(shared or named or None, intercept, sigma)
