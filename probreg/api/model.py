"""A model of any family, and every way to fit it."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import pandas as pd

from probreg import progress as bars
from probreg.api.comparison import Comparison
from probreg.api.estimate import Estimate
from probreg.api.keywords import advises_on_keywords, takes_no_sandwich
from probreg.api.posterior import Posterior
from probreg.api.unfitted import Statement, bayesian
from probreg.bayes.default_priors import check_priors
from probreg.data.design.build import Request, build_design, checked_request
from probreg.data.design.from_arrays import request_from_arrays
from probreg.errors import OptionError, check_choice, warn
from probreg.inference.answer import AnyAnswer
from probreg.methods import classical
from probreg.methods.by_name import least_squares
from probreg.methods.problem import Problem
from probreg.methods.robust import Errors
from probreg.methods.settings import Sampling
from probreg.missing.problem import imputed
from probreg.missing.settings import Impute
from probreg.model.choice import choose_family
from probreg.model.own_family import Family
from probreg.model.priors.stated import Priors
from probreg.model.wrappers.choice import wrap
from probreg.seeds import settle_seed
from probreg.threads import serial_blas


class Model(Statement):
    """A regression of any family. `LinearModel` and `LogisticModel` are its two commonest cases.

    Parameters
    ----------
    formula : str
        Such as ``"claims ~ age + C(zone)"``. Group terms are written as in lme4: ``(1 + x | g)``.
        Another parameter's formula follows a semicolon: ``"y ~ x; sigma ~ g"``.
    data : table
        A pandas, polars, Arrow or Dask table, or a dict of columns.
    family : str or Family, default "linear"
        One of linear, logistic, probit, cloglog, poisson, negative_binomial, gamma, lognormal,
        weibull, beta, beta_binomial, student, ordinal and multinomial; or your own.
        An option that it has no use for is an error.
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
    zeros : {"inflated", "hurdle"}, optional
        A chance ``zero`` of a zero: on top of a count's own, or in their place. A gamma or lognormal
        amount takes a hurdle too.
    observed : str, optional
        A column that is 0 or False where the response is only a lower bound, as for a censored time.
    floor, ceiling : float or str, optional
        A limit, or a column of limits, on the scale of the formula's response. A value at one is
        censored.
    errors : str, optional
        A column of known standard errors, as in a meta-analysis. Sigma is then the sd between the
        rows' true values, and the classical fit is `reml`.
    missing : {"drop", "raise", "impute"} or Impute
        What to do about incomplete rows. Dropped ones are warned of, and shown with every fit.
        ``"impute"`` is ``Impute(seed=0)``: it keeps them, and every method gives a pooled fit.

    Examples
    --------
    >>> visits = {"count": [2, 4, 9], "weeks": [1, 1, 3]}
    >>> rate = Model("count ~ 1", visits, family="poisson", exposure="weeks").irls()
    >>> round(float(rate.summary(exponentiate=True).estimate.iloc[0]), 6)
    3.0
    """

    @advises_on_keywords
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
        zeros: str | None = None,
        observed: str | None = None,
        floor: float | str | None = None,
        ceiling: float | str | None = None,
        errors: str | None = None,
        missing: str | Impute = "drop",
    ) -> None:
        columns = {
            "offset": offset,
            "frequencies": frequencies,
            "precisions": precisions,
            "trials": trials,
            "exposure": exposure,
            "zeros": zeros,
            "observed": observed,
            "floor": floor,
            "ceiling": ceiling,
            "errors": errors,
        }
        likelihood, columns = wrap(choose_family(family), columns)
        self._adopt(
            checked_request(likelihood, formula, data, columns, event, levels), priors, missing
        )

    @classmethod
    @advises_on_keywords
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
        zeros: str | None = None,
        observed: Any = None,
        floor: Any = None,
        ceiling: Any = None,
        errors: Any = None,
        missing: str | Impute = "drop",
    ) -> Self:
        """Build the model from arrays, matched by position.

        Parameters
        ----------
        X, y, intercept
            As for `LinearModel.from_arrays`.
        family, priors, offset, frequencies, precisions, trials, event, exposure, levels, missing
            As for the class, with arrays in place of column names. New rows give those in
            columns named after the option.
        zeros, observed, floor, ceiling, errors
            Likewise.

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
            "zeros": zeros,
            "observed": observed,
            "floor": floor,
            "ceiling": ceiling,
            "errors": errors,
        }
        request = request_from_arrays(
            choose_family(family),
            X,
            y,
            intercept,
            arrays,
            event=event,
            levels=levels,
        )
        model = cls.__new__(cls)
        model._adopt(request, priors, missing)
        return model

    def _adopt(self, request: Request, priors: Priors | None, missing: str | Impute) -> None:
        if isinstance(missing, int | type):
            raise OptionError(
                f"missing={missing!r} is no choice. To impute, write pr.Impute(m=20)."
            )
        if not isinstance(missing, Impute):
            check_choice("missing", missing, ("drop", "raise", "impute"))
        if isinstance(missing, Impute) or missing == "impute":
            with serial_blas():
                settings = missing if isinstance(missing, Impute) else Impute(seed=0)
                self._problem = imputed(request, priors, settings)
        else:
            design = build_design(request, missing)
            self._problem = Problem(design, check_priors(priors, design))
        for note in self._problem.design.notes:
            warn(note)

    def _run(self, method: Callable[..., AnyAnswer], *arguments: Any) -> AnyAnswer:
        with serial_blas():
            answer = self._problem.solve(method, *arguments)
        for note in answer.notes:
            warn(note)
        return answer

    def ols(
        self,
        cov: str | None = None,
        *,
        cluster: str | Sequence[str] | None = None,
        lags: int | None = None,
        weights: str | None = None,
    ) -> Estimate:
        """Fit a linear model by least squares, through QR and without PyMC.

        Parameters
        ----------
        cov : {"classical", "HC0", "HC1", "HC2", "HC3", "HAC"}, optional
            The HC sandwiches allow unequal variances, and HAC (Newey-West) rows that are
            correlated in the table's order. The default is classical, or HC1 with `cluster` or
            `weights`.
        cluster : str or list of two, optional
            Columns within whose values rows may be correlated. In a linear model the t then has
            one degree of freedom fewer than there are clusters.
        lags : int, optional
            For HAC, how many rows apart correlations reach.
        weights : str, optional
            A column of sampling weights, as from a survey or inverse probabilities. Averages
            count them too.

        Returns
        -------
        Estimate

        Raises
        ------
        CollinearityError
            If some terms are a combination of others.
        """
        return Estimate(
            self._run(least_squares, "ols", Errors.checked(cov, cluster, lags, weights))
        )

    def irls(
        self,
        cov: str | None = None,
        *,
        cluster: str | Sequence[str] | None = None,
        lags: int | None = None,
        weights: str | None = None,
    ) -> Estimate:
        """Fit by iteratively reweighted least squares, without PyMC.

        It is the classical fit of every built-in family but the linear, with R's standard errors.

        Parameters
        ----------
        cov, cluster, lags, weights : optional
            As for `ols`. Sandwich errors hold if only the model's mean is right.

        Returns
        -------
        Estimate

        Raises
        ------
        CollinearityError, SeparationError, ConvergenceError
            If the maximum is not unique, or not finite.
        """
        return Estimate(
            self._run(least_squares, "irls", Errors.checked(cov, cluster, lags, weights))
        )

    @takes_no_sandwich
    def reml(self) -> Estimate:
        """Fit a linear model with group terms or known errors by restricted maximum likelihood.

        Unlike the MLE, it allows for the fitted coefficients when it estimates the variances.

        Returns
        -------
        Estimate
            Its tests and intervals have Satterthwaite's degrees of freedom, which `Fit.summary`
            gives as ``df``. Its ``loglik`` is the restricted one.
        """
        return Estimate(self._run(classical.reml))

    @takes_no_sandwich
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

    @takes_no_sandwich
    def mle(self, quadrature: int | None = None) -> Estimate:
        """Maximise the PyMC model's likelihood, by ``pm.find_MAP`` with flat priors.

        It is the joint maximum of all parameters, with errors from the observed information.
        In a linear model sigma is sqrt(RSS / n), and intervals are normal, not Student-t.

        Group effects are integrated out: exactly in a linear model, and else by Laplace's method.

        Parameters
        ----------
        quadrature : int, optional
            Integrate by adaptive quadrature at this many nodes, such as 25. It is for one group
            term with one effect a level.

        Returns
        -------
        Estimate

        Raises
        ------
        CollinearityError, SeparationError, ConvergenceError
            If there is no unique, finite maximum.
        """
        return Estimate(self._run(bayesian().mle, quadrature))

    @takes_no_sandwich
    def map(self) -> Estimate:
        """Find the posterior's mode by ``pm.find_MAP``; standard errors come from its curvature.

        It warns of collinearity and separation, and goes on if the priors give a mode.

        Returns
        -------
        Estimate
        """
        return Estimate(self._run(bayesian().map_estimate))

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

    @takes_no_sandwich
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
            posterior, the group sampler for a built-in family with group terms or curves, and NUTS
            elsewhere.
        progress : bool, optional
            Show a progress bar. By default one shows in a terminal or a notebook.

        Returns
        -------
        Posterior
        """
        settings = Sampling.checked(draws, chains, seed, sampler, self._problem.design.layout.size)
        with bars.wanted(progress):
            return Posterior(self._run(bayesian().sample, settings))

    @takes_no_sandwich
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
        for note in compared.notes.values():
            warn(note)
        return Comparison(compared)

    def subgroups(
        self,
        variable: str,
        by: str | list[str],
        method: str | None = None,
        scale: str = "difference",
        *,
        level: float = 0.95,
        cov: str | None = None,
        cluster: str | Sequence[str] | None = None,
        weights: str | None = None,
        seed: Any = None,
    ) -> pd.DataFrame:
        """Give a variable's effect within subgroups, and test whether it differs between them.

        The model is fitted again for each of `by` in turn, with that column and its product with
        the variable. `forest` draws the result, and `table` sets it out.

        Parameters
        ----------
        variable : str
            A column of the model, such as a trial's arm.
        by : str or list of str
            Columns of the table, with labels or few values.
        method : {"ols", "irls", "reml", "firth", "mle", "map", "posterior"}, optional
            By default the classical fit, or the MLE if there is none.
        scale, level
            As for `Fit.effects`.
        cov, cluster, weights : optional
            As for `ols`.
        seed : int, optional
            For a posterior's draws.

        Returns
        -------
        DataFrame
            By column and subgroup: ``n``, the columns of `Fit.effects`, and ``p_interaction``,
            which is `anova`'s test of the product, from the data alone under every method. An
            effect that has no estimate is NaN, with a warning.
        """
        from probreg.methods.subgroups import Request, subgroups

        request = Request(
            variable=variable,
            method=method,
            scale=scale,
            level=level,
            errors=Errors.checked(cov, cluster, None, weights),
            seed=settle_seed(seed),
        )
        with serial_blas():
            return subgroups(self._problem, by, request)

    def cross_validate(
        self,
        folds: int | None = None,
        method: str | None = None,
        seed: Any = None,
        *,
        by: str | None = None,
    ) -> pd.DataFrame:
        """Score each row by a fit to the other folds.

        Each fold learns its own transforms and default priors. Classes are spread evenly over
        the folds, and so are the observations of a row with a frequency.

        Parameters
        ----------
        folds : int, optional
            By default 10, or as many as there are groups if they are fewer.
        method : {"ols", "irls", "reml", "firth", "mle", "map", "posterior"}, optional
            By default the classical fit; the posterior if you gave priors, or there is none.
        seed : int, optional
            For the folds, and any draws.
        by : str, optional
            A column whose groups are held out whole, to score predictions for new groups. The
            errors then allow for the groups too.

        Returns
        -------
        DataFrame
            ``estimate`` and ``se`` of each measure of `Fit.score`. The error is that of the rows
            that are scored, by a jackknife, and leaves out that of the fits.
        """
        from probreg.methods import validation

        self._problem.refuse_imputed(
            "cross_validate()",
            "the imputed values know the responses that are held out. Use missing='drop' for it.",
        )

        with serial_blas():
            return validation.cross_validate(self._problem, method, folds, settle_seed(seed), by)


def problem_of(model: Model) -> Problem:
    """For the package's own use: the design and the priors behind a model."""
    return model._problem
