"""Test nested fits against each other."""

import pandas as pd

from probreg.api.fit import Fit, answer_of
from probreg.errors import OptionError
from probreg.inference import hypotheses


def anova(*fits: Fit) -> pd.DataFrame:
    """Test whether a larger model's further terms matter.

    Parameters
    ----------
    *fits : Estimate
        Two or more of one family and the same rows, each a special case of the next. A Poisson
        fit is one of a negative binomial; that p-value allows for the dispersion's edge at zero.

    Returns
    -------
    DataFrame
        ``statistic``, ``df`` and ``p_value`` for each fit against the next smaller, by formula.
        The statistic is F in a linear model, and else the likelihood ratio; under a sandwich it
        is Wald's. With group terms it is the likelihood ratio, but F for the coefficients of
        `Model.reml`. A p-value for a variance is up to twice too large, since zero is an edge.
    """
    if len(fits) < 2 or not all(isinstance(fit, Fit) for fit in fits):
        raise OptionError("Give two or more fits, as anova(small, big). For one, use fit.anova().")
    return hypotheses.nested([answer_of(fit) for fit in fits])
