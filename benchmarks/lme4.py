"""Multilevel fits beside lme4's, which needs R."""

import re
import shutil
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import workloads
from benchmarks.timing import agree, describe, measure, ratio, report_of, spread

WORKS = {
    "lmer": "linear:100000:10:1000-groups",
    "insteval": "insteval",
    "glmer": "logistic:100000:10:1000-groups",
}
# In standard errors. At its default settings lme4 stops short of the peak, and glmer's errors come
# from coarse differences.
LME4_STOPS = 0.02


def in_r(work, runs):
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "table.csv"
        work.data.to_csv(table, index=False)
        script = Path(__file__).with_suffix(".R")
        result = report_of("Rscript", script, table, work.formula, work.family, runs)
    return result | {"time": np.atleast_1d(result["seconds"]), "checks": []}


def posterior_slack(work):
    """How far a posterior's mean may lie from a point estimate, in sds.

    With G groups an sd's posterior is skewed, which moves its mean by about 2 / sqrt(G) sds.
    """
    groupings = re.findall(r"\| (\w+)\)", work.formula)
    return 3 / np.sqrt(work.data[groupings].nunique().min())


def beside_lme4(row, options):
    if not shutil.which("Rscript"):
        print("  skipped: it needs Rscript with lme4 (r-lme4 on conda-forge)")
        return
    work = workloads.load(WORKS[row])
    peer, method = in_r(work, options.peer_repeats), "reml" if work.family == "linear" else "mle"
    slacks = {method: LME4_STOPS, "sample": posterior_slack(work)}
    results = {tool: measure(tool, WORKS[row], options.peer_repeats + 1) for tool in slacks}
    for tool, ours in results.items():
        agree(ours, peer, "lme4", slacks[tool])
    print(f"  {'lme4':24} {spread(peer['time'], '.3g')} s", flush=True)
    for tool, ours in results.items():
        describe(tool, ours)
        ratio("as long as lme4", ours["time"], peer["time"])
