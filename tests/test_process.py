"""What probreg does to the process that it runs in."""

import signal
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version

import pytest
from pandas.testing import assert_frame_equal

import probreg as pr
from tests.support import finish, start_python

SET_UP = """
import numpy as np, probreg as pr
rng = np.random.default_rng(0)
X = rng.normal(size=(200, 2))
model = pr.LogisticModel.from_arrays(X, X[:, 0] + rng.logistic(size=200) > 0)
"""


def test_the_classical_fits_import_nothing_heavy():
    code = """
import sys
print(model.irls(), model.firth(), pr.LinearModel.from_arrays(X[:, 0], X[:, 1]).ols().effects())
assert not {"pymc", "pytensor", "arviz", "nutpie", "numba", "matplotlib", "dask"} & set(sys.modules)
"""
    assert "IRLS" in finish(start_python(SET_UP + code))[0]


@pytest.mark.slow
def test_no_global_state_changes(tmp_path):
    code = f"""
import gc, logging, random, warnings
import matplotlib, numpy, pandas, threadpoolctl
matplotlib.use("agg")
pools = threadpoolctl.ThreadpoolController()  # those loaded so far

def state():
    return (list(warnings.filters), list(logging.root.handlers), logging.root.level,
            dict(matplotlib.rcParams), random.getstate(), str(numpy.random.get_state()),
            numpy.geterr(), pools.info(), gc.isenabled())

before = state()
{SET_UP}
model.compare().report({str(tmp_path / "report.html")!r})
pr.LinearModel.from_arrays(X[:, 0], X[:, 1]).sample().plot("ppc")
posterior = model.sample(sampler="nuts")
posterior.loo(), posterior.plot("pair"), posterior.plot("rank"), model.sample_prior(5)
posterior.save({str(tmp_path / "fit.nc")!r})
print([(a, b) for a, b in zip(before, state()) if a != b])
"""
    assert finish(start_python(code, OPENBLAS_NUM_THREADS="2")) == ("[]\n", "")


@pytest.mark.slow
def test_parallel_threads_equal_serial_fits(table):
    def fit(seed):
        kind, response = [(pr.LinearModel, "y"), (pr.LogisticModel, "hit")][seed % 2]
        model = kind(f"{response} ~ x + g", table[seed:])
        return model.compare(seed=seed, sampler="nuts" if seed < 2 else "auto").table

    with ThreadPoolExecutor(4) as pool:
        parallel = list(pool.map(fit, range(6)))
    for seed, result in enumerate(parallel):
        assert_frame_equal(result, fit(seed), check_exact=True)


@pytest.mark.slow
def test_parallel_processes_with_an_empty_cache_and_no_compiler(tmp_path):
    code = SET_UP + 'print(model.compare(seed=1, sampler="nuts", progress={}).table.to_csv())'
    bare = {"PATH": str(tmp_path), "PYTENSOR_FLAGS": f"base_compiledir={tmp_path}"}
    quiet, talkative = map(finish, [start_python(code.format(p), **bare) for p in (None, True)])
    assert quiet[0] == talkative[0] == finish(start_python(code.format(None)))[0]
    assert quiet[1] == "" and "Compiling" in talkative[1]


@pytest.mark.skipif(not version("arviz").startswith("0.23"), reason="only ArviZ 0.23 has the stamp")
@pytest.mark.parametrize("call", ["mle()", "sample(seed=1).idata"])
def test_another_process_renaming_arvizs_daily_stamp_first_does_no_harm(call, tmp_path):
    code = f"""
import os, platformdirs
platformdirs.user_cache_dir = lambda *args, **options: {str(tmp_path)!r}
def lose_the_race(source, target, replace=os.replace):
    if str(target).endswith("daily_warning"):
        replace(source, target)
        print("lost")
    replace(source, target)
os.replace = lose_the_race
model.{call}
"""
    assert finish(start_python(SET_UP + code)) == ("lost\n", "")


@pytest.mark.slow
def test_ctrl_c_stops_a_long_fit_and_the_next_one_works():
    code = """
import signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)
tall = pr.LogisticModel.from_arrays(rng.normal(size=(200_000, 5)), rng.random(200_000) < 0.5)
expected = model.sample(seed=1, sampler="nuts").coef
for sampler in ("nuts", "auto"):
    try:
        threading.Timer(1.5, print, ["now"], {"flush": True}).start()
        tall.sample(500_000, sampler=sampler)
    except KeyboardInterrupt:
        assert model.sample(seed=1, sampler="nuts").coef.equals(expected)
print("stopped")
"""
    process = start_python(SET_UP + code)
    try:
        for _ in range(2):
            assert process.stdout.readline() == "now\n"
            process.send_signal(signal.SIGINT)
        assert finish(process)[0] == "stopped\n"
    finally:
        process.kill()
