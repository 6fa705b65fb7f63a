"""The type of the plain arrays that the numerics work on."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
