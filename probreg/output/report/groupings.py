"""What a report says of each grouping."""

from probreg.errors import DataError, OptionError
from probreg.inference import group_effects
from probreg.inference.answer import Answer
from probreg.output.report.averages import LEVEL
from probreg.output.report.sentences import Sentence, Standing
from probreg.output.report.subject import Subject

_LEAST = 0.001  # share that is given as a number


def sentences(answer: Answer, subject: Subject) -> dict[str, Sentence]:
    if not answer.layout.groups:
        return {}
    try:
        shares = group_effects.variance_shares(answer, LEVEL)
    except (OptionError, DataError):  # no variance on eta's scale, or none that was saved
        return {}
    doubt = group_effects.doubt_shares(answer)
    found, encoding, naming = {}, answer.encoding, subject.naming
    of = naming.response if answer.family.is_location else f"the tendency behind {naming.response}"
    if encoding.formula.terms:
        of += " that the other variables leave"
    for name, grouping in encoding.groupings.items():
        if name in subject.hide:
            continue
        share = shares.iloc[list(encoding.groupings).index(name)]
        asides = ["This counts each group alike, whatever its size."]
        figures = f"they hold {_percent(share.estimate)} of the variation in {of}"
        if share.notna().all():
            lower, upper = _percent(share.lower), _percent(share.upper)
            figures += f" (95% interval {lower} to {upper})" if lower != upper else ""
        elif share.estimate == 0:
            figures = f"this estimate gives them none of the variation in {of}"
            asides = ["That does not show that they are alike: see the warning below."]
        headline = (
            f"Differences among the {len(grouping.levels):,} groups of {naming.grouping(name)}"
        )
        if doubt:
            found[name] = Sentence(headline, figures, [doubt], Standing.IN_DOUBT)
        else:
            found[name] = Sentence(headline, figures, asides, Standing.CLEAR)
    return found


def _percent(share: float) -> str:
    """Never rounded to nothing, or to the whole."""
    if share < _LEAST:
        return f"under {_LEAST:.1%}"
    if share > 1 - _LEAST:
        return f"over {1 - _LEAST:.1%}"
    return f"{share:.0%}" if 0.01 <= share <= 0.99 else f"{share:.1%}"
