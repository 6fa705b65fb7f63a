"""What a model says before it is fitted: its terms, priors, likelihood and simulations."""

from collections.abc import Mapping
from dataclasses import replace
from types import ModuleType
from typing import TYPE_CHECKING, Any

import pandas as pd

from probreg.methods.matrix import design_matrix
from probreg.methods.problem import Problem
from probreg.model.priors.stated import Priors
from probreg.seeds import settle_seed
from probreg.terminal import printable

if TYPE_CHECKING:
    import pymc
    from matplotlib.figure import Figure

    from probreg.compat.arviz import InferenceData

_ONE_TABLE = "it is of one table, and there are several. Build the model with missing='drop'."


def bayesian() -> ModuleType:
    """Imported on first use, since it brings PyMC."""
    from probreg.methods import bayesian as methods

    return methods


class Statement:
    _problem: Problem

    def __repr__(self) -> str:
        source = self._problem.source
        return "\n".join(map(printable, [source.title, *source.facts, *source.notes]))

    @property
    def priors(self) -> Priors:
        """The priors in force, in the data's units. They can be passed to another model."""
        return replace(self._problem.priors)

    @property
    def terms(self) -> list[str]:
        """The names of the coefficients, in the order of the design's columns."""
        return list(self._problem.design.encoding.names)

    def design_matrix(self, new: Any = None, *, parameter: str | None = None) -> pd.DataFrame:
        """Give the design columns that have coefficients, as ``X`` of `to_pymc` holds them.

        Parameters
        ----------
        new : table, optional
            Rows to encode as the training rows were; by default the training rows that were used.
        parameter : str, optional
            One with a formula, for its columns. `to_pymc` holds those of sigma as ``X_sigma``.

        Returns
        -------
        DataFrame
            With the rows' index. An incomplete new row gives NaN.
        """
        if new is None:
            self._problem.refuse_imputed("design_matrix()", _ONE_TABLE)
        return design_matrix(self._problem.design, new, parameter)

    def sample_prior(self, draws: int = 1000, seed: Any = None) -> "InferenceData":
        """Draw parameters from the priors, and a response for every row from each draw.

        Parameters
        ----------
        draws : int, default 1000
        seed : int, optional

        Returns
        -------
        arviz.InferenceData or xarray.DataTree
            ``coef`` and the other parameters in ``prior``; ``y`` in ``prior_predictive`` and
            ``observed_data``.
        """
        return bayesian().sample_prior(self._problem, draws, settle_seed(seed))

    def plot_prior(self, seed: Any = None) -> "Figure":
        """Draw what the priors alone predict, beside the data.

        For a number, that is simulated data sets; for events or levels, the rows' probabilities.

        Parameters
        ----------
        seed : int, optional

        Returns
        -------
        matplotlib.figure.Figure
        """
        from probreg.output.plots.predictive import from_priors

        return from_priors(self._problem.design, self._problem.priors, settle_seed(seed))

    def to_pymc(self) -> "pymc.Model":
        """Build the model as a plain ``pm.Model`` on all the rows, to sample, draw or extend.

        Returns
        -------
        pymc.Model
            A fresh one. ``coef`` (over ``term``) and the other parameters are as in a fit, ``eta``
            is the linear predictor, and ``y`` is observed. ``X`` and any offset, exposure,
            precisions or trials are ``pm.Data``. The free ``theta_*`` hold the coefficients by kind
            of prior, with the intercept taken where its prior applies.

        Notes
        -----
        For new rows, call ``pm.set_data({"X": model.design_matrix(new)})`` without ``coords``,
        adding any of those four under the option's name, as in ``"exposure": new["weeks"]``.
        """
        self._problem.refuse_imputed("to_pymc()", _ONE_TABLE)
        return bayesian().to_pymc(self._problem)

    def loglik(
        self, coef: Any, sigma: float | None = None, parameters: Mapping[str, float] | None = None
    ) -> float:
        """Give the log-likelihood at these parameters, with all constants.

        Group effects are integrated out, as for `Model.mle`.

        Parameters
        ----------
        coef : sequence, dict or Series
            In the order of `terms`, or by name.
        sigma : float, optional
            The scale of the noise, if the family has one.
        parameters : dict or Series, optional
            The family's other parameters, named as in `Fit.parameters`.

        Returns
        -------
        float
        """
        from probreg.methods.parameters import loglik

        self._problem.refuse_imputed("loglik()", _ONE_TABLE)
        return loglik(self._problem.design, coef, sigma, parameters)

    def simulate(
        self,
        coef: Any,
        sigma: float | None = None,
        seed: Any = None,
        parameters: Mapping[str, float] | None = None,
    ) -> pd.Series:
        """Draw one new response for each row used, at these parameters, with new group effects.

        Parameters
        ----------
        coef, sigma, parameters
            As for `loglik`.
        seed : int, optional

        Returns
        -------
        Series
            On the scale of the formula's response. In a logistic model 1 is the event; with
            trials, the values count successes.
        """
        from probreg.methods.parameters import simulate

        return simulate(self._problem.design, coef, sigma, parameters, seed)
