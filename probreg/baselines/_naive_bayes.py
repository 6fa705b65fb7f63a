"""Gaussian naive Bayes, with variances shared between the classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from probreg.baselines._classifier import Classifier, design_for
from probreg.errors import DataError, OptionError, check_share, listing
from probreg.inference import by_rows
from probreg.inference.source import Source
from probreg.numerics.moments import Moments
from probreg.numerics.rows import Block


@dataclass(frozen=True, eq=False, repr=False)
class NaiveBayes(Classifier):
    """A classifier whose score is the log-odds by Bayes' rule. See also `Classifier`."""

    def predict(self, new: Any = None) -> pd.DataFrame:
        """Give the probability of the event for each row.

        Parameters
        ----------
        new : table, optional
            By default the training rows.

        Returns
        -------
        DataFrame
            ``estimate``, with the input's index. There are no intervals.
        """
        table, log_odds = self._scores(new)
        return pd.DataFrame({"estimate": expit(log_odds)}, table.index)

    def classify(self, new: Any = None, threshold: float = 0.5) -> pd.Series:
        """Give each row the event's label where its probability is above the threshold.

        Parameters
        ----------
        new : table, optional
            By default the training rows.
        threshold : float, default 0.5

        Returns
        -------
        Series
        """
        check_share("threshold", threshold)
        table, log_odds = self._scores(new)
        kind, chance = self._source.encoding.kind, expit(log_odds)
        return by_rows.labelled(kind, table, kind.classify(chance, threshold), chance)


def naive_bayes(model: Any) -> NaiveBayes:
    """Fit Gaussian naive Bayes, and express it as a logistic model's weights.

    Within each class every design column is taken to be an independent normal, with the class's
    own mean and a variance that the classes share (the maximum-likelihood one). The log-odds are
    then linear, with the weight ``(mean_1 - mean_0) / variance`` on each column.

    Parameters
    ----------
    model : LogisticModel
        With an intercept, and without an offset or priors.

    Returns
    -------
    NaiveBayes
    """
    design = design_for("naive_bayes", model)
    if not design.intercept:
        raise OptionError("naive_bayes needs an intercept for the class shares. Remove the '0 +'.")

    def by_class(block: Block) -> tuple[Moments, ...]:
        counts = block.frequency * (block.weight - block.y), block.frequency * block.y
        return tuple(Moments.of(block.X[count > 0, 1:], count[count > 0]) for count in counts)

    other, event = design.rows.reduce(by_class)
    variance = (other.squares + event.squares) / (other.count + event.count)
    if np.any(variance == 0):
        constant = [name for name, v in zip(design.columns[1:], variance) if v == 0]
        raise DataError(
            f"{listing(constant)} is constant within each class, so it has no normal distribution. "
            "Leave it out."
        )
    slopes = (event.mean - other.mean) / variance
    intercept = np.log(event.count / other.count) - slopes @ (event.mean + other.mean) / 2
    return NaiveBayes("naive_bayes", True, Source.of(design), np.append(intercept, slopes))
