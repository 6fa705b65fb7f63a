"""Look among the columns that a model leaves out for groups behind its excess variance."""

import numpy as np
import pandas as pd

from probreg.arrays import Array
from probreg.inference.checks.sample import Sample
from probreg.inference.checks.statistics import spread

_EXPLAINED = 0.5  # of the excess variance
_DIFFERING = 0.05  # a p-value
_TREND = 0.4  # a correlation
_FEWEST_GROUPS, _MOST_COLUMNS_TRIED = 5, 30


class UnusedLabels:
    def __init__(self, sample: Sample, scores: Array) -> None:
        self.scores = scores
        self.columns = {
            name: column
            for name, column in _unused(sample).items()
            if column.ndim == 1 and column.notna().all() and not _is_amount(column, scores)
        }

    def explaining(self) -> str | None:
        """The one that explains most of the excess, if any does."""
        shares = {
            name: spread.explained_share(self.scores, _codes(column))
            for name, column in self.columns.items()
        }
        best = max(shares, key=shares.__getitem__, default=None)
        return None if best is None or shares[best] < _EXPLAINED else best

    def likely(self) -> str | None:
        """One that looks like a grouping, where the rows cannot show that it is the cause."""
        p_values = {
            name: spread.labels_differ(self.scores, _codes(column))
            for name, column in self.columns.items()
            if _could_group(column)
        }
        best = min(p_values, key=p_values.__getitem__, default=None)
        return None if best is None or p_values[best] > _DIFFERING else best

    def has_many_levels(self, name: str) -> bool:
        return bool(_codes(self.columns[name]).max() + 1 >= _FEWEST_GROUPS)


def _unused(sample: Sample) -> dict[str, pd.Series]:
    origin = sample.design.origin
    if origin is None or not isinstance(origin.frame, pd.DataFrame):
        return {}
    labelled = origin.frame.select_dtypes(exclude=["floating", "datetime", "datetimetz"])
    unused = [name for name in labelled if isinstance(name, str) and name not in origin.names]
    return {n: labelled[n].iloc[sample.table.positions] for n in unused[:_MOST_COLUMNS_TRIED]}


def _codes(column: pd.Series) -> Array:
    return pd.factorize(column.astype(str))[0]


def _could_group(column: pd.Series) -> bool:
    """Whether its values are many and repeated; and, if they are numbers, about equally often."""
    sizes = np.bincount(_codes(column))
    is_even = sizes.max() <= 2 * np.median(sizes) or not pd.api.types.is_numeric_dtype(column)
    return bool(_FEWEST_GROUPS <= len(sizes) <= len(column) / 2 and is_even)


def _is_amount(column: pd.Series, scores: Array) -> bool:
    """Whether the residuals follow a column's numbers, as they would not follow mere labels."""
    if not pd.api.types.is_numeric_dtype(column):
        return False
    return bool(abs(np.corrcoef(column.rank(), scores)[0, 1]) > _TREND)
