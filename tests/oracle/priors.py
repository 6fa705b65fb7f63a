"""The log prior, up to a constant. A prior is a frozen SciPy distribution, or LKJ's eta."""

import numpy as np
from scipy import stats


def log_prior(model, values, coef, intercept, parameters, group_sd, group_cor):
    """The intercept's prior, or each cutpoint's, applies at the columns' means."""
    table = model.coef(values).reshape(-1, len(model.columns))  # a row for each predictor
    at_means, own = table @ model.X.mean(axis=0), model.parameters(values)
    if model.family.cutpoints:
        total = coef.logpdf(table).sum() + intercept.logpdf(own - at_means).sum()
    else:
        total = coef.logpdf(table[:, 1:]).sum() + intercept.logpdf(at_means).sum()
        for name, value in zip(model.family.parameters, own):
            total += (stats.beta(3, 4) if name == "zero" else parameters).logpdf(value)
    for sds, correlations in model.sds_and_correlations(values):
        total += group_sd.logpdf(sds).sum() + (group_cor - 1) * np.log(np.linalg.det(correlations))
    return total
