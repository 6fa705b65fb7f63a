"""Whether two tools gave the same answer.

An answer is a dict that JSON can carry. `estimate` holds numbers by name, and `se` the standard
errors or posterior sds of any of them. A posterior adds the Monte Carlo error of each, and an
estimate may add its `loglik`.
"""

import numpy as np
import pandas as pd

CHAINS = 4
MIXED = 50  # with a lower ESS, a Monte Carlo error is itself too unsure to use
# A right answer lies further off, in one of its hundred numbers, about once in 10,000 rows.
MONTE_CARLO_ERRORS = 5
CONVERGED = 1e-3  # standard errors: the slack between two searches that both reach the peak


class RowFailed(Exception):
    """A tool broke, or its answer is wrong or unchecked."""


def of_coefficients(names, coef, se=None):
    answer = {"estimate": dict(zip(names, map(float, coef), strict=True))}
    return answer | {"se": {} if se is None else dict(zip(names, map(float, se), strict=True))}


def of_estimate(fit):
    both = pd.concat([fit.summary().drop(fit.smooths.index), fit.parameters])
    return of_coefficients(both.index, both.estimate, both.se) | {"loglik": fit.loglik}


def monte_carlo_error(draws, method="mean"):
    """Of each column's mean or sd. The chains lie end to end."""
    import arviz

    by_chain = (np.reshape(column, (CHAINS, -1)) for column in np.transpose(np.asarray(draws)))
    return np.array([np.asarray(arviz.mcse(each, method=method)).item() for each in by_chain])


def of_draws(draws):
    errors = {
        "estimate": dict(zip(draws, monte_carlo_error(draws, "mean"))),
        "se": dict(zip(draws, monte_carlo_error(draws, "sd"))),
    }
    return of_coefficients(draws.columns, draws.mean(), draws.std()) | {"monte_carlo": errors}


def compare(ours, peer, slack):
    """The largest gap, in our standard errors. It raises if any is more than is allowed.

    That is `slack`, for how far either stops from its target, and both sides' Monte Carlo error.
    Every number of the peer's must be among ours.
    """
    if missing := [name for name in peer["estimate"] if name not in ours["estimate"]]:
        raise RowFailed(f"The answers cannot be compared: ours has no {', '.join(missing)}.")
    gaps, wrong = [], []
    for kind in ("estimate", "se"):
        for name in (name for name in peer[kind] if name in ours[kind]):
            unit = ours["se"].get(name) or peer["se"][name]
            noise = [
                side["monte_carlo"][kind][name] for side in (ours, peer) if "monte_carlo" in side
            ]
            allowed = slack + MONTE_CARLO_ERRORS * np.linalg.norm(noise) / unit
            gaps.append(abs(ours[kind][name] - peer[kind][name]) / unit)
            if not gaps[-1] <= allowed < np.inf:
                wrong.append(
                    f"the {kind} of {name} is {ours[kind][name]:.7g} against {peer[kind][name]:.7g}: "
                    f"{gaps[-1]:.2g} standard errors apart, where {allowed:.2g} is allowed"
                )
    # Stopping `slack` short in every direction would cost less than `slack` in height.
    if "loglik" in ours and "loglik" in peer and not abs(ours["loglik"] - peer["loglik"]) <= slack:
        wrong.append(f"the log-likelihood is {ours['loglik']:.3f} against {peer['loglik']:.3f}")
    if wrong:
        raise RowFailed("\n    ".join(["The answers differ:", *wrong]))
    return max(gaps)
