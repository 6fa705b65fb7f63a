"""A problem that is solved once for each completion of its table."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from probreg import progress
from probreg.bayes.default_priors import check_priors
from probreg.data.design.build import Request
from probreg.data.design.completions import CompleteCase, Completions
from probreg.data.design.design import Design, assemble
from probreg.data.design.group_checks import check_rows
from probreg.data.design.groupings import learn_groupings
from probreg.data.design.options import usable_rows
from probreg.errors import OptionError, ProbregError
from probreg.inference import summaries
from probreg.inference.answer import AnyAnswer, SampledAnswer
from probreg.inference.source import Source
from probreg.methods.problem import Problem
from probreg.methods.settings import Sampling
from probreg.missing.completing import complete
from probreg.missing.pooling import pool, thinned
from probreg.missing.settings import Impute
from probreg.model.priors.stated import Priors
from probreg.numerics.parts import InMemory


def imputed(request: Request, priors: Priors | None, settings: Impute) -> Problem:
    design, completions = complete(request, settings)
    stated = check_priors(priors, design)
    if completions is None:
        return Problem(design, stated)
    return Imputed(design, stated, completions=completions)


@dataclass(frozen=True, kw_only=True)
class Imputed(Problem):
    """Its design is the first completion's, whose encoding and priors serve them all."""

    completions: Completions

    @property
    def source(self) -> Source:
        return replace(Source.of(self.design), completions=self.completions)

    def refuse_imputed(self, what: str, why: str) -> None:
        raise OptionError(f"{what} cannot go with imputation: {why}")

    def solve(self, method: Callable[..., AnyAnswer], *arguments: Any) -> AnyAnswer:
        answer = pool(self._each(method, arguments), self.completions)
        completions = replace(
            self.completions, complete_case=self._complete_case(method, arguments)
        )
        answer = replace(answer, source=replace(answer.source, completions=completions))
        if isinstance(answer, SampledAnswer):
            return replace(answer, seed=arguments[0].seed)
        return answer

    def _for(self, design: Design) -> Problem:
        return Problem(design, self.priors, self.design.anchor)

    def _each(
        self, method: Callable[..., AnyAnswer], arguments: tuple[Any, ...]
    ) -> Iterator[AnyAnswer]:
        count = self.completions.count
        for number in progress.each(range(count), "Fitting", " tables"):
            problem = self._for(self.design.completed(self.completions, number))
            answer = method(problem, *(_reseeded(each, number) for each in arguments))
            yield (
                thinned(answer, arguments[0].draws, count)
                if isinstance(answer, SampledAnswer)
                else answer
            )

    @functools.cached_property
    def _complete_rows(self) -> Design:
        """With the same columns, and only the groups that still have rows."""
        assert self.design.table is not None
        table = InMemory(self.completions.as_given(self.design.table))
        encoding = self.design.encoding
        used = table.map(lambda rows: usable_rows(rows, encoding.options))
        encoding = replace(encoding, groupings=learn_groupings(encoding.formula, used)[0])
        design = replace(assemble(encoding, table, ()), origin=self.design.origin)
        if encoding.groups:
            check_rows(encoding, design.group_survey)
        return design

    def _complete_case(
        self, method: Callable[..., AnyAnswer], arguments: tuple[Any, ...]
    ) -> CompleteCase | None:
        """None where those rows have no answer, as when there are too few."""
        if self.design.totals.rows - self.completions.incomplete <= self.design.layout.coef.stop:
            return None
        try:
            answer = method(self._for(self._complete_rows), *arguments)
        except ProbregError:
            return None
        table = summaries.summary(answer)[["estimate", "lower", "upper"]]
        return (
            CompleteCase(answer.source.nobs, table.to_numpy().tolist())
            if answer.converged
            else None
        )


def _reseeded(argument: Any, number: int) -> Any:
    if not isinstance(argument, Sampling):
        return argument
    seed = np.random.SeedSequence([argument.seed, number]).generate_state(1)[0]
    return replace(argument, seed=int(seed))
