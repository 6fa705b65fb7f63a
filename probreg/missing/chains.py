"""Chained equations: each column's gaps are drawn from the other columns, in turn and many times."""

from dataclasses import dataclass, field, replace

import numpy as np

from probreg.arrays import Array
from probreg.data.columns.table import Table
from probreg.missing.equations import Equation
from probreg.missing.outcome import Outcome
from probreg.missing.plan import Plan
from probreg.missing.variables import Variable
from probreg.numerics.rows import Block

_SWEEPS, _STARTING_SWEEPS, _WEIGHED_SWEEPS = 6, 1, 12
_FEWEST_CANDIDATES, _PLENTY, _MOST_CANDIDATES = 8, 64, 512
_CHEAP = 10_000  # candidates in all, which cost about as much as the rest of a step
_ENOUGH_MOVED = 0.5


@dataclass
class Chain:
    plan: Plan
    rng: np.random.Generator
    places: dict[str, Array] = field(default_factory=dict)  # of each gap, in its variable's support
    beyond: dict[str, float] = field(default_factory=dict)
    moved: dict[str, float] = field(default_factory=dict)  # the share, in the last weighed sweep

    def run(self) -> "Chain":
        plan, self._features = self.plan, self.plan.features.T.copy()
        # A column joins only once it is filled. Two that are missing together and nearly equal
        # would otherwise hold each other at their starts.
        for each in plan.incomplete:
            self._features[plan.spans[each.name]] = 0.0
        for equation in self._equations().values():
            self._from_others(equation)
            each, span = equation.variable, plan.spans[equation.variable.name]
            self._features[span, each.observed] = plan.features[each.observed, span].T
        sweeps = _STARTING_SWEEPS if plan.is_weighed else _SWEEPS
        direct = self._equations()
        for _ in range(sweeps if len(plan.incomplete) > 1 else 0):
            for equation in direct.values():
                self._from_others(equation)
        if plan.is_weighed:
            self._weigh(direct)
        del self._features
        return self

    def _equations(self) -> dict[str, Equation]:
        return {each.name: Equation(variable=each, rng=self.rng) for each in self.plan.incomplete}

    def _fill(self, variable: Variable, places: Array) -> None:
        self.places[variable.name], span = places, self.plan.spans[variable.name]
        self._features[span, variable.missing] = variable.features(
            variable.support.values[places]
        ).T

    def _from_others(self, equation: Equation) -> None:
        """By a regression on the rows in which it was observed."""
        variable, batches = equation.variable, self.plan.batches
        used = self.plan.predictors[variable.name]
        if variable.group is not None:
            places = _by_group(equation, self._features[used].T)
        else:
            known, gaps, X = variable.observed, variable.missing, self._features[used]
            rows = Block(X.take(known, axis=1).T, variable.values[known].astype(float))
            of_known, of_gaps = [b[known] for b in batches], [b[gaps] for b in batches]
            places = equation.draw(rows, of_known, X[:, gaps].T, of_gaps, 1)[:, 0]
        self.beyond[variable.name] = equation.beyond
        self._fill(variable, places)

    def _table(self) -> Table:
        columns = dict(self.plan.table.columns)
        for each in self.plan.incomplete:
            values = columns[each.name].values.astype(each.support.raw.dtype)
            values[each.missing] = each.support.raw[self.places[each.name]]
            columns[each.name] = replace(columns[each.name], values=values)
        return replace(self.plan.table, columns=columns)

    def _weigh(self, direct: dict[str, Equation]) -> None:
        response, outcome = self.plan.response, Outcome.of(self.plan.design, self.rng)
        weighed = {name: each for name, each in self._equations().items() if name != response.name}
        counts = {
            name: int(np.clip(_CHEAP // len(each.variable.missing), _FEWEST_CANDIDATES, _PLENTY))
            for name, each in weighed.items()
        }
        for _ in range(_WEIGHED_SWEEPS if weighed else 1):
            outcome.refit(self._table().take(response.observed))
            for name, equation in weighed.items():
                if equation.variable.group is not None:
                    self._from_others(direct[name])
                    continue
                self._by_likelihood(equation, outcome, counts[name])
                if self.moved[name] < _ENOUGH_MOVED:
                    counts[name] = min(2 * counts[name], _MOST_CANDIDATES)
            if len(response.missing):
                self._simulate(outcome)

    def _by_likelihood(self, equation: Equation, outcome: Outcome, count: int) -> None:
        """The present value is among the candidates, which makes the step exact for any count."""
        plan, variable = self.plan, equation.variable
        name, gaps, support = variable.name, variable.missing, variable.support
        of_response = range(1, plan.spans[plan.response.name].stop)
        X = self._features[np.setdiff1d(plan.predictors[name], of_response)].T
        y = variable.values.astype(float)
        y[gaps] = support.values[self.places[name]]
        of_gaps = [each[gaps] for each in plan.batches]
        fresh = equation.draw(Block(X, y), plan.batches, X[gaps], of_gaps, count)
        candidates = np.column_stack([self.places[name], fresh])
        scores = outcome.loglik(self._table(), gaps, name, support.raw[candidates])
        scores[np.isin(gaps, plan.response.missing)] = 0.0
        chosen = np.argmax(scores + self.rng.gumbel(size=scores.shape), axis=1)
        self.moved[name], self.beyond[name] = float(np.mean(chosen > 0)), equation.beyond
        self._fill(variable, candidates[np.arange(len(gaps)), chosen])

    def _simulate(self, outcome: Outcome) -> None:
        response, (support, places) = self.plan.response, self.plan.encoded_responses
        wanted = outcome.responses(self._table().take(response.missing))
        self.beyond[response.name] = support.beyond(wanted) / (wanted.std() or 1.0)
        self._fill(response, places[support.nearest(self.rng, wanted)])


def _by_group(equation: Equation, X: Array) -> Array:
    """A group's own value where any of its rows has it; else one draw for all its rows."""
    variable = equation.variable
    assert variable.group is not None
    levels, sizes = variable.group, np.bincount(variable.group)
    places, values = np.full(len(sizes), -1), variable.support.values
    places[levels[variable.observed]] = np.searchsorted(values, variable.values[variable.observed])
    is_known = places >= 0
    if not is_known.all():
        means = np.column_stack([np.bincount(levels, column) for column in X.T]) / sizes[:, None]
        known = Block(means[is_known], values[places[is_known]].astype(float))
        places[~is_known] = equation.draw(known, [], means[~is_known], [], 1)[:, 0]
    return places[levels[variable.missing]]
