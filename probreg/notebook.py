"""Small pieces of HTML for a notebook. All text is escaped."""

from collections.abc import Iterable
from html import escape


def paragraphs(parts: Iterable[tuple[str, str]]) -> str:
    """Each has a lead in bold, which may be empty, and its text."""
    leads = ((lead and f"<strong>{escape(lead)}:</strong> ", text) for lead, text in parts)
    return _without_mathematics("".join(f"<p>{lead}{escape(text)}</p>" for lead, text in leads))


def table(headings: Iterable[str], rows: Iterable[Iterable[str]], note: str) -> str:
    def line(tag: str, cells: Iterable[str]) -> str:
        each = (f'<{tag} style="text-align:left">{escape(cell)}</{tag}>' for cell in cells)
        return f"<tr>{''.join(each)}</tr>"

    head, body = line("th", headings), "".join(line("td", row) for row in rows)
    return _without_mathematics(
        f"<table><thead>{head}</thead><tbody>{body}</tbody></table><p>{escape(note)}</p>"
    )


def frame(page: str, title: str) -> str:
    """A whole page, whose styles stay out of the notebook's."""
    style = "width:100%;height:42em;border:1px solid #ccc;resize:vertical"
    return f'<iframe title="{escape(title)}" style="{style}" srcdoc="{escape(page)}"></iframe>'


def _without_mathematics(html: str) -> str:
    """Or dollar signs in users' names would be read as such."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'
