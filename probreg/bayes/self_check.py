"""Check a faster way to the log-likelihood against the PyMC model, in every run that takes it."""

import numpy as np

from probreg.arrays import Array
from probreg.data.design.design import Design
from probreg.errors import SelfCheckError
from probreg.model.families.base import Likelihood
from probreg.model.layout import Layout
from probreg.model.predictors import Predictors
from probreg.model.priors.arrays import PriorArrays
from probreg.model.statement.density import Density


def likelihood_only(family: Likelihood, layout: Layout) -> Density:
    return Density(family, layout, PriorArrays.flat_for(layout, np.zeros(len(layout.columns))))


def rounding(family: Likelihood, y: float, weight: float) -> float:
    """How far two right sums may differ: the log factorials of large counts nearly cancel."""
    return 1e-3 + (1e-12 * (abs(y) + weight) if family.discrete else 0.0)


def require_same(fast: Array, stated: Array, tolerance: float) -> None:
    fast, stated = (np.nan_to_num(v, nan=-np.inf, neginf=-np.inf) for v in (fast, stated))
    if not np.allclose(fast, stated, rtol=1e-9, atol=tolerance):
        raise SelfCheckError(
            f"The fast log-density gave {fast}, where the PyMC model gives {stated}."
        )


def check_twin(design: Design, values: Array) -> None:
    """On the design's first rows, at each row of `values`."""
    family, layout, block = design.family, design.layout, design.first_rows
    density = likelihood_only(family, layout)
    etas, parameters = Predictors(layout, values).at(block)
    with np.errstate(all="ignore"):
        each = family.loglik(block.y[:, None], etas, block.weight[:, None], **parameters)
    stated = [density.log_likelihood(point, block) for point in layout.unconstrain(values)]
    # Uncentred columns of a large size round eta, and each route does that in its own way.
    blur = 1e-14 * np.abs(values[:, layout.coef]).max(initial=0) / design.baseline.unit
    tolerance = rounding(family, block.counted(block.y).sum(), block.people.sum())
    require_same(block.frequency @ each, np.array(stated), tolerance + blur * block.people.sum())
