"""The answers of all the methods, side by side."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from probreg.analysis.agreement import Finding
from probreg.errors import listing
from probreg.generative.priors import Priors
from probreg.reporting import records, text
from probreg.reporting.atomic import PathLike, check_destination, write_whole
from probreg.results.fit import Fit
from probreg.results.posterior import Posterior

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The classical fit, the MLE, the MAP and the posterior of one model, and what they show."""

    _fits: dict[str, Fit]
    _findings: tuple[Finding, ...]
    _priors: Priors

    @property
    def fits(self) -> dict[str, Any]:
        """The fits that exist, by method."""
        return dict(self._fits)

    @property
    def findings(self) -> list[Finding]:
        """Where the methods agree, why they differ, and why any is missing."""
        return list(self._findings)

    @property
    def table(self) -> pd.DataFrame:
        """``estimate``, ``se`` and the 95% ``lower`` and ``upper``, by term and method."""
        summaries = {method: fit.summary().iloc[:, :4] for method, fit in self._fits.items()}
        terms = next(iter(summaries.values())).index
        order = pd.MultiIndex.from_product([terms, list(summaries)], names=["term", "method"])
        return pd.concat(summaries, names=["method"]).swaplevel().reindex(order)

    @property
    def _summaries(self) -> dict[str, pd.DataFrame]:
        return {method: fit._with_sigma().iloc[:, :4] for method, fit in self._fits.items()}

    @property
    def _main(self) -> Fit:
        """The fit that says most: the posterior if there is one."""
        return list(self._fits.values())[-1]

    def plot(self) -> "Figure":
        """Draw every method's estimate and 95% interval, in a panel for each parameter.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from probreg.reporting.plots.coefficients import intervals

        return intervals(self._summaries)

    def report(self, path: PathLike) -> None:
        """Write the comparison as one HTML file that opens offline.

        Parameters
        ----------
        path : str or path
            The file to write. A failure leaves an old one whole.
        """
        from probreg.reporting import pages

        check_destination(path)
        main, encoding = self._main, self._main._source.encoding
        sampled = main if isinstance(main, Posterior) else None
        page = pages.report(
            sheet=self._sheet(),
            kind=encoding.family.name.capitalize(),
            response=encoding.response,
            formula=encoding.formula.text,
            conclusion=self._conclusion(),
            methods=list(self._fits),
            table=text.by_term(self._summaries),
            likelihood=text.likelihood(encoding),
            priors=text.prior_lines(self._priors),
            images=self._images(),
            diagnostics=sampled and text.summary_text(sampled.diagnostics),
            sampling=sampled and sampled._footer()[0],
            seed=sampled and sampled.seed,
        )
        write_whole(path, page.encode())

    def _images(self) -> dict[str, str]:
        from probreg.reporting.plots.canvas import data_url
        from probreg.reporting.plots.coefficients import intervals

        kinds = ["residuals", *(["ppc", "trace"] if isinstance(self._main, Posterior) else [])]
        kinds += ["calibration"] * (self._main.sigma is None)
        figures = {"comparison": self.plot(), "narrow": intervals(self._summaries, columns=1)}
        figures |= {kind: self._main.plot(kind) for kind in kinds}
        return {name: data_url(figure) for name, figure in figures.items()}

    def _conclusion(self) -> str:
        codes = {finding.code for finding in self._findings}
        if "computation" in codes:
            return "A computation failed or has no answer. Read the findings before the numbers."
        if codes & {"separation", "collinearity"}:
            verdict = (
                "The data alone do not determine every coefficient, so some rest on the prior."
            )
        elif codes & {"prior", "skew", "width"}:
            verdict = "The methods differ, for the reasons below. Report the posterior."
        else:
            verdict = "The four methods agree, so the choice among them does not matter here."
        slopes = self._main.interval().drop(index="Intercept", errors="ignore")
        groups = {
            "is above zero for": slopes.index[slopes.lower > 0],
            "is below zero for": slopes.index[slopes.upper < 0],
            "includes zero for": slopes.index[(slopes.lower <= 0) & (slopes.upper >= 0)],
        }
        said = [f"{where} {listing(terms, 4)}" for where, terms in groups.items() if len(terms)]
        source = text.METHODS[self._main.method]
        return f"{verdict} The 95% {source} interval {'; '.join(said)}." if said else verdict

    def _sheet(self) -> text.Sheet:
        source = self._main._source
        explained = " ".join(finding.message for finding in self._findings)
        notes = dict.fromkeys(note for fit in self._fits.values() for note in fit.warnings)
        warnings = [note for note in notes if note not in explained]
        table = text.side_by_side(self._summaries)
        footer = ["Estimates, with standard errors (for the posterior, sds) in brackets."]
        return text.Sheet(source.title, source.facts, table, footer, self._findings, warnings)

    def _record(self) -> dict[str, Any]:
        """For the command line's JSON."""
        fits = {method: fit._record() for method, fit in self._fits.items()}
        shared = {
            key: fits[self._main.method][key] for key in ("family", "formula", "nobs", "event")
        }
        found = {"table": self.table.reset_index(), "findings": [*map(vars, self._findings)]}
        return shared | records.plain(found) | {"fits": fits}

    def __repr__(self) -> str:
        return text.render(self._sheet())

    def _repr_html_(self) -> str:
        from probreg.reporting.pages import fragment

        return fragment(self._sheet())
