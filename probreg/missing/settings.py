"""How to impute."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from probreg.errors import OptionError, check_whole
from probreg.seeds import settle_seed

_MOST_IMPUTATIONS = 1000


@dataclass(frozen=True)
class Impute:
    """Keep incomplete rows by multiple imputation: a value for ``missing=``.

    The table is completed `m` times, and every method then gives one pooled fit. It assumes that
    values are missing at random: that gaps depend only on what the model and `auxiliary` observe.

    Parameters
    ----------
    m : int, default 20
        The number of completions. A fit warns if it needs more.
    auxiliary : str or list of str, optional
        Further columns that predict the missing values, or where they are. They may have gaps too,
        and may be terms such as ``days(date)``.
    seed : int, optional
        To repeat the imputations. Without it one is drawn, and kept as `seed`.
    """

    m: int = 20
    auxiliary: Sequence[str] = ()
    seed: Any = None

    def __post_init__(self) -> None:
        check_whole("m", self.m, 2, _MOST_IMPUTATIONS)
        given: Any = () if self.auxiliary is None else self.auxiliary
        names = (
            tuple(given) if hasattr(given, "__iter__") and not isinstance(given, str) else (given,)
        )
        if not all(isinstance(name, str) for name in names):
            raise OptionError(f"auxiliary={given!r} must name columns, as in ['height', 'region'].")
        object.__setattr__(self, "m", int(self.m))
        object.__setattr__(self, "auxiliary", names)
        object.__setattr__(self, "seed", settle_seed(self.seed))
