"""The answers of all the methods, side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from probreg.api.estimate import Estimate
from probreg.api.loading import as_fit
from probreg.api.posterior import Posterior
from probreg.inference.agreement import Finding
from probreg.inference.checks.records import Checks
from probreg.inference.methods_compared import Compared
from probreg.output import sheets, text
from probreg.output.atomic import PathLike, check_destination
from probreg.output.displays import Findings, Report, written

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The classical fit, the MLE, the MAP and the posterior of one model, and what they show."""

    _compared: Compared

    @property
    def fits(self) -> dict[str, Estimate | Posterior]:
        """The fits that exist, by method."""
        return {method: as_fit(answer) for method, answer in self._compared.answers.items()}

    @property
    def findings(self) -> list[Finding]:
        """Where the methods agree, why they differ, and why any is missing."""
        return Findings(self._compared.findings)

    @property
    def checks(self) -> Checks:
        """What `Fit.check` finds in the posterior, or in the last fit that exists."""
        return Checks(self._compared.checked)

    @property
    def table(self) -> pd.DataFrame:
        """``estimate``, ``se`` and the 95% ``lower`` and ``upper``, by term and method."""
        return self._compared.table()

    def plot(self) -> "Figure":
        """Draw every method's estimate and 95% interval, in a panel for each parameter.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from probreg.output.plots.drawing.intervals import intervals

        return intervals(self._compared.summaries)

    def report(
        self,
        path: PathLike,
        focus: str | Sequence[str] | None = None,
        labels: Mapping[Any, str] | None = None,
        hide: str | Sequence[str] | None = None,
    ) -> Report:
        """Write the answer, what threatens it, and the comparison as one HTML file.

        Parameters
        ----------
        path : str or path
            The file to write. A failure leaves an old one whole.
        focus : str or list of str, optional
            The variables that the study is about, in order. The report speaks of these alone, and
            names the others as adjustments. A product, such as ``"treated:after"``, leads with how
            far one variable's association depends on the other.
        labels : dict, optional
            Your words for columns, levels, terms and parameters, as in ``{"rx": "Treatment"}``.
        hide : str or list of str, optional
            Variables, terms or parameters to leave out of the sentences, their plots and the
            tables. They stay in the model, and a note names them.

        Returns
        -------
        Report
            It shows the page in a notebook, and has its ``path`` and ``html``.
        """
        from probreg.output.report.page import of_comparison
        from probreg.output.report.subject import Subject

        check_destination(path)
        subject = Subject.checked(self._compared.main.encoding, focus, labels, hide)
        return written(path, of_comparison(self._compared, subject))

    def __repr__(self) -> str:
        return text.render(sheets.comparison_sheet(self._compared))

    def _repr_html_(self) -> str:
        from probreg.output.pages import fragment

        return fragment(sheets.comparison_sheet(self._compared))


def compared_of(comparison: Comparison) -> Compared:
    """For the package's own use: the record behind a comparison."""
    return comparison._compared
