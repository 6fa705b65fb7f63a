"""Find the peaks of a likelihood that can have several, as a Student-t's can."""

import numpy as np

from probreg.arrays import Array
from probreg.classical.edges import Edges
from probreg.classical.irls import Search, first_guess
from probreg.data.design.design import Design
from probreg.numerics.newton import Optimum
from probreg.numerics.rows import Rows

RIVAL = 3.0  # in log-likelihood; a peak this near the top is about within its 95% region
_SEARCHED_ROWS = 2000
_STEPS = 40
_SAME_PEAK = 0.5  # standard errors


def find_peaks(design: Design, factor: Array) -> list[Optimum]:
    """The highest first; none unless there are several. One may lie on an edge."""
    family, layout, encoding = design.family, design.layout, design.encoding
    some = encoding.block(design.some_rows(_SEARCHED_ROWS), *encoding.options, response=True)
    search, (usual, basis) = Search(design, Edges.of(design)), first_guess(design, factor)
    others = family.other_starts(some.X, some.y - some.offset, some.weight)
    starts = [usual, *(design.point(*start) for start in others)]

    def distinct(rows: Rows, starts: list[Array]) -> list[Optimum]:
        found: list[Optimum] = []
        for number, start in enumerate(starts):
            peak = search.climb(rows, start, basis, _STEPS, tolerance=1e-3)
            # From the usual start, an edge is an answer too: the line of least squares.
            counts = peak.converged or (number == 0 and search.edges.crossed(peak.point))
            if counts and not any(_is_same(peak, known, layout.coef) for known in found):
                found.append(peak)
        return found

    peaks = distinct(Rows.of(some), starts)
    if len(peaks) > 1 and len(some) < design.totals.rows:
        peaks = distinct(design.rows, [peak.point for peak in peaks])
    return sorted(peaks, key=lambda peak: -peak.value) if len(peaks) > 1 else []


def _is_same(one: Optimum, other: Optimum, coef: slice) -> bool:
    gaps, se = np.abs(one.point - other.point), np.linalg.norm(other.root, axis=1)
    return bool(np.all(gaps[coef] < _SAME_PEAK * se[coef]))
