"""The head of a report: which sentences it has, in what order, and what it says in place of any."""

from dataclasses import dataclass, field, replace

from probreg.errors import ProbregError
from probreg.inference.answer import Answer, PointAnswer
from probreg.inference.checks.records import Checked
from probreg.inference.effects.cautions import frozen_message
from probreg.output.report import figures, sentences
from probreg.output.report.associations import association, product
from probreg.output.report.averages import Averages
from probreg.output.report.doubts import doubts_of, widening_of
from probreg.output.report.naming import joined
from probreg.output.report.sentences import Sentence
from probreg.output.report.subject import Subject
from probreg.output.report.wording import Words


@dataclass(frozen=True)
class Answers:
    sentences: list[Sentence] = field(default_factory=list)
    effects: dict[str, str] = field(default_factory=dict)  # each variable's plot, by its label
    unplotted: int = 0
    remarks: list[str] = field(default_factory=list)  # on variables that have no sentence
    adjustments: str = ""
    about: str = ""

    def followed_by(self, more: "Answers", parameter: str) -> "Answers":
        """With what is said of another parameter."""
        effects = {f"{name}, for {parameter}": image for name, image in more.effects.items()}
        return replace(
            self,
            sentences=self.sentences + more.sentences,
            effects=self.effects | effects,
            unplotted=self.unplotted + more.unplotted,
            remarks=list(dict.fromkeys(self.remarks + more.remarks)),
        )


def answers(answer: Answer, subject: Subject, checked: Checked, of_prior: set[str]) -> Answers:
    """`of_prior` are the parameters that the priors decide."""
    if not any(part.formula.terms for part in answer.encoding.parts.values()):
        return Answers(about="The model has no predictors. Its estimates are in the table.")
    if answer.source.usual_changes is None:
        return Answers(about="This fit was saved with too little to say what each variable does.")
    try:
        of_mean = Averages.of(answer)
        found = _answers(of_mean, subject, checked, of_prior)
        for each in answer.layout.parameters:
            if each.name in answer.layout.designs:
                more = _answers(of_mean.of_parameter(each), subject, checked, of_prior)
                found = found.followed_by(more, each.name)
        return found
    except ProbregError as error:  # a family without a mean, or a value that a term cannot take
        return Answers(about=f"The variables' effects cannot be worked out. {error}")


def _answers(averages: Averages, subject: Subject, checked: Checked, of_prior: set[str]) -> Answers:
    answer, naming = averages.answer, subject.naming
    spoken, adjustments = subject.variables(answer, averages.sources)
    tied = [name for name in spoken if _is_tied(averages, name)]
    widenings = {name: widening_of(averages, checked, name) for name in spoken}
    found = {
        name: Words(averages, naming, association(averages, name, widenings[name]))
        for name in spoken
        if name not in tied and len(averages.usual[name]) > 1
    }
    blank = [words for words in found.values() if not words.found.main.estimate.has_interval]
    remarks = [*map(_without_interval, blank)]
    if tied:
        remarks.insert(0, _of_tied(answer, subject, tied))

    said = {
        name: sentences.of_variable(
            words, doubts_of(averages, checked, of_prior, name), widenings[name]
        )
        for name, words in found.items()
        if words.found.main.estimate.has_interval
    }
    order = list(said)
    if not subject.focus:
        order.sort(key=lambda n: (said[n].standing, -abs(found[n].found.largest.estimate.value)))

    of_products = []
    for names in subject.focus:
        if len(names) == 2 and {*names} <= {*found} and len(averages.places_of(*names)):
            words = found[names[0]]
            gap = product(averages, words.found, names[1])
            if gap.contrast.estimate.has_interval:
                doubts = doubts_of(averages, checked, of_prior, *names)
                widening = widening_of(averages, checked, *names)
                of_products.append(sentences.of_product(words, gap, doubts, widening))

    effects = figures.of_effects(averages, naming, [found[name].found for name in order])
    return Answers(
        sentences=[*of_products, *(said[name] for name in order)],
        effects=effects,
        unplotted=max(len(order) - figures.MOST_EFFECTS, 0),
        remarks=remarks,
        adjustments=joined([*map(naming.column, adjustments), *_absorbed(answer, subject)]),
        about=" ".join(filter(None, [averages.note, _doubt(answer), _too_narrow(widenings)])),
    )


def _absorbed(answer: Answer, subject: Subject) -> list[str]:
    return [
        f"each {subject.naming.grouping(':'.join(by))}" for by in answer.encoding.formula.absorbed
    ]


def _is_tied(averages: Averages, name: str) -> bool:
    """Whether a column cannot move alone. A product of indicators is a policy's own switch."""
    derived = averages.answer.source.derived_columns
    if name in derived:
        return not averages.is_factor(name)
    return any(name in each.sources for each in derived.values())


def _of_tied(answer: Answer, subject: Subject, tied: list[str]) -> str:
    names = joined(map(subject.naming.column, tied))
    return f"There is no sentence for {names}. {frozen_message(answer, tied) or ''}"


def _without_interval(words: Words) -> str:
    return (
        f"Nothing can be concluded about {words.name}, since this fit cannot estimate the "
        f"uncertainty of its association with {words.outcome()}."
    )


def _too_narrow(widenings: dict[str, float]) -> str:
    if max(widenings.values(), default=1) <= 1:
        return ""
    return "These intervals do not allow for the overdispersion below, but the headlines do."


def _doubt(answer: Answer) -> str:
    if isinstance(answer, PointAnswer) and answer.wald_is_poor:
        return f"{answer.wald_is_poor}, so these intervals are not reliable. Use the table's."
    return ""
