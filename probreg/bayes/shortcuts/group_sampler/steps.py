"""The sampler's steps: the coefficients, and all the family's parameters but a least-squares sigma.

Each input of a row's likelihood is linear in a run of the steps.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from probreg.arrays import Array
from probreg.bayes.target import Target
from probreg.classical.integrated.charts import Logs
from probreg.classical.integrated.peak import Space
from probreg.data.design.design import Design
from probreg.model.predictors import designs, input_order
from probreg.numerics.rows import Block


@dataclass(frozen=True)
class Steps:
    """They move a vector: the coefficients, and the constants' links or the cutpoints themselves."""

    design: Design
    origin: Array
    basis: Array

    @classmethod
    def of(cls, target: Target) -> "Steps":
        design, layout = target.design, target.design.fixed.layout
        frame = Space(design, target.frame, Logs(design)).coef_frame
        if design.encoding.is_least_squares:
            return cls(design, frame.origin, frame.basis)
        rest = design.fixed.baseline_point()[layout.rest]
        origin, basis = np.append(frame.origin, rest), block_diag(frame.basis, np.eye(len(rest)))
        if layout.used.start:  # a cutpoint's step is at the columns' means
            means = design.anchor[layout.used]
            origin[layout.rest] = design.baseline.parameters["cutpoints"] + means @ frame.origin
            basis[layout.rest, layout.coef] = means @ frame.basis
        return cls(design, origin, basis)

    @property
    def size(self) -> int:
        return len(self.origin)

    def values(self, steps: Array) -> Array:
        layout, moved = self.design.fixed.layout, self.origin + steps @ self.basis.T
        is_linked = self.size > layout.coef.stop and not layout.used.start
        return layout.constrain(moved) if is_linked else moved

    def inputs(self, block: Block) -> tuple[list[Array], Array, Array]:
        """For each: its steps by rows, the first of those steps, and its offset in each row."""
        layout, count = self.design.fixed.layout, len(block)
        columns = designs(layout, block)
        if layout.used.start:
            columns[0] = columns[0] - self.design.anchor[layout.used]
        spans = [each.coef for each in layout.predictors]
        X = [self.basis[at, at].T @ own.T for at, own in zip(spans, columns)]
        offsets = [own @ self.origin[at] for at, own in zip(spans, columns)]
        offsets[0], firsts = offsets[0] + block.offset, [at.start for at in spans]
        if layout.used.start:
            cuts = self.design.baseline.parameters["cutpoints"]
            for below in (1, 0):
                X.append(np.equal.outer(np.arange(len(cuts)) + below, block.y) * 1.0)
                offsets.append(cuts @ X[-1])
                firsts.append(layout.rest.start)
            return X, np.array(firsts), np.array(offsets)
        for place in range(layout.coef.stop, self.size):
            X.append(np.ones((1, count)))
            offsets.append(np.full(count, self.origin[place]))
            firsts.append(place)
        order = np.argsort(input_order(layout))[: len(X)]
        return [X[j] for j in order], np.array(firsts)[order], np.array(offsets)[order]
