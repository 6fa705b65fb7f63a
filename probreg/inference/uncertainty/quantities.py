"""A table of derived quantities: each with its interval, and the evidence on its sign."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from probreg.arrays import Array
from probreg.errors import OptionError
from probreg.inference.uncertainty.base import Uncertainty
from probreg.model.ranges import REAL, Range

SUMMARY = ["estimate", "se", "lower", "upper"]


@dataclass(frozen=True)
class Derived:
    name: Any
    quantity: Array  # in the form that its `Uncertainty` has for one
    about: dict[str, Any]  # further columns of its row
    range: Range = REAL  # which an estimate's interval keeps to
    null: float = 0.0  # the value that means no effect
    ends: Array | None = None  # an interval better than the usual one
    tested: Array | None = None  # what has the same sign, and is nearer to normal


def check_rope(rope: Any) -> None:
    ends = list(rope) if isinstance(rope, list | tuple | np.ndarray) else []
    if len(ends) != 2 or not all(isinstance(end, Real) for end in ends) or not ends[0] < ends[1]:
        raise OptionError(f"rope={rope!r} must be (low, high), such as (-0.01, 0.01).")


def tabulate(
    uncertainty: Uncertainty, derived: list[Derived], level: float, rope: Any, index: str
) -> pd.DataFrame:
    if rope is not None:
        check_rope(rope)
    rows = []
    for each in derived:
        with np.errstate(all="ignore"):  # far out, a mean can be infinite
            row = dict(zip(SUMMARY, uncertainty.summarise(each.quantity, level, each.range)))
            tested = each.quantity if each.tested is None else each.tested
            evidence = uncertainty.evidence(tested, each.null, each.range, rope)
        if each.ends is not None:
            row["lower"], row["upper"] = each.ends
        rows.append(row | each.about | evidence)
    names = pd.Index([each.name for each in derived], name=index)
    return pd.DataFrame(rows, names, columns=None if rows else SUMMARY)
