"""Choose a sampler for a multilevel posterior, and try harder once if its draws are poor."""

from typing import Any

import numpy as np

from probreg.bayes.diagnostics import EffectDraws, diagnose
from probreg.bayes.multilevel.target import GroupTarget
from probreg.bayes.sampling import Run
from probreg.bayes.shortcuts.groups import sampler as shortcut

_EFFICIENCY = 0.1  # effective draws for each draw


def run(target: GroupTarget, draws: int, chains: int, seed: int, force_nuts: bool) -> Run:
    rng = np.random.default_rng(seed)
    sampler: Any
    if shortcut.applies(target) and not force_nuts:
        sampler, name = shortcut.Sampler(target, draws, chains), "group"
        reason = "the model has group terms"
    else:
        from probreg.bayes.multilevel import nuts

        sampler, name = nuts.Sampler(target, draws, chains), "nuts"
        reason = "it was asked for" if force_nuts else "the group sampler does not know this family"

    def attempt(harder: bool) -> Run:
        drawn = sampler.sample(rng, harder)
        effects = EffectDraws.of(drawn.effects, drawn.thinning)
        return Run(
            drawn.values, drawn.statistics, diagnose(drawn.values), name, reason, effects=effects
        )

    done = attempt(harder=False)
    if done.mixed(_EFFICIENCY) and done.diagnostics.ess_tail.min() >= _EFFICIENCY * chains * draws:
        return done
    del done  # its effects can be large
    return attempt(harder=True)
