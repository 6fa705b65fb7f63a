"""Rank models by leave-one-out cross-validation."""

from collections.abc import Mapping
from typing import cast

import numpy as np
import pandas as pd

from probreg.api.fit import answer_of
from probreg.api.posterior import Posterior
from probreg.errors import DataError, OptionError
from probreg.inference.answer import SampledAnswer
from probreg.inference.loo.pointwise import total_and_se
from probreg.inference.loo.scores import at_point_masses, leave_one_out, scored_rows


def compare_loo(posteriors: Mapping[str, Posterior]) -> pd.DataFrame:
    """Rank models of the same rows by leave-one-out cross-validation.

    A model of ``log(y)`` gets the Jacobian of the log, so it can be set beside a model of y.

    Parameters
    ----------
    posteriors : dict of str to Posterior
        Two or more, by name.

    Returns
    -------
    DataFrame
        ``elpd``, ``se``, ``elpd_diff``, ``se_diff`` and ``p_loo``, the best model first.
        ``elpd_diff`` is from the best, so never positive; within about two ``se_diff`` of zero,
        the data do not tell the models apart.

    Raises
    ------
    DataError
        Unless the models have the same rows and the same response, and all take it as
        discrete, as continuous, or as censored in the same rows.
    """
    given = list(posteriors.values()) if isinstance(posteriors, Mapping) else []
    if len(given) < 2 or not all(isinstance(posterior, Posterior) for posterior in given):
        raise OptionError("Give two or more results of sample(), as {'a': first, 'b': second}.")
    answers = {name: cast(SampledAnswer, answer_of(fit)) for name, fit in posteriors.items()}
    first, *others = answers
    for name in others:
        _check_comparable(f"{first!r} and {name!r}", answers[first], answers[name])
    p_loo = {name: leave_one_out(a, f"LOO of {name!r}").p_loo for name, a in answers.items()}
    frequency = scored_rows(answers[first]).rows.frequency.to_numpy()
    scores = {name: scored_rows(a).rows.in_y_units.to_numpy() for name, a in answers.items()}
    ranked = sorted(scores, key=lambda name: -(frequency @ scores[name]))
    table = [
        [
            *total_and_se(scores[name], frequency),
            *total_and_se(scores[name] - scores[ranked[0]], frequency),
            p_loo[name],
        ]
        for name in ranked
    ]
    columns = ["elpd", "se", "elpd_diff", "se_diff", "p_loo"]
    return pd.DataFrame(table, pd.Index(ranked, name="model"), columns)


def _check_comparable(both: str, one: SampledAnswer, other: SampledAnswer) -> None:
    if one.family.discrete != other.family.discrete:
        raise DataError(
            f"{both} are on different scales: one gives the probability of a discrete response, "
            "and the other the density of a continuous one. Compare their score() on held-out rows."
        )
    rows, other_rows = scored_rows(one).rows, scored_rows(other).rows
    if not rows.index.equals(other_rows.index):
        raise DataError(
            f"{both} were fitted to different rows ({len(rows):,} and {len(other_rows):,}). "
            "Drop incomplete rows first, and fit both to that one table."
        )
    same = np.allclose(rows.frequency, other_rows.frequency, rtol=1e-12, atol=0)
    if one.family.has_event and other.family.has_event:
        same = same and rows.trials.fillna(1).equals(other_rows.trials.fillna(1))
    if not (same and _same_responses(one, other)):
        raise DataError(
            f"{both} model different responses. LOO can compare only models of one column, or of "
            "its log, with the same event, trials and frequencies."
        )
    if (differ := at_point_masses(one) != at_point_masses(other)).any():
        raise DataError(
            f"{both} are on different scales: in {differ.sum():,} row(s), such as those at "
            f"{rows.y[differ].iloc[0]:g}, one gives a probability, as a censored or hurdle model "
            "does, and the other a density. Compare their score() on held-out rows."
        )


def _same_responses(*answers: SampledAnswer) -> bool:
    ys = [scored_rows(answer).rows.y.to_numpy() for answer in answers]
    if not any(answer.family.has_levels for answer in answers):
        return bool(np.allclose(ys[0], ys[1], rtol=1e-12, atol=0))
    # Two models may number the same levels differently.
    labels = [
        np.array(answer.family.levels, object)[y.astype(int)] if answer.family.has_levels else y
        for answer, y in zip(answers, ys)
    ]
    return bool(np.all(labels[0] == labels[1]))
