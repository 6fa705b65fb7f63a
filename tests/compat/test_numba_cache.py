"""The cache of compiled kernels is never stale, and never stops a fit."""

import shutil

import pytest

from tests.support import ROOT, finish, start_python

INNER = """
from probreg.compat.kernels import kernel

@kernel
def inner(x):
    return x + {}
"""
OUTER = """
from probreg.compat.kernels import kernel
from probreg import inner

@kernel
def outer(x):
    return inner.inner(x)
"""
FIT = """
import numpy as np, probreg as pr
g = np.repeat(np.arange(8), 5)
y = np.random.default_rng(1).normal(g, 1)
model = pr.LinearModel("y ~ (1 | g)", {"y": y, "g": g})
assert abs(model.reml().sigma ** 2 - y.reshape(8, 5).var(axis=1, ddof=1).mean()) < 1e-4
"""


@pytest.fixture
def package(tmp_path):
    """A copy, with a kernel that calls one in another file."""
    copy = tmp_path / "probreg"
    shutil.copytree(ROOT / "probreg", copy, ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "inner.py").write_text(INNER.format(1))
    (copy / "outer.py").write_text(OUTER)
    return copy


def run(package, code, **environment):
    code = f"import sys; sys.path.insert(0, {str(package.parent)!r})\n{code}"
    settings = {"NUMBA_DISABLE_JIT": "0", "NUMBA_CACHE_DIR": ""} | environment
    return finish(start_python(code, **settings))[0].split()


def call(package, **environment):
    """The kernel's answer, and whether it came from the cache."""
    code = (
        "from probreg.outer import outer\n"
        "print(outer.compiled(0), bool(outer.dispatcher.stats.cache_hits))"
    )
    return run(package, code, **environment)


@pytest.mark.slow
def test_a_change_in_an_imported_file_is_compiled_afresh(package):
    assert [call(package), call(package)] == [["1", "False"], ["1", "True"]]
    (package / "inner.py").write_text(INNER.format(20))
    assert call(package) == ["20", "False"]


@pytest.mark.parametrize("damaged", ["*.nbi", "*.nbc"])
@pytest.mark.slow
def test_an_emptied_file_of_the_cache_is_written_again(package, damaged):
    call(package)
    for file in package.rglob(damaged):
        file.write_bytes(b"")
    assert [call(package), call(package)] == [["1", "False"], ["1", "True"]]


@pytest.mark.slow
def test_fits_need_nowhere_to_write(package):
    """Files stand where the folders would go, since permissions do not bind root."""
    for folder in [package, *(each for each in package.rglob("*") if each.is_dir())]:
        (folder / "__pycache__").touch()
    nowhere = str(package / "__pycache__" / "home")
    homeless = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"], nowhere)
    code = FIT + "print(model.mle().converged)\nimport pytensor.link.numba.dispatch"
    assert run(package, code, **homeless) == ["True"]


def test_fits_need_no_compiler(package):
    code = FIT + "print(model.sample(500, 2, seed=1).sampler)"
    assert run(package, code, NUMBA_DISABLE_JIT="1") == ["group"]
