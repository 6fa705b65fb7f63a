"""Regression with honest uncertainty.

The public interface is the names listed here, `probreg.baselines` and `probreg.estimators`.
Every other module is private.
"""

import warnings as _warnings

from probreg.compat.collector import uncollected as _uncollected

# NumPy and SciPy add warning filters as they load; importing probreg leaves none behind.
with _warnings.catch_warnings(), _uncollected():
    from probreg import baselines
    from probreg.api import LinearModel, LogisticModel, Model
    from probreg.api.anova import anova
    from probreg.api.comparison import Comparison
    from probreg.api.estimate import Estimate
    from probreg.api.fit import Fit
    from probreg.api.forest import forest
    from probreg.api.loading import load
    from probreg.api.pooling import pool
    from probreg.api.posterior import Posterior
    from probreg.api.publishing import Table, table
    from probreg.api.ranking import compare_loo
    from probreg.data.files.read import read_data
    from probreg.errors import (
        CollinearityError,
        ConvergenceError,
        DataError,
        FormulaError,
        OptionError,
        PriorError,
        ProbregError,
        ProbregWarning,
        SeparationError,
    )
    from probreg.inference.agreement import Finding
    from probreg.inference.checks.records import Checks, Misfit
    from probreg.inference.loo.scores import Loo
    from probreg.missing.settings import Impute
    from probreg.model.own_family import Family
    from probreg.model.priors.distributions import (
        LKJ,
        Beta,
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
        StudentT,
    )
    from probreg.model.priors.stated import Priors
    from probreg.output.displays import Report
    from probreg.version import __version__

__all__ = [
    "LKJ",
    "Beta",
    "Cauchy",
    "Checks",
    "CollinearityError",
    "Comparison",
    "ConvergenceError",
    "DataError",
    "Estimate",
    "Exponential",
    "Family",
    "Finding",
    "Fit",
    "Flat",
    "FormulaError",
    "Gamma",
    "HalfCauchy",
    "HalfNormal",
    "HalfStudentT",
    "Horseshoe",
    "Impute",
    "Laplace",
    "LinearModel",
    "LogisticModel",
    "Loo",
    "Misfit",
    "Model",
    "Normal",
    "OptionError",
    "Posterior",
    "PriorError",
    "Priors",
    "ProbregError",
    "ProbregWarning",
    "Report",
    "SeparationError",
    "StudentT",
    "Table",
    "__version__",
    "anova",
    "baselines",
    "compare_loo",
    "forest",
    "load",
    "pool",
    "read_data",
    "table",
]  # fmt: skip
