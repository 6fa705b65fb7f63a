"""What a comparison shows of the group terms."""

from collections.abc import Iterator, Mapping

import numpy as np

from probreg.data.design.design import Design
from probreg.errors import listing
from probreg.inference import summaries
from probreg.inference.agreement import Finding
from probreg.inference.answer import Answer, PointAnswer
from probreg.inference.methods_compared import in_words
from probreg.methods.integrated import doubts
from probreg.methods.integrated.integration import LAPLACE
from probreg.rounding import number

_SOME_GROUPS = 10  # under which the prior on their sd shows in the posterior
_APART = 0.75  # posterior sds


def about_groups(design: Design, answers: Mapping[str, Answer]) -> list[Finding]:
    estimates = [answer for answer in answers.values() if isinstance(answer, PointAnswer)]
    posterior = answers.get("posterior")
    found = [*_edges(estimates, posterior), *_few(design), *_rough(estimates)]
    if posterior is not None and "mle" in answers:
        found += _held(answers["mle"], answers.get("map", posterior), posterior)
        said = {name for finding in found for name in finding.terms}
        found += _skewed(answers["mle"], posterior, said)
    return found


def _edges(estimates: list[PointAnswer], posterior: Answer | None) -> Iterator[Finding]:
    methods: dict[tuple[tuple[str, ...], str], list[str]] = {}
    for answer in estimates:
        values, layout = answer.wald.values, answer.layout
        edges = [tuple(names) for names in doubts.on_the_edge(layout, values) if names]
        for edge in zip(edges, doubts.at_the_edge(layout, values)):
            methods.setdefault(edge, []).append(answer.method)
    for (names, why), own in methods.items():
        message = f"For {in_words(own)}: {why}"
        if posterior is not None:
            lower, upper = summaries.parameters(posterior).loc[names[0], ["lower", "upper"]]
            message += (
                f" The posterior makes no such assumption, and has {names[0]!r} between "
                f"{number(lower)} and {number(upper)}."
            )
        yield Finding("boundary", names, message)


def _rough(estimates: list[PointAnswer]) -> Iterator[Finding]:
    methods: dict[str, list[str]] = {}
    for answer in estimates:
        for note in answer.notes:
            if note.startswith(LAPLACE):
                methods.setdefault(note, []).append(answer.method)
    if methods:
        message = " ".join(f"For {in_words(own)}: {note}" for note, own in methods.items())
        yield Finding("approximation", tuple(estimates[0].layout.groups.sds), message)


def _few(design: Design) -> Iterator[Finding]:
    for name, grouping in design.encoding.groupings.items():
        if len(grouping.levels) < _SOME_GROUPS:
            sds = [
                sd for term in design.layout.groups.terms if term.group == name for sd in term.sds
            ]
            yield Finding(
                "few_groups",
                tuple(sds),
                f"{name!r} has only {len(grouping.levels)} levels, which say little of "
                f"{listing(sds)}. The MLE and the MAP tend to understate that spread, and the "
                "posterior depends on its prior. Report the posterior, and check that prior.",
            )


def _held(mle: Answer, mode: Answer, posterior: Answer) -> Iterator[Finding]:
    """An sd's likelihood leans to the right, so only a prior puts both its mean and mode below."""
    sds = mle.layout.groups.sds
    peak, top, whole = (summaries.parameters(each).loc[sds] for each in (mle, mode, posterior))
    gap = (peak.estimate - whole.estimate) / whole.se
    if len(held := gap[(gap > _APART) & (top.estimate < peak.estimate - _APART / 2 * whole.se)]):
        yield Finding(
            "prior",
            tuple(held.index),
            f"The priors hold {listing(held.index)} below what the data alone say, by up to "
            f"{number(round(held.max(), 1))} posterior sds, so the coefficients' intervals may be too "
            "narrow. Check those priors, and centre any slope in a group term.",
        )


def _skewed(mle: Answer, posterior: Answer, said: set[str]) -> Iterator[Finding]:
    sds = [name for name in mle.layout.groups.sds if name not in said]
    peak, whole = (summaries.parameters(answer).loc[sds] for answer in (mle, posterior))
    gap = (whole.estimate - peak.estimate) / whole.se
    if len(apart := gap[np.abs(gap) > _APART]):
        why = "The MLE makes no allowance for the fitted coefficients, and an sd's posterior is skewed"
        if not mle.family.is_normal:
            why += "; Laplace's method can be off too"
        yield Finding(
            "skew",
            tuple(apart.index),
            f"The posterior mean of {listing(apart.index)} is up to {apart.abs().max():.2g} "
            f"standard errors from the MLE. {why}. Report the posterior.",
        )
