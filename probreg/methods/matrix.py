"""The design matrix, as a frame."""

from typing import Any

import numpy as np
import pandas as pd

from probreg.data.design.design import Design
from probreg.errors import OptionError
from probreg.inference.source import Source


def design_matrix(design: Design, new: Any, parameter: str | None) -> pd.DataFrame:
    if parameter is not None:
        if parameter not in design.further:
            raise OptionError(f"parameter={parameter!r} has no formula, and so no columns.")
        design = design.further[parameter]
    encoding, used = design.encoding, design.layout.used
    if new is None:
        table, block = design.whole("design_matrix()")
        return pd.DataFrame(block.X[:, used], table.index, design.columns[used], copy=True)
    table = Source.of(design).doubt_rows(encoding.read(new, encoding.formula.predictors))
    complete = table.complete(table.columns)
    X = np.full((len(table), len(design.columns)), np.nan)
    X[complete] = encoding.matrix(table.keep(complete))
    return pd.DataFrame(X[:, used], table.index, design.columns[used])
