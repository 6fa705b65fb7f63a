"""Linear and logistic regression with honest uncertainty.

The public interface is the names listed here, `probreg.baselines` and `probreg.estimators`.
Every other module is private.
"""

import warnings as _warnings

# NumPy and SciPy add warning filters as they load; importing probreg leaves none behind.
with _warnings.catch_warnings():
    from probreg import baselines
    from probreg.analysis.agreement import Finding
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
    from probreg.generative.priors import (
        Cauchy,
        Exponential,
        Flat,
        HalfCauchy,
        HalfNormal,
        HalfStudentT,
        Normal,
        Priors,
        StudentT,
    )
    from probreg.models import LinearModel, LogisticModel, Model
    from probreg.results.comparison import Comparison
    from probreg.results.estimate import Estimate
    from probreg.results.fit import Fit
    from probreg.results.loo import Loo, compare_loo
    from probreg.results.posterior import Posterior
    from probreg.results.storage import load
    from probreg.version import __version__

__all__ = [
    "Cauchy", "CollinearityError", "Comparison", "ConvergenceError", "DataError", "Estimate",
    "Exponential", "Finding", "Fit", "Flat", "FormulaError", "HalfCauchy", "HalfNormal",
    "HalfStudentT", "LinearModel", "LogisticModel", "Loo", "Model", "Normal", "OptionError",
    "Posterior", "PriorError", "Priors", "ProbregError", "ProbregWarning", "SeparationError",
    "StudentT", "__version__", "baselines", "compare_loo", "load", "read_data",
]  # fmt: skip
