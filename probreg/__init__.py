"""Regression with honest uncertainty.

The public interface is the names listed here, `probreg.baselines` and `probreg.estimators`.
Every other module is private.
"""

import warnings as _warnings

# NumPy and SciPy add warning filters as they load; importing probreg leaves none behind.
with _warnings.catch_warnings():
    from probreg import baselines
    from probreg.analysis.agreement import Finding
    from probreg.distributions import (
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
    from probreg.files.read import read_data
    from probreg.generative.family import Family
    from probreg.generative.priors import Priors
    from probreg.models import LinearModel, LogisticModel, Model
    from probreg.results.anova import anova
    from probreg.results.checking.records import Checks, Misfit
    from probreg.results.comparison import Comparison
    from probreg.results.displays import Report
    from probreg.results.estimate import Estimate
    from probreg.results.fit import Fit
    from probreg.results.forest import forest
    from probreg.results.loading import load
    from probreg.results.loo import Loo
    from probreg.results.posterior import Posterior
    from probreg.results.publishing import Table, table
    from probreg.results.ranking import compare_loo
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
    "read_data",
    "table",
]  # fmt: skip
