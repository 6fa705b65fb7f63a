"""Take the first sampler that applies. If its draws are poor it tries harder, or gives way."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from probreg.bayes.independence import Independence
from probreg.bayes.sampler import Drawn, Sampler, Task, Trouble, Unsuitable
from probreg.numerics.diagnostics import HIGH_R_HAT, Diagnostics, diagnose

_TAIL_EFFICIENCY = 0.1  # effective draws for each draw


@dataclass(frozen=True)
class Run:
    drawn: Drawn
    diagnostics: Diagnostics
    sampler: str
    reason: str

    def trouble(self, efficiency: float) -> Trouble | None:
        """None if the chains did as well as so many draws allow."""
        (chains, draws, _), effects = self.drawn.values.shape, self.drawn.effects
        if np.any(self.drawn.statistics.get("diverging", False)):
            return Trouble.DIVERGED
        has_mixed = (
            self.diagnostics.r_hat.max() <= max(HIGH_R_HAT, 1 + 8 / draws)  # allowing for chance
            and self.diagnostics.ess_bulk.min() >= efficiency * chains * draws
            and self.diagnostics.ess_tail.min() >= _TAIL_EFFICIENCY * chains * draws
            and (effects is None or not effects.poorly_mixed.any())
        )
        return None if has_mixed else Trouble.SLOW


def _samplers(only_nuts: bool) -> Iterator[type[Sampler]]:
    """The fastest first. Each is imported when its turn comes, since some take seconds."""
    if not only_nuts:
        yield Independence
        from probreg.bayes.shortcuts.group_sampler.batches import BatchSampler
        from probreg.bayes.shortcuts.group_sampler.sampler import GroupSampler

        yield from (BatchSampler, GroupSampler)
    from probreg.bayes.curves import NutsWithCurves
    from probreg.bayes.integrated.nuts import NutsWithEffects
    from probreg.bayes.nuts import Nuts
    from probreg.bayes.shrinkage import NutsForHorseshoe

    yield from (NutsWithCurves, NutsWithEffects, NutsForHorseshoe, Nuts)


def run(task: Task, seed: int, only_nuts: bool) -> Run:
    rng, reason = np.random.default_rng(seed), "it was asked for" if only_nuts else None
    for kind in _samplers(only_nuts):
        if not kind.applies(task.target):
            continue
        found = _with_retry(kind(task), rng, reason or kind.reason)
        if isinstance(found, Run):
            return found
        reason = found.reason
    raise AssertionError("NUTS applies to every target.")


def _with_retry(sampler: Sampler, rng: np.random.Generator, reason: str) -> Run | Unsuitable:
    def attempt(trouble: Trouble | None) -> Run | Unsuitable:
        drawn = sampler.sample(rng, trouble)
        if isinstance(drawn, Unsuitable):
            return drawn
        return Run(drawn, diagnose(drawn.values), sampler.name, reason)

    first = attempt(None)
    if isinstance(first, Unsuitable) or (trouble := first.trouble(sampler.efficiency)) is None:
        return first
    del first  # its effects can be large
    return attempt(trouble)
