"""Every error and warning that probreg raises."""

import difflib
import inspect
import warnings
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Any


class ProbregError(Exception):
    """Base class of probreg's errors."""


class DataError(ProbregError, ValueError):
    """A table or a file cannot be used as it is."""


class FormulaError(ProbregError, ValueError):
    """A formula is malformed, too large, or uses something that is not allowed."""


class UnknownColumnError(DataError, FormulaError):
    """The formula and the table disagree on a name; either may be the one to mend."""


class PriorError(ProbregError, ValueError):
    """A prior is invalid, names an unknown term, or leaves the posterior improper."""


class NoModeError(PriorError):
    """Under this prior the MAP means nothing, or has no standard errors."""


class OptionError(ProbregError, ValueError):
    """An argument has a value that the call cannot honour."""


class UntestableError(OptionError):
    """A covariance has too low a rank for a joint test."""


class NoMeanError(OptionError):
    """A user's family has no mean, and something needs it."""


class ConvergenceError(ProbregError):
    """A computation has no answer, or did not reach it."""


class SelfCheckError(ConvergenceError):
    """Two routes to one number disagree."""

    def __str__(self) -> str:
        return (
            f"{self.args[0]} This is a fault in probreg, so no answer is returned. Please report "
            "it; pm.sample on model.to_pymc() does not use the fast path."
        )


class ExactFitError(ConvergenceError):
    """A linear model leaves no residual, so sigma collapses to zero."""


class EdgeError(ConvergenceError):
    """The likelihood rises all the way to the edge of a parameter's range."""


class _TermsError(ProbregError, ValueError):
    def __init__(self, message: str, terms: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.terms = list(terms)


class CollinearityError(_TermsError):
    """Some terms are a linear combination of others.

    Attributes
    ----------
    terms : list of str
        The coefficients that the data cannot tell apart.
    """


class SeparationError(_TermsError):
    """Some terms predict the response perfectly, so the MLE is infinite.

    Attributes
    ----------
    terms : list of str
        The coefficients that separate the classes.
    """


class ProbregWarning(UserWarning):
    """Category of probreg's warnings."""


def warn(message: str) -> None:
    """Warn at the user's own line, however deep in the package the cause was found."""
    package, frame, level = Path(__file__).parent, inspect.currentframe(), 1
    while frame is not None and Path(frame.f_code.co_filename).is_relative_to(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, ProbregWarning, stacklevel=level)


def listing(items: Iterable[Any], most: int = 12) -> str:
    """Quote items for a message, and count those past `most`."""
    quoted = [repr(item) for item in items]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def check_choice(name: str, value: Any, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise OptionError(f"{name}={value!r} is not available. Choose from {listing(choices, 20)}.")


def check_share(name: str, value: Any) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise OptionError(f"{name}={value!r} must be a number between 0 and 1, such as 0.9.")


def check_whole(name: str, value: Any, least: int, most: int) -> None:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        raise OptionError(f"{name}={value!r} must be a whole number from {least:,} to {most:,}.")


def suggestion(name: str, known: Iterable[str]) -> str:
    folded = {other.strip().casefold(): other for other in known}
    close = difflib.get_close_matches(name.strip().casefold(), folded, n=1)
    return f" Did you mean {folded[close[0]]!r}?" if close else ""
