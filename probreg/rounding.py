"""Numbers as a journal prints them."""

import math

_MOST_DIGITS = 8  # significant ones, however narrow an interval is
_SMALLEST, _LARGEST = 1e-4, 1e9  # without an exponent
_MOST_FURTHER = 4  # decimals, to tell a number from the null
_STARS = {"***": 0.01, "**": 0.05, "*": 0.1}
STARS_LEGEND = ", ".join(f"{mark} p < {limit}" for mark, limit in reversed(_STARS.items())) + "."


def with_interval(
    estimate: float, lower: float, upper: float, is_ratio: bool, digits: int | None
) -> str:
    """Such as ``1.90 (1.30 to 2.78)``; the estimate alone if it has no interval."""
    return " ".join(filter(None, and_interval(estimate, lower, upper, is_ratio, digits)))


def and_interval(
    estimate: float, lower: float, upper: float, is_ratio: bool, digits: int | None
) -> tuple[str, str]:
    """The estimate, and its interval in brackets. What is missing is blank."""
    if math.isnan(estimate):
        return "", ""
    numbers, width = (estimate, lower, upper), upper - lower
    if digits is not None:
        texts = [f"{value:z,.{digits}f}" for value in numbers]
    else:
        # The ends of a ratio may be orders of magnitude apart, so each is sized by itself.
        largest = max((abs(value) for value in numbers if math.isfinite(value)), default=0.0)
        texts = [_rounded(value, value if is_ratio else largest, width) for value in numbers]
    if math.isnan(width):
        return texts[0], ""
    null = float(is_ratio)
    return texts[0], f"({_apart(texts[1], lower, null)} to {_apart(texts[2], upper, null)})"


def and_error(estimate: float, se: float, digits: int | None) -> tuple[str, str]:
    """The estimate, and its standard error in brackets, to the same decimal place."""
    if math.isnan(estimate):
        return "", ""
    if digits is not None:
        texts = [f"{value:z,.{digits}f}" for value in (estimate, se)]
    else:
        largest = max((abs(v) for v in (estimate, se) if math.isfinite(v)), default=0.0)
        texts = [_rounded(value, largest, se) for value in (estimate, se)]
    return texts[0], "" if math.isnan(se) else f"({_apart(texts[1], se, 0.0)})"


def _apart(text: str, value: float, null: float) -> str:
    """With more decimals, if rounding has hidden which side of the null the value is on."""
    if value == null or float(text.replace(",", "")) != null:
        return text
    decimals = len(text.partition(".")[2])
    for more in range(decimals + 1, decimals + _MOST_FURTHER + 1):
        if round(value, more) != null:
            return f"{value:.{more}f}"
    return f"{value:.{decimals}f}"  # which keeps a minus sign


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
    if 0.0495 <= p < 0.05:  # which would round to the other side of the usual threshold
        return f"{min(p, 0.0499):.4f}"
    return f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def stars(p: float) -> str:
    return next((mark for mark, limit in _STARS.items() if p < limit), "")


def of_column(value: object) -> str:
    """A value that a column takes. It may be a year or a code, so it has no commas."""
    if not isinstance(value, float):
        return str(value)
    return f"{value:z.0f}" if value.is_integer() and abs(value) < 1e15 else f"{value:.6g}"


def number(value: float, se: float | None = None) -> str:
    """A value to the third significant digit of its standard error, or to four of its own."""
    if not math.isfinite(value):
        return "-" if math.isnan(value) else str(value)
    if se is None or not 0 < se < math.inf:
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"
    place = math.floor(math.log10(se)) - 2
    finest = -14 if abs(value) >= 0.01 else -7  # an exponent would spare such a value no digits
    if place >= finest and max(abs(value), se) < 1e9:
        return f"{value:z,.{max(-place, 0)}f}"
    digits = math.floor(math.log10(abs(value))) - place if value else 0
    return f"{value:.{min(max(digits, 0), 14)}e}"
