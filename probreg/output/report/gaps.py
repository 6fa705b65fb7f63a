"""What a report says of imputed values."""

from dataclasses import dataclass

from probreg.inference import summaries
from probreg.inference.answer import Answer
from probreg.output.report.naming import joined
from probreg.output.report.subject import Subject
from probreg.rounding import number


@dataclass(frozen=True)
class Gaps:
    words: str
    shares: list[tuple[str, str, str]]  # each column's name, count and share
    complete_rows: int | None
    beside: list[tuple[str, str, str]]  # each coefficient's name, pooled and from complete rows


def section(answer: Answer, subject: Subject) -> Gaps | None:
    completions, naming, nobs = answer.source.completions, subject.naming, answer.source.nobs
    if completions is None:
        return None
    words = f"The table was completed {completions.count} times by another program."
    if completions.seed is not None:
        also = joined(map(naming.column, completions.auxiliary))
        words = (
            f"{completions.incomplete:,} of the {nobs:,} rows have gaps. They were filled "
            f"{completions.count} times, with plausible values drawn from the model's other columns"
            f"{f' and from {also}' if also else ''} (seed {completions.seed})."
        )
    shares = [
        (naming.column(name), f"{count:,}", f"{count / nobs:.1%}")
        for name, count in completions.gaps.items()
    ]
    if (case := completions.complete_case) is None:
        return Gaps(words, shares, None, [])
    pooled = summaries.summary(answer)
    beside = [
        (
            naming.parameters[str(name)],
            _cell([row.estimate, row.lower, row.upper], row.se),
            _cell(own, row.se),
        )
        for (name, row), own in zip(pooled.iterrows(), case.summary)
        if name not in subject.hidden_parameters
    ]
    return Gaps(words, shares, case.nobs, beside)


def _cell(numbers: list[float], se: float) -> str:
    return "{} ({} to {})".format(*(number(each, se) for each in numbers))
