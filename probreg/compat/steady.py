"""PyMC 5's Bernoulli and binomial, with densities that do not round away in the tails.

Past a log-odds of 37, its own have no gradient or are minus infinity. PyMC 6's are safe.
"""

from typing import Any

from probreg.compat.graphs import with_stable_logs
from probreg.compat.pymc import pm

_logprob = pm.logprob.abstract._logprob


class BernoulliRV(type(pm.Bernoulli.rv_op)):  # type: ignore[misc]
    pass


class BinomialRV(type(pm.Binomial.rv_op)):  # type: ignore[misc]
    pass


@_logprob.register(BernoulliRV)
@_logprob.register(BinomialRV)
def _density(op: Any, *arguments: Any, **options: Any) -> Any:
    return with_stable_logs(_logprob.dispatch(type(op).__base__)(op, *arguments, **options))


def steadied(distribution: Any) -> Any:
    """The same distribution, safe at any log-odds."""
    node = distribution.owner
    for kind in (BernoulliRV, BinomialRV):
        if type(node.op) is kind.__base__ and pm.__version__.startswith("5."):
            return kind()(*node.op.dist_params(node))
    return distribution
