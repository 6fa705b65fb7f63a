"""Numbers and tables as people read them."""

import itertools
import math
import textwrap
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from probreg.data.design.encoding import Encoding
from probreg.inference.agreement import Finding
from probreg.inference.method_names import METHODS
from probreg.model.priors.distributions import Horseshoe
from probreg.model.priors.stated import Priors, on_parameters
from probreg.rounding import number
from probreg.terminal import WIDTH, printable

SUPERSCRIPTS = "\u2070\u00b9\u00b2\u00b3\u2074\u2075\u2076\u2077\u2078\u2079"
_MOST_ROWS = 60  # of a printout
_LONG_TERM, _ROWS_OF_LONG_TERM = 12, 3
_FIRST_ROWS, _LAST_ROWS = 25, 10


@dataclass(frozen=True)
class Sheet:
    """What a result shows of itself, in a terminal or in a notebook."""

    title: str
    facts: Sequence[str]
    table: pd.DataFrame  # of text
    footer: Sequence[str] = ()
    findings: Sequence[Finding] = ()
    warnings: Sequence[str] = ()
    terms: Sequence[Hashable] = ()  # of the table's first rows

    def brief(self) -> "Sheet":
        rows = brief([*map(list, self.table.itertuples())], self.terms)
        cells = pd.DataFrame([r[1:] for r in rows], [r[0] for r in rows], self.table.columns)
        return replace(self, table=cells, terms=())


def brief(rows: list[list[str]], terms: Sequence[Hashable] = ()) -> list[list[str]]:
    """A long table with few rows of each long term; if it is still long, only its two ends."""
    if len(rows) <= _MOST_ROWS:
        return rows
    sizes, seen = Counter(terms), Counter[Hashable]()
    kept = []
    for place, term in enumerate(terms):
        seen[term] += 1
        if sizes[term] <= _LONG_TERM or seen[term] <= _ROWS_OF_LONG_TERM:
            kept.append(place)
    kept += range(len(terms), len(rows))
    if len(kept) > _MOST_ROWS:
        kept = kept[:_FIRST_ROWS] + kept[-_LAST_ROWS:]
    shown = []
    for is_kept, run in itertools.groupby(range(len(rows)), set(kept).__contains__):
        part = [rows[place] for place in run]
        shown += part if is_kept else [[f"... {len(part):,} more", *[""] * (len(part[0]) - 1)]]
    return shown


def _or_blank(value: float, se: float) -> str:
    return "" if math.isnan(value) else number(value, se)


def summary_text(summary: pd.DataFrame) -> pd.DataFrame:
    def cell(column: str, value: float, se: float) -> str:
        if math.isnan(value):
            return ""
        if column == "p_value":
            return "<0.0001" if value < 1e-4 else f"{value:.4f}"
        if column == "df":
            return f"{value:,.1f}"
        if column == "fmi":
            return f"{value:.2f}"
        if column.startswith("ess"):
            return f"{value:,.0f}"
        return f"{value:.3f}" if column == "r_hat" else number(value, se)

    ses = summary["se"] if "se" in summary else [math.nan] * len(summary)
    cells = {str(c): [cell(str(c), v, se) for v, se in zip(summary[c], ses)] for c in summary}
    return pd.DataFrame(cells, summary.index)


def side_by_side(summaries: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Terms by methods, each cell an estimate and its standard error, to a row's same decimals."""
    finest = pd.DataFrame({method: s.se for method, s in summaries.items()}).min(axis=1)

    def cell(estimate: float, se: float, unit: float) -> str:
        error = "" if math.isnan(se) else f" ({number(se, unit)})"
        return _or_blank(estimate, unit) + error

    columns = {METHODS[m]: [*map(cell, s.estimate, s.se, finest)] for m, s in summaries.items()}
    return pd.DataFrame(columns, finest.index)


def by_term(summaries: Mapping[str, pd.DataFrame]) -> dict[str, list[list[str]]]:
    """For each term, a row of text for each method."""
    finest = pd.DataFrame({method: s.se for method, s in summaries.items()}).min(axis=1)
    return {
        str(term): [
            [METHODS[method], *(_or_blank(value, unit) for value in summary.loc[term])]
            for method, summary in summaries.items()
        ]
        for term, unit in finest.items()
    }


def likelihood(encoding: Encoding) -> str:
    options = encoding.options
    eta = "X \u00b7 coef"
    for name in encoding.groupings:
        eta += f" + effects of {name}"
    if "offset" in options:
        eta += f" + {options['offset']}"
    if "exposure" in options:
        eta += f" + log({options['exposure']})"
    weight = options.get(encoding.family.weight_option or "")
    said = [f"{encoding.response} ~ {encoding.family.describe(eta, weight)}"]
    for each in encoding.layout.parameters:
        if each.name in encoding.further:
            linked = f"{each.range.link}({each.name})" if each.range.link else each.name
            said.append(f"{linked} = X_{each.name} \u00b7 coef")
    return "; ".join(said)


def links(encoding: Encoding) -> list[str]:
    """Which scale each further formula's coefficients are on."""
    linked = [p for p in encoding.layout.parameters if p.name in encoding.further and p.range.link]
    return [
        f"The coefficients of {each.name} are on the {each.range.link} scale." for each in linked
    ]


def prior_lines(priors: Priors, has_cutpoints: bool = False) -> list[tuple[str, str]]:
    slopes: Any = priors.coef
    at_means = " at the means" if priors.center and slopes else ""
    intercept = "Each cutpoint" if has_cutpoints else "Intercept"
    named = {f"{intercept}{at_means}": priors.intercept, **slopes}
    shrunk = [name for name, prior in slopes.items() if isinstance(prior, Horseshoe)]
    if len(shrunk) > 1:  # they share it
        named = {name: prior for name, prior in named.items() if name not in shrunk}
        named[f"{len(shrunk)} slopes, from {shrunk[0]} to {shrunk[-1]}"] = slopes[shrunk[0]]
    pairs = [*named.items(), *on_parameters(priors).items()]
    return [(name, str(prior)) for name, prior in pairs if prior is not None]


def shared_notes(notes: Mapping[str, Sequence[str]]) -> list[str]:
    """What holds for every model; then the rest of each one's, under its name."""
    first = next(iter(notes.values()))
    common = [note for note in first if all(note in each for each in notes.values())]
    owners: dict[str, list[str]] = {}
    for name, each in notes.items():
        if rest := " ".join(note for note in each if note not in common):
            owners.setdefault(rest, []).append(name)
    own = [f"{', '.join(names)}: {rest}" for rest, names in owners.items()]
    return [" ".join(common), *own] if common else own


def render(sheet: Sheet, whole: bool = False) -> str:
    def wrapped(lines: Sequence[str]) -> str:
        fill = textwrap.TextWrapper(WIDTH, subsequent_indent="  ", break_on_hyphens=False).fill
        return "\n".join(fill(printable(line)) for line in lines)

    sheet = sheet if whole else sheet.brief()
    rows = [["", *sheet.table.columns]]
    rows += [[printable(name), *cells] for name, *cells in sheet.table.itertuples()]
    first, *widths = (max(map(len, column)) for column in zip(*rows))
    table = ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows]
    parts = [
        wrapped([sheet.title, *sheet.facts]),
        "\n".join(map(str.rstrip, table)),
        wrapped(sheet.footer),
        wrapped([f"[{finding.code}] {finding.message}" for finding in sheet.findings]),
        wrapped([f"Warning: {message}" for message in sheet.warnings]),
    ]
    return "\n\n".join(part for part in parts if part)
