"""From a record, or a saved one, to the fit that users hold."""

from probreg.api.estimate import Estimate
from probreg.api.posterior import Posterior
from probreg.api.saved import storage
from probreg.inference.answer import Answer, PointAnswer, SampledAnswer
from probreg.model.own_family import Family
from probreg.output.atomic import PathLike


def load(path: PathLike, family: Family | None = None) -> Estimate | Posterior:
    """Open a fit that `Fit.save` wrote, with this release or an earlier one.

    Nothing in the file is run as code, and its formula passes the same checks as a typed one.

    Parameters
    ----------
    path : str or path
    family : Family, optional
        The one that the fit was made with, if it was your own: a saved fit holds no code.

    Returns
    -------
    Estimate or Posterior

    Raises
    ------
    DataError
        If the file is absent, damaged, not a saved fit, or from a newer release.
    """
    return as_fit(storage.read(path, family))


def as_fit(answer: Answer) -> Estimate | Posterior:
    if isinstance(answer, SampledAnswer):
        return Posterior(answer)
    assert isinstance(answer, PointAnswer)
    return Estimate(answer)
