"""What the checks find, and how it is shown."""

import textwrap
from dataclasses import dataclass, field
from typing import Any

from probreg import notebook
from probreg.inference.agreement import Finding
from probreg.terminal import WIDTH, printable

NAMES = {
    "influence": "rows that change the answer",
    "nonlinearity": "missed curves",
    "interaction": "missed interactions",
    "dispersion": "overdispersion",
    "zeros": "too many zeros",
    "limit": "a pile at a limit",
    "variance": "unequal variance",
    "tails": "heavy tails",
}


@dataclass(frozen=True)
class Misfit(Finding):
    """A `Finding` about the model's fit to the data.

    Attributes
    ----------
    code : str
        One of ``dispersion``, ``zeros``, ``variance``, ``tails``, ``nonlinearity``,
        ``interaction`` and ``influence``.
    terms : tuple of str
        The columns that it is about, if any.
    message : str
        `problem` and then `advice`.
    problem : str
        What is wrong and by how much, in plain words.
    advice : str
        What to do, with the code for it.
    remedy : dict
        The first step of the advice, for a program: a new ``formula``, a ``family`` or another
        option of `Model`, a ``cov``, or the index labels to ``drop``. It is empty if the step is
        none of those.
    rows : tuple
        The index labels of the rows that it is about, if any.
    """

    problem: str = ""
    advice: str = ""
    remedy: dict[str, Any] = field(default_factory=dict, hash=False)
    rows: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Checked:
    found: tuple[Misfit, ...] = ()
    ran: tuple[str, ...] = ()  # codes
    notes: tuple[str, ...] = ()
    widening: float = 1.0  # how many times too narrow overdispersion makes the intervals
    small: tuple[tuple[str, str], ...] = ()  # the code and the words of each clear but small misfit
    hinted: tuple[str, ...] = ()  # the codes of the checks that left a doubt among the notes
    # The unequal or excess variance that sandwich errors allow for, and an observation does not.
    unmodelled: str | None = None
    # How far each coefficient would move without the rows that change the answer.
    shifts: dict[str, float] = field(default_factory=dict, hash=False)

    @property
    def summary(self) -> str:
        """The small misfits; the checks that found nothing, by name; and what they left out."""
        kind = "Clear but small misfits" if len(self.small) > 1 else "A clear but small misfit"
        small = [f"{kind}: {'; '.join(words for _, words in self.small)}."] if self.small else []
        codes = {*(f.code for f in self.found), *(code for code, _ in self.small), *self.hinted}
        quiet = ", ".join(NAMES[code] for code in self.ran if code not in codes)
        other = "other " if self.found or small else ""
        lead = [f"No {other}problem found by these checks: {quiet}."] if quiet else []
        return " ".join([*small, *lead, *self.notes])

    @property
    def lines(self) -> list[Finding]:
        """For a printout, where silence is said too."""
        return [*self.found, *([Finding("checks", (), self.summary)] if self.summary else [])]


class Checks(list[Misfit]):
    """A list of `Misfit`, empty if no check found a problem.

    Printed, it names the checks too, and any misfit that is clear but too small to be listed.
    """

    def __init__(self, checked: Checked) -> None:
        super().__init__(checked.found)
        self._checked = checked

    @property
    def ran(self) -> tuple[str, ...]:
        """The codes of the checks that apply to this fit."""
        return self._checked.ran

    @property
    def notes(self) -> tuple[str, ...]:
        """What the checks left out or left open: rows, checks that do not apply, or a mere hint."""
        return self._checked.notes

    def __repr__(self) -> str:
        lines = [f"[{each.code}] {each.message}" for each in self] + [self._checked.summary]
        fill = textwrap.TextWrapper(WIDTH, subsequent_indent="  ", break_on_hyphens=False).fill
        return "\n".join(fill(printable(line)) for line in lines if line)

    def _repr_html_(self) -> str:
        found = [(each.code, each.message) for each in self]
        return notebook.paragraphs([*found, ("", self._checked.summary)])

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))
