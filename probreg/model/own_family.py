"""A user's own likelihood, as the public record that they write."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from probreg.errors import OptionError, PriorError
from probreg.model.priors.distributions import LKJ, Prior
from probreg.model.priors.stated import are_parameter_priors

# The names of the model's other variables and dimensions, and of a saved fit's arrays.
_TAKEN = (
    "eta", "coef", "y", "y_observed", "X", "offset", "exposure", "row", "term", "chain", "draw",
    "Intercept", "anchor", "parameter", "r_hat", "ess_bulk", "ess_tail", "lp", "accepted",
    "diverging", "energy", "tree_depth", "n_steps", "step_size", "acceptance_rate", "levels", "slopes",
)  # fmt: skip


@dataclass(frozen=True)
class Family:
    """Your own likelihood, written as one PyMC distribution.

    A model of it has every answer but the classical one. Its options are ``offset``,
    ``frequencies`` and ``exposure``, whose log is added to eta.

    Parameters
    ----------
    name : str
        For printouts, and to recognise a saved fit.
    distribution : callable
        Takes the linear predictor, and then the parameters by name. It returns the distribution
        of one response, made by ``.dist``.
    parameters : dict of str to prior, optional
        The default prior of each other parameter, which gives its range too.
    mean : callable, optional
        Takes the same arguments, and returns the mean. It is needed where PyMC knows none.
    columns : list of str, optional
        Columns of the table that both functions are given too, by name, such as a known error.

    Examples
    --------
    >>> import pymc as pm, probreg as pr
    >>> inflated = pr.Family(
    ...     "zero-inflated Poisson",
    ...     lambda eta, psi: pm.ZeroInflatedPoisson.dist(psi=psi, mu=pm.math.exp(eta)),
    ...     parameters={"psi": pr.Beta(2, 2)},
    ... )
    """

    name: str
    distribution: Callable[..., Any]
    parameters: Mapping[str, Prior] | None = None
    mean: Callable[..., Any] | None = None
    columns: Sequence[str] | None = None
    # A copy on another Dask worker has other functions, and still shares this one's graphs.
    _token: str = field(default_factory=lambda: uuid.uuid4().hex, init=False, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip():
            raise OptionError(f"A family's name must be text, not {self.name!r}. It comes first.")
        functions = [self.distribution] if self.mean is None else [self.distribution, self.mean]
        if not all(map(callable, functions)):
            raise OptionError(
                "A family's distribution and mean must be functions of eta and the parameters, "
                "such as lambda eta: pm.Poisson.dist(pm.math.exp(eta))."
            )
        given = {} if self.parameters is None else self.parameters
        if not are_parameter_priors(given) or any(isinstance(p, LKJ) for p in given.values()):
            raise PriorError(f"parameters={given!r} must be a dict like {{'psi': pr.Beta(2, 2)}}.")
        columns = [self.columns] if isinstance(self.columns, str) else self.columns or []
        if not isinstance(columns, list | tuple) or not all(isinstance(n, str) for n in columns):
            raise OptionError(f"columns={columns!r} must name columns, as in columns=['se'].")
        for name in columns:
            if name in given or name in _TAKEN:
                raise OptionError(
                    f"The column {name!r} has the name of a parameter, or one that the model uses "
                    "itself. Rename it."
                )
        object.__setattr__(self, "columns", tuple(dict.fromkeys(columns)))
        for name in given:
            is_word = isinstance(name, str) and name.isidentifier()
            if (
                not is_word
                or name in _TAKEN
                or name.startswith(("theta_", "horseshoe_", "group_", "effect"))
            ):
                raise OptionError(
                    f"A parameter cannot be named {name!r}. It needs a Python name that the model "
                    "does not use itself, such as 'psi' or 'shape'."
                )
        object.__setattr__(self, "parameters", dict(given))

    def __hash__(self) -> int:
        return hash(self._token)
