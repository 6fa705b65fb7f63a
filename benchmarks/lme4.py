"""Multilevel fits beside lme4's, which needs R."""

import shutil
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import workloads
from benchmarks.timing import describe, measure, ratio, report_of, spread

WORKS = {
    "lmer": "linear:100000:10:1000-groups",
    "insteval": "insteval",
    "glmer": "logistic:100000:10:1000-groups",
}


def seconds_in_r(work, runs):
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "table.csv"
        work.data.to_csv(table, index=False)
        script = Path(__file__).with_suffix(".R")
        return np.array(report_of("Rscript", script, table, work.formula, work.family, runs))


def beside_lme4(row, options):
    if not shutil.which("Rscript"):
        print("  skipped: it needs Rscript with lme4 (r-lme4 on conda-forge)")
        return
    work = workloads.load(WORKS[row])
    peer = seconds_in_r(work, options.peer_repeats)
    print(f"  {'lme4':24} {spread(peer, '.3g')} s", flush=True)
    for tool in ("reml" if work.family == "linear" else "mle", "sample"):
        ours = describe(tool, measure(tool, WORKS[row], options.peer_repeats + 1))
        ratio("as long as lme4", ours["time"], peer)
