"""A model of any family, and every way to fit it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from types import ModuleType
from typing import TYPE_CHECKING, Any, Self, TypeVar

import pandas as pd

from probreg import progress as bars
from probreg.design.build import build_design
from probreg.design.design import Design
from probreg.design.from_arrays import design_from_arrays
from probreg.errors import warn
from probreg.generative.defaults import check_priors
from probreg.generative.family import Family, choose_family
from probreg.generative.priors import Priors
from probreg.methods import classical
from probreg.methods.matrix import design_matrix
from probreg.methods.problem import Problem
from probreg.methods.settings import Sampling
from probreg.reporting.text import printable
from probreg.results.answer import Answer
from probreg.results.comparison import Comparison
from probreg.results.estimate import Estimate
from probreg.results.posterior import Posterior
from probreg.results.source import Source
from probreg.seeds import settle_seed
from probreg.threads import serial_blas

if TYPE_CHECKING:
    import pymc

    from probreg.compat.arviz import InferenceData

AnyAnswer = TypeVar("AnyAnswer", bound=Answer)


def _bayesian() -> ModuleType:
    """Imported on first use, since it brings PyMC."""
    from probreg.methods import bayesian

    return bayesian


class Model:
    """A regression of any family. `LinearModel` and `LogisticModel` are its two commonest cases.

    Parameters
    ----------
    formula : str
        Such as ``"claims ~ age + C(zone)"``.
    data : table
        A pandas, polars, Arrow or Dask table, or a dict of columns.
    family : str or Family, default "linear"
        One of linear, logistic, probit, cloglog, poisson, negative_binomial, gamma, student,
        ordinal and multinomial; or your own. An option that it has no use for is an error.
    priors : Priors, optional
        By default weakly informative, and scaled by the data.
    offset : str, optional
        A column to add to the linear predictor.
    frequencies : str, optional
        A column of whole numbers: each row stands for that many identical rows.
    precisions : str, optional
        A column of weights: a row's noise has the scale ``sigma / sqrt(precision)``.
    trials, event : optional
        As for `LogisticModel`.
    exposure : str, optional
        For counts, a column of time or size at risk. Its log is added to the linear predictor.
    levels : list, optional
        The response's labels: from lowest to highest if ordinal, the baseline first if multinomial.
    missing : {"drop", "raise"}
        What to do about incomplete rows. Dropped ones are warned of, and shown with every fit.

    Examples
    --------
    >>> visits = {"count": [2, 4, 9], "weeks": [1, 1, 3]}
    >>> rate = Model("count ~ 1", visits, family="poisson", exposure="weeks").irls()
    >>> round(float(rate.summary(exponentiate=True).estimate.iloc[0]), 6)
    3.0
    """

    def __init__(
        self,
        formula: str,
        data: Any,
        family: str | Family = "linear",
        *,
        priors: Priors | None = None,
        offset: str | None = None,
        frequencies: str | None = None,
        precisions: str | None = None,
        trials: str | None = None,
        event: Any = None,
        exposure: str | None = None,
        levels: Sequence[Any] | None = None,
        missing: str = "drop",
    ) -> None:
        columns = {
            "offset": offset,
            "frequencies": frequencies,
            "precisions": precisions,
            "trials": trials,
            "exposure": exposure,
        }
        design = build_design(choose_family(family), formula, data, columns, event, levels, missing)
        self._adopt(design, priors)

    @classmethod
    def from_arrays(
        cls,
        X: Any,
        y: Any,
        family: str | Family = "linear",
        *,
        intercept: bool = True,
        priors: Priors | None = None,
        offset: Any = None,
        frequencies: Any = None,
        precisions: Any = None,
        trials: Any = None,
        event: Any = None,
        exposure: Any = None,
        levels: Sequence[Any] | None = None,
        missing: str = "drop",
    ) -> Self:
        """Build the model from arrays, matched by position.

        Parameters
        ----------
        X, y, intercept
            As for `LinearModel.from_arrays`.
        family, priors, offset, frequencies, precisions, trials, event, exposure, levels, missing
            As for the class, with arrays in place of column names. New rows give those in
            columns named after the option.

        Returns
        -------
        Model
        """
        arrays = {
            "offset": offset,
            "frequencies": frequencies,
            "precisions": precisions,
            "trials": trials,
            "exposure": exposure,
        }
        design = design_from_arrays(
            choose_family(family),
            X,
            y,
            intercept,
            arrays,
            event=event,
            levels=levels,
            missing=missing,
        )
        model = cls.__new__(cls)
        model._adopt(design, priors)
        return model

    def _adopt(self, design: Design, priors: Priors | None) -> None:
        self._problem = Problem(design, check_priors(priors, design))
        for note in design.notes:
            warn(note)

    def _run(self, method: Callable[..., AnyAnswer], *arguments: Any) -> AnyAnswer:
        with serial_blas():
            answer = method(self._problem, *arguments)
        for note in answer.notes:
            warn(note)
        return answer

    def __repr__(self) -> str:
        source = Source.of(self._problem.design)
        return "\n".join(map(printable, [source.title, *source.facts, *source.notes]))

    @property
    def priors(self) -> Priors:
        """The priors in force, in the data's units. They can be passed to another model."""
        return replace(self._problem.priors)

    @property
    def terms(self) -> list[str]:
        """The names of the coefficients, in the order of the design's columns."""
        return list(self._problem.design.encoding.names)

    def design_matrix(self, new: Any = None) -> pd.DataFrame:
        """Give the design columns that have coefficients, as ``X`` of `to_pymc` holds them.

        Parameters
        ----------
        new : table, optional
            Rows to encode as the training rows were; by default the training rows that were used.

        Returns
        -------
        DataFrame
            With the rows' index. An incomplete new row gives NaN.
        """
        return design_matrix(self._problem.design, new)

    def ols(self, cov: str = "classical") -> Estimate:
        """Fit a linear model by least squares, through QR and without PyMC.

        Parameters
        ----------
        cov : {"classical", "HC3"}
            ``"HC3"`` gives sandwich standard errors, which allow unequal variances.

        Returns
        -------
        Estimate

        Raises
        ------
        CollinearityError
            If some terms are a combination of others.
        """
        return Estimate(self._run(classical.ols, cov))

    def irls(self, cov: str = "classical") -> Estimate:
        """Fit by iteratively reweighted least squares, without PyMC.

        It is the classical fit of every built-in family but the linear, with R's standard errors.

        Parameters
        ----------
        cov : {"classical", "HC3"}
            ``"HC3"`` gives sandwich standard errors, which allow a misspecified model.

        Returns
        -------
        Estimate

        Raises
        ------
        CollinearityError, SeparationError, ConvergenceError
            If the maximum is not unique, or not finite.
        """
        return Estimate(self._run(classical.irls, cov))

    def firth(self) -> Estimate:
        """Fit a logistic model by Firth's penalised likelihood, which stays finite under separation.

        Returns
        -------
        Estimate
            With penalised profile intervals and likelihood-ratio p-values. The intervals of its
            predictions and effects are Wald's, and poor under separation: use `sample` for those.

        References
        ----------
        Firth (1993), Biometrika 80; Heinze and Schemper (2002), Statistics in Medicine 21.
        """
        return Estimate(self._run(classical.firth_estimate))

    def mle(self) -> Estimate:
        """Maximise the PyMC model's likelihood, by ``pm.find_MAP`` with flat priors.

        It is the joint maximum of all parameters, with errors from the observed information.
        In a linear model sigma is sqrt(RSS / n), and intervals are normal, not Student-t.

        Returns
        -------
        Estimate

        Raises
        ------
        CollinearityError, SeparationError, ConvergenceError
            If there is no unique, finite maximum.
        """
        return Estimate(self._run(_bayesian().mle))

    def map(self) -> Estimate:
        """Find the posterior's mode by ``pm.find_MAP``; standard errors come from its curvature.

        It warns of collinearity and separation, and goes on if the priors give a mode.

        Returns
        -------
        Estimate
        """
        return Estimate(self._run(_bayesian().map_estimate))

    def gradient_descent(
        self, step: float | None = None, max_iter: int = 10_000, standardize: bool = True
    ) -> Estimate:
        """Minimise the cost by gradient descent from zero.

        The linear cost is the sum of squared errors over 2N, and every other is minus the
        mean log-likelihood. On failure it warns, ``converged`` is False, and there are no
        standard errors.

        Parameters
        ----------
        step : float, optional
            The learning rate. The default, one over a bound on the curvature, never overshoots.
            A family without such a bound starts at the null model, and halves it as needed.
        max_iter : int, default 10000
            The most steps to take.
        standardize : bool, default True
            Descend on centred, scaled columns. Coefficients are in the data's units either way.

        Returns
        -------
        Estimate
            Its ``history`` has every step.
        """
        return Estimate(self._run(classical.gradient_descent, step, max_iter, standardize))

    def sample(
        self,
        draws: int = 1000,
        chains: int = 4,
        seed: Any = None,
        sampler: str = "auto",
        progress: bool | None = None,
    ) -> Posterior:
        """Draw from the posterior by exact MCMC.

        It warns of divergences, a high R-hat or a low effective sample size.

        Parameters
        ----------
        draws : int, default 1000
            Draws kept from each chain.
        chains : int, default 4
            Independent chains.
        seed : int, optional
            The same seed gives the same draws, on any number of threads.
        sampler : {"auto", "nuts"}
            ``"auto"`` runs an independence sampler where a pilot shows that it suits the
            posterior, and NUTS elsewhere.
        progress : bool, optional
            Show a progress bar. By default one shows in a terminal or a notebook.

        Returns
        -------
        Posterior
        """
        settings = Sampling.checked(draws, chains, seed, sampler, self._problem.design.layout.size)
        with bars.wanted(progress):
            return Posterior(self._run(_bayesian().sample, settings))

    def compare(
        self,
        draws: int = 1000,
        chains: int = 4,
        seed: Any = None,
        sampler: str = "auto",
        progress: bool | None = None,
    ) -> Comparison:
        """Set the classical fit, the MLE, the MAP and the posterior side by side.

        A method with no answer is left out, and a finding says why. Under separation Firth's
        estimate is added. It raises only if nothing remains.

        Parameters
        ----------
        draws, chains, seed, sampler, progress
            As for `sample`.

        Returns
        -------
        Comparison
        """
        settings = Sampling.checked(draws, chains, seed, sampler, self._problem.design.layout.size)
        from probreg.methods.comparison import compare

        with bars.wanted(progress), serial_blas():
            compared = compare(self._problem, settings)
        for note in dict.fromkeys(n for answer in compared.answers.values() for n in answer.notes):
            warn(note)
        return Comparison(compared)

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
        return _bayesian().sample_prior(self._problem, draws, settle_seed(seed))

    def to_pymc(self) -> "pymc.Model":
        """Build the model as a plain ``pm.Model`` on all the rows, to sample, draw or extend.

        Returns
        -------
        pymc.Model
            A fresh one. ``coef`` (over ``term``) and the other parameters are as in a fit, ``eta``
            is the linear predictor, and ``y`` is observed. ``X`` and any offset, exposure,
            precisions or trials are ``pm.Data``. The free ``theta_*`` hold the coefficients by kind
            of prior, with the intercept taken where its prior applies.
        """
        return _bayesian().to_pymc(self._problem)

    def loglik(
        self, coef: Any, sigma: float | None = None, parameters: Mapping[str, float] | None = None
    ) -> float:
        """Give the log-likelihood at these parameters, with all constants.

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

        return loglik(self._problem.design, coef, sigma, parameters)

    def simulate(
        self,
        coef: Any,
        sigma: float | None = None,
        seed: Any = None,
        parameters: Mapping[str, float] | None = None,
    ) -> pd.Series:
        """Draw one new response for each row used, at these parameters.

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


def problem_of(model: Model) -> Problem:
    """For the package's own use: the design and the priors behind a model."""
    return model._problem
