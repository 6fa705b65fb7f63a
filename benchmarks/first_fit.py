"""From starting Python to a comparison's end, beside what PyMC takes before any work."""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np

from benchmarks import workloads
from benchmarks.agreement import RowFailed

# A comparison's own findings say whether its methods agree.
COMPARE = """
import probreg as pr
model = pr.Model({work.formula!r}, pr.read_data({path!r}), {work.family!r}, **{work.options!r})
found = model.compare(seed=1).findings
assert not {{each.code for each in found}} & {{"computation", "prior"}}, found
"""
LEAST_SEARCH = """
import pymc as pm, pytensor
with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""), pm.Model():
    pm.Normal("z")
    assert pm.find_MAP(progressbar=False)["z"] == 0
"""


def seconds(code, **settings):
    """With Python's bytecode kept, as it is after pip installs."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | settings
    start = time.perf_counter()
    if subprocess.run([sys.executable, "-W", "ignore", "-c", code], env=environment).returncode:
        raise RowFailed("The methods disagree, or one broke.")
    return time.perf_counter() - start


def show(label, code, repeats, is_cold=False):
    """Each run follows its own run of the unit, since a machine's speed drifts."""
    units, times = [], []
    for _ in range(repeats):
        units.append(seconds("import pymc"))
        with tempfile.TemporaryDirectory() as empty:
            times.append(seconds(code, **{"NUMBA_CACHE_DIR": empty} if is_cold else {}))
    taken, unit = np.median(times), np.median(units)
    print(f"  {label:42} {taken:.3g} s: {taken / unit:.1f} x import pymc, {unit:.2g} s", flush=True)


def first_fit(row, options):
    seconds(LEAST_SEARCH)
    show("find_MAP of one normal, by PyMC alone", LEAST_SEARCH, options.repeats)
    with tempfile.TemporaryDirectory() as folder:
        for name in ("sleepstudy", "cbpp"):
            work, path = workloads.load(name), os.path.join(folder, "table.csv")
            work.data.to_csv(path, index=False)
            code = COMPARE.format(work=work, path=path)
            seconds(code)
            show(f"{name}, in a new process", code, options.repeats)
            show(f"{name}, first time on a machine", code, options.peer_repeats, is_cold=True)
