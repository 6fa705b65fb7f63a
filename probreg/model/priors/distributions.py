"""The distributions that can be priors, and how each is stated in PyMC."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

from probreg.errors import PriorError
from probreg.model.ranges import CORRELATION, POSITIVE, REAL, SHARE, Range


def check_number(owner: str, name: str, value: Any, positive: bool) -> float:
    is_number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not is_number or (positive and float(value) <= 0):
        wanted = "a finite number above zero" if positive else "a finite number"
        raise PriorError(f"{owner}: {name}={value!r} must be {wanted}. For no prior, use Flat().")
    return float(value)


@dataclass(frozen=True)
class Prior:
    def __post_init__(self) -> None:
        for field in fields(self):
            value, positive = getattr(self, field.name), field.name != "mu"
            checked = check_number(type(self).__name__, field.name, value, positive)
            object.__setattr__(self, field.name, checked)

    def __str__(self) -> str:
        values = ", ".join(
            f"{v:.0f}" if 1e4 <= abs(v) < 1e7 else f"{v:z.4g}" for v in vars(self).values()
        )
        return f"{type(self).__name__}({values})"


@dataclass(frozen=True)
class Normal(Prior):
    """A normal prior on a coefficient.

    Parameters
    ----------
    mu, sigma : float
        The mean and the standard deviation, in the coefficient's own units.
    """

    mu: float
    sigma: float


@dataclass(frozen=True)
class StudentT(Prior):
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
class Cauchy(Prior):
    """A Cauchy prior on a coefficient: a Student-t with one degree of freedom.

    Parameters
    ----------
    mu, sigma : float
        The location and the scale.
    """

    mu: float
    sigma: float


@dataclass(frozen=True)
class Laplace(Prior):
    """A Laplace prior on a coefficient: the Bayesian lasso.

    Parameters
    ----------
    mu, b : float
        The location, and the mean distance from it.
    """

    mu: float
    b: float


@dataclass(frozen=True)
class Horseshoe(Prior):
    """The regularised horseshoe, for many slopes of which few matter.

    It shrinks most to near zero and leaves the large ones alone. The slopes that have it share one
    global scale, on standardised columns, so units do not matter. It has no MAP.

    Parameters
    ----------
    expected : float, default 5
        About how many of those slopes are real effects.

    References
    ----------
    Piironen and Vehtari (2017), Electronic Journal of Statistics 11.
    """

    expected: float = 5


@dataclass(frozen=True)
class Flat(Prior):
    """A uniform prior over a parameter's whole range: on sigma itself, say, and not on its log."""


@dataclass(frozen=True)
class Exponential(Prior):
    """An exponential prior on a positive parameter, such as sigma.

    Parameters
    ----------
    rate : float
        One over the prior mean.
    """

    rate: float


@dataclass(frozen=True)
class HalfNormal(Prior):
    """A half-normal prior on a positive parameter, such as sigma.

    Parameters
    ----------
    sigma : float
        The scale.
    """

    sigma: float


@dataclass(frozen=True)
class HalfCauchy(Prior):
    """A half-Cauchy prior on a positive parameter, such as sigma.

    Parameters
    ----------
    sigma : float
        The scale, which is also the prior median.
    """

    sigma: float


@dataclass(frozen=True)
class HalfStudentT(Prior):
    """A half-Student-t prior on a positive parameter, such as sigma.

    Parameters
    ----------
    nu, sigma : float
        The degrees of freedom and the scale.
    """

    nu: float
    sigma: float


@dataclass(frozen=True)
class Gamma(Prior):
    """A gamma prior on a positive parameter.

    Parameters
    ----------
    shape, rate : float
        The prior mean is shape over rate.
    """

    shape: float
    rate: float


@dataclass(frozen=True)
class Beta(Prior):
    """A beta prior on a parameter between 0 and 1.

    Parameters
    ----------
    alpha, beta : float
        The prior mean is alpha over their sum.
    """

    alpha: float
    beta: float


@dataclass(frozen=True)
class LKJ(Prior):
    """A prior on the correlations within a group term.

    Parameters
    ----------
    eta : float, default 2
        At 1 every correlation matrix is equally likely; larger values favour weak correlations.

    References
    ----------
    Lewandowski, Kurowicka and Joe (2009), Journal of Multivariate Analysis 100.
    """

    eta: float = 2


@dataclass(frozen=True)
class Form:
    """A kind of distribution. Both functions take the prior's fields last, in their order."""

    range: Range
    declare: Callable[..., Any]  # of pm and a name; it takes PyMC's own options too
    frozen: Callable[..., Any]  # of scipy.stats, for plots and starting points


class _Folded:
    def __init__(self, whole: Any) -> None:
        self.pdf = lambda x: 2 * whole.pdf(x) * (x >= 0)
        self.logpdf = lambda x: math.log(2) + whole.logpdf(x)
        self.cdf = lambda x: 2 * whole.cdf(abs(x)) - 1
        self.ppf = lambda share: whole.ppf((1 + share) / 2)


FORMS: dict[type[Prior], Form] = {
    Normal: Form(
        REAL,
        lambda pm, name, mu, sigma, **more: pm.Normal(name, mu, sigma, **more),
        lambda stats, mu, sigma: stats.norm(mu, sigma),
    ),
    StudentT: Form(
        REAL,
        lambda pm, name, nu, mu, sigma, **more: pm.StudentT(name, nu, mu, sigma=sigma, **more),
        lambda stats, nu, mu, sigma: stats.t(nu, mu, sigma),
    ),
    Laplace: Form(
        REAL,
        lambda pm, name, mu, b, **more: pm.Laplace(name, mu, b, **more),
        lambda stats, mu, b: stats.laplace(mu, b),
    ),
    Exponential: Form(
        POSITIVE,
        lambda pm, name, rate, **more: pm.Exponential(name, lam=rate, **more),
        lambda stats, rate: stats.expon(scale=1 / rate),
    ),
    HalfNormal: Form(
        POSITIVE,
        lambda pm, name, sigma, **more: pm.HalfNormal(name, sigma, **more),
        lambda stats, sigma: stats.halfnorm(scale=sigma),
    ),
    HalfStudentT: Form(
        POSITIVE,
        lambda pm, name, nu, sigma, **more: pm.HalfStudentT(name, nu, sigma, **more),
        lambda stats, nu, sigma: _Folded(stats.t(nu, scale=sigma)),
    ),
    Gamma: Form(
        POSITIVE,
        lambda pm, name, alpha, rate, **more: pm.Gamma(name, alpha, rate, **more),
        lambda stats, shape, rate: stats.gamma(shape, scale=1 / rate),
    ),
    Beta: Form(
        SHARE,
        lambda pm, name, alpha, beta, **more: pm.Beta(name, alpha, beta, **more),
        lambda stats, alpha, beta: stats.beta(alpha, beta),
    ),
}
PRIORS = {kind.__name__: kind for kind in (*FORMS, Cauchy, HalfCauchy, Horseshoe, LKJ, Flat)}


def general(prior: Prior) -> Prior:
    """The same prior as one of `FORMS`, unless it is flat."""
    match prior:
        case Cauchy(mu, sigma):
            return StudentT(1, mu, sigma)
        case HalfCauchy(sigma):
            return HalfStudentT(1, sigma)
    return prior


def range_of(prior: Prior) -> Range | None:
    """None for a flat prior, which suits any range."""
    if isinstance(prior, LKJ):
        return CORRELATION
    return None if isinstance(prior, Flat) else FORMS[type(general(prior))].range


def frozen(prior: Prior) -> Any:
    """The prior as a SciPy distribution; None if it is flat, or is not of one number."""
    from scipy import stats

    prior = general(prior)
    return FORMS[type(prior)].frozen(stats, *vars(prior).values()) if type(prior) in FORMS else None
