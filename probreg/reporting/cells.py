"""Numbers as a journal prints them."""

import math

_MOST_DIGITS = 8  # significant ones, however narrow an interval is
_SMALLEST, _LARGEST = 1e-4, 1e9  # without an exponent


def with_interval(
    estimate: float, lower: float, upper: float, is_ratio: bool, digits: int | None
) -> str:
    """Such as ``1.90 (1.30 to 2.78)``; the estimate alone if it has no interval."""
    numbers, width = (estimate, lower, upper), upper - lower
    if digits is not None:
        texts = [f"{value:z,.{digits}f}" for value in numbers]
    else:
        # The ends of a ratio may be orders of magnitude apart, so each is sized by itself.
        largest = max((abs(value) for value in numbers if math.isfinite(value)), default=0.0)
        texts = [_rounded(value, value if is_ratio else largest, width) for value in numbers]
    return texts[0] if math.isnan(width) else "{} ({} to {})".format(*texts)


def _rounded(value: float, size: float, width: float) -> str:
    """To three digits of a size from 1 up, or two of a smaller; and to two of the width."""
    if not math.isfinite(value) or size == 0:
        return f"{value:zg}"
    order = math.floor(math.log10(size))
    decimals = 2 - order if size >= 1 else 1 - order
    if 0 < width < math.inf:
        decimals = max(decimals, 1 - math.floor(math.log10(width)))
    decimals = min(decimals, _MOST_DIGITS - 1 - order)
    if not _SMALLEST <= size < _LARGEST:
        return f"{value:z.{max(decimals + order, 2)}e}"
    return f"{value:z,.{max(decimals, 0)}f}"


def sizes(estimate: float, lower: float, upper: float) -> list[str]:
    """The three without their signs, all to two digits of the interval's width."""
    width, numbers = upper - lower, [abs(estimate), abs(lower), abs(upper)]
    if _SMALLEST < width < _LARGEST:
        decimals = max(1 - math.floor(math.log10(width)), 0)
        return [f"{v:,.{decimals}f}" if round(v, decimals) else rough(v, 1) for v in numbers]
    return [rough(value, 3) for value in numbers]


def rough(value: float, digits: int = 2) -> str:
    """To so many significant digits, for a sentence; a whole number keeps all of its own."""
    if not _SMALLEST <= abs(value) < _LARGEST:
        return f"{value:z.{digits}g}"
    decimals = max(digits - 1 - math.floor(math.log10(abs(value))), 0)
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def rough_pair(one: float, other: float, unit: str = "", digits: int = 2) -> tuple[str, str]:
    """With as many digits as tell the two apart."""
    largest = max(abs(one), abs(other))
    if 0 < abs(one - other) < math.inf:
        digits = min(max(2 + int(math.log10(largest / abs(one - other))), digits), 12)
    return rough(one, digits) + unit, rough(other, digits) + unit


def p_value(p: float) -> str:
    if math.isnan(p):
        return ""
    if p < 0.001:
        return "<0.001"
    if p > 0.99:
        return ">0.99"
    return f"{p:.3f}" if p < 0.1 else f"{p:.2f}"
