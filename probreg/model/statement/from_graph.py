"""All that the numerics ask of a family, derived from its PyMC statement alone.

The statement is made for one row, differentiated there, and then vectorised over rows and draws.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from probreg.arrays import Array
from probreg.compat import graphs
from probreg.compat.pymc import distribution_mean, pt, pytensor
from probreg.errors import NoMeanError, OptionError
from probreg.model.families.base import Derivatives, Likelihood, gathered
from probreg.model.layout import Parameters
from probreg.model.statement.generative import response
from probreg.model.statement.once import once
from probreg.seeds import steady_rng

_FOR_A_RANK, _FOR_A_VARIANCE = 1000, 4000  # simulations of each row
_RUNS = 64
_ODD_LENGTH = 97


@dataclass(frozen=True)
class _Row:
    y: Any
    eta: Any
    weight: Any
    parameters: dict[str, Any]
    known: tuple[str, ...]  # those among them that are data
    distribution: Any

    @property
    def symbols(self) -> list[Any]:
        return [self.y, self.eta, self.weight, *self.parameters.values()]

    @functools.cached_property
    def loglik(self) -> Any:
        y = self.y.astype(self.distribution.dtype)
        return graphs.impossible_outside(graphs.stable_logp(self.distribution, y))

    def slopes(self, value: Any) -> list[Any]:
        """In each entry of eta, and then of the other parameters."""
        inputs = [self.eta, *(v for name, v in self.parameters.items() if name not in self.known)]
        slopes = graphs.gradient(value, inputs)
        return [
            entry
            for symbol, slope in zip(inputs, slopes)
            for entry in ([slope[j] for j in range(*symbol.type.shape)] if symbol.ndim else [slope])
        ]


class FromGraph(Likelihood):
    """A family that has no twin, or leaves it unused. No shortcut applies to it."""

    has_twin = least_squares = pools_trials = False

    def stated_mean(self, distribution: Any, eta: Any, parameters: dict[str, Any]) -> Any:
        """In PyMC, for one trial."""
        try:
            return distribution_mean(distribution)
        except NotImplementedError:
            raise NoMeanError(
                f"PyMC has no mean for the distribution of the family {self.name!r}. Give "
                "pr.Family a mean=, a function with the same arguments."
            ) from None

    def _row(self, weighted: bool = True) -> _Row:
        def build() -> _Row:
            predictors, weight = self.layout(("",)).levels, pt.dscalar("weight")
            eta = _symbol(predictors)
            parameters = {each.name: _symbol(each.labels) for each in self.parameters}
            known = {name: _symbol(None) for name in self.known}
            given = weight if weighted and self.weight_option else None
            distribution = response(self, eta, given, parameters | known)
            return _Row(
                pt.dscalar("y"), eta, weight, parameters | known, tuple(known), distribution
            )

        return once((self.key, "row", weighted), build)

    def _evaluate(
        self,
        outputs: Callable[["FromGraph", _Row], list[Any]],
        y: Any,
        eta: Array,
        weight: Any,
        parameters: Parameters,
    ) -> list[Array]:
        """A row's outputs, for arrays of rows [by draws]. Without a weight, for a weight of one."""
        row = self._row(weighted=weight is not None)
        given = [y, eta, 1.0 if weight is None else weight]
        # A mean may be asked for without the columns that it does not depend on.
        given += [parameters.get(name, 1.0) for name in row.parameters]
        values = [np.asarray(value, np.float64) for value in given]
        # Whatever is the same along an axis is computed once for it.
        batches = [value.shape[: value.ndim - s.ndim] for value, s in zip(values, row.symbols)]
        patterns = tuple(tuple(1 if n == 1 else None for n in batch) for batch in batches)

        def build() -> graphs.Function:
            arrays = {
                symbol: pt.tensor(dtype="float64", shape=(*pattern, *symbol.type.shape))
                for symbol, pattern in zip(row.symbols, patterns)
            }
            vectorised = pytensor.graph.vectorize_graph(outputs(self, row), arrays)
            return graphs.interpret([*arrays.values()], vectorised)

        function = once((self.key, outputs, weight is None, patterns), build)
        return function(*values)

    def _shape(self, eta: Array) -> tuple[int, ...]:
        return eta.shape[: eta.ndim - self._row().eta.ndim]

    def _spread(self, parameters: Parameters, shape: tuple[int, ...]) -> Parameters:
        """With a value for each row [and draw]."""
        symbols = self._row().parameters
        return {n: np.broadcast_to(parameters[n], shape + s.type.shape) for n, s in symbols.items()}

    def _by_row(self, eta: Array, parameters: Parameters) -> list[Parameters]:
        spread = self._spread(parameters, self._shape(eta))
        return [{name: values[row] for name, values in spread.items()} for row in range(len(eta))]

    def kernel(self, y: Any, eta: Array, weight: Any, /, **parameters: Array) -> Array:
        return self._evaluate(_loglik, y, eta, weight, parameters)[0]

    def constant(self, y: Array, weight: Array) -> Array:
        return np.zeros(y.shape)

    def summed_kernels(self, *arguments: Array) -> None:
        return None

    def derivatives(self, y: Array, eta: Array, weight: Any, /, **parameters: Array) -> Derivatives:
        found = self._evaluate(_derivatives, y, eta, weight, parameters)
        kernel, *entries = (np.broadcast_to(each, y.shape) for each in found)
        count, rest = self.layout(("",)).input_count, iter(entries)
        slopes = [next(rest) for _ in range(count)]
        upper = [[next(rest) for _ in range(j, count)] for j in range(count)]
        if not upper[0][0].any():  # a density made of straight lines, such as Laplace's
            upper[0][0] = slopes[0] ** 2
        return gathered(kernel, slopes, upper)

    def mean(self, eta: Array, /, **parameters: Array) -> Array:
        if self.has_levels:
            each = [
                self.kernel(np.float64(k), eta, None, **parameters) for k in range(len(self.levels))
            ]
            return np.exp(np.stack(each, axis=-1))
        return np.broadcast_to(self._evaluate(_mean, 0.0, eta, None, parameters)[0], eta.shape)

    def mean_slopes(self, eta: Array, /, **parameters: Array) -> Array:
        if self.has_levels:
            levels = [np.full(len(eta), float(k)) for k in range(len(self.levels))]
            each = [self.derivatives(y, eta, None, **parameters) for y in levels]
            return np.stack([d.slopes * np.exp(d.kernel) for d in each], axis=-1)
        slopes = self._evaluate(_mean_slopes, 0.0, eta, None, parameters)
        return np.array([np.broadcast_to(slope, eta.shape) for slope in slopes])

    def simulate(
        self, rng: np.random.Generator, eta: Array, weight: Array, /, **parameters: Array
    ) -> Array:
        shape = self._shape(eta)
        given = [eta, np.broadcast_to(weight, shape), *self._spread(parameters, shape).values()]
        if (simulator := self._simulator(for_each_row=True)) is not None:
            flat = [array.reshape(-1, *array.shape[len(shape) :]) for array in given]
            return simulator(*flat, rng=rng)[0].reshape(shape)
        simulator, drawn = self._simulator(for_each_row=False), np.empty(shape)
        assert simulator is not None
        for draw in np.ndindex(shape[1:]):
            eta, weight, *rest = (array[:, *draw] for array in given)
            which = np.unique(np.column_stack(rest), axis=0, return_inverse=True)[1].ravel()
            for rows in (np.flatnonzero(which == each) for each in range(which.max() + 1)):
                shared = (array[rows[0]] for array in rest)
                drawn[rows, *draw] = simulator(eta[rows], weight[rows], *shared, rng=rng)[0]
        return drawn

    def _simulator(self, for_each_row: bool) -> graphs.Function | None:
        """Draws for a vector of rows; None if the statement cannot take parameters for each."""

        def draws(rows: int | None) -> graphs.Function:
            def by_row(symbol: Any) -> Any:
                return pt.tensor(dtype="float64", shape=(rows, *symbol.type.shape))

            row = self._row()
            eta, weight = by_row(row.eta), by_row(row.weight)
            parameters = {n: by_row(s) if for_each_row else s for n, s in row.parameters.items()}
            drawn = response(self, eta, weight if self.weight_option else None, parameters)
            return graphs.interpret([eta, weight, *parameters.values()], [drawn])

        def build() -> graphs.Function | None:
            try:
                draws(_ODD_LENGTH)  # with a known length, PyMC sees if the axes do not match
            except OptionError:
                return None
            return draws(None)

        return once((self.key, "simulator", for_each_row), build)

    def replicas(self, etas: Array, weight: Array, /, **parameters: Array) -> Array:
        """Each row is simulated alone, from the same seed."""
        rows = zip(etas, np.broadcast_to(weight, etas.shape[:2]), self._by_row(etas, parameters))
        drawn = [self._replicas_of_row(*row) for row in rows]
        return np.array(drawn, np.float64).reshape(etas.shape[:2])

    def _replicas_of_row(self, etas: Array, weight: Array, parameters: Parameters) -> Array:
        rng = steady_rng(stream=7)
        if self._simulator(for_each_row=True) is not None:
            return self.simulate(rng, etas, weight, **parameters)
        # A call takes one value of each parameter, so draws with nearly the same eta share one.
        each = {name: np.broadcast_to(values, len(etas)) for name, values in parameters.items()}
        drawn, picker = np.empty(len(etas)), steady_rng(stream=9)
        for run in np.array_split(np.argsort(etas, kind="stable"), min(_RUNS, len(etas))):
            chosen = picker.choice(run)
            shared = {name: values[chosen] for name, values in each.items()}
            drawn[run] = self.simulate(rng, etas[run], weight[run], **shared)
        return drawn

    def variance(self, eta: Array, weight: Array, /, **parameters: Array) -> Array:
        def of_row(own: Array, size: Array, parameters: Parameters) -> Array:
            etas = np.repeat(own[None], _FOR_A_VARIANCE, axis=0)
            drawn = self.simulate(steady_rng(stream=7), etas, size, **parameters)
            return self.as_mean(drawn, size).var(axis=0)

        return np.array([of_row(*row) for row in zip(eta, weight, self._by_row(eta, parameters))])

    def normal_scores(
        self, within: Array, y: Array, eta: Array, weight: Array, /, **parameters: Array
    ) -> Array:
        etas = np.repeat(eta[:, None], _FOR_A_RANK, axis=1)
        each = {name: v[:, None] for name, v in self._spread(parameters, y.shape).items()}
        simulated = self.simulate(steady_rng(stream=7), etas, weight[:, None], **each)
        below, tied = (simulated < y[:, None]).sum(axis=1), (simulated == y[:, None]).sum(axis=1)
        return ndtri((below + within * (tied + 1)) / (_FOR_A_RANK + 1))


def _symbol(labels: tuple[str, ...] | None) -> Any:
    return pt.tensor(dtype="float64", shape=() if labels is None else (len(labels),))


def _loglik(family: FromGraph, row: _Row) -> list[Any]:
    return [row.loglik]


def _derivatives(family: FromGraph, row: _Row) -> list[Any]:
    slopes = row.slopes(row.loglik)
    upper = [-entry for j, slope in enumerate(slopes) for entry in row.slopes(slope)[j:]]
    return [row.loglik, *slopes, *upper]


def _mean(family: FromGraph, row: _Row) -> list[Any]:
    return [family.stated_mean(row.distribution, row.eta, row.parameters)]


def _mean_slopes(family: FromGraph, row: _Row) -> list[Any]:
    return row.slopes(*_mean(family, row))
