"""From what a user gives as family= to its likelihood."""

from probreg.errors import OptionError
from probreg.families import FAMILIES
from probreg.families.base import Likelihood
from probreg.generative.family import Family
from probreg.generative.foreign import about_family


def choose_family(family: str | Family | Likelihood) -> Likelihood:
    if isinstance(family, Likelihood):
        return family
    if isinstance(family, Family):
        from probreg.generative.own import Own  # it brings PyMC

        return Own(family)
    if not isinstance(family, str) or family not in FAMILIES:
        raise OptionError(about_family(family))
    return FAMILIES[family]
