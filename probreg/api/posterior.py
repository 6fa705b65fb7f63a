"""A posterior: its draws, and how far they can be trusted."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from probreg.api.fit import Fit
from probreg.inference import appraisal, replication, summaries
from probreg.inference.answer import SampledAnswer
from probreg.inference.effects import tables
from probreg.inference.effects.populations import Over
from probreg.inference.loo.scores import Loo, leave_one_out
from probreg.inference.predictions import Asked
from probreg.output import arviz

if TYPE_CHECKING:
    from probreg.compat.arviz import InferenceData


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Fit):
    """Draws from the posterior, by MCMC. See also `Fit`."""

    _answer: SampledAnswer

    @property
    def sampler(self) -> str:
        """``"independence"``, ``"group"`` or ``"nuts"``."""
        return self._answer.sampler

    @property
    def sampler_reason(self) -> str:
        """Why that sampler ran."""
        return self._answer.sampler_reason

    @property
    def seed(self) -> int:
        """The seed that repeats these draws, whether or not one was given."""
        return self._answer.seed

    @property
    def draws(self) -> pd.DataFrame:
        """The draws of the coefficients and of the other parameters, chain after chain."""
        answer = self._answer
        return pd.DataFrame(answer.uncertainty.draws, columns=answer.layout.names, copy=True)

    @property
    def diagnostics(self) -> pd.DataFrame:
        """``r_hat``, ``ess_bulk`` and ``ess_tail``, by parameter."""
        return summaries.diagnostics(self._answer)

    @property
    def divergences(self) -> int:
        """The number of NUTS transitions that diverged."""
        return self._answer.divergences

    @property
    def idata(self) -> "InferenceData":
        """The draws in the installed ArviZ's own container.

        It has ``coef``, each other parameter, and the free variables of `Model.to_pymc`, so that
        PyMC's own functions can use it with that model. For ArviZ alone,
        ``to_arviz(free_variables=False)`` is tidier.
        """
        return self.to_arviz()

    def to_arviz(
        self,
        log_likelihood: bool = False,
        posterior_predictive: bool = False,
        seed: Any = None,
        log_prior: bool = False,
        *,
        prior: bool = False,
        free_variables: bool | None = None,
    ) -> "InferenceData":
        """Give `idata`, with the groups that ArviZ's ``loo`` and predictive checks need.

        Each group holds rows times draws numbers. A row with a frequency is repeated that often.

        Parameters
        ----------
        log_likelihood, posterior_predictive : bool, default False
            Add that group, and ``observed_data``. The variable is ``y``. The log-likelihood of a
            response such as ``log(y)`` is that of y itself, so that ``az.compare`` can set it beside
            a model of y. The observed and predicted values stay logs.
        seed : int, optional
            For the predictive and the prior's draws; by default the posterior's own.
        log_prior : bool, default False
            Add that group, which ArviZ's ``psense`` needs.
        prior : bool, default False
            Add that group: draws of the same variables from the prior.
        free_variables : bool, optional
            Keep ``theta_*`` and the other free variables of `Model.to_pymc`. They clutter ArviZ's
            summaries and plots, but PyMC's functions need them, and would draw any that is missing
            from its prior. By default they are kept, unless `prior` is true.

        Returns
        -------
        arviz.InferenceData or xarray.DataTree
        """
        return arviz.to_arviz(
            self._answer,
            log_likelihood=log_likelihood,
            predictive=posterior_predictive,
            seed=seed,
            log_prior=log_prior,
            prior=prior,
            free_variables=not prior if free_variables is None else free_variables,
        )

    def predict_draws(
        self,
        new: Any = None,
        kind: str = "mean",
        seed: Any = None,
        back_transform: bool = False,
        *,
        groups: str = "own",
        parameter: str | None = None,
    ) -> pd.DataFrame:
        """Predict each row under every draw.

        Parameters
        ----------
        new, kind, back_transform, groups, parameter
            As for `predict`.
        seed : int, optional
            For the noise of ``kind="observation"``, which is independent between rows, and the
            effects of new groups; by default the posterior's own seed.

        Returns
        -------
        DataFrame
            A row for each draw, as in `draws`, and a column for each input row.
        """
        return replication.predict_draws(
            self._answer.pooling(groups), new, Asked(kind, back_transform, parameter), seed
        )

    def effect_draws(
        self,
        variables: Any = None,
        new: Any = None,
        back_transform: bool = False,
        *,
        by: str | list[str] | None = None,
        scale: str = "difference",
        groups: str | None = None,
        pairs: bool = False,
        parameter: str | None = None,
    ) -> pd.DataFrame:
        """Give the draws behind `effects`.

        Parameters
        ----------
        variables, new, back_transform, by, scale, groups, pairs, parameter
            As for `effects`.

        Returns
        -------
        DataFrame
            A row for each draw, and a column for each row of `effects`, in its order.
        """
        over = Over(
            new=new, by=by, groups=groups, back_transform=back_transform, parameter=parameter
        )
        asked = tables.Effects(variables=variables, scale=scale, pairs=pairs)
        return asked.draws(self._answer, over)

    def r2(self, level: float = 0.95) -> pd.Series:
        """Give the Bayesian R²: under each draw, the means' variance over that plus the noise's.

        The noise's is the model's own for a normal response or an event, and else the mean
        squared residual.

        Parameters
        ----------
        level : float, default 0.95

        Returns
        -------
        Series
            ``estimate``, ``se``, ``lower`` and ``upper``.
        """
        return appraisal.r2(self._answer, level)

    def sensitivity(self) -> pd.DataFrame:
        """Measure how far each parameter moves when the prior or the likelihood is given more weight.

        Returns
        -------
        DataFrame
            ``prior`` and ``likelihood``, where 0.05 or more counts as sensitive; a
            ``diagnosis``; and ``width``, the posterior's 90% interval over its own prior's. The
            diagnosis is "the data decide", "the priors matter", "the prior decides" or "prior and
            data conflict".

        References
        ----------
        Kallioinen, Paananen, Bürkner and Vehtari (2024), Statistics and Computing 34.
        """
        return appraisal.power_scaling(self._answer)

    def loo(self) -> Loo:
        """Estimate how well the model predicts held-out rows, by PSIS leave-one-out.

        It warns of rows whose Pareto k is above `Loo.pareto_k_limit`, for which the estimate is
        unreliable.

        Returns
        -------
        Loo
        """
        return leave_one_out(self._answer)
