"""A table of text as Markdown, LaTeX, HTML, CSV and Word. No cell is ever read as markup."""

import io
import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from probreg.reporting import records, text
from probreg.reporting.latex import escaped as as_latex

# What CommonMark, GitHub or pandoc could take for markup. Within a word, _ is none.
_MARKDOWN = re.compile(
    r"[\\`*\[\]|$#^@{}] | (?<![^\W_])_ | _(?![^\W_]) | (?<!\ )~ | ~(?!\ ) | :(?=\S) | (?<=www)\.",
    re.VERBOSE,
)
_MARKDOWN_LIST = re.compile(r"^(\w*)([-+.)>])")
_MINUS = re.compile(r"(?<![^ (])-(?=\d)")
# A table that is wider than the text is shrunk, if the document has loaded graphicx.
_FIT_TO_PAGE = r"""\noindent\ifdim\wd0>\linewidth\ifdefined\resizebox
\resizebox{\linewidth}{!}{\usebox0}\else\usebox0\fi\else\usebox0\fi"""
_POINTS = 10  # of Word's type
_PORTRAIT_LETTERS = 105  # in a line of that size


@dataclass(frozen=True)
class Grid:
    """Its text is printable, and so each cell is one line."""

    headings: list[str]
    sections: list[list[list[str]]]  # of rows, each a label and its cells; a rule divides them
    notes: list[str]
    terms: Sequence[Hashable] = ()  # of the first rows

    @property
    def rows(self) -> list[list[str]]:
        return [row for section in self.sections for row in section]

    def frame(self, headings: Sequence[str]) -> pd.DataFrame:
        labels = pd.Index([row[0] for row in self.rows], name="term")
        return pd.DataFrame([row[1:] for row in self.rows], labels, list(headings))

    def brief(self) -> "Grid":
        first, *rest = self.sections
        return replace(self, sections=[text.brief(first, self.terms), *rest], terms=())

    def sheet(self) -> text.Sheet:
        return text.Sheet("", [], self.frame(self.headings), self.notes)


def markdown(grid: Grid) -> str:
    from tabulate import tabulate

    def escaped(cell: str) -> str:
        cell = _MARKDOWN.sub(r"\\\g<0>", cell.strip())
        return re.sub(r"<(?![\d ])", "&lt;", re.sub(r"&(?! )", "&amp;", cell))

    table = tabulate(
        [map(escaped, row) for row in grid.rows],
        ["", *map(escaped, grid.headings)],
        tablefmt="pipe",
        colalign=["left", *["right"] * len(grid.headings)],
        disable_numparse=True,
    )
    notes = (_MARKDOWN_LIST.sub(r"\1\\\2", escaped(note)) for note in grid.notes)
    return "\n\n".join([table, *notes]) + "\n"


def latex(grid: Grid) -> str:
    def line(row: list[str]) -> str:
        # After the \\ of the line above, [ or * would be read as its option.
        label = re.sub(r"^\s*(?=[\[*])", "{}", as_latex(row[0]))
        return " & ".join([label, *(_MINUS.sub("$-$", as_latex(c)) for c in row[1:])]) + r" \\"

    rule = r"\noalign{\smallskip}\hline\noalign{\smallskip}"
    lines = [rf"\begin{{tabular}}{{l{'r' * len(grid.headings)}}}", rule]
    for section in ([["", *grid.headings]], *grid.sections):
        lines += [*map(line, section), rule]
    notes = (rf"\par{{\footnotesize\noindent {as_latex(note)}\par}}" for note in grid.notes)
    boxed = [r"\begingroup\sbox0{%", *lines, r"\end{tabular}}%", _FIT_TO_PAGE, r"\endgroup"]
    return "\n".join([*boxed, *notes, ""])


def html(grid: Grid, whole_page: bool = False) -> str:
    from probreg.reporting.pages import publication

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
    style = document.styles["Normal"]
    style.font.name, style.font.size = "Times New Roman", Pt(_POINTS)
    style.paragraph_format.space_before = style.paragraph_format.space_after = Pt(2)

    heading = ["", *grid.headings]
    letters = [max(map(len, column)) + 4 for column in zip(heading, *grid.rows)]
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
                paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT if place else None
        _rule(row, ["bottom"] if number else ["top", "bottom"])
    # The headings are repeated on each page.
    table.rows[0]._tr.get_or_add_trPr().append(docx.oxml.OxmlElement("w:tblHeader"))
    for note in grid.notes:
        document.add_paragraph().add_run(note).font.size = Pt(_POINTS - 1)
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()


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
