"""The log-likelihood near a point, in the coefficients, with any group effects integrated out.

A point is one of the model without its group terms, and `root` is that of the effects' covariance.
"""

from abc import ABC, abstractmethod

import numpy as np

from probreg.arrays import Array
from probreg.classical.integrated.exact import normal_integral
from probreg.classical.integrated.integrals import Frame, Integral, Mode
from probreg.classical.integrated.laplace import Approximate
from probreg.classical.likelihood import likelihood, row_derivatives
from probreg.data.design.design import Design
from probreg.model.predictors import Predictors, input_moves
from probreg.numerics.newton import Quadratic
from probreg.numerics.rows import Rows
from probreg.numerics.sparse.effects import Modes


class Expansion(ABC):
    """By default there are no effects."""

    integral: Integral | None = None

    def __init__(self, design: Design, frame: Frame) -> None:
        self.design, self.layout, self.frame = design, design.fixed.layout, frame
        self._to_steps = np.linalg.inv(frame.basis)

    @abstractmethod
    def at(self, point: Array, basis: Array, root: Array) -> Quadratic: ...

    def arguments(self, point: Array, root: Array) -> tuple[Array, Predictors, Array]:
        steps = self._to_steps @ (point[self.layout.mean] - self.frame.origin)
        return steps, Predictors(self.design.layout, self.layout.constrain(point)), root

    def effects(self, point: Array, root: Array) -> tuple[Mode, Modes]:
        if self.integral is None:
            loglik = self.at(point, np.eye(len(point), 1), root).value
            return Mode(np.empty(0), root, None, loglik), Modes.none()
        arguments = self.arguments(point, root)
        return self.integral.mode(*arguments), self.integral.modes(*arguments)


class OfSquares(Expansion):
    """For normal noise, where only the mean has curves."""

    def __init__(self, design: Design, frame: Frame) -> None:
        super().__init__(design, frame)
        self.integral = self._exact = normal_integral(design, frame)

    def at(self, point: Array, basis: Array, root: Array) -> Quadratic:
        steps, given, _ = self.arguments(point, root)
        constant, corner = self._exact.reduced(given, root)
        moves, signed = self._to_steps @ basis[self.layout.mean], np.append(steps, -1)
        return Quadratic(
            constant - signed @ corner @ signed / 2,
            -signed @ corner[:, :-1] @ moves,
            moves.T @ corner[:-1, :-1] @ moves,
        )


class OfRows(Expansion):
    def at(self, point: Array, basis: Array, root: Array) -> Quadratic:
        found = likelihood(self.design.rows, self.design.family, self.layout)(point, basis)
        return found._replace(value=found.value + self.design.totals.constant)


class WithEffects(Expansion):
    """The curvature leaves out how Laplace's determinant bends."""

    def __init__(self, design: Design, frame: Frame) -> None:
        super().__init__(design, frame)
        self.integral = self._laplace = Approximate(design, frame, design.whole("A smooth")[1])

    def at(self, point: Array, basis: Array, root: Array) -> Quadratic:
        laplace, layout, family = self._laplace, self.layout, self.design.family
        peak, factor = laplace.peak(*self.arguments(point, root))
        value = peak.value - factor.log_det + laplace.constant
        if not np.isfinite(value):
            return Quadratic(-np.inf, np.zeros(basis.shape[1]), np.eye(basis.shape[1]))
        errors, block = factor.errors(), laplace.block
        block = block.with_extras(
            offset=block.offset + laplace.Z @ laplace.groups.scaled(root, peak.standard)
        )
        held = likelihood(Rows.of(block), family, layout)(point, basis)
        curvature = row_derivatives(family, layout, layout.constrain(point), block).curvature[0]
        moves = input_moves(layout, block, layout.carry(point, basis))
        met = laplace.Z.T @ np.sum([c[:, None] * move for c, move in zip(curvature, moves)], axis=0)
        in_eta = moves[0] - basis[layout.intercepts[0][0]] if layout.used.start else moves[0]
        return Quadratic(
            value,
            held.gradient + laplace.through_determinant(peak, errors) @ in_eta,
            held.curvature - met.T @ errors.times(met),
        )


def expansion_of(design: Design, frame: Frame) -> Expansion:
    layout = design.layout
    if design.family.is_normal and layout.curves[-1].coef.stop <= layout.mean.stop:
        return OfSquares(design, frame)
    return (WithEffects if layout.groups else OfRows)(design, frame)
