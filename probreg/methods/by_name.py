"""A method by its name, for the work that refits a model."""

import functools
from collections.abc import Callable
from dataclasses import replace

from probreg.errors import OptionError, check_choice
from probreg.inference.answer import Answer, PointAnswer
from probreg.methods import classical
from probreg.methods.problem import Problem
from probreg.methods.robust import Errors
from probreg.methods.settings import Sampling

Method = Callable[[Problem], Answer]


def least_squares(problem: Problem, name: str, errors: Errors) -> PointAnswer:
    """By ols or irls. A program that fits a check's remedy by its usual call may meet a smooth."""
    design = problem.design
    suits = name == "irls" or design.encoding.is_least_squares
    if not (design.layout.curves and not design.layout.groups and suits and errors == Errors()):
        return (classical.ols if name == "ols" else classical.irls)(problem, errors)
    from probreg.methods import bayesian

    answer = (classical.reml if problem.classical_method == "reml" else bayesian.mle)(problem)
    note = f"{name}() cannot choose a curve's smoothness, so this fit is by {answer.method}()."
    return replace(answer, notes=(note, *answer.notes))


def method_named(name: str, seed: int, errors: Errors) -> Method:
    check_choice(
        "method", name, ("ols", "irls", "reml", "firth", "mle", "map", "posterior", "sample")
    )
    if name in ("ols", "irls"):
        return functools.partial(least_squares, name=name, errors=errors)
    if errors != Errors():
        raise OptionError(f"cov=, cluster= and weights= are for ols and irls, and not for {name}.")
    if name == "reml":
        return classical.reml
    if name == "firth":
        return classical.firth_estimate
    from probreg.methods import bayesian

    sample = functools.partial(bayesian.sample, settings=Sampling(1000, 4, seed, "auto"))
    return {"mle": bayesian.mle, "map": bayesian.map_estimate}.get(name, sample)
