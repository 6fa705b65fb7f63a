"""pandas 2.2 and pandas 3, and the versions of Arrow that come with them."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa


def arrow_text() -> Any:
    """The dtype of text that Arrow holds, with NaN for a gap: the default from pandas 3 on."""
    if pd.__version__.startswith("2.2."):
        return pd.StringDtype("pyarrow_numpy")
    return pd.StringDtype("pyarrow", na_value=np.nan)


def usual_text(text: pd.Series) -> pd.Series:
    """Text in the dtype that this pandas would choose."""
    return text.astype(pd.Series([""]).dtype)


def from_arrow(table: pa.Table, **options: Any) -> pd.DataFrame:
    """Convert a table. Arrow 19 refuses the unsigned codes that polars gives to categories."""
    for place, field in enumerate(table.schema):
        if pa.types.is_dictionary(field.type):
            signed = pa.dictionary(pa.int32(), field.type.value_type, field.type.ordered)
            table = table.set_column(place, field.name, table.column(place).cast(signed))
    return table.to_pandas(**options)
