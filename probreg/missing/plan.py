"""What is to be imputed, from what, and by which route."""

import functools
from dataclasses import dataclass

import numpy as np

from probreg.arrays import Array
from probreg.data.columns.table import Table
from probreg.data.design.design import Design
from probreg.missing.regression import Batch
from probreg.missing.support import Support
from probreg.missing.variables import Variable, with_values

_ROWS_FOR_A_PREDICTOR = 2


@dataclass(frozen=True)
class Plan:
    """What all the chains share."""

    design: Design  # with the auxiliary columns, and some observed value in each gap
    variables: list[Variable]

    @functools.cached_property
    def table(self) -> Table:
        return self.design.whole("Imputation")[0]

    @functools.cached_property
    def incomplete(self) -> list[Variable]:
        """Those with the fewest gaps first."""
        return sorted((v for v in self.variables if len(v.missing)), key=lambda v: len(v.missing))

    @functools.cached_property
    def response(self) -> Variable:
        return self.variables[0]

    @functools.cached_property
    def encoded_responses(self) -> tuple[Support, Array]:
        """The response's support as its family sees it, and each entry's place in its own."""
        support = self.response.support
        rows = with_values(self.table, self.response.name, support.raw)
        return support.on_scale(self.design.encoding.block(rows, response=True).y)

    @functools.cached_property
    def is_weighed(self) -> bool:
        """Whether plain regressions on the response would contradict the user's model."""
        encoding = self.design.encoding
        formula = encoding.formula
        if len(formula.outcomes) > 1 or self.response.name in formula.predictors:
            return False  # the likelihood is then of no one column
        is_plain = encoding.is_least_squares or encoding.kind.is_label
        return not (
            is_plain
            and not (encoding.options or encoding.groupings or formula.further)
            and all(len(term) == 1 for term in formula.terms)
            and all(each.is_linear for each in self.variables)
        )

    @functools.cached_property
    def features(self) -> Array:
        """A column of ones, and then each variable's."""
        each = [
            np.ones((len(self.table), 1)),
            *(each.features(each.values) for each in self.variables),
        ]
        return np.hstack(each)

    @functools.cached_property
    def spans(self) -> dict[str, slice]:
        stops = np.cumsum([1, *(each.width for each in self.variables)])
        return {v.name: slice(*pair) for v, *pair in zip(self.variables, stops, stops[1:])}

    @functools.cached_property
    def batches(self) -> list[Batch]:
        """Each grouping's intercepts, the largest first."""
        table, groupings = self.table, self.design.encoding.groupings.values()
        found = [
            Batch(each.codes(table), len(each.levels), np.ones(len(table))) for each in groupings
        ]
        return sorted(found, key=lambda each: -each.count)

    def _most_predictors(self, variable: Variable) -> int:
        units = variable.observed
        if variable.group is not None:
            units = np.unique(variable.group[units])
        return max(len(units) // _ROWS_FOR_A_PREDICTOR, 1)

    def _others(self, variable: Variable) -> Array:
        return np.delete(np.arange(self.features.shape[1]), self.spans[variable.name])

    @functools.cached_property
    def short(self) -> list[str]:
        """The variables that were observed too seldom for a regression on all the others."""
        return [v.name for v in self.incomplete if len(self._others(v)) > self._most_predictors(v)]

    @functools.cached_property
    def predictors(self) -> dict[str, Array]:
        """Each variable's features. Where they are too many, the response's and the closest."""
        found = {each.name: self._others(each) for each in self.incomplete}
        for each in (v for v in self.incomplete if v.name in self.short):
            rows = self.features[each.observed]
            centred, others = rows - rows.mean(axis=0), found[each.name]
            centred /= np.linalg.norm(centred, axis=0) + 1e-12
            closeness = np.linalg.norm(centred.T @ centred[:, self.spans[each.name]], axis=1)
            closeness[: self.spans[self.response.name].stop] = np.inf
            ranked = others[np.argsort(-closeness[others], kind="stable")]
            found[each.name] = np.sort(ranked[: self._most_predictors(each)])
        return found
