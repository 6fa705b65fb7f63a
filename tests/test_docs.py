"""The manual's examples run, and the README's output is real."""

import doctest
import re
import shlex
import shutil

import pytest

from docs import api
from probreg.cli import main
from probreg.files import read
from probreg.generative import family, priors
from probreg.models import model, named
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
    width = 60 if page.name == "README.md" else None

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


@pytest.mark.parametrize("module", [model, named, family, priors, read])
def test_docstring_examples(module):
    failed, tried = doctest.testmod(module)
    assert tried and not failed


def test_the_api_page_is_current():
    assert [name for name, item in api.public() if not item.__doc__] == []
    assert api.PAGE.read_text(encoding="utf-8") == api.page(), "run python docs/api.py"


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
