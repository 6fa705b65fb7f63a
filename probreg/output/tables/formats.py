"""A table of text as Markdown, LaTeX, HTML, CSV and Word. No cell is ever read as markup."""

import io
import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from probreg.output import records, text
from probreg.output.tables.latex import escaped as as_latex

# What CommonMark, GitHub or pandoc could take for markup. Within a word, _ is none.
_MARKDOWN = re.compile(
    r"[\\`*\[\]|$#^@{}] | (?<![^\W_])_ | _(?![^\W_]) | (?<!\ )~ | ~(?!\ ) | :(?=\S) | (?<=www)\.",
    re.VERBOSE,
)
_MARKDOWN_LIST = re.compile(r"^(\w*)([-+.)>])")
_MINUS = re.compile(r"(?<![^ (])-(?=\d)")
_STARS = re.compile(r"(?<=\d)\*+")
# LaTeX measures the table, and sets it in smaller type until it fits.
_FIT_TO_PAGE = r"""\def\shrink#1{%
\ifdim\wd0>\linewidth\sbox0{#1\body}\else
\ifdim\dimexpr\ht0+\dp0\relax>.9\textheight\sbox0{#1\body}\fi\fi}%
\sbox0{\body}\tabcolsep=3pt \shrink\small\shrink\footnotesize\tabcolsep=2pt \shrink\scriptsize
\noindent\ifdim\wd0>\linewidth\ifdefined\resizebox
\resizebox{\linewidth}{!}{\usebox0}\else\shrink\tiny\usebox0\fi\else\usebox0\fi"""
_LONG_LABEL, _LONG_HEADING = 26, 16  # letters, past which they wrap in a wide table
_POINTS, _LEAST_POINTS = 10, 7  # of Word's type
_PORTRAIT_LETTERS, _LANDSCAPE_LETTERS = 105, 145  # in a line of 10 points


class Cell(NamedTuple):
    """Where there is no room beside an estimate, the rest goes below it."""

    estimate: str = ""
    spread: str = ""  # an interval or a standard error, in brackets
    p_value: str = ""

    @property
    def inline(self) -> str:
        return f"{self.estimate} {self.spread}".strip()

    @property
    def lines(self) -> list[str]:
        has_sign = self.p_value.startswith(("<", ">"))
        p_value = f"p {self.p_value[0]} {self.p_value[1:]}" if has_sign else f"p = {self.p_value}"
        return [self.estimate, self.spread, p_value if self.p_value else ""]


@dataclass(frozen=True)
class Grid:
    """Its text is printable, and so each cell is one line."""

    headings: list[str]
    sections: list[list[list[str]]]  # of rows, each a label and its cells; a rule divides them
    notes: list[str]
    terms: Sequence[Hashable] = ()  # of the first rows
    is_stacked: bool = False  # a row without a label continues the one above

    @property
    def rows(self) -> list[list[str]]:
        return [row for section in self.sections for row in section]

    @property
    def letters(self) -> list[int]:
        """The width of the labels, and of each column."""
        return [max(map(len, column)) for column in zip(["", *self.headings], *self.rows)]

    def frame(self, headings: Sequence[str]) -> pd.DataFrame:
        labels = pd.Index([row[0] for row in self.rows], name="term")
        return pd.DataFrame([row[1:] for row in self.rows], labels, list(headings))

    def brief(self) -> "Grid":
        first, *rest = self.sections
        if not self.is_stacked:
            return replace(self, sections=[text.brief(first, self.terms), *rest], terms=())
        # An estimate is kept or left out with the lines below it.
        starts = [place for place, row in enumerate(first) if row[0] or not place]
        blocks = {str(start): first[start:stop] for start, stop in pairwise([*starts, len(first)])}
        kept = text.brief([[start, *[""] * len(self.headings)] for start in blocks], self.terms)
        shown = [line for row in kept for line in blocks.get(row[0], [row])]
        return replace(self, sections=[shown, *rest], terms=())

    def sheet(self) -> text.Sheet:
        return text.Sheet("", [], self.frame(self.headings), self.notes)


def stacked_rows(label: str, cells: Sequence[Cell]) -> list[list[str]]:
    estimates, *below = zip(*(cell.lines for cell in cells))
    return [[label, *estimates], *(["", *line] for line in below if any(line))]


def markdown(grid: Grid) -> str:
    from tabulate import tabulate

    def escaped(cell: str) -> str:
        cell = _MARKDOWN.sub(r"\\\g<0>", cell.strip())
        return re.sub(r"<(?![\d ])", "&lt;", re.sub(r"&(?! )", "&amp;", cell))

    def indented(label: str) -> str:
        return "&emsp;" * label.startswith(" ") + escaped(label)

    table = tabulate(
        [[indented(row[0]), *map(escaped, row[1:])] for row in grid.rows],
        ["", *map(escaped, grid.headings)],
        tablefmt="pipe",
        colalign=["left", *["center" if grid.is_stacked else "right"] * len(grid.headings)],
        disable_numparse=True,
    )
    notes = (_MARKDOWN_LIST.sub(r"\1\\\2", escaped(note)) for note in grid.notes)
    return "\n\n".join([table, *notes]) + "\n"


def latex(grid: Grid) -> str:
    is_wide = sum(grid.letters) > 3 * _LONG_LABEL

    def label(words: str) -> str:
        code = as_latex(words.lstrip())
        if is_wide and len(words) > _LONG_LABEL:
            edge = "b" if grid.is_stacked else "t"  # so that no gap opens below an estimate
            code = rf"\parbox[{edge}]{{12em}}{{\raggedright\strut {code}\strut}}"
        # After the \\ of the line above, [ or * would be read as its option.
        return r"\quad " + code if words.startswith(" ") else re.sub(r"^(?=[\[*])", "{}", code)

    def heading(words: str) -> str:
        if is_wide and grid.is_stacked and len(words) > _LONG_HEADING:
            return rf"\parbox[b]{{7em}}{{\centering {as_latex(words)}}}"
        return _MINUS.sub("$-$", as_latex(words))

    def cell(words: str) -> str:
        return _STARS.sub(r"$^{\g<0>}$", _MINUS.sub("$-$", as_latex(words)))

    rule = r"\noalign{\smallskip}\hline\noalign{\smallskip}"
    alignment = "l" + ("c" if grid.is_stacked else "r") * len(grid.headings)
    lines = [rf"\begin{{tabular}}{{{alignment}}}", rule]
    lines += [" & ".join(["", *map(heading, grid.headings)]) + r" \\", rule]
    for section in grid.sections:
        lines += [" & ".join([label(row[0]), *map(cell, row[1:])]) + r" \\" for row in section]
        lines.append(rule)
    notes = (rf"\par{{\footnotesize\noindent {as_latex(note)}\par}}" for note in grid.notes)
    boxed = [r"\begingroup\def\body{%", *lines, r"\end{tabular}}%", _FIT_TO_PAGE, r"\endgroup"]
    return "\n".join([*boxed, *notes, ""])


def html(grid: Grid, whole_page: bool = False) -> str:
    from probreg.output.pages import publication

    return publication(grid=grid, whole_page=whole_page)


def csv(grid: Grid) -> bytes:
    notes = [[note, *[""] * len(grid.headings)] for note in grid.notes]
    rows = pd.DataFrame([["term", *grid.headings], *grid.rows, *notes]).map(records.as_text)
    # Without the byte-order mark, Excel guesses another encoding.
    return rows.to_csv(header=False, index=False, lineterminator="\n").encode("utf-8-sig")


def word(grid: Grid) -> bytes:
    import docx
    from docx.enum.section import WD_ORIENT
    from docx.enum.text import WD_ALIGN_PARAGRAPH
    from docx.shared import Emu, Inches, Pt

    document = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    heading, letters = ["", *grid.headings], _word_letters(grid)
    points = int(np.clip(_POINTS * _LANDSCAPE_LETTERS / sum(letters), _LEAST_POINTS, _POINTS))
    style = document.styles["Normal"]
    style.font.name, style.font.size = "Times New Roman", Pt(points)
    spacing = Pt(0 if grid.is_stacked else 2)
    style.paragraph_format.space_before = style.paragraph_format.space_after = spacing
    alignment = WD_ALIGN_PARAGRAPH.CENTER if grid.is_stacked else WD_ALIGN_PARAGRAPH.RIGHT

    page: Any = document.sections[0]
    page.left_margin = page.right_margin = Inches(1)
    if sum(letters) > _PORTRAIT_LETTERS:
        page.orientation = WD_ORIENT.LANDSCAPE
        page.page_width, page.page_height = page.page_height, page.page_width
    room = page.page_width - page.left_margin - page.right_margin

    table = document.add_table(rows=0, cols=len(heading))
    table.autofit = False
    for column, count in zip(table.columns, letters):
        column.width = Emu(room * count // sum(letters))
    for number, section in enumerate(([heading], *grid.sections)):
        for texts in section:
            row = table.add_row()
            for place, (cell, words) in enumerate(zip(row.cells, texts)):
                paragraph = cell.paragraphs[0]
                paragraph.add_run(words).bold = number == 0
                paragraph.alignment = alignment if place else None
        _rule(row, ["bottom"] if number else ["top", "bottom"])
    # The headings are repeated on each page.
    table.rows[0]._tr.get_or_add_trPr().append(docx.oxml.OxmlElement("w:tblHeader"))
    for note in grid.notes:
        document.add_paragraph().add_run(note).font.size = Pt(points - 1)
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()


def _word_letters(grid: Grid) -> list[int]:
    """The room for each column. Labels and headings may wrap, so that numbers need not."""
    labels, *others = (max(map(len, column)) for column in zip(*grid.rows))
    headings = (min(len(heading), _LONG_HEADING) for heading in grid.headings)
    return [count + 4 for count in (min(labels, 2 * _LONG_LABEL), *map(max, others, headings))]


def _rule(row: Any, sides: list[str]) -> None:
    """python-docx has no call for borders."""
    from docx.oxml import parse_xml
    from docx.oxml.ns import nsdecls

    lines = "".join(f'<w:{side} w:val="single" w:sz="6"/>' for side in sides)
    for cell in row.cells:
        borders = parse_xml(f"<w:tcBorders {nsdecls('w')}>{lines}</w:tcBorders>")
        cell._tc.get_or_add_tcPr().append(borders)


FILES: dict[str, Callable[[Grid], bytes]] = {
    ".md": lambda grid: markdown(grid).encode(),
    ".tex": lambda grid: latex(grid).encode(),
    ".html": lambda grid: html(grid, whole_page=True).encode(),
    ".docx": word,
    ".csv": csv,
    ".txt": lambda grid: f"{text.render(grid.sheet(), whole=True)}\n".encode(),
}
