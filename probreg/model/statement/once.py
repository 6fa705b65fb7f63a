"""Build each graph once for the process."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from probreg.compat.collector import uncollected
from probreg.compat.pymc import pytensor, quietly

Built = TypeVar("Built")

_built: dict[Hashable, Any] = {}


def once(key: Hashable, build: Callable[[], Built]) -> Built:
    """In double precision, whatever PyTensor's own setting."""
    if key not in _built:
        with quietly(), uncollected(), pytensor.config.change_flags(floatX="float64"):
            if key not in _built:
                _built[key] = build()
    return _built[key]
