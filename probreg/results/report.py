"""A comparison as one HTML page."""

from contextlib import suppress

import numpy as np

from probreg.errors import NoMeanError, listing
from probreg.reporting import pages, text
from probreg.reporting.plots.canvas import data_url
from probreg.reporting.plots.coefficients import intervals
from probreg.results import sheets, summaries
from probreg.results.answer import SampledAnswer
from probreg.results.compared import Compared
from probreg.results.plots import plot


def page(compared: Compared) -> str:
    main, encoding = compared.main, compared.main.encoding
    sampling = dict.fromkeys(("diagnostics", "sampling", "seed"))
    if isinstance(main, SampledAnswer):
        diagnostics = text.summary_text(summaries.diagnostics(main))
        sampling = {
            "diagnostics": diagnostics,
            "sampling": sheets.sampling(main),
            "seed": main.seed,
        }
    ratios = main.family.ratios
    return pages.report(
        sheet=compared.sheet(),
        kind=main.family.title,
        ratios=ratios if ratios and ratios.endswith("ratios") else None,
        response=encoding.response,
        formula=encoding.formula.text,
        conclusion=_conclusion(compared),
        methods=list(compared.answers),
        table=text.by_term(compared.summaries),
        likelihood=text.likelihood(encoding),
        priors=text.prior_lines(compared.priors),
        images=_images(compared),
        **sampling,
    )


def _images(compared: Compared) -> dict[str, str]:
    main, tables = compared.main, compared.summaries
    kinds = ["residuals"]
    if isinstance(main, SampledAnswer):
        kinds += ["ppc", "trace"]
    if main.family.has_event or main.family.has_levels:
        kinds.append("calibration")
    figures = {"comparison": intervals(tables), "narrow": intervals(tables, columns=1)}
    for kind in kinds:
        with suppress(NoMeanError):  # residuals are drawn against the mean
            figures[kind] = plot(main, kind)
    return {name: data_url(figure) for name, figure in figures.items()}


def _conclusion(compared: Compared) -> str:
    codes = {finding.code for finding in compared.findings}
    if "computation" in codes:
        return "A computation failed or has no answer. Read the findings before the numbers."
    if codes & {"separation", "collinearity"}:
        verdict = "The data alone do not determine every coefficient, so some rest on the prior."
    elif "edge" in codes:
        verdict = "A parameter has no estimate from the data alone. Report the posterior."
    elif codes & {"prior", "skew", "width"}:
        verdict = "The methods differ, for the reasons below. Report the posterior."
    else:
        verdict = "The methods agree, so the choice among them does not matter here."
    slopes = summaries.interval(compared.main, 0.95)
    slopes = slopes[
        compared.main.layout.for_each_coef(np.array(compared.main.layout.columns) != "Intercept")
    ]
    groups = {
        "is above zero for": slopes.index[slopes.lower > 0],
        "is below zero for": slopes.index[slopes.upper < 0],
        "includes zero for": slopes.index[(slopes.lower <= 0) & (slopes.upper >= 0)],
    }
    said = [f"{where} {listing(terms, 4)}" for where, terms in groups.items() if len(terms)]
    source = text.METHODS[compared.main.method]
    return f"{verdict} The 95% {source} interval {'; '.join(said)}." if said else verdict
