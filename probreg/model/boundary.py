"""The models that probreg leaves to other tools, by the names under which people ask for them."""

import re

COX = (
    "Cox's model is outside probreg: use CoxPHFitter from lifelines, or PHReg from statsmodels. For "
    "censored times probreg has family='weibull' or 'lognormal', with the time as the response and "
    "observed= naming the column of events."
)
INSTRUMENTS = (
    "Instrumental variables are outside probreg: use IV2SLS from linearmodels, or feols from "
    "pyfixest."
)
QUANTILES = "Quantile regression is outside probreg: use QuantReg from statsmodels."
DYNAMICS = (
    "Time-series dynamics are outside probreg: use SARIMAX or ARDL from statsmodels. If only the "
    "errors are correlated in time, ols(cov='HAC') allows for that."
)

_NAMES = {
    COX: r"cox\w*|surv|survival|cens|strata|phreg|ph|proportionalhazards?",
    INSTRUMENTS: r"iv|iv(reg|2sls|gmm|liml|probit)\w*|[2t]sls|liml|instrument\w*",
    QUANTILES: r"quantile(regression)?|quantiles|quantreg|rq|qreg|medianregression|lad|asym\w*laplace",
    DYNAMICS: (
        r"(cor)?(ar|ma|arma)\d*|s?arimax?|ardl|autoreg\w*|autocor\w*|e?g?arch|timeseries|statespace"
    ),
}


def squeezed(name: str) -> str:
    """Without the case, spaces and underscores by which spellings differ."""
    return re.sub(r"[\W_]", "", name.lower())


def tool_for(name: str) -> str | None:
    """A sentence, if this name of a family, a function or an argument is of such a model."""
    found = (tool for tool, names in _NAMES.items() if re.fullmatch(names, squeezed(name)))
    return next(found, None)
