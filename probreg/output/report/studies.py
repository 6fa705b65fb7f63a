"""What a report says of a meta-analysis: the average, and how far the studies differ."""

from probreg.inference import meta_analysis, summaries
from probreg.inference.answer import Answer, SampledAnswer
from probreg.output.report.averages import LEVEL, Estimate
from probreg.output.report.sentences import Sentence, Standing
from probreg.output.report.subject import Subject
from probreg.rounding import rough

_ENDS = ["estimate", "lower", "upper"]
_FEW_STUDIES = 10


def sentences(answer: Answer, subject: Subject) -> list[Sentence]:
    if (
        not meta_analysis.has_studies(answer)
        or answer.source.design is None
        or answer.layout.further
    ):
        return []
    spread, response = meta_analysis.heterogeneity(answer, LEVEL)[_ENDS], subject.naming.response
    left = " that the variables leave" if answer.encoding.formula.terms else ""
    figures = (
        f"their true values have an sd of {_with_interval(Estimate(*spread.loc['sigma']))}, which "
        + "is {:.0%} of the variation{left} (I\u00b2; {:.0%} to {:.0%})".format(
            *spread.loc["i_squared"], left=left
        )
    )
    asides = []
    if answer.source.nobs < _FEW_STUDIES and not isinstance(answer, SampledAnswer):
        asides.append(
            "With so few studies, prefer the posterior, which allows for that sd's doubt."
        )
    headline = f"Differences among the {answer.source.nobs:,} studies"
    found = [Sentence(headline, figures, asides, Standing.CLEAR)]
    if "new_study" not in spread.index:
        return found
    average = Estimate(*summaries.summary(answer, LEVEL)[_ENDS].iloc[0])
    side = {-1: "below zero", 0: "not clearly different from zero", 1: "above zero"}[average.sign()]
    new = Estimate(*spread.loc["new_study"])
    aside = f"A new study's true value may lie from {rough(new.lower, 3)} to {rough(new.upper, 3)}."
    standing = Standing.CLEAR if average.is_clear() else Standing.UNCLEAR
    headline = f"On average over the studies, {response} is {side}"
    return [Sentence(headline, f"it is {_with_interval(average)}", [aside], standing), *found]


def _with_interval(estimate: Estimate) -> str:
    return "{} (95% interval {} to {})".format(*(rough(each, 3) for each in estimate))
