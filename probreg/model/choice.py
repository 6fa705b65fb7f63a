"""From what a user gives as family= to its likelihood."""

from probreg.errors import OptionError
from probreg.model.families import FAMILIES
from probreg.model.families.base import Likelihood
from probreg.model.other_names import about_family
from probreg.model.own_family import Family


def choose_family(family: str | Family | Likelihood) -> Likelihood:
    if isinstance(family, Likelihood):
        return family
    if isinstance(family, Family):
        from probreg.model.statement.own import Own

        return Own(family)
    if not isinstance(family, str) or family not in FAMILIES:
        raise OptionError(about_family(family))
    return FAMILIES[family]
