"""Pool fits to tables that were completed elsewhere."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

from probreg.api.fit import Fit, answer_of
from probreg.errors import OptionError, warn
from probreg.missing.elsewhere import pool_fits

AnyFit = TypeVar("AnyFit", bound=Fit)


def pool(fits: Iterable[AnyFit]) -> AnyFit:
    """Pool the fits of one model to each completion of a table, as from R's mice.

    Parameters
    ----------
    fits : list of Estimate, or of Posterior
        Two or more, by one method.

    Returns
    -------
    Estimate or Posterior
        Estimates are pooled by Rubin's rules, and `summary` gains ``df`` and ``fmi``, the fraction
        of missing information. Posteriors mix their draws.
    """
    given = fits.values() if isinstance(fits, Mapping) else fits
    each = list(given) if isinstance(given, Iterable) else []
    if len(each) < 2 or not all(isinstance(fit, Fit) for fit in each):
        raise OptionError("Give a list of two or more fits, one for each completed table.")
    answer = pool_fits([answer_of(fit) for fit in each])
    for note in answer.notes:
        warn(note)
    return type(each[0])(answer)
