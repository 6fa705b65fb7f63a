"""HTML: the report, and what a notebook shows. The templates escape all that they are given."""

import functools
import platform
from importlib import metadata
from typing import Any

import jinja2

from probreg.output.text import Sheet
from probreg.version import __version__

_LIBRARIES = ("pymc", "pytensor", "nutpie", "arviz", "numpy", "scipy", "pandas", "formulaic")


@functools.cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("probreg.output"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def fragment(sheet: Sheet) -> str:
    return _templates().get_template("sheet.html").render(sheet=sheet.brief())


def publication(**content: Any) -> str:
    return _templates().get_template("table.html").render(**content)


def report(**content: Any) -> str:
    versions = {"probreg": __version__, "Python": platform.python_version()}
    versions |= {name: metadata.version(name) for name in _LIBRARIES}
    return _templates().get_template("report.html").render(versions=versions, **content)
