"""A fit with effects for levels that it has not seen, so that an average allows for them."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from probreg.arrays import Array
from probreg.data.columns.table import Table
from probreg.inference.answer import Answer, PointAnswer, SampledAnswer
from probreg.inference.uncertainty.wald import Wald
from probreg.numerics.effect_layout import Groups
from probreg.numerics.sparse.effects import EffectErrors, Modes
from probreg.seeds import steady_rng


def with_unseen_levels(answer: Answer, rows: Table) -> Answer:
    """Their effects come from the groups' population. Rows of one level share theirs."""
    encoding = answer.encoding
    more = {name: each.widened(rows) for name, each in encoding.own_groupings.items()}
    if answer.layout.absorbed or all(
        len(each.levels) == len(encoding.groupings[n].levels) for n, each in more.items()
    ):
        return answer
    encoding = replace(encoding, groupings=encoding.groupings | more)
    source, known = replace(answer.source, encoding=encoding), _known(answer, encoding.groups)
    if isinstance(answer, PointAnswer):
        modes = _modes(answer.wald, encoding.groups, known)
        wald = replace(answer.wald, layout=encoding.layout, modes=modes)
        return replace(answer, source=source, wald=wald)
    assert isinstance(answer, SampledAnswer) and answer.effects is not None
    variances = answer.chains[:, :: answer.effects.thinning, answer.layout.variances]
    standard = steady_rng(stream=12).standard_normal((*variances.shape[:2], len(known)))
    values = np.moveaxis(encoding.groups.scaled(encoding.groups.root(variances), standard), -1, 0)
    values[known] = answer.effects.values
    effects = replace(answer.effects, values=np.ascontiguousarray(values))
    return replace(answer, source=source, effects=effects)


def _known(answer: Answer, wider: Groups) -> Array:
    """Which of the wider layout's effects the fit has."""
    each = [
        np.arange(new.levels * new.width) < old.levels * old.width
        for old, new in zip(answer.layout.groups.terms, wider.terms)
    ]
    return np.concatenate(each)


def _modes(wald: Wald, wider: Groups, known: Array) -> Modes:
    placing, modes = sparse.eye_array(len(known), format="csc")[:, known], wald.modes
    # Any root serves, and this one exists at a perfect correlation too.
    covariance, roots = wider.covariance(wald.values[wald.layout.variances]), []
    for at in wider.placed:
        sizes, axes = np.linalg.eigh(covariance[at.columns, at.columns])
        roots.append(sparse.kron(sparse.eye_array(at.term.levels), axes * np.sqrt(abs(sizes))))
    prior = sparse.csc_array(sparse.block_diag(roots))[:, ~known]
    errors = EffectErrors(
        own=sparse.csr_array(sparse.hstack([placing @ modes.errors.own, prior])),
        link=sparse.csr_array(placing @ modes.errors.link),
        shared=modes.errors.shared,
    )
    return Modes(effects=placing @ modes.effects, errors=errors, drift=placing @ modes.drift)
