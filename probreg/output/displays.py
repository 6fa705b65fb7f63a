"""Results that exist to be looked at in a notebook."""

from dataclasses import dataclass
from pathlib import Path

from probreg import notebook
from probreg.inference.agreement import Finding
from probreg.output.atomic import PathLike, write_whole


@dataclass(frozen=True, repr=False)
class Report:
    """A report that has been written. It shows itself in a notebook.

    Attributes
    ----------
    path : Path
        The file.
    html : str
        The page that it holds.
    """

    path: Path
    html: str

    def __repr__(self) -> str:
        return f"Report written to {str(self.path)!r}."

    def _repr_html_(self) -> str:
        return notebook.frame(self.html, "Regression report")


def written(path: PathLike, html: str) -> Report:
    write_whole(path, html.encode())
    return Report(Path(path), html)


class Findings(list[Finding]):
    def _repr_html_(self) -> str:
        return notebook.paragraphs([(each.code, each.message) for each in self] or [("", "None.")])
