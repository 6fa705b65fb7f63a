"""The log posterior of many points, each with a bound on its error."""

import numpy as np

from probreg import progress
from probreg.arrays import Array
from probreg.bayes.target import Target

_AT_ONCE = 20_000


class Scorer:
    """Scores every point on every row, so its bounds are zero."""

    def __init__(self, target: Target) -> None:
        self.target = target

    def bounded(self, points: Array) -> tuple[Array, Array]:
        """Scores that are good enough to judge a proposal by, and how far each may be off."""
        return self.exact(points), np.zeros(len(points))

    def exact(self, points: Array) -> Array:
        scores = np.empty(len(points))
        with progress.bar("Sampling", len(points), " draws") as bar:
            for start in range(0, len(points), _AT_ONCE):
                batch = slice(start, start + _AT_ONCE)
                scores[batch] = self.target.scores(points[batch])
                bar.update(len(scores[batch]))
        return scores
