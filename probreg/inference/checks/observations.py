"""Sandwich errors mend the coefficients' intervals, and leave an observation's to the family."""

from weakref import WeakKeyDictionary

from probreg.errors import warn
from probreg.inference.answer import Answer, PointAnswer
from probreg.inference.checks.run import check

_judged: WeakKeyDictionary[Answer, str | None] = WeakKeyDictionary()  # once for each fit


def doubt_observations(answer: Answer) -> str | None:
    """Warn if the intervals for an observation rest on a variance that the errors do not trust."""
    if answer not in _judged:
        _judged[answer] = _doubt(answer)
    if (doubt := _judged[answer]) is not None:
        warn(doubt)
    return doubt


def _doubt(answer: Answer) -> str | None:
    if not isinstance(answer, PointAnswer) or answer.errors is None:
        return None
    family, options = answer.family, answer.encoding.options
    if answer.kind.is_label:
        return None  # a label's probabilities fix its variance
    assumed = "the same variance in every row"
    if not family.is_location or "precisions" in options:
        assumed = f"the variance of the {family.name} family"
    lead = f"The intervals for an observation assume {assumed}, whatever the sandwich errors allow"
    if answer.source.design is None:
        return (
            f"{lead}. This fit was kept without its rows, so that cannot be checked; save it with "
            "data=True."
        )
    if (fault := check(answer).unmodelled) is None:
        return None
    return (
        f"{lead}, and {fault}. So do not rely on them; those for the mean still hold. For a model "
        "of the variance, see check() of the fit without a sandwich."
    )
