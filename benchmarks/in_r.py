"""Fits beside those of R's packages."""

import json
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks import workloads
from benchmarks.timing import agree, describe, measure, ratio, report_of, spread

# In standard errors. At their default settings R's packages stop short of the peak, and glmer's
# errors come from coarse differences.
R_STOPS = 0.02


@dataclass(frozen=True)
class Row:
    work: str
    peer: str  # an entry of in_r.R
    tools: tuple[str, ...]
    chance: float = 0.0  # standard errors, by which two random answers may differ


ROWS = {
    "lmer": Row("linear:100000:10:1000-groups", "lme4", ("reml", "sample")),
    "insteval": Row("insteval", "lme4", ("reml", "sample")),
    "glmer": Row("logistic:100000:10:1000-groups", "lme4", ("mle", "sample")),
    "sigma": Row("linear:100000:10:sigma", "glmmTMB", ("irls", "sample")),
    "inflated": Row("negative_binomial:100000:10:inflated", "glmmTMB", ("irls", "sample")),
    "nb-groups": Row("negative_binomial:10000:5:200-groups", "glmmTMB", ("sample",)),
    "ordinal-groups": Row("ordinal:10000:5:200-groups", "ordinal", ("sample",)),
    "owls": Row("owls", "glmmTMB", ("sample",)),
    "smooths": Row("linear:100000:3:smooths", "mgcv", ("reml", "sample")),
    "bam": Row("linear:100000:3:smooths", "bam", ("reml",)),
    "logistic-smooths": Row("logistic:10000:3:smooths", "mgcv", ("sample",)),
    "feols": Row("linear:1000000:10:absorbed", "fixest", ("clustered",)),
    "fepois": Row("poisson:1000000:10:absorbed", "fixest", ("clustered",)),
    # Five Monte Carlo errors of a difference, with 20 imputations and a third of the information lost.
    "mice": Row("linear:10000:10:gaps", "mice", ("classical", "sample"), chance=0.9),
}


def in_r(work, peer, runs):
    about = {"formula": work.formula, "family": work.family, "options": work.options}
    about |= {"peer": peer, "runs": runs}
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "table.csv"
        work.data.to_csv(table, index=False)
        result = report_of("Rscript", Path(__file__).with_suffix(".R"), table, json.dumps(about))
    return result | {"time": np.array(result["seconds"]), "checks": []}


def posterior_slack(work):
    """How far a posterior's mean may lie from a point estimate, in sds.

    With G groups an sd's posterior is skewed, which moves its mean by about 2 / sqrt(G) sds. Without
    groups, each coefficient adds to the skew of the other parameters.
    """
    if groupings := re.findall(r"\| (\w+)\)", work.formula):
        return 3 / np.sqrt(work.data[groupings].nunique().min())
    return R_STOPS + 2 * work.data.shape[1] / np.sqrt(len(work.data))


def beside_r(name, options):
    row = ROWS[name]
    if not shutil.which("Rscript"):
        print(f"  skipped: it needs Rscript with jsonlite and {row.peer}, which conda-forge has")
        return
    work = workloads.load(row.work)
    peer = in_r(work, row.peer, options.peer_repeats)
    results = {tool: measure(tool, row.work, options.peer_repeats + 1) for tool in row.tools}
    for tool, ours in results.items():
        slack = posterior_slack(work) if tool == "sample" else R_STOPS
        agree(ours, peer, row.peer, slack + row.chance)
    print(f"  {row.peer:24} {spread(peer['time'], '.3g')} s", flush=True)
    for tool, ours in results.items():
        describe(tool, ours)
        ratio(f"as long as {row.peer}", ours["time"], peer["time"])
