"""Formulaic's private API."""

from typing import Any

import formulaic
import numpy as np
from formulaic.transforms import cubic_spline

from probreg.arrays import Array


def cubic_basis(x: Array, **options: Any) -> Array:
    """The columns of a cubic regression spline."""
    # Without a state of its own, formulaic would reuse that of the first call in the process.
    return np.column_stack(list(cubic_spline.cubic_spline(x, _state={}, **options).values()))


def formula_in_order(terms: list[str]) -> Any:
    """A formula whose terms stay as they are given, and are not sorted by degree."""
    return formulaic.Formula(terms, _ordering="none")
