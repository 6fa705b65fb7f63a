"""The manual's examples run, and the README's output is real."""

import doctest
import inspect
import re
import shlex
import shutil

import pymc  # noqa: F401 (PyMC 5 keeps the stderr it is imported under, and capsys closes its own)
import pytest

import probreg.estimators
from probreg.api import model, named
from probreg.cli import main
from probreg.data.files import read
from probreg.model import own_family
from probreg.model.priors import stated
from tests.support import ROOT, allow_warnings

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


@pytest.fixture(autouse=True)
def beside_the_data(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)


@allow_warnings
@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_examples_run(page, capsys):
    # The README's last column is a posterior's. Another BLAS may turn the axes, and so its draws.
    # Another processor may sort ties in another order, and so give other imputations.
    width = {"README.md": 60, "missing-values.md": 16}.get(page.name)

    def lines(text):
        return [line[:width].rstrip() for line in text.splitlines()]

    names, printed = {"__name__": "__main__"}, ""
    for language, content in blocks(page, "(python|text)"):
        if language == "python":
            exec(content, names)
            printed = capsys.readouterr().out
        else:
            assert lines(content) == lines(printed)
    for line in "".join(blocks(page, "sh")).splitlines():
        if line.startswith("probreg "):
            assert main(shlex.split(line)[1:]) == 0


@pytest.mark.parametrize("module", [model, named, own_family, stated, read])
def test_docstring_examples(module):
    failed, tried = doctest.testmod(module)
    assert tried and not failed


@pytest.mark.parametrize("module", [probreg, probreg.baselines, probreg.estimators])
def test_public_names_have_docstrings(module):
    items = {name: getattr(module, name) for name in module.__all__}
    for name, item in list(items.items()):
        if inspect.isclass(item):
            for member, value in inspect.getmembers(item):
                code = getattr(value, "fget", value)
                if not member.startswith("_") and inspect.isroutine(code):
                    items[f"{name}.{member}"] = code
    assert [name for name, item in items.items() if not inspect.getdoc(item)] == []


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
