"""Yardsticks that share no code with the package."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parent.parent
REFERENCE = ROOT.parent / "shared" / "reference"

needs_reference = pytest.mark.skipif(
    not REFERENCE.is_dir(), reason="the outside reference data are not beside the checkout"
)
allow_warnings = pytest.mark.filterwarnings("ignore::probreg.ProbregWarning")


def reference_cases(*folders, where=lambda case: True):
    if not REFERENCE.is_dir():
        return [pytest.param(None, marks=needs_reference)]
    return [
        pytest.param(case | {"folder": folder}, id=name)
        for folder in folders
        for name, case in json.loads((REFERENCE / folder / "expected.json").read_text()).items()
        if where(case)
    ]


def read_case(case):
    return pd.read_csv(REFERENCE / case["folder"] / case["file"])


def marginals(log_density, *axes):
    """Each axis's probabilities, by the trapezoid rule on a grid that need not be even."""
    log = log_density(*np.meshgrid(*axes, indexing="ij", sparse=True))
    mass = np.exp(log - log.max())
    for width in np.meshgrid(*map(np.gradient, axes), indexing="ij", sparse=True):
        mass = mass * width
    mass /= mass.sum()
    return [mass.sum(axis=tuple(set(range(len(axes))) - {i})) for i in range(len(axes))]


def assert_distributed_as(draws, axis, mass, ess):
    """The share of draws under each exact quantile is right, within 4.5 Monte Carlo errors."""
    for share in (0.025, 0.25, 0.5, 0.75, 0.975):
        quantile = np.interp(share, np.cumsum(mass) - mass / 2, axis)
        assert abs(np.mean(draws < quantile) - share) < 4.5 * np.sqrt(share * (1 - share) / ess)


def least_ess(posterior):
    return posterior.diagnostics[["ess_bulk", "ess_tail"]].min(axis=None)


def start_python(code, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", code],
        env=os.environ | environment,
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    output, errors = process.communicate(timeout=600)
    assert process.returncode == 0, errors
    return output, errors
