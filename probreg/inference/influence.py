"""How much each row moves a fit."""

import numpy as np
import pandas as pd

from probreg.classical import irls
from probreg.classical.likelihood import likelihood
from probreg.classical.sandwich import Bread, expected_root
from probreg.classical.weighted_qr import design_triangle
from probreg.data.design.design import Design
from probreg.errors import ConvergenceError, OptionError
from probreg.inference.answer import Answer, PointAnswer, SampledAnswer
from probreg.inference.loo.scores import scored_rows
from probreg.numerics import newton
from probreg.numerics.triangles import inverse


def influence(answer: Answer) -> pd.DataFrame:
    answer.source.refuse_pooled("influence()", "a row differs between them. Use check().")
    if isinstance(answer, SampledAnswer):
        answer.source.training("influence()").whole("influence()")
        return scored_rows(answer).rows[["pareto_k"]].copy()
    assert isinstance(answer, PointAnswer)
    if answer.layout.effect_count or answer.layout.curves:
        raise OptionError(
            "With group terms, smooths or absorbed factors, influence() needs a posterior. Use "
            "sample(), or check()."
        )
    if answer.method == "map" or not answer.converged:
        raise OptionError("influence() needs a maximum of the likelihood, or a posterior.")
    design = answer.source.training("influence()")
    table, block = design.whole("influence()")
    bread = _bread(design, answer)
    pull = bread.pull(block)
    leverage = np.clip(pull.leverage, 0, 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        # A row that alone decides a coefficient has no residual to judge it by.
        free = np.where(leverage < 1 - 1e-9, 1 - leverage, np.nan)
        columns = {
            "leverage": leverage,
            "studentized": _studentized(answer, design, free),
            "cooks_distance": np.sum(pull.scores**2, axis=1) / free**2 / len(bread.root),
        }
    return pd.DataFrame(columns, table.index)


def _bread(design: Design, answer: PointAnswer) -> Bread:
    """From the model, whatever sandwich the fit has."""
    family, layout, wald = design.family, design.layout, answer.wald
    if design.has_expected_information:
        frame = inverse(design_triangle(design.rows))
        root = expected_root(design.rows, family, wald.estimate, frame)
        return Bread(design, wald.values, root)
    point = layout.unconstrain(wald.values)
    basis = irls.first_guess(design, irls.factorise(design.rows, family))[1]
    whitener = newton.whitening(likelihood(design.rows, family, layout)(point, basis).curvature)
    if whitener is None:
        raise ConvergenceError("The likelihood has no curvature here to measure influence by.")
    return Bread(design, wald.values, layout.carry(point, basis @ whitener))


def _studentized(answer: PointAnswer, design: Design, free: np.ndarray) -> np.ndarray:
    """As R's rstudent where the family is a GLM; else a normal score, or a root deviance."""
    family, block = answer.family, design.whole("influence()")[1]
    eta, parameters = answer.wald.estimate.at(block)
    given = block.y, eta, block.weight
    deviance = np.maximum(family.deviance(*given, **parameters), 0) * block.extras.get("weights", 1)
    if family.has_levels:
        return np.sqrt(deviance / free)
    if not design.has_expected_information:
        middle = np.full(len(block), 0.5)
        return family.normal_scores(middle, *given, **parameters) / np.sqrt(free)
    raw = family.as_mean(block.y, block.weight) - family.mean(given[1], **parameters)
    if block.known:  # errors, so that no scale is estimated again
        return np.sign(raw) * np.sqrt(deviance / free)
    pearson = raw**2 / family.variance(*given[1:], **parameters) * block.extras.get("weights", 1)
    squares = deviance + (1 - free) * pearson / free
    if family.least_squares or family.pearson_dispersion:  # estimated again without the row
        squares /= (answer.goodness.deviance - deviance / free) / (answer.df_resid - 1)
    return np.sign(raw) * np.sqrt(squares)
