"""A posterior: its draws, and how far they can be trusted."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from probreg import limits
from probreg.analysis import loo, prediction
from probreg.analysis.scales import Scale
from probreg.analysis.uncertainty import Draws
from probreg.arrays import Array
from probreg.bayes.diagnostics import Diagnostics
from probreg.design.rows import Block
from probreg.errors import DataError, OptionError, listing, warn
from probreg.results.fit import Fit
from probreg.results.loo import Loo, make_loo
from probreg.seeds import generator


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Fit):
    """Draws from the posterior, by MCMC. See also `Fit`.

    Attributes
    ----------
    sampler : str
        ``"independence"`` or ``"nuts"``.
    sampler_reason : str
        Why that sampler ran.
    seed : int
        The seed that repeats these draws, whether or not one was given.
    """

    _RECORDED = ("sampler", "sampler_reason", "seed", "divergences")

    sampler: str
    sampler_reason: str
    seed: int
    _chains: Array  # chains by draws by parameters
    _statistics: dict[str, Array]
    _diagnostics: Diagnostics
    _anchor: Array  # where the intercept's prior applies

    @property
    def _parameters(self) -> list[str]:
        encoding = self._source.encoding
        return [*encoding.names, *["sigma"] * encoding.family.has_sigma]

    @functools.cached_property
    def _uncertainty(self) -> Draws:
        flat, p = self._chains.reshape(-1, self._chains.shape[2]), len(self._source.encoding.names)
        return Draws(np.ascontiguousarray(flat[:, :p]), flat[:, p] if flat.shape[1] > p else None)

    @property
    def draws(self) -> pd.DataFrame:
        """The draws of the coefficients and ``sigma``, chain after chain."""
        flat = self._chains.reshape(-1, self._chains.shape[2])
        return pd.DataFrame(flat, columns=self._parameters, copy=True)

    @property
    def diagnostics(self) -> pd.DataFrame:
        """``r_hat``, ``ess_bulk`` and ``ess_tail``, by parameter."""
        return pd.DataFrame(vars(self._diagnostics), pd.Index(self._parameters, name="term"))

    @property
    def divergences(self) -> int:
        """The number of NUTS transitions that diverged."""
        return int(np.sum(self._statistics.get("diverging", 0)))

    @property
    def idata(self) -> Any:
        """The draws, as ``coef`` and ``sigma``, in the installed ArviZ's own container."""
        return self.to_arviz()

    def to_arviz(
        self, log_likelihood: bool = False, posterior_predictive: bool = False, seed: Any = None
    ) -> Any:
        """Give `idata`, with the groups that ArviZ's ``loo`` and predictive checks need.

        Each group holds rows times draws numbers. A row with a frequency is repeated that often.

        Parameters
        ----------
        log_likelihood, posterior_predictive : bool, default False
            Add that group, and ``observed_data``. The variable is ``y``.
        seed : int, optional
            For the predictive draws; by default the posterior's own.

        Returns
        -------
        arviz.InferenceData or xarray.DataTree
        """
        from probreg.compat.arviz import from_groups

        p, family = len(self._terms), self._source.encoding.family
        groups = {
            "posterior": {"coef": self._chains[..., :p].copy()},
            "sample_stats": {name: values.copy() for name, values in self._statistics.items()},
        }
        if family.has_sigma:
            groups["posterior"]["sigma"] = self._chains[..., p].copy()
        if log_likelihood or posterior_predictive:
            block = self._source.training("to_arviz()").whole("to_arviz()")[1]
            self._check_size(self.nobs)
            block = block[np.repeat(np.arange(len(block)), block.frequency.astype(int))]
            shape = (*self._chains.shape[:2], len(block))
            groups["observed_data"] = {"y": block.y if family.has_sigma else block.y.astype(int)}
            if log_likelihood:
                values = loo.log_likelihood(family, self._uncertainty, block)
                groups["log_likelihood"] = {"y": values.T.reshape(shape)}
            if posterior_predictive:
                values = self._simulate(block, generator(self.seed if seed is None else seed))
                groups["posterior_predictive"] = {"y": values.T.reshape(shape)}
        return from_groups(groups, {"term": list(self._terms)}, {"coef": ["term"], "y": ["row"]})

    def predict_draws(
        self, new: Any = None, kind: str = "mean", seed: Any = None, back_transform: bool = False
    ) -> pd.DataFrame:
        """Predict each row under every draw.

        Parameters
        ----------
        new, kind, back_transform
            As for `predict`.
        seed : int, optional
            For the noise of ``kind="observation"``, which is independent between rows; by default
            the posterior's own seed.

        Returns
        -------
        DataFrame
            A row for each draw, as in `draws`, and a column for each input row.
        """
        scale, options = self._scale(kind, back_transform)
        if seed is not None and kind != "observation":
            raise OptionError("Only kind='observation' is random. Leave out seed=.")
        table, draws = self._source.every_row(new, "predict_draws()", *options), self._uncertainty
        self._check_size(len(table))
        rng = generator(self.seed if seed is None else seed)

        def each(block: Block) -> Array:
            if kind != "observation":
                return draws.means(scale, block)
            simulated = self._simulate(block, rng)
            return scale.mean(simulated, 0.0) if back_transform else simulated

        values = prediction.for_each_row(
            self._source.encoding, table, options, each, (len(draws.coefs),),
            len(table) + 1, training=new is None,  # one block, since threads would race for `rng`
        )  # fmt: skip
        return pd.DataFrame(values.T, columns=table.index, copy=False).rename_axis("draw")

    def _scale(self, kind: str, back_transform: bool) -> tuple[Scale, tuple[str, ...]]:
        scale, options = super()._scale(kind, back_transform)
        if scale.log is not None:
            # The mean in y's units grows as exp(sigma**2), so sigma's far tail can decide it.
            growth = (scale.log[0] * self._uncertainty.sigmas) ** 2
            weights = np.exp(growth - growth.max())
            if weights.mean() ** 2 < 0.2 * np.mean(weights**2):
                warn(
                    "Sigma is so uncertain that a few draws decide the back-transformed mean. Rely "
                    "on the interval and not the estimate, or give sigma a tighter prior."
                )
        return scale, options

    def _simulate(self, block: Block, rng: np.random.Generator) -> Array:
        draws, family = self._uncertainty, self._source.encoding.family
        return family.simulate(rng, draws.etas(block), block.weight[:, None], draws.sigmas)

    def _check_size(self, rows: int) -> None:
        if (draws := len(self._uncertainty.coefs)) * rows > limits.CELLS:
            raise DataError(
                f"{rows:,} rows by {draws:,} draws is over the limit of {limits.CELLS:,} numbers. "
                "Use fewer rows, or predict() and loo(), which work in blocks."
            )

    @functools.cached_property
    def _loo(self) -> Loo:
        design, draws = self._source.training("loo()"), self._uncertainty
        table, block = design.whole("loo()")
        if len(draws.coefs) < 100:
            raise OptionError("loo() needs at least 100 draws. Sample again with more.")
        r_eff = min(float(self._diagnostics.ess_bulk.mean()) / len(draws.coefs), 1.0)
        pointwise = loo.pointwise(design.family, draws, block, r_eff)
        limit = loo.pareto_k_limit(len(draws.coefs))
        return make_loo(design.encoding, table, block, pointwise, limit)

    def loo(self) -> Loo:
        """Estimate how well the model predicts held-out rows, by PSIS leave-one-out.

        It warns of rows whose Pareto k is above `Loo.pareto_k_limit`, for which the estimate is
        unreliable.

        Returns
        -------
        Loo
        """
        k, limit = self._loo.pareto_k, self._loo.pareto_k_limit
        if len(high := k[~(k <= limit)].sort_values(ascending=False)):
            warn(
                f"LOO is unreliable for {len(high):,} influential row(s), with a Pareto k up to "
                f"{high.max():.2f} where these draws allow {limit:.2f}: index "
                f"{listing(high.index.tolist())}. Check them for errors, or score the model on "
                "held-out rows."
            )
        return self._loo

    def _extra_columns(self) -> dict[str, Array]:
        return {name: v[: len(self._terms)] for name, v in vars(self._diagnostics).items()}

    def _sigma_row(self, level: float) -> list[float]:
        draws = self._uncertainty
        return [*draws.summarise(draws.sigmas, level), *self.diagnostics.iloc[-1]]

    def _footer(self) -> list[str]:
        chains, draws, _ = self._chains.shape
        if self.sampler == "nuts":
            name, detail = "NUTS", f"{self.divergences:,} divergences"
        else:
            name = "the independence sampler"
            detail = f"{self._statistics['accepted'].mean():.0%} accepted"
        return [
            f"{chains} x {draws:,} draws with seed {self.seed}, by {name} ({detail}), because "
            f"{self.sampler_reason}."
        ]
