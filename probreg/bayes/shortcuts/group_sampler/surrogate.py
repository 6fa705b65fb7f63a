"""The surrogate, for all the terms at once or for some of them given the others."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from probreg.arrays import Array
from probreg.bayes.shortcuts.group_sampler.density import CUMULANTS, SURROGATE, Data, Model
from probreg.bayes.shortcuts.group_sampler.priors import beliefs_of
from probreg.bayes.target import Target
from probreg.classical.integrated.exact import squares
from probreg.numerics.rows import Block
from probreg.numerics.sparse.kernels import Matrix
from probreg.numerics.sparse.survey import GroupSurvey
from probreg.numerics.sparse.system import System, chain_and_crossed, count_effects

_SLOW_TO_FACTORISE = 100  # crossed effects
_TOO_SLOW_TO_FACTORISE = 1000  # however much better the terms would mix together
_NEARLY_NESTED = 2.0  # levels of one term that a level of another meets
_LEAST_CURVATURE = 1e-8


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
        return model._replace(data=model.data._replace(offset=model.data.offset + self.Z @ others))


class Fitter:
    """Makes surrogates. In a linear model with normal priors, it reads the rows only once."""

    def __init__(self, target: Target) -> None:
        design, frame = target.design, target.frame
        self.target, self.family, self.groups = target, design.family, design.layout.groups
        self.systems = [System.of(design.group_survey, t) for t in split_terms(design.group_survey)]
        self.is_exact = self.family.least_squares and target.prior.is_gaussian
        need = "A posterior with group terms, unless it is linear with normal priors,"
        self.block = block = design.first_rows[:0] if self.is_exact else design.whole(need)[1]
        self.Z = self.groups.matrix(block.levels, block.slopes)
        self.X, self.offset = frame.basis.T @ block.X.T, block.eta(frame.origin)
        weight = np.array(block.counted(block.weight))
        y = np.array(block.y * weight if self.family.least_squares else block.counted(block.y))
        self.data = [Data(self.X, *s.entries(block), self.offset, y, weight) for s in self.systems]

    def etas(self, steps: Array, effects: Array) -> Array:
        """Rows by draws, from draws by steps and by effects."""
        return self.offset[:, None] + (steps @ self.X).T + self.Z @ effects.T

    def at(self, etas: Array, steps: Array) -> Surrogate:
        """The one that matches the rows' slopes and curvatures, on average over these etas."""
        design, block = self.target.design, self.block
        sums, between = self._exact_sums if self.family.least_squares else self._sums(etas)
        beliefs, widths = beliefs_of(self.target, steps), [t.width for t in self.groups.terms]
        models = [
            Model(
                pattern=system.pattern,
                sums=each,
                widths=np.array(widths),
                noisy_rows=float(design.totals.nobs if self.family.least_squares else 0),
                cumulant=SURROGATE if self.is_exact else CUMULANTS[str(self.family.cumulant)],
                data=data,
                beliefs=beliefs,
            )
            for system, each, data in zip(self.systems, sums, self.data)
        ]
        return Surrogate(models, self.systems, between, self.Z if len(block) else None)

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

    def _sums(self, etas: Array) -> tuple[list[Matrix], sparse.csr_array | None]:
        block = self.block
        found = self.family.derivatives(block.y[:, None], etas, block.weight[:, None])
        curvature = np.maximum(found.curvature[0, 0].mean(axis=1), _LEAST_CURVATURE)
        working = etas.mean(axis=1) - self.offset + found.slopes[0].mean(axis=1) / curvature
        columns, weight = np.column_stack([self.X.T, working]), block.counted(curvature)
        sums = [
            s.sums((d.places, d.slopes), weight, columns) for s, d in zip(self.systems, self.data)
        ]
        return sums, self._between(block, weight) if len(sums) > 1 else None
