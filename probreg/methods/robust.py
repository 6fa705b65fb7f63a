"""Standard errors that suit how the rows were sampled: what is asked for, and applying it."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from probreg.analysis.wald import Wald
from probreg.classical import sandwich
from probreg.design import survey
from probreg.design.design import Design, usable_rows
from probreg.errors import OptionError, check_choice, check_whole, listing
from probreg.methods.problem import Problem
from probreg.results.answer import PointAnswer

COVARIANCES = ("classical", "HC0", "HC1", "HC2", "HC3", "HAC")
_LEVERAGE_POWERS = {"HC2": 0.5, "HC3": 1.0}
_FEW_CLUSTERS = 30
_VANISHED = 1e-6  # a standard error, over the classical one


@dataclass(frozen=True)
class Errors:
    cov: str = "classical"
    cluster: list[str] = field(default_factory=list)
    lags: int | None = None
    weights: str | None = None

    @classmethod
    def checked(cls, cov: Any, cluster: Any, lags: Any, weights: Any) -> "Errors":
        names = list(cluster) if isinstance(cluster, list | tuple) else [cluster]
        names = [] if cluster is None else names
        are_names = all(isinstance(name, str) for name in names)
        if cluster is not None and not (are_names and len(set(names)) == len(names) in (1, 2)):
            raise OptionError("cluster= must name a column of the table, or list two.")
        if not isinstance(weights, str | None):
            raise OptionError("weights= must name a column. Add the values to the table.")
        if cov is None:
            cov = "HC1" if names or weights is not None else "classical"
        check_choice("cov", cov, COVARIANCES)
        if names and cov not in ("HC0", "HC1"):
            extra = "cov=" if lags is None else "cov= and lags="
            raise OptionError(f"cluster= does not go with cov={cov!r}. Leave out {extra}.")
        if weights is not None and cov == "classical":
            raise OptionError("Sampling weights need sandwich errors. Leave out cov=.")
        if (cov == "HAC") != (lags is not None):
            raise OptionError("cov='HAC' and lags= go together, as in cov='HAC', lags=4.")
        return cls(cov, names, lags, weights)

    def problem(self, problem: Problem) -> Problem:
        """The one to solve: with the sampling weights, if there are any."""
        if self.weights is None:
            return problem
        return Problem(survey.weighted(problem.design, self.weights), problem.stated)


def with_errors(answer: PointAnswer, bread: sandwich.Bread, errors: Errors) -> PointAnswer:
    """The same estimate, with a sandwich's covariance."""
    design, wald = answer.source.training("A sandwich"), answer.wald
    nobs, df = design.totals.nobs, answer.df_resid
    if df < 1:
        raise OptionError("A sandwich needs more rows than coefficients. Remove a term.")
    counts: list[int] = []
    if errors.cluster:
        tables = survey.with_columns(design, errors.cluster, "cluster")
        options = design.encoding.options
        used = tables.map(lambda table: usable_rows(table, options))
        meat, counts = sandwich.by_cluster(used, design.encoding, bread, errors.cluster)
    else:
        meat = _without_clusters(design, bread, errors)
    factor = 1.0
    if errors.cov == "HC1":
        factor = (nobs - 1) / df if errors.cluster else nobs / df
    held = np.diag(wald.se[len(bread.root) :])  # parameters that the bread leaves out
    root = block_diag(bread.root @ meat.root * np.sqrt(factor), held)
    signs = None if meat.signs is None else np.append(meat.signs, np.ones(len(held)))
    t_df = min(counts) - 1 if counts and wald.df < np.inf else None
    robust = replace(wald, root=root, signs=signs, t_df=t_df)
    return replace(
        answer,
        wald=robust,
        errors=_in_words(errors, counts),
        notes=answer.notes + _doubts(errors, counts, robust, wald),
        goodness=answer.goodness
        if errors.weights is None
        else replace(answer.goodness, loglik=None),
    )


def _without_clusters(design: Design, bread: sandwich.Bread, errors: Errors) -> sandwich.Meat:
    family = design.family
    if errors.lags is None:
        if errors.cov in _LEVERAGE_POWERS and not design.has_expected_information:
            raise OptionError(f"The {family.name} family has no {errors.cov}. Use cov='HC1'.")
        return sandwich.by_row(design.rows, bread, _LEVERAGE_POWERS.get(errors.cov, 0.0))
    if "frequencies" in design.encoding.options:
        raise OptionError("cov='HAC' needs one row for each time, and frequencies= gives several.")
    block = design.whole("cov='HAC'")[1]
    check_whole("lags", errors.lags, 0, len(block) - 1)
    return sandwich.newey_west(block, bread, int(errors.lags))


def _in_words(errors: Errors, counts: list[int]) -> str:
    if errors.lags is not None:
        return f"Newey-West, with {errors.lags} lag{'' if errors.lags == 1 else 's'}"
    ways = [f"{name} ({count:,} clusters)" for name, count in zip(errors.cluster, counts)]
    return f"clustered by {' and '.join(ways)}" if ways else errors.cov


def _doubts(errors: Errors, counts: list[int], robust: Wald, classical: Wald) -> tuple[str, ...]:
    doubts = [
        f"There are only {count} clusters in {name!r}. With under {_FEW_CLUSTERS}, clustered errors "
        "tend to be too small, so read a p-value near its threshold as inconclusive."
        for name, count in zip(errors.cluster, counts)
        if count < _FEW_CLUSTERS
    ]
    if robust.signs is not None:
        doubts.append(
            "The two-way covariance is not positive definite, so some errors are too small. Where "
            "a variance would be negative, that of its positive part is given. Check the result "
            f"with cluster={errors.cluster[int(np.argmin(counts))]!r} alone."
        )
    vanished = np.flatnonzero(robust.se < _VANISHED * classical.se)
    if len(vanished):
        doubts.append(
            f"{listing([robust.layout.names[j] for j in vanished], 4)} each rest on one row or "
            "cluster, so their sandwich errors are zero and mean nothing. Ignore those."
        )
    return tuple(doubts)
