"""The two models: what users meet first."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self, TypeVar

import pandas as pd

from probreg import limits
from probreg import progress as bars
from probreg.design.build import Design, build_design, design_from_arrays
from probreg.errors import OptionError, check_choice, check_whole, warn
from probreg.families import LINEAR, LOGISTIC
from probreg.generative.defaults import check_priors
from probreg.generative.priors import Priors
from probreg.methods import classical, parameters
from probreg.methods.problem import Problem
from probreg.reporting.text import printable
from probreg.results.comparison import Comparison
from probreg.results.estimate import Estimate
from probreg.results.fit import Fit
from probreg.results.posterior import Posterior
from probreg.results.source import Source
from probreg.seeds import settle_seed
from probreg.threads import serial_blas

AnyFit = TypeVar("AnyFit", bound=Fit)


def _bayesian() -> Any:
    """Imported on first use, since it brings PyMC."""
    from probreg.methods import bayesian

    return bayesian


class Model:
    """The members that `LinearModel` and `LogisticModel` share."""

    _problem: Problem

    def _adopt(self, design: Design, priors: Priors | None) -> Self:
        self._problem = Problem(design, check_priors(priors, design))
        for note in design.notes:
            warn(note)
        return self

    def _fit(self, method: Callable[..., AnyFit], *arguments: Any) -> AnyFit:
        with serial_blas():
            fit = method(self._problem, *arguments)
        for note in fit._notes:
            warn(note)
        return fit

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
        return list(self._problem.design.names)

    def mle(self) -> Estimate:
        """Maximise the PyMC model's likelihood, by ``pm.find_MAP`` with flat priors.

        In a linear model sigma is sqrt(RSS / n), and intervals are normal, not Student-t.

        Returns
        -------
        Estimate

        Raises
        ------
        CollinearityError, SeparationError, ConvergenceError
            If there is no unique, finite maximum.
        """
        return self._fit(_bayesian().mle)

    def map(self) -> Estimate:
        """Find the posterior's mode by ``pm.find_MAP``; standard errors come from its curvature.

        It warns of collinearity and separation, and goes on if the priors give a mode.

        Returns
        -------
        Estimate
        """
        return self._fit(_bayesian().map_estimate)

    def gradient_descent(
        self, step: float | None = None, max_iter: int = 10_000, standardize: bool = True
    ) -> Estimate:
        """Minimise the cost by gradient descent from zero.

        The linear cost is the sum of squared errors over 2N, and the logistic one is minus the
        mean log-likelihood. On failure it warns, ``converged`` is False, and there are no
        standard errors.

        Parameters
        ----------
        step : float, optional
            The learning rate. The default, one over a bound on the curvature, never overshoots.
        max_iter : int, default 10000
            The most steps to take.
        standardize : bool, default True
            Descend on centred, scaled columns. Coefficients are in the data's units either way.

        Returns
        -------
        Estimate
            Its ``history`` has every step.
        """
        return self._fit(classical.gradient_descent, step, max_iter, standardize)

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
        settings = self._sampling(draws, chains, seed, sampler)
        with bars.wanted(progress):
            return self._fit(_bayesian().sample, *settings)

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
        settings = self._sampling(draws, chains, seed, sampler)
        from probreg.methods.comparison import compare

        with bars.wanted(progress), serial_blas():
            comparison = compare(self._problem, settings)
        for note in dict.fromkeys(n for fit in comparison.fits.values() for n in fit._notes):
            warn(note)
        return comparison

    def _sampling(
        self, draws: int, chains: int, seed: Any, sampler: str
    ) -> tuple[int, int, int, str]:
        check_whole("draws", draws, 10, limits.DRAWS)
        check_whole("chains", chains, 1, limits.CHAINS)
        check_choice("sampler", sampler, ("auto", "nuts"))
        if int(draws) * int(chains) * (len(self.terms) + 1) > limits.DRAWN_VALUES:
            raise OptionError(
                f"{chains} chains of {draws:,} draws of {len(self.terms):,} coefficients is over "
                f"the limit of {limits.DRAWN_VALUES:,} values. Take fewer draws."
            )
        return int(draws), int(chains), settle_seed(seed), sampler

    def sample_prior(self, draws: int = 1000, seed: Any = None) -> Any:
        """Draw parameters from the priors, and a response for every row from each draw.

        Parameters
        ----------
        draws : int, default 1000
        seed : int, optional

        Returns
        -------
        arviz.InferenceData or xarray.DataTree
            ``coef`` and ``sigma`` in ``prior``; ``y`` in ``prior_predictive`` and
            ``observed_data``.
        """
        return _bayesian().sample_prior(self._problem, draws, settle_seed(seed))

    def to_pymc(self) -> Any:
        """Build the model as a plain ``pm.Model`` on all the rows, to sample, draw or extend.

        Returns
        -------
        pymc.Model
            A fresh one. ``coef`` (over ``term``) and ``sigma`` are as in a fit, and ``y`` is
            observed. The free ``theta_*`` hold the coefficients by kind of prior, with the
            intercept taken where its prior applies.
        """
        return _bayesian().to_pymc(self._problem)

    def loglik(self, coef: Any, sigma: float | None = None) -> float:
        """Give the log-likelihood at these parameters, with all constants.

        Parameters
        ----------
        coef : sequence, dict or Series
            In the order of `terms`, or by name.
        sigma : float
            The noise's standard deviation, for a linear model only.

        Returns
        -------
        float
        """
        return parameters.loglik(self._problem.design, coef, sigma)

    def simulate(self, coef: Any, sigma: float | None = None, seed: Any = None) -> pd.Series:
        """Draw one new response for each row used, at these parameters.

        Parameters
        ----------
        coef, sigma
            As for `loglik`.
        seed : int, optional

        Returns
        -------
        Series
            On the scale of the formula's response. In a logistic model 1 is the event; with
            trials, the values count successes.
        """
        return parameters.simulate(self._problem.design, coef, sigma, seed)


class LinearModel(Model):
    """Linear regression with Gaussian noise. See also `Model`.

    Parameters
    ----------
    formula : str
        Such as ``"price ~ size + log(age) + C(zone)"``.
    data : table
        A pandas, polars, Arrow or Dask table, or a dict of columns.
    priors : Priors, optional
        By default weakly informative, and scaled by the data.
    offset : str, optional
        A column to add to the linear predictor.
    frequencies : str, optional
        A column of whole numbers: each row stands for that many identical rows.
    precisions : str, optional
        A column of weights: a row's variance is ``sigma**2 / precision``.
    missing : {"drop", "raise"}
        What to do about incomplete rows. Dropped ones are warned of, and shown with every fit.

    Examples
    --------
    >>> model = LinearModel("y ~ x", {"x": [0, 1, 2, 3], "y": [1.1, 2.9, 5.1, 6.9]})
    >>> model.ols().coef.round(2).to_dict()
    {'Intercept': 1.06, 'x': 1.96}
    """

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        priors: Priors | None = None,
        offset: str | None = None,
        frequencies: str | None = None,
        precisions: str | None = None,
        missing: str = "drop",
    ) -> None:
        options = {"offset": offset, "frequencies": frequencies, "precisions": precisions}
        self._adopt(build_design(LINEAR, formula, data, options, missing=missing), priors)

    @classmethod
    def from_arrays(
        cls,
        X: Any,
        y: Any,
        *,
        intercept: bool = True,
        priors: Priors | None = None,
        offset: Any = None,
        frequencies: Any = None,
        precisions: Any = None,
        missing: str = "drop",
    ) -> Self:
        """Build the model from arrays, matched by position.

        Parameters
        ----------
        X : array or table
            Rows by predictors. An array's columns are named x0, x1, ...
        y : array
            The response.
        intercept : bool, default True
            Whether to add an intercept.
        priors, offset, frequencies, precisions, missing
            As for the class, with arrays in place of column names. New rows give those in
            columns named ``offset`` and ``precisions``.

        Returns
        -------
        LinearModel
        """
        arrays = {"offset": offset, "frequencies": frequencies, "precisions": precisions}
        design = design_from_arrays(LINEAR, X, y, intercept, arrays, missing=missing)
        return cls.__new__(cls)._adopt(design, priors)

    def ols(self, cov: str = "classical") -> Estimate:
        """Fit by least squares, through QR and without PyMC.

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
        return self._fit(classical.ols, cov)


class LogisticModel(Model):
    """Logistic regression, for two classes or for counts of successes. See also `Model`.

    Parameters
    ----------
    formula, data, priors, offset, frequencies, missing
        As for `LinearModel`.
    trials : str, optional
        A column of attempts; the response then counts successes.
    event : label, optional
        The label to model as 1. It is known without this for 0/1, booleans, yes/no and
        true/false, and required for other labels.

    Examples
    --------
    >>> coin = LogisticModel("heads ~ 1", {"heads": [1, 1, 1, 0, 0]})
    >>> round(float(coin.irls().predict().estimate[0]), 6)
    0.6
    """

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        priors: Priors | None = None,
        offset: str | None = None,
        frequencies: str | None = None,
        trials: str | None = None,
        event: Any = None,
        missing: str = "drop",
    ) -> None:
        options = {"offset": offset, "frequencies": frequencies, "trials": trials}
        self._adopt(build_design(LOGISTIC, formula, data, options, event, missing), priors)

    @classmethod
    def from_arrays(
        cls,
        X: Any,
        y: Any,
        *,
        intercept: bool = True,
        priors: Priors | None = None,
        offset: Any = None,
        frequencies: Any = None,
        trials: Any = None,
        event: Any = None,
        missing: str = "drop",
    ) -> Self:
        """Build the model from arrays, matched by position.

        Parameters
        ----------
        X, y, intercept
            As for `LinearModel.from_arrays`.
        priors, offset, frequencies, trials, event, missing
            As for the class, with arrays in place of column names. New rows give those in
            columns named ``offset`` and ``trials``.

        Returns
        -------
        LogisticModel
        """
        arrays = {"offset": offset, "frequencies": frequencies, "trials": trials}
        design = design_from_arrays(LOGISTIC, X, y, intercept, arrays, event=event, missing=missing)
        return cls.__new__(cls)._adopt(design, priors)

    def irls(self, cov: str = "classical") -> Estimate:
        """Fit by iteratively reweighted least squares, without PyMC.

        Parameters
        ----------
        cov : {"classical", "HC3"}
            ``"HC3"`` gives sandwich standard errors, which allow a misspecified model.

        Returns
        -------
        Estimate

        Raises
        ------
        CollinearityError, SeparationError
            If the maximum is not unique, or not finite.
        """
        return self._fit(classical.irls, cov)

    def firth(self) -> Estimate:
        """Fit by Firth's penalised likelihood, which stays finite under separation.

        Returns
        -------
        Estimate
            With penalised profile intervals and likelihood-ratio p-values. The intervals of its
            predictions and effects are Wald's, and poor under separation: use `sample` for those.

        References
        ----------
        Firth (1993), Biometrika 80; Heinze and Schemper (2002), Statistics in Medicine 21.
        """
        return self._fit(classical.firth_estimate)
