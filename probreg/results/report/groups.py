"""What a report says of each grouping."""

from probreg.errors import OptionError
from probreg.results import multilevel
from probreg.results.answer import Answer
from probreg.results.report.averages import LEVEL
from probreg.results.report.sentences import Sentence


def sentences(answer: Answer) -> list[Sentence]:
    if not answer.layout.groups:
        return []
    try:
        shares = multilevel.variance_shares(answer, LEVEL)
    except OptionError:  # the family has no variance on eta's scale
        return []
    found, encoding = [], answer.encoding
    of = (
        encoding.response
        if answer.family.is_location
        else f"the tendency behind {encoding.response}"
    )
    if encoding.formula.terms:
        of += " that the other variables leave"
    for (name, grouping), (_, share) in zip(encoding.groupings.items(), shares.iterrows()):
        figures = f"they hold {share.estimate:.0%} of the variation in {of}"
        if share.notna().all():
            figures += f" (95% interval {share.lower:.0%} to {share.upper:.0%})"
        headline = f"Differences among the {len(grouping.levels):,} groups of {name}"
        found.append(Sentence(headline, figures, asides=[], is_clear=True))
    return found
