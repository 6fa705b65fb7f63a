"""Which wrapper a model's options ask for, and whether its family can take it."""

import math
from numbers import Real
from typing import Any

from probreg.errors import OptionError, check_choice, listing
from probreg.model.families import FAMILIES
from probreg.model.families.base import Likelihood
from probreg.model.wrappers.censored import LIMITS, Censored
from probreg.model.wrappers.known_errors import KnownErrors
from probreg.model.wrappers.zeros import Zeros

WRAPPING = ("zeros", *LIMITS, "errors")
_CONTINUOUS = tuple(name for name, family in FAMILIES.items() if not family.discrete)
_COUNTS = ("poisson", "negative_binomial")
_SUITED = {
    "zeros='inflated'": _COUNTS,
    "zeros='hurdle'": (*_COUNTS, "gamma", "lognormal"),
    **{f"{name}=": _CONTINUOUS for name in LIMITS},
    "errors=": ("linear",),
}


def wrap(family: Likelihood, options: dict[str, Any]) -> tuple[Likelihood, dict[str, Any]]:
    """The family that these options make, and those of them that are columns."""
    given = {name: options[name] for name in WRAPPING if options.get(name) is not None}
    if not given:
        return family, options
    if "zeros" in given:
        check_choice("zeros", given["zeros"], ("inflated", "hurdle"))
    for name, value in given.items():
        _require_suited(family, f"zeros={value!r}" if name == "zeros" else f"{name}=")
    if len(given) > 1 and not set(given) <= set(LIMITS):
        raise OptionError(
            f"{' and '.join(f'{name}=' for name in given)} do not go together. Keep one, or state "
            "the whole distribution as a pr.Family with columns=."
        )
    if "zeros" in given:
        family = Zeros(family, given["zeros"])
    elif "errors" in given:
        family = KnownErrors(family)
    else:
        family = Censored(family, {name: _limit(name, value) for name, value in given.items()})
    return family, {name: each for name, each in options.items() if name not in family.wrapping}


def suits(name: str, options: dict[str, Any]) -> bool:
    """Whether the family of this name takes all these options."""
    try:
        family, columns = wrap(FAMILIES[name], options)
    except OptionError:
        return False
    return set(columns) <= set(family.options) and family.needs_option in (None, *columns)


def _require_suited(family: Likelihood, wish: str) -> None:
    if not family.has_twin:
        raise OptionError(
            f"{wish} is for the built-in families. State it in your own distribution, as with "
            "pm.Censored.dist or pm.Mixture.dist; pr.Family's columns= gives it each row's values."
        )
    if family.name not in _SUITED[wish]:
        hint = ""
        if wish == "zeros='inflated'" and family.name in _SUITED["zeros='hurdle'"]:
            hint = " An amount has no zeros of its own to inflate: write zeros='hurdle'."
        raise OptionError(
            f"The {family.name} family takes no {wish}. The families that do are "
            f"{listing(_SUITED[wish])}.{hint}"
        )


def _limit(name: str, value: Any) -> Any:
    if name == "observed" or not isinstance(value, Real):
        return value
    if isinstance(value, bool) or not math.isfinite(value):
        raise OptionError(f"{name}={value!r} must be a finite number, or name a column.")
    return float(value)
