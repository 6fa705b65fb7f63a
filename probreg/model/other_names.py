"""Our spelling of the families that R, statsmodels, Bambi and Stata name otherwise."""

import re
from typing import Any

from probreg.errors import listing, suggestion
from probreg.model.boundary import squeezed, tool_for
from probreg.model.families import FAMILIES

# Each of our families: its link, and its other names.
_KNOWN = {
    "linear": ("identity", "gaussian normal gauss ols lm"),
    "logistic": ("logit", "binomial bernoulli logit binary binom quasibinomial"),
    "probit": ("probit", ""),
    "cloglog": ("cloglog", "complementaryloglog"),
    "poisson": ("log", "quasipoisson"),
    "negative_binomial": ("log", "nbinom nbinom2 negbin negbinom negbinomial nb nb2 nbreg"),
    "gamma": ("log", ""),
    "lognormal": ("log", "lnorm"),
    "weibull": ("log", "aft survreg"),
    "beta": ("logit", "betareg betafamily"),
    "beta_binomial": ("logit", "betabinom"),
    "student": ("identity", "t studentt studentst tfamily"),
    "ordinal": ("logit", "cumulative ordered orderedlogit ologit polr proportionalodds"),
    "multinomial": ("logit", "categorical multinom mlogit mnlogit softmax"),
}
_OURS = {
    name: ours for ours, (_, others) in _KNOWN.items() for name in [squeezed(ours), *others.split()]
}
_WRAPPED = {
    r"zeroinfl\w*|zi(p|nb)\w*": "Give family='poisson' or 'negative_binomial' zeros='inflated'.",
    r"hurdle\w*|zigamma|truncated(poisson|nbinom2)": (
        "Give family='poisson', 'negative_binomial', 'gamma' or 'lognormal' zeros='hurdle'."
    ),
    r"tobit|censored\w*": "Give family='linear' a floor= or a ceiling=.",
    r"meta\w*|rma": "Give family='linear' errors=, the column of standard errors.",
}
_OWN = "write your own as a pr.Family"


def about_family(family: Any) -> str:
    """Why this is no family of ours, and what to write."""
    name = _name_and_link(family)[0]
    refusal = f"family={family!r}" if isinstance(family, str | None) else f"The family {name}"
    return f"{refusal} is not available. {advice_on_family(family)}"


def advice_on_family(family: Any) -> str:
    name, link = _name_and_link(family)
    key = squeezed(name)
    if (elsewhere := tool_for(name)) is not None:
        return elsewhere
    for pattern, advice in _WRAPPED.items():
        if re.fullmatch(pattern, key):
            return advice
    if key not in _OURS:
        hint = suggestion(name, list(FAMILIES)).strip()
        return f"{hint} Choose from {listing(FAMILIES)}, or {_OWN}.".strip()
    ours = link if _OURS[key] == "logistic" and link in ("probit", "cloglog") else _OURS[key]
    if link not in (None, own_link := _KNOWN[ours][0]):
        return f"The nearest is family={ours!r}, whose link is the {own_link}. For another, {_OWN}."
    advice = f"Write family={ours!r}."
    if "binom" in key and ours != "negative_binomial":
        advice += " For counts of successes, name the column of attempts with trials=."
    if key.startswith("quasi"):
        advice += " Then irls(cov='HC3') gives errors that allow for overdispersion."
    return advice


def _name_and_link(family: Any) -> tuple[str, str | None]:
    """Of text such as binomial(link = "probit"), or of another package's class or object."""
    if isinstance(family, str):
        name, _, rest = family.partition("(")
        link = re.match(r"""\s*(?:link\s*=\s*)?["']?(\w+)["']?\s*\)""", rest)
        return name, squeezed(link[1]) if link else None
    if isinstance(family, type):
        return family.__name__, None
    given = getattr(family, "name", None)
    name = given if isinstance(given, str) else type(family).__name__
    link = getattr(family, "link", None)
    return name, None if link is None or isinstance(link, dict) else squeezed(type(link).__name__)
