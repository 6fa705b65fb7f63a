"""Run a worker, and print what it measured, once its answer has been checked."""

import json
import os
import subprocess
import sys

import numpy as np

from benchmarks.agreement import RowFailed, compare


def environment():
    """Most laptops lack AVX-512, so every tool is timed without it."""
    found = np.show_config(mode="dicts")["SIMD Extensions"]["found"]
    wide = [name for name in found if name.startswith(("AVX512", "X86_V4"))]
    if not wide:
        return os.environ
    return os.environ | {
        "NPY_DISABLE_CPU_FEATURES": " ".join(wide),
        "OPENBLAS_CORETYPE": "Haswell",
        "NUMBA_CPU_NAME": "haswell",
        "NUMBA_CPU_FEATURES": "",
    }


def report_of(*command):
    """The JSON that a command prints last."""
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=environment()
    )
    if done.returncode:
        raise RowFailed(done.stderr[-2000:])
    return json.loads(done.stdout.splitlines()[-1])


def measure(tool, work, runs, first_rows="", priors=None):
    arguments = tool, work, runs, first_rows, json.dumps(priors)
    result = report_of(sys.executable, "-m", "benchmarks.worker", *arguments)
    later = slice(min(1, runs - 1), None)
    result["time"] = np.array(result["seconds"][later])
    result["rate"] = np.array(result["ess"][later]) / result["time"] if result["ess"] else None
    return result


def agree(ours, peer, name, slack):
    """Compare two results' answers, and note in each that it has been checked."""
    gap = compare(ours["answer"], peer["answer"], slack)
    ours["checks"].append(f"{gap:.1g} standard errors from {name}")
    peer["checks"].append(f"{gap:.1g} standard errors from probreg")


def checks_of(name, result):
    if not result["checks"]:
        raise RowFailed(f"Nothing has checked the answer of {name}, so it gets no time.")
    return "; ".join(result["checks"])


def spread(values, form):
    ends = f" ({values.min():{form}} to {values.max():{form}})" if len(values) > 1 else ""
    return f"{np.median(values):{form}}{ends}"


def describe(name, result):
    checks = checks_of(name, result)
    rate = "" if result["rate"] is None else f"{spread(result['rate'], ',.1f')} ESS/s, "
    print(
        f"  {name:24} {rate}{spread(result['time'], '.3g')} s; first {result['seconds'][0]:.3g} s; "
        f"peak {result['peak']:,.0f} MB  {result['sampler'] or ''}\n{'':27}{checks}",
        flush=True,
    )
    return result


def ratio(label, top, bottom):
    print(f"  {label}: {np.median(top) / np.median(bottom):,.2f} x", flush=True)
