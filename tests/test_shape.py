"""The package's shape, beyond the layers that import-linter checks."""

import ast
import graphlib

from tests.support import ROOT


def test_no_modules_import_each_other():
    paths = {
        ".".join(p.relative_to(ROOT).with_suffix("").parts): p for p in ROOT.glob("probreg/**/*.py")
    }

    def imported(path):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                yield from (node.module, *(f"{node.module}.{each.name}" for each in node.names))

    graph = {name: paths.keys() & set(imported(path)) for name, path in paths.items()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(paths) > 100
