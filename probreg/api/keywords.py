"""Our spelling of the keywords that other tools' models take."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

from probreg.errors import OptionError, listing, suggestion
from probreg.model import boundary
from probreg.model.families import FAMILIES
from probreg.model.other_names import advice_on_family
from probreg.model.wrappers.choice import WRAPPING

Function = TypeVar("Function", bound=Callable[..., Any])

_ADVICE = {
    "weights weight w wt sample_weight sample_weights": (
        "Say which kind they are: frequencies= for rows that stand for several, precisions= for "
        "inverse variances, or trials= for the attempts behind counts of successes. Sampling "
        "weights go to the fit, as in ols(weights='w') or irls(weights='w')."
    ),
    "freq_weights fweight fweights freq": "Write frequencies=.",
    "var_weights aweight aweights": (
        "Write precisions= for a measurement, or trials= for counts of successes."
    ),
    "pweight pweights": "Give them to the fit, as in ols(weights='w') or irls(weights='w').",
    "link": (
        "The family sets the link: for an event, pr.Model takes family='logistic', 'probit' or "
        "'cloglog'. For any other link, write a pr.Family."
    ),
    "groups group random re_formula vc_formula": (
        "Write group terms in the formula, as in 'y ~ x + (1 | g)'. For clustered errors, give the "
        "fit cluster='g'."
    ),
    "cluster clusters": "Give it to the fit, as in ols(cluster='g') or irls(cluster='g').",
    "cov cov_type cov_kwds vcov robust se_type": (
        "Give it to the fit, as in ols(cov='HC3') or irls(cluster='g')."
    ),
    "subset": "Select the rows first, as in data[data.age > 18].",
    "na_action dropna na_rm": "Write missing='drop', 'raise' or 'impute'.",
    "prior": "Write priors=pr.Priors(...).",
    "alpha penalty C l1_ratio": "To shrink slopes, give priors=pr.Priors(coef=pr.Normal(0, 1)).",
    "fit_intercept intercept": (
        "To leave out the intercept, end the formula with - 1, or give from_arrays intercept=False."
    ),
    "categorical contrasts": "Say so in the formula, as in C(g) or C(g, Treatment('b')).",
    "absorb fixef fe": "Add fixed effects to the formula, as absorb(g).",
    "draws chains seed random_seed random_state iter tune": (
        "Sampling is set by sample(draws=, chains=, seed=)."
    ),
    "df dataframe": "Write data=.",
    "duration_col event_col status ties cens censored censoring": boundary.COX,
    "se sei vi yi": "For known standard errors, give pr.Model errors=, the name of their column.",
    "zi ziformula hu": "Give pr.Model zeros='inflated' or 'hurdle', and add '; zero ~ x'.",
    "left right": "For limits, give pr.Model floor= and ceiling=.",
    "endog": f"Write the response in the formula. {boundary.INSTRUMENTS}",
    "tau q": boundary.QUANTILES,
    "order seasonal_order correlation lags": boundary.DYNAMICS,
}
_BY_KEYWORD = {keyword: advice for names, advice in _ADVICE.items() for keyword in names.split()}
_WEIGHTS = (
    "For rows that stand for several, give the model frequencies=; to weight a fitted model's "
    "predictions to a population, use fit.average(weights=)."
)
_DEPENDENCE = "For rows that belong together, a group term such as (1 | g) also serves."
_OF_SOME_FAMILIES = ("precisions", "trials", "event", "exposure", "levels")


class KeywordError(OptionError, TypeError):
    """Python's own error for an unknown keyword is a TypeError, which programs may catch."""


def advises_on_keywords(function: Function) -> Function:
    """Refuse a keyword that a constructor lacks, and say what to write."""
    own = list(inspect.signature(function).parameters)[1:]

    @functools.wraps(function)
    def checked(model: Any, *arguments: Any, **keywords: Any) -> Any:
        for keyword, value in keywords.items():
            if keyword not in own:
                owner = model if isinstance(model, type) else type(model)
                raise KeywordError(
                    f"{owner.__name__} takes no {keyword}=. {_advice(keyword, value, own)}"
                )
        return function(model, *arguments, **keywords)

    return cast(Function, checked)


def takes_no_sandwich(method: Function) -> Function:
    """Say where weights and robust errors go, if this way of fitting is given them."""

    @functools.wraps(method)
    def checked(*arguments: Any, **keywords: Any) -> Any:
        for keyword in ("weights", "cov", "cluster"):
            if keyword in keywords:
                raise KeywordError(
                    f"{method.__name__}() takes no {keyword}=. Only ols() and irls() do, in a model "
                    "without group terms. " + (_WEIGHTS if keyword == "weights" else _DEPENDENCE)
                )
        return method(*arguments, **keywords)

    return cast(Function, checked)


def _advice(keyword: str, value: Any, own: list[str]) -> str:
    if keyword == "family":
        is_ours = isinstance(value, str) and value in FAMILIES
        return "Use pr.Model, which does." + ("" if is_ours else f" {advice_on_family(value)}")
    if keyword in WRAPPING:
        return "Use pr.Model, which does."
    if keyword in _OF_SOME_FAMILIES:
        return "It is for another family: use pr.Model with family=."
    advice = _BY_KEYWORD.get(keyword.replace(".", "_")) or boundary.tool_for(keyword)
    return advice or f"{suggestion(keyword, own)} It takes {listing(own, 20)}.".strip()
