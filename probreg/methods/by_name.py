"""A method by its name, for the work that refits a model."""

import functools
from collections.abc import Callable

from probreg.errors import OptionError, check_choice
from probreg.inference.answer import Answer
from probreg.methods import classical
from probreg.methods.problem import Problem
from probreg.methods.robust import Errors
from probreg.methods.settings import Sampling

Method = Callable[[Problem], Answer]


def method_named(name: str, seed: int, errors: Errors) -> Method:
    check_choice(
        "method", name, ("ols", "irls", "reml", "firth", "mle", "map", "posterior", "sample")
    )
    if name in ("ols", "irls"):
        return functools.partial(getattr(classical, name), errors=errors)
    if errors != Errors():
        raise OptionError(f"cov=, cluster= and weights= are for ols and irls, and not for {name}.")
    if name == "reml":
        return classical.reml
    if name == "firth":
        return classical.firth_estimate
    from probreg.methods import bayesian

    sample = functools.partial(bayesian.sample, settings=Sampling(1000, 4, seed, "auto"))
    return {"mle": bayesian.mle, "map": bayesian.map_estimate}.get(name, sample)
