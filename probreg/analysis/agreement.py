"""Where the methods agree, and why they differ where they do."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from probreg.errors import listing

# Gaps between two answers, in standard errors.
_MISSED, _MOVED, _SKEWED = 1e-3, 0.2, 0.15
_NARROWED = 0.7
_LABELS = {"ols": "OLS", "irls": "IRLS"}


@dataclass(frozen=True)
class Finding:
    """One conclusion of a comparison.

    Attributes
    ----------
    code : str
        One of ``agreement``, ``prior``, ``skew``, ``separation``, ``collinearity`` and
        ``computation``.
    terms : tuple of str
        The coefficients that it is about.
    message : str
        The finding in plain words.
    """

    code: str
    terms: tuple[str, ...]
    message: str


def findings(
    tables: Mapping[str, pd.DataFrame],
    sigmas: Mapping[str, float],
    nobs: int,
    known: list[Finding],
) -> list[Finding]:
    """Compare the methods' summaries. `known` says what is missing or failed, and why."""
    classical = next((method for method in _LABELS if method in tables), None)
    found = [*known]
    if classical and "mle" in tables:
        found += _computation(tables, sigmas, nobs, classical)
    if classical and "map" in tables:
        found += _prior(tables[classical], tables.get("mle", tables[classical]), tables["map"])
    if "map" in tables and "posterior" in tables:
        found += _skew(tables["map"], tables["posterior"])
    if classical and len(tables) == 4 and all(f.code != "computation" for f in found):
        disputed = {term for finding in found for term in finding.terms}
        agreed = [term for term in tables[classical].index if term not in disputed]
        if agreed:
            found.append(_agreement(tables, classical, agreed))
        if classical == "ols":
            found.append(_sigmas(sigmas, nobs, len(tables["ols"])))
    return found


def _gap(one: pd.DataFrame, yardstick: pd.DataFrame) -> pd.Series:
    rounding = 1e-12 * yardstick.estimate.abs()
    return (one.estimate - yardstick.estimate).abs() / (yardstick.se + rounding / _MISSED)


def _computation(
    tables: Mapping[str, pd.DataFrame], sigmas: Mapping[str, float], nobs: int, classical: str
) -> Iterator[Finding]:
    gap = _gap(tables["mle"], tables[classical])
    if classical == "ols":
        expected = sigmas["ols"] * np.sqrt(1 - len(gap) / nobs)
        gap["sigma"] = abs(sigmas["mle"] / expected - 1) * np.sqrt(2 * nobs)
    if len(missed := gap[~(gap <= _MISSED)]):
        yield Finding(
            "computation",
            tuple(missed.index),
            f"The MLE should equal {_LABELS[classical]}, but misses it by up to {missed.max():.2g} "
            f"standard errors, in {listing(missed.index)}. A computation has failed, so do not "
            "rely on the MLE, the MAP or the posterior.",
        )


def _prior(classical: pd.DataFrame, mle: pd.DataFrame, mode: pd.DataFrame) -> Iterator[Finding]:
    gap, width = _gap(mode, classical), mode.se / mle.se
    moved, narrowed = gap[gap > _MOVED], width[(width < _NARROWED) & ~(gap > _MOVED)]
    if len(moved):
        yield Finding(
            "prior",
            tuple(moved.index),
            f"The prior moved {listing(moved.index)}: the MAP is up to {moved.max():.2g} standard "
            "errors from what the data alone say. Check that the priors are what you believe.",
        )
    if len(narrowed):
        yield Finding(
            "prior",
            tuple(narrowed.index),
            f"The prior narrowed {listing(narrowed.index)}, to as little as {narrowed.min():.0%} "
            "of the uncertainty that the data alone leave.",
        )


def _skew(mode: pd.DataFrame, posterior: pd.DataFrame) -> Iterator[Finding]:
    gap = _gap(mode, posterior)
    # Four Monte Carlo errors, so that a short run is not mistaken for skew.
    if len(skewed := gap[(gap > _SKEWED) & (gap > 4 / np.sqrt(posterior.ess_bulk))]):
        yield Finding(
            "skew",
            tuple(skewed.index),
            f"The posterior is skewed in {listing(skewed.index)}: its mean is up to "
            f"{skewed.max():.2g} sd from the MAP. Report the posterior's interval, since a "
            "symmetric one around a point estimate misleads here.",
        )


def _agreement(tables: Mapping[str, pd.DataFrame], classical: str, agreed: list[str]) -> Finding:
    largest = max(_gap(table, tables[classical])[agreed].max() for table in tables.values())
    which = "every coefficient" if len(agreed) == len(tables[classical]) else listing(agreed)
    return Finding(
        "agreement",
        tuple(agreed),
        f"All four methods agree on {which}: no estimate is more than "
        f"{np.ceil(largest * 100) / 100:.2f} standard errors from {_LABELS[classical]}.",
    )


def _sigmas(sigmas: Mapping[str, float], nobs: int, p: int) -> Finding:
    return Finding(
        "agreement",
        ("sigma",),
        f"Sigma is {sigmas['ols']:.5g} by OLS and {sigmas['mle']:.5g} by MLE, as it should be: OLS "
        f"divides the residual sum of squares by n - p = {nobs - p:,}, to allow for the fitted "
        f"coefficients, and the MLE divides it by n = {nobs:,}.",
    )
