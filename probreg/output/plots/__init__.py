"""From a fit and the name of a plot to the arrays that the plot draws."""

from collections.abc import Callable
from typing import Any

from matplotlib.figure import Figure

from probreg.errors import OptionError, check_choice
from probreg.inference.answer import Answer, SampledAnswer
from probreg.output.plots import (
    by_group,
    curves,
    diagnostics,
    forest,
    imputations,
    parameters,
    predictive,
)

Kinds = dict[str, tuple[Callable[..., Figure], tuple[str, ...]]]  # each with the options it takes

_KINDS: Kinds = {
    "coef": (parameters.coef, ("x",)),
    "forest": (forest.forest, ("x", "by", "exponentiate", "labels")),
    "fit": (curves.fit, ("x", "new", "by", "reference", "scale")),
    "residuals": (diagnostics.residuals, ("x", "new")),
    "calibration": (diagnostics.calibration, ("new",)),
    "boundary": (diagnostics.boundary, ("x", "new")),
    "roc": (diagnostics.roc, ("new",)),
    "influence": (diagnostics.influence, ()),
    "survival": (predictive.survival, ("new", "by")),
    "groups": (by_group.caterpillars, ("x",)),
    "imputations": (imputations.imputations, ("x",)),
    "history": (parameters.history, ()),
}
_POSTERIOR_KINDS: Kinds = {
    **{kind: (parameters.chains(kind), ("x",)) for kind in ("trace", "rank", "dist", "pair")},
    "energy": (parameters.energy, ()),
    "ppc": (predictive.ppc, ("new", "by")),
    "prior_predictive": (predictive.prior_predictive, ()),
    "prior": (parameters.prior, ("x",)),
    "loo": (parameters.loo, ()),
}


def plot(answer: Answer, kind: str, **options: Any) -> Figure:
    kinds = _KINDS | _POSTERIOR_KINDS if isinstance(answer, SampledAnswer) else _KINDS
    if kind in _POSTERIOR_KINDS and kind not in kinds:
        raise OptionError(f"plot({kind!r}) shows draws, so it needs the result of sample().")
    check_choice("kind", kind, list(kinds))
    function, takes = kinds[kind]
    given = {name: value for name, value in options.items() if value is not None}
    if unused := sorted(set(given) - set(takes)):
        raise OptionError(f"plot({kind!r}) has no use for {unused[0]}=. Leave it out.")
    return function(answer, **given)
