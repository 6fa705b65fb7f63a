"""The records behind fits. The functions of this folder work on them, and the fits wrap them."""

import functools
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from probreg.arrays import Array
from probreg.classical.goodness import Goodness
from probreg.data.columns.table import Label
from probreg.data.design.encoding import Encoding
from probreg.data.design.kinds import Kind
from probreg.errors import OptionError, check_choice, warn
from probreg.inference.source import Source
from probreg.inference.uncertainty.base import Uncertainty
from probreg.inference.uncertainty.draws import Draws
from probreg.inference.uncertainty.wald import Wald
from probreg.model.families.base import Likelihood
from probreg.model.layout import Layout
from probreg.model.predictors import Predictors
from probreg.model.priors.stated import Priors
from probreg.numerics.diagnostics import Diagnostics, EffectDraws


@dataclass(frozen=True, eq=False, kw_only=True)
class Answer:
    method: str
    converged: bool
    source: Source
    priors: Priors | None = None
    notes: tuple[str, ...] = ()  # warnings about the fit itself
    absorbed_df: int = 0  # how many coefficients the absorbed factors stand for

    @property
    def uncertainty(self) -> Uncertainty:
        raise NotImplementedError

    @property
    def encoding(self) -> Encoding:
        return self.source.encoding

    @property
    def family(self) -> Likelihood:
        return self.encoding.family

    @property
    def kind(self) -> Kind:
        return self.encoding.kind

    @property
    def layout(self) -> Layout:
        return self.encoding.layout

    @property
    def terms(self) -> pd.Index:
        """The coefficients that are shown."""
        return pd.Index(self.encoding.names, name="term")[self.layout.shown]

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.source.notes + self.notes

    @property
    def sigma(self) -> float | None:
        sigma = self.layout.split(self.uncertainty.values)[1].get("sigma")
        return None if sigma is None else float(sigma)

    @property
    def event(self) -> Label | None:
        return None if self.encoding.classes is None else self.encoding.classes.event

    @property
    def df_resid(self) -> int:
        cutpoints = sum(len(each.names) for each in self.layout.others if each.is_intercept)
        return self.source.nobs - self.layout.coef.stop - cutpoints - self.absorbed_df

    def pooling(self, groups: str, but: Collection[str] = ()) -> Self:
        """The same fit, for rows that take their groups' effects in this way."""
        check_choice("groups", groups, ("own", "new", "none"))
        if groups != "own" and not self.layout.groups:
            raise OptionError("The formula has no group term. Leave out groups=.")
        encoding = self.encoding.pooling(groups, but)
        if encoding is self.encoding:
            return self
        return replace(self, source=replace(self.source, encoding=encoding))

    def doubt_intervals(self) -> None:
        """Warn if the intervals of predictions and effects are known to be poor."""


AnyAnswer = TypeVar("AnyAnswer", bound=Answer)


@dataclass(frozen=True, eq=False, kw_only=True)
class PointAnswer(Answer):
    wald: Wald
    goodness: Goodness
    integration: str | None = None  # how the group effects were integrated out, in words
    errors: str | None = None  # which sandwich the errors are, in words
    few_clusters: tuple[str, ...] = ()  # the coefficients that few effective clusters decide
    wald_is_poor: str | None = None  # why, for Firth's estimate
    smoothing: tuple[float, ...] = ()  # each curve's sd
    path: Array | None = None  # iterations by cost and values
    profiled: dict[str, Array] = field(default_factory=dict)  # slow, so kept once computed

    @property
    def uncertainty(self) -> Wald:
        return self.wald

    def doubt_intervals(self) -> None:
        if self.wald_is_poor:
            warn(
                f"{self.wald_is_poor}, so the intervals of Firth's predictions and effects, which "
                "are Wald intervals, are not reliable. Take them from sample()."
            )

    @property
    def parameter_count(self) -> int:
        """A curve's wiggles are integrated out, so only their sd counts."""
        return (
            self.layout.size + self.absorbed_df - sum(each.rank - 1 for each in self.layout.curves)
        )

    def _penalised(self, per_parameter: float) -> float | None:
        # REML's likelihood is of other data for each set of terms, so it ranks no two.
        if self.goodness.loglik is None or not self.converged or self.method == "reml":
            return None
        return per_parameter * self.parameter_count - 2 * self.goodness.loglik

    @property
    def aic(self) -> float | None:
        return self._penalised(2.0)

    @property
    def bic(self) -> float | None:
        return self._penalised(float(np.log(self.source.nobs)))

    @property
    def r2(self) -> float:
        deviance, null = self.goodness.deviance, self.goodness.null_deviance
        return 1 - deviance / null if null else np.nan

    @property
    def within_r2(self) -> float:
        deviance, null = self.goodness.deviance, self.goodness.within_deviance
        return 1 - deviance / null if null else np.nan

    @property
    def adj_r2(self) -> float:
        total = self.source.nobs - int(self.encoding.formula.intercept)
        return 1 - (1 - self.r2) * total / self.df_resid if self.df_resid > 0 else np.nan


@dataclass(frozen=True, eq=False, kw_only=True)
class SampledAnswer(Answer):
    sampler: str
    sampler_reason: str
    seed: int
    chains: Array  # chains by draws by values
    statistics: dict[str, Array]
    diagnostics: Diagnostics
    anchor: Array  # where the intercept's prior applies
    latent: dict[str, Array]  # the draws of a prior's own variables
    effects: EffectDraws | None = None
    computed: dict[str, Any] = field(default_factory=dict)  # slow, so kept once found

    @functools.cached_property
    def uncertainty(self) -> Draws:
        layout, kept = self.layout, None
        if self.effects is not None:
            values = self.chains[:, :: self.effects.thinning].reshape(-1, layout.size)
            kept = Predictors(layout, values, self.effects.values.reshape(layout.effect_count, -1))
        return Draws(layout, self.chains.reshape(-1, layout.size), kept)

    def with_all_effects(self) -> Self:
        """Only the draws whose group effects were kept."""
        if self.effects is None or self.effects.thinning == 1:
            return self
        return self.with_draws(np.arange(0, self.chains.shape[1], self.effects.thinning))

    def with_draws(self, kept: Array) -> Self:
        """Only these of each chain. Their group effects must have been kept."""
        effects = self.effects
        if effects is not None and effects.values.shape[2] == len(kept):
            effects = replace(effects, thinning=1)  # all that there are, so no copy
        elif effects is not None:
            values = effects.values[..., kept // effects.thinning]
            effects = replace(effects, values=values, thinning=1)
        return replace(
            self,
            chains=self.chains[:, kept],
            statistics={name: values[:, kept] for name, values in self.statistics.items()},
            latent={name: values[:, kept] for name, values in self.latent.items()},
            effects=effects,
            computed={},
        )

    @property
    def divergences(self) -> int:
        return int(np.sum(self.statistics.get("diverging", 0)))

    def at_anchor(self) -> Array:
        """The chains, with the intercept where its prior applies."""
        layout = self.layout
        return layout.constrain(layout.centre(layout.unconstrain(self.chains), self.anchor))
