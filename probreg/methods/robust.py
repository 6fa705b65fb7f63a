"""Standard errors that suit how the rows were sampled: what is asked for, and applying it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from probreg.classical import sandwich
from probreg.classical.sandwich import Clusters
from probreg.data.columns.table import Table
from probreg.data.design import sampling_columns
from probreg.data.design.design import Design
from probreg.data.design.encoding import Encoding
from probreg.data.design.options import usable_rows
from probreg.errors import OptionError, check_choice, check_whole, listing
from probreg.inference.answer import PointAnswer
from probreg.inference.uncertainty.wald import Wald
from probreg.methods.problem import Problem
from probreg.numerics.parts import InMemory, Parts

COVARIANCES = ("classical", "HC0", "HC1", "HC2", "HC3", "HAC")
_LEVERAGE_POWERS = {"HC2": 0.5, "HC3": 1.0}
_FEW_CLUSTERS = 30
_FEW_EFFECTIVE = 8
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
        return Problem(sampling_columns.weighted(problem.design, self.weights), problem.stated)


def with_errors(answer: PointAnswer, bread: sandwich.Bread, errors: Errors) -> PointAnswer:
    """The same estimate, with a sandwich's covariance."""
    design, wald = bread.design, answer.wald
    nobs, df = design.totals.nobs, answer.df_resid
    if answer.layout.absorbed and errors.cov in _LEVERAGE_POWERS:
        raise OptionError(
            f"With absorbed factors there is no {errors.cov}. Use cluster=, or cov='HC1'."
        )
    if df < 1:
        raise OptionError("A sandwich needs more rows than coefficients. Remove a term.")
    clusters: list[Clusters] = []
    if errors.cluster:
        tables = sampling_columns.with_columns(design, errors.cluster, "cluster")
        options = design.encoding.options
        used = tables.map(lambda table: usable_rows(table, options))
        meat, clusters = sandwich.by_cluster(used, bread, errors.cluster)
        if answer.layout.absorbed:
            df = nobs - len(design.columns) - _across_clusters(answer, used, errors.cluster)
    else:
        meat = _without_clusters(design, bread, errors)
    factor = 1.0
    if errors.cov == "HC1":
        factor = (nobs - 1) / df if errors.cluster else nobs / df
    held = np.diag(wald.se[len(bread.root) :])  # parameters that the bread leaves out
    root = block_diag(bread.root @ meat.root * np.sqrt(factor), held)
    signs = None if meat.signs is None else np.append(meat.signs, np.ones(len(held)))
    t_df = min(each.size for each in clusters) - 1 if clusters and wald.df < np.inf else None
    robust = replace(wald, root=root, signs=signs, t_df=t_df)
    if _can_vanish(meat, float(np.linalg.norm(wald.root[0]) / np.linalg.norm(bread.root[0]))):
        robust = _with_floor(robust, wald)
    on_few = sorted({j for each in clusters for j in _on_few(each, robust)})
    return replace(
        answer,
        wald=robust,
        errors=_in_words(errors, clusters),
        few_clusters=tuple(design.encoding.names[j] for j in on_few),
        notes=(*answer.notes, *_doubts(design.encoding, clusters, robust)),
        goodness=answer.goodness
        if errors.weights is None
        else replace(answer.goodness, loglik=None),
    )


def _across_clusters(answer: PointAnswer, tables: Parts[Table], names: list[str]) -> int:
    """The absorbed levels that count against the rows, as in fixest: none of a nested factor's."""
    assert isinstance(tables, InMemory)
    codes = answer.source.training("A sandwich").whole("absorb()")[1].extras["absorbed"]
    clusters, count = [tables.whole.columns[name].values for name in names], 0
    for own, size in zip(codes.T, answer.layout.absorbed):
        example = np.zeros(size, dtype=int)
        example[own] = np.arange(len(own))
        if not any(np.array_equal(each[example][own], each) for each in clusters):
            count += size - 1
    return count


def _without_clusters(design: Design, bread: sandwich.Bread, errors: Errors) -> sandwich.Meat:
    family = design.family
    if errors.lags is None:
        if errors.cov in _LEVERAGE_POWERS and not design.has_expected_information:
            model = (
                "A model with further formulas" if design.further else f"The {family.name} family"
            )
            raise OptionError(f"{model} has no {errors.cov}. Use cov='HC1'.")
        return sandwich.by_row(design.rows, bread, _LEVERAGE_POWERS.get(errors.cov, 0.0))
    if "frequencies" in design.encoding.options:
        raise OptionError("cov='HAC' needs one row for each time, and frequencies= gives several.")
    block = design.whole("cov='HAC'")[1]
    check_whole("lags", errors.lags, 0, len(block) - 1)
    return sandwich.newey_west(block, bread, int(errors.lags))


def _with_floor(robust: Wald, classical: Wald) -> Wald:
    signs = np.ones(robust.root.shape[1]) if robust.signs is None else robust.signs
    floor = _VANISHED * classical.root
    return replace(
        robust, root=np.hstack([robust.root, floor]), signs=np.pad(signs, (0, floor.shape[1]))
    )


def _can_vanish(meat: sandwich.Meat, usual: float) -> bool:
    """`usual` is the meat's size if the model is right. It may be rounding in every direction."""
    sizes = np.linalg.svd(meat.root, compute_uv=False)
    return len(sizes) < len(meat.root) or not sizes[-1] > 10 * _VANISHED * max(sizes[0], usual)


def _in_words(errors: Errors, clusters: list[Clusters]) -> str:
    if errors.lags is not None:
        return f"Newey-West, with {errors.lags} lag{'' if errors.lags == 1 else 's'}"
    ways = [f"{each.name} ({each.size:,} clusters)" for each in clusters]
    return f"clustered by {' and '.join(ways)}" if ways else errors.cov


def _on_few(clusters: Clusters, robust: Wald) -> list[int]:
    """The coefficients that far fewer clusters decide than there are, but for the blank ones."""
    is_few = clusters.effective < min(_FEW_EFFECTIVE, clusters.size / 2)
    shown = robust.layout.shown
    return shown[is_few[shown] & ~np.isnan(robust.se[shown])].tolist()


def _is_indefinite(robust: Wald) -> bool:
    """Among the coefficients that are shown: an absorbed intercept's variance is only rounding."""
    if robust.signs is None or not np.any(robust.signs < 0):
        return False
    root = robust.root[robust.layout.shown]
    root = root / np.fmax(np.linalg.norm(root, axis=1, keepdims=True), 1e-300)
    return bool(np.linalg.eigvalsh(root * robust.signs @ root.T).min(initial=0) < -1e-10)


def _doubts(encoding: Encoding, clusters: list[Clusters], robust: Wald) -> Iterator[str]:
    for each in clusters:
        if each.size < _FEW_CLUSTERS:
            yield (
                f"There are only {each.size} clusters in {each.name!r}. With under "
                f"{_FEW_CLUSTERS}, clustered errors tend to be too small, so read a p-value near "
                "its threshold as inconclusive."
            )
        yield from _resting_on_few(encoding, each, _on_few(each, robust))
    if _is_indefinite(robust):
        yield (
            "The two-way covariance is not positive definite, so some errors are too small. Where "
            "a variance would be negative, that of its positive part is given. Check the result "
            f"with cluster={min(clusters, key=lambda each: each.size).name!r} alone."
        )
    if blank := [encoding.names[j] for j in robust.layout.shown if np.isnan(robust.se[j])]:
        yield (
            f"{listing(blank, 4)} each rest on one row or cluster, so their sandwich errors are "
            "zero and mean nothing. They are left blank."
        )


def _resting_on_few(encoding: Encoding, clusters: Clusters, places: list[int]) -> Iterator[str]:
    is_own, names = (
        [clusters.name in each.sources for each in encoding.coefficients],
        encoding.names,
    )
    if any(is_own):  # an intercept is then the first cluster's effect
        is_own = [own or not each.sources for own, each in zip(is_own, encoding.coefficients)]
    if others := [j for j in places if not is_own[j]]:
        counted = ", ".join(f"{names[j]!r} ({clusters.effective[j]:.1f})" for j in others)
        yield (
            f"Of the {clusters.size:,} clusters of {clusters.name!r}, few effective clusters decide "
            f"{counted}, as when few are treated. Such an error can be many times too small, so do "
            "not rely on its p-value or interval. Compare the estimate with placebo ones, from "
            "treating each other cluster in turn."
        )
    if own := [names[j] for j in places if is_own[j]]:
        yield (
            f"{listing(own, 4)}: the clusters' own effects rest on one or two clusters each, so "
            "their clustered errors are far too small. Read them as adjustments only."
        )
