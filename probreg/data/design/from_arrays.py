"""A model from arrays that are matched by position."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from probreg.data.columns.table import as_frame
from probreg.data.design.build import Request, checked_request
from probreg.errors import DataError, warn
from probreg.model.families.base import Likelihood
from probreg.model.wrappers.choice import wrap


def request_from_arrays(
    family: Likelihood, X: Any, y: Any, intercept: bool, arrays: dict[str, Any], **settings: Any
) -> Request:
    family, arrays = wrap(family, arrays)
    _check_same_order({"X": X, "y": y, **arrays})
    if not hasattr(X, "columns"):
        X = np.asanyarray(X)  # keeps a mask
        if X.ndim not in (1, 2):
            raise DataError(f"X has shape {X.shape}. Give one row for each observation.")
        X = {f"x{i}": column for i, column in enumerate(np.atleast_2d(X.T))}
    frame = as_frame(X).copy(deep=False)
    columns = {}
    for role, values in {"y": y, **arrays}.items():
        if values is None:
            if role == "y":
                raise DataError("y is None. Give one response for each row of X.")
            continue
        if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
            values = values.iloc[:, 0]
        values = getattr(values, "array", values)
        values = np.ravel(values) if np.shape(values)[1:] == (1,) else values
        if np.shape(values) != (len(frame),):
            raise DataError(
                f"{role} has shape {np.shape(values)}, and X has {len(frame):,} rows. "
                "Give an array with one value for each row."
            )
        columns[role] = role
        while columns[role] in frame.columns:
            columns[role] += "_"
        frame[columns[role]] = values
    text = f"{columns.pop('y')} ~ {'' if intercept else '0 + '}."
    return replace(checked_request(family, text, frame, columns, **settings), positional=True)


def _check_same_order(arrays: dict[str, Any]) -> None:
    """Rows are matched by position, so labels that pair them otherwise are a mistake."""
    indexes = {
        role: values.index
        for role, values in arrays.items()
        if isinstance(values, pd.Series | pd.DataFrame)
    }
    for (first, one), (role, other) in itertools.combinations(indexes.items(), 2):
        if len(one) != len(other) or one.equals(other):
            continue
        if set(one) == set(other):
            raise DataError(
                f"{role} has the index labels of {first} in another order, and rows are matched by "
                f"position. Pass {role}.loc[{first}.index], or {role}.to_numpy() if the order is "
                "right."
            )
        # A fresh 0, 1, 2, ... beside the labels of a filtered table shares some by accident.
        renumbered = any(index.equals(pd.RangeIndex(len(index))) for index in (one, other))
        if not renumbered and not set(one).isdisjoint(other):
            warn(
                f"{role} and {first} have index labels that only partly match, and rows are matched "
                f"by position. If that is meant, as for a lag, pass {role}.to_numpy()."
            )
