"""Where the methods agree, and why they differ where they do."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from probreg import notebook
from probreg.errors import listing

_MISSED, _MOVED = 1e-3, 0.2  # gaps between two estimates, in standard errors
_WIDER = 1.25  # one standard error or interval, over another
_END_MOVED = 0.1  # of the interval's width
_END_ERROR = 2.7  # of a 2.5% quantile from n normal draws, in sds times root n
_SIGMA_APART, _SIGMA_RATIO = 0.5, 1.1  # in standard errors, and as a ratio
_VISIBLE = 0.002  # a relative gap that shows in three digits
_COUNTS = {2: "the", 3: "three", 4: "four"}
_LABELS = {"ols": "OLS", "irls": "IRLS", "reml": "REML"}


@dataclass(frozen=True)
class Finding:
    """One conclusion of a comparison.

    Attributes
    ----------
    code : str
        One of ``agreement``, ``prior``, ``skew``, ``width``, ``separation``, ``collinearity``,
        ``edge`` and ``computation``; with group terms, ``boundary``, ``few_groups`` and
        ``approximation`` too.
    terms : tuple of str
        The parameters that it is about.
    message : str
        The finding in plain words.
    """

    code: str
    terms: tuple[str, ...]
    message: str

    def _repr_html_(self) -> str:
        return notebook.paragraphs([(self.code, self.message)])


Tables = Mapping[str, pd.DataFrame]  # each method's summary of every parameter


@dataclass(frozen=True)
class Answers:
    tables: Tables
    terms: list[str]  # the coefficients
    nobs: int
    by_moments: str | None  # a parameter that the classical fit does not take by likelihood
    classical_note: str | None  # why its errors differ from the MLE's
    variances: list[str]  # of the group terms, which have findings of their own
    has_plain_sigmas: bool  # OLS divides the squares by n - p, and the MLE by n


def findings(answers: Answers, known: list[Finding]) -> list[Finding]:
    """Compare the methods. `known` says what is missing or failed, and why."""
    tables, terms, found = answers.tables, answers.terms, [*known]
    classical = next((method for method in _LABELS if method in tables), None)
    apart = [answers.by_moments, *answers.variances]
    names = [name for name in next(iter(tables.values())).index if name not in apart]
    if classical and classical != "reml" and "mle" in tables:  # REML is not meant to equal it
        found += _computation(answers, names, classical)
    unbiased = "mle" if "mle" in tables else classical
    if unbiased and "map" in tables:
        by_data = (
            tables["mle"].drop(answers.variances)
            if unbiased == "mle"
            else tables[unbiased].loc[terms]
        )
        found += _prior(by_data, tables["map"], "the MAP")
    elif unbiased and "posterior" in tables:
        found += _prior(tables[unbiased].loc[terms], tables["posterior"], "the posterior mean")
    if "map" in tables and "posterior" in tables:
        found += _skew(tables["map"].loc[names], tables["posterior"].loc[names])
    if not ({"mle", "posterior"} <= set(tables)) or any(f.code == "computation" for f in found):
        return found
    found += _widths(tables, _undisputed(names, found))
    if agreed := _undisputed(terms, found):
        found.append(_agreement(tables, classical or "mle", agreed, len(agreed) == len(terms)))
    if answers.has_plain_sigmas and classical and _undisputed(["sigma"], found):
        found.append(_sigmas(tables, answers.nobs, len(terms)))
    if classical and answers.classical_note:
        found += _classical_errors(tables, terms, answers.classical_note)
    return found


def _classical_errors(tables: Tables, terms: list[str], note: str) -> Iterator[Finding]:
    gap = (tables["irls"].se / tables["mle"].se - 1)[terms].abs().max()
    if _VISIBLE < gap < _WIDER - 1:
        differ = f"The standard errors of IRLS and the MLE differ by up to {gap:.1%}"
        yield Finding("agreement", (), f"{differ}, as they should: {note}")


def _undisputed(names: list[str], found: list[Finding]) -> list[str]:
    disputed = {term for finding in found for term in finding.terms}
    return [name for name in names if name not in disputed]


def _gap(one: pd.DataFrame, yardstick: pd.DataFrame) -> pd.Series:
    rounding = 1e-12 * yardstick.estimate.abs()
    return (one.estimate - yardstick.estimate).abs() / (yardstick.se + rounding / _MISSED)


def _computation(answers: Answers, names: list[str], classical: str) -> Iterator[Finding]:
    tables, terms, nobs = answers.tables, answers.terms, answers.nobs
    gap = _gap(tables["mle"], tables[classical])[names]
    if answers.has_plain_sigmas:
        expected = tables["ols"].estimate["sigma"] * np.sqrt(1 - len(terms) / nobs)
        gap["sigma"] = abs(tables["mle"].estimate["sigma"] / expected - 1) * np.sqrt(2 * nobs)
    if len(missed := gap[~(gap <= _MISSED)]):
        yield Finding(
            "computation",
            tuple(missed.index),
            f"The MLE should equal {_LABELS[classical]}, but misses it by up to {missed.max():.2g} "
            f"standard errors, in {listing(missed.index)}. A computation has failed, so do not "
            "rely on the MLE, the MAP or the posterior.",
        )


def _prior(mle: pd.DataFrame, mode: pd.DataFrame, name: str) -> Iterator[Finding]:
    gap, width = _gap(mode.loc[mle.index], mle), mode.se[mle.index] / mle.se
    moved, narrowed = gap[gap > _MOVED], width[(width < 1 / _WIDER) & ~(gap > _MOVED)]
    if len(moved):
        yield Finding(
            "prior",
            tuple(moved.index),
            f"The prior moved {listing(moved.index)}: {name} is up to {moved.max():.2g} standard "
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
    """Where the two intervals' ends are apart, and to the same side."""
    lower, upper = posterior.lower - mode.lower, posterior.upper - mode.upper
    farther = np.maximum(lower.abs(), upper.abs())
    # Four Monte Carlo errors, so that a short run is not mistaken for skew.
    is_real = farther > 4 * _END_ERROR * posterior.se / np.sqrt(posterior.ess_tail)
    share = farther / (posterior.upper - posterior.lower)
    if len(skewed := share[(share > _END_MOVED) & is_real & (lower * upper > 0)]):
        yield Finding(
            "skew",
            tuple(skewed.index),
            f"The posterior lies to one side of the MAP in {listing(skewed.index)}: the ends of "
            f"their 95% intervals differ by up to {skewed.max():.0%} of its width. Report the "
            "posterior's interval, since a symmetric one around a point estimate misleads here.",
        )


def _widths(tables: Tables, terms: list[str]) -> Iterator[Finding]:
    ses = pd.DataFrame({method: table.se for method, table in tables.items()})
    widths = pd.DataFrame({method: table.upper - table.lower for method, table in tables.items()})
    ratio = np.maximum(*(each.max(axis=1) / each.min(axis=1) for each in (ses, widths)))[terms]
    by_chance = 1 + 4 / np.sqrt(tables["posterior"].ess_bulk[terms])
    if len(apart := ratio[(ratio > _WIDER) & (ratio > by_chance)]):
        yield Finding(
            "width",
            tuple(apart.index),
            f"The methods differ on how uncertain {listing(apart.index)} may be: one's standard "
            f"error or interval is up to {apart.max():.2g} times another's. The MLE and the MAP "
            "judge that from the peak alone, which misleads with few rows or groups, or under a "
            "heavy-tailed prior. Report the posterior's interval.",
        )


def _agreement(tables: Tables, classical: str, agreed: list[str], every: bool) -> Finding:
    largest = max(_gap(table, tables[classical])[agreed].max() for table in tables.values())
    which = "every coefficient" if every else listing(agreed)
    return Finding(
        "agreement",
        tuple(agreed),
        f"All {_COUNTS[len(tables)]} methods agree on {which}: no estimate is more than "
        f"{np.ceil(largest * 100) / 100:.2f} standard errors from {_LABELS.get(classical, 'the MLE')}.",
    )


def _sigmas(tables: Tables, nobs: int, p: int) -> Finding:
    sigmas = pd.Series({method: table.estimate["sigma"] for method, table in tables.items()})
    both = f"Sigma is {sigmas['ols']:.5g} by OLS and {sigmas['mle']:.5g} by MLE"
    why = (
        f"OLS divides the residual sum of squares by n - p = {nobs - p:,}, to allow for the fitted "
        f"coefficients, and the MLE divides it by n = {nobs:,}."
    )
    apart = sigmas.max() - sigmas.min() > _SIGMA_APART * tables["ols"].se["sigma"]
    if apart and sigmas.max() > _SIGMA_RATIO * sigmas.min():
        message = (
            f"{both}, and {sigmas['posterior']:.5g} in the posterior. {why} With so few rows for "
            "each coefficient, the MLE and the MAP understate the noise."
        )
        return Finding("width", ("sigma",), message)
    return Finding("agreement", ("sigma",), f"{both}, as it should be: {why}")
