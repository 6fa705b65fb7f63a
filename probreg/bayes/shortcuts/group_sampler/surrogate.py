"""The surrogate, for all the terms at once or for some of them given the others."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from probreg.arrays import Array
from probreg.bayes.shortcuts.group_sampler import families
from probreg.bayes.shortcuts.group_sampler.density import Data, Model
from probreg.bayes.shortcuts.group_sampler.families import rows_at
from probreg.bayes.shortcuts.group_sampler.priors import beliefs_of
from probreg.bayes.shortcuts.group_sampler.steps import Steps
from probreg.bayes.target import Target
from probreg.classical.integrated.exact import squares
from probreg.numerics.rows import Block
from probreg.numerics.sparse.kernels import Matrix
from probreg.numerics.sparse.survey import GroupSurvey
from probreg.numerics.sparse.system import System, chain_and_crossed, count_effects

_SLOW_TO_FACTORISE = 100  # crossed effects
_TOO_SLOW_TO_FACTORISE = 1000  # however much better the terms would mix together
_NEARLY_NESTED = 2.0  # levels of one term that a level of another meets
_LEAST_CURVATURE = 1e-8  # in eta, over the square of its unit
_NUDGE = 1e-4  # of an input's unit


def split_terms(survey: GroupSurvey) -> list[list[int]]:
    """One part, unless its factor is slow. Terms that are nearly nested mix best together."""
    terms = list(range(len(survey.groups.terms)))
    if count_effects(survey.groups, chain_and_crossed(survey, terms)[1]) < _SLOW_TO_FACTORISE:
        return [terms]
    count, parts = connected_components(survey.spread < _NEARLY_NESTED, directed=False)
    together = (np.flatnonzero(parts == part).tolist() for part in range(count))
    return [part for terms in together for part in _small_enough(survey, terms)]


def _small_enough(survey: GroupSurvey, terms: list[int]) -> list[list[int]]:
    chain, crossed = chain_and_crossed(survey, terms)
    if count_effects(survey.groups, crossed) < _TOO_SLOW_TO_FACTORISE:
        return [terms]
    return [sorted(chain), *_small_enough(survey, sorted(crossed))]


@dataclass(frozen=True)
class Surrogate:
    models: list[Model]  # of each part, with the others' effects at zero
    systems: list[System]
    between: sparse.csr_array | None  # Z'WZ, if there are several parts
    Z: sparse.csr_array | None  # if, besides, the rows are read

    @functools.cached_property
    def _cross(self) -> Array:
        order = np.concatenate([system.order for system in self.systems])
        return np.vstack([model.sums.cross for model in self.models])[np.argsort(order)]

    def given(self, part: int, effects: Array) -> Model:
        """The model of one part, with the other parts' effects held at these."""
        model, order = self.models[part], self.systems[part].order
        if self.between is None:
            return model
        others = effects.copy()
        others[order] = 0.0
        pulled, met = self.between @ others, others @ self._cross
        cross, corner = model.sums.cross.copy(), model.sums.corner.copy()
        cross[:, -1] -= pulled[order]
        corner[-1] -= met
        corner[:, -1] -= met
        corner[-1, -1] += others @ pulled
        model = model._replace(sums=model.sums._replace(cross=cross, corner=corner))
        if self.Z is None:
            return model
        offsets = model.data.offsets.copy()
        offsets[0] += self.Z @ others
        return model._replace(data=model.data._replace(offsets=offsets))


class Fitter:
    """Makes surrogates. In a linear model with normal priors, it reads the rows only once."""

    def __init__(self, target: Target) -> None:
        design, self.groups = target.design, target.layout.groups
        self.target, self.steps, self.systems = target, Steps.of(target), [System.empty()]
        if self.groups:
            self.systems = [
                System.of(design.group_survey, t) for t in split_terms(design.group_survey)
            ]
        self.is_least_squares = design.encoding.is_least_squares
        self.is_exact = self.is_least_squares and target.prior.is_gaussian
        need = "A posterior with group terms or smooths, unless it is linear with normal priors,"
        self.block = block = design.first_rows[:0] if self.is_exact else design.whole(need)[1]
        self.Z = self.groups.matrix(block.levels, block.slopes)
        self.X, self.firsts, self.offsets = self.steps.inputs(block)
        self.rows = families.rows_of(design.family, block)
        self.family, self.within = (0, 0) if self.is_exact else families.addresses(design.family)
        if self.is_least_squares:  # whose log sigma comes from theta
            self.X.append(np.empty((0, len(block))))
            self.firsts, self.offsets = (
                np.append(self.firsts, 0),
                np.vstack([self.offsets, 0 * block.y]),
            )
        shared: dict[str, Any] = {
            "X": np.ascontiguousarray(np.vstack(self.X)),
            "ends": np.cumsum([0, *map(len, self.X)]),
            "firsts": self.firsts,
            "offsets": np.ascontiguousarray(self.offsets),
            "rows": self.rows,
            "frequency": np.array(block.frequency),
            "family": self.family,
            "within": self.within,
        }
        entries = (system.entries(block) for system in self.systems)
        self.data = [Data(places=places, slopes=slopes, **shared) for places, slopes in entries]

    def inputs(self, steps: Array, effects: Array) -> Array:
        """Inputs by rows."""
        own = [steps[first : first + len(X)] @ X for first, X in zip(self.firsts, self.X)]
        own[0] += self.Z @ effects
        return self.offsets + own

    def _rows_at(self, inputs: Array) -> Array:
        """Each row's kernel, and its slopes."""
        out = np.empty((len(inputs) + 1, len(self.block)))
        rows_at.compiled(self.family, np.ascontiguousarray(inputs), self.rows, out, self.within)
        return out

    def mean_kernel(self, steps: Array, effects: Array) -> float:
        kernels = self._rows_at(self.inputs(steps, effects))[0]
        return float(np.average(kernels, weights=self.block.frequency))

    def _expansion(self, inputs: Array) -> tuple[Array, Array]:
        """Each row's kernel and slopes, and minus its second derivatives."""
        found, nudges = self._rows_at(inputs), _NUDGE * np.eye(len(inputs))
        nudges[0] *= (
            self.target.design.usual_noise(self._baseline)
            if self.target.family.is_location
            else 1.0
        )
        bends = np.array(
            [(found - self._rows_at(inputs + by[:, None]))[1:] / by.sum() for by in nudges]
        )
        return found, (bends + bends.swapaxes(0, 1)) / 2

    @functools.cached_property
    def _baseline(self) -> Array:
        fixed = self.target.design.fixed
        return fixed.layout.constrain(fixed.baseline_point())

    def at(self, steps: Array, effects: Array, is_near: bool = True) -> Surrogate:
        """The one that matches the rows' slopes and curvatures, on average over these draws.

        Unless they are near the posterior, it takes each input alone and so cannot curve upwards.
        """
        design = self.target.design
        sums, between = (
            self._exact_sums if self.is_least_squares else self._sums(steps, effects, is_near)
        )
        beliefs = beliefs_of(self.target, self.steps, steps.mean(axis=0))
        models = [
            Model(
                pattern=system.pattern,
                sums=each,
                widths=np.array([term.width for term in self.groups.terms], dtype=np.int64),
                noisy_rows=float(design.totals.nobs if self.is_least_squares else 0),
                is_exact=self.is_exact,
                data=data,
                beliefs=beliefs,
            )
            for system, each, data in zip(self.systems, sums, self.data)
        ]
        return Surrogate(models, self.systems, between, self.Z if len(self.block) else None)

    def _between(self, block: Block, weight: Array) -> sparse.csr_array:
        Z = self.groups.matrix(block.levels, block.slopes * np.sqrt(weight)[:, None])
        return sparse.csr_array(Z.T @ Z)

    @functools.cached_property
    def _exact_sums(self) -> tuple[list[Matrix], sparse.csr_array | None]:
        design = self.target.design
        sums = [squares(design, self.target.frame, system) for system in self.systems]
        if len(sums) == 1:
            return sums, None
        return sums, design.rows.parts.reduce(lambda b: self._between(b, b.counted(b.weight)))

    def _averaged(self, steps: Array, effects: Array, is_near: bool) -> tuple[Array, Array, Array]:
        """The inputs, the slopes and the curvatures."""
        totals: list[Any] = [0.0] * 3
        for draw in zip(steps, effects):
            found, bends = self._expansion(inputs := self.inputs(*draw))
            parts = inputs, found[1:], bends
            totals = [total + part / len(steps) for total, part in zip(totals, parts)]
        inputs, slopes, bends = totals
        if not is_near and not self.target.layout.used.start:
            own = np.abs(np.einsum("jjn->jn", bends))
            own[1:] = np.maximum(own[1:], np.abs(slopes[1:]))
            bends = np.eye(len(own))[:, :, None] * own
        floor = _LEAST_CURVATURE / self.target.design.baseline.unit**2
        if np.any(bends[0, 0] < floor):  # each row must curve down, and all by as much as they did
            kept = max(
                self.block.frequency @ bends[0, 0] / (self.block.frequency @ np.abs(bends[0, 0])),
                0.1,
            )
            bends[0, 0] = np.maximum(np.abs(bends[0, 0]) * kept, floor)
        return inputs, slopes, bends

    def _sums(
        self, steps: Array, effects: Array, is_near: bool
    ) -> tuple[list[Matrix], sparse.csr_array | None]:
        block, size = self.block, self.steps.size
        inputs, slopes, bends = self._averaged(steps, effects, is_near)
        pulls = slopes + np.einsum("jkn,kn->jn", bends, inputs - self.offsets)
        spans = [slice(first, first + len(X)) for first, X in zip(self.firsts, self.X)]
        met, corner = np.zeros((size + 1, len(block))), np.zeros((size + 1, size + 1))
        met[-1] = pulls[0]
        for j, (at, X) in enumerate(zip(spans, self.X)):
            met[at] += bends[0, j] * X
            corner[-1, at] += X @ block.counted(pulls[j])
            for k, (there, other) in enumerate(zip(spans, self.X)):
                corner[at, there] += X * block.counted(bends[j, k]) @ other.T
        corner[:, -1] = corner[-1]
        columns, weight = (met / bends[0, 0]).T, block.counted(bends[0, 0])
        sums = [
            system.sums((data.places, data.slopes), weight, columns)._replace(corner=corner)
            for system, data in zip(self.systems, self.data)
        ]
        return sums, self._between(block, weight) if len(sums) > 1 else None
