"""The priors that users state for a model."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from probreg import notebook
from probreg.errors import PriorError
from probreg.model.priors.distributions import (
    LKJ,
    PRIORS,
    Cauchy,
    Exponential,
    Flat,
    Gamma,
    HalfCauchy,
    HalfNormal,
    HalfStudentT,
    Horseshoe,
    Laplace,
    Normal,
    Prior,
    StudentT,
    check_number,
)

InterceptPrior = Normal | StudentT | Cauchy | Laplace | Flat
CoefPrior = InterceptPrior | Horseshoe
SigmaPrior = Exponential | HalfNormal | HalfCauchy | HalfStudentT | Gamma | Flat


@dataclass(frozen=True)
class Priors:
    """The priors of a model. Whatever is left as None keeps its default.

    A given prior is in the data's units, and is never rescaled. The defaults are rstanarm's,
    scaled by the data so that results do not depend on units.

    Parameters
    ----------
    coef : Normal, StudentT, Cauchy, Laplace, Horseshoe, Flat or dict, optional
        One prior for all slopes, or a dict by coefficient or term name. A coefficient's own entry
        wins over its term's.
    intercept : Normal, StudentT, Cauchy, Laplace or Flat, optional
        The intercept's prior.
    sigma : Exponential, HalfNormal, HalfCauchy, HalfStudentT, Gamma or Flat, optional
        The prior on the noise's scale, in a model that has one.
    center : bool, default True
        Whether the intercept's prior applies at the design columns' means, and not at zero. The
        reported intercept is the uncentred one either way.
    default_scale : float, default 2.5
        The width of the default coefficient priors, in standard deviations of the data. It
        applies to the intercept too.
    slope_scale : float, optional
        Replaces `default_scale` for the slopes alone, which is how to shrink them.
    parameters : dict, optional
        Priors by name for what is not a coefficient, such as ``{"nu": Gamma(2, 0.1)}``. Each must
        have its parameter's range, or be `Flat`.
    group_sd : Exponential, HalfNormal, HalfCauchy, HalfStudentT, Gamma or Flat, optional
        The prior on every sd of the group terms that `parameters` does not name.
    group_cor : LKJ, optional
        Likewise for their correlations; by default ``LKJ(2)``.

    Examples
    --------
    >>> priors = Priors(coef={"dose": Normal(0, 0.5)}, sigma=HalfNormal(10))
    """

    coef: CoefPrior | Mapping[str, CoefPrior] | None = None
    intercept: InterceptPrior | None = None
    sigma: SigmaPrior | None = None
    center: bool = True
    default_scale: float = 2.5
    slope_scale: float | None = None
    parameters: Mapping[str, Prior] | None = None
    group_sd: SigmaPrior | None = None
    group_cor: LKJ | None = None

    def __post_init__(self) -> None:
        on_coefs = {"coef": self.coef, "intercept": self.intercept}
        if isinstance(self.coef, Mapping):
            on_coefs |= {f"coef[{name!r}]": prior for name, prior in self.coef.items()}
            on_coefs["coef"] = None
            object.__setattr__(self, "coef", dict(self.coef))
        for name, prior in on_coefs.items():
            if not isinstance(prior, CoefPrior | None):
                raise PriorError(
                    f"{name}={prior!r} must be pr.Normal, StudentT, Cauchy, Laplace, Horseshoe or "
                    "Flat."
                )
        if not isinstance(self.intercept, InterceptPrior | None):
            raise PriorError("A horseshoe is for slopes. Give it as coef=.")
        for name, scale_prior in {"sigma": self.sigma, "group_sd": self.group_sd}.items():
            if not isinstance(scale_prior, SigmaPrior | None):
                raise PriorError(
                    f"{name}={scale_prior!r} must be pr.Exponential, HalfNormal, HalfCauchy, "
                    "HalfStudentT, Gamma or Flat."
                )
        if not isinstance(self.group_cor, LKJ | None):
            raise PriorError(f"group_cor={self.group_cor!r} must be pr.LKJ, such as pr.LKJ(2).")
        if self.parameters is not None:
            self._check_parameters()
        if not isinstance(self.center, bool):
            raise PriorError(f"center={self.center!r} must be True or False.")
        scale = check_number("Priors", "default_scale", self.default_scale, positive=True)
        object.__setattr__(self, "default_scale", scale)
        if self.slope_scale is not None:
            scale = check_number("Priors", "slope_scale", self.slope_scale, positive=True)
            object.__setattr__(self, "slope_scale", scale)

    def _repr_html_(self) -> str:
        slopes = self.coef if isinstance(self.coef, Mapping) else {"Every slope": self.coef}
        intercept = "Intercept, at the columns' means" if self.center else "Intercept"
        pairs: list[tuple[str, Prior | None]] = [(intercept, self.intercept), *slopes.items()]
        pairs += on_parameters(self).items()
        pairs += [("Each group sd", self.group_sd), ("Group correlations", self.group_cor)]
        note = f"Any not listed has its default prior, with default_scale={self.default_scale:g}"
        if self.slope_scale is not None:
            note += f" and slope_scale={self.slope_scale:g}"
        rows = [(str(name), str(prior)) for name, prior in pairs if prior is not None]
        return notebook.table(["Parameter", "Prior"], rows, f"{note}.")

    def _check_parameters(self) -> None:
        given = self.parameters
        if not are_parameter_priors(given):
            raise PriorError(
                f"parameters={given!r} must be a dict like {{'nu': pr.Gamma(2, 0.1)}}."
            )
        assert given is not None
        if "sigma" in given and self.sigma is not None:
            raise PriorError("Sigma has two priors, in sigma= and in parameters=. Remove one.")
        object.__setattr__(self, "parameters", dict(given))


def are_parameter_priors(given: object) -> bool:
    if not isinstance(given, Mapping):
        return False
    return all(isinstance(p, Prior) and not isinstance(p, Horseshoe) for p in given.values())


def on_parameters(priors: Priors) -> dict[str, Prior]:
    """The priors on all that is not a coefficient, by name."""
    named = {"sigma": priors.sigma, **(priors.parameters or {})}
    return {name: prior for name, prior in named.items() if prior is not None}


def parse_priors(entries: Iterable[str], parameters: Iterable[str]) -> Priors:
    """Read entries such as ``dose=Normal(0, 1)``. `parameters` names those of the family."""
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
    of_groups = {name: named.pop(name, None) for name in ("group_sd", "group_cor")}
    variances = [name for name in named if re.fullmatch(r"(sd|cor)\(.+ \| .+\)", name)]
    others = {name: named.pop(name) for name in [*parameters, *variances] if name in named}
    if shared and named:
        raise PriorError("Give one prior for all slopes with *, or priors by name, but not both.")
    return Priors(shared or named or None, intercept, sigma, parameters=others or None, **of_groups)
