"""Fits from a folder of Parquet files, each in a process of its own."""

import json
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import plain, workloads
from benchmarks.agreement import CONVERGED, compare, of_coefficients, of_draws
from benchmarks.timing import report_of
from benchmarks.worker import model, peak_megabytes

PARTITION = 250_000
TERMS = ["Intercept", *(f"x{j}" for j in range(20))]
RESPONSES = {"linear": "y", "logistic": "hit"}
# A posterior's mean is within about this many sds of the MLE, over the root of the rows.
POSTERIOR_SKEW = len(TERMS)


def report(rows):
    def run(tool, family, files):
        result = report_of(sys.executable, "-m", __name__, tool, family, folder, files)
        exact, slack = from_the_files(family, folder, files, result["answer"]), CONVERGED
        if tool == "sample":
            slack = POSTERIOR_SKEW / np.sqrt(files * partition)
        gap = compare(result["answer"], exact, slack)
        print(
            f"  {family} {tool}, {files * partition:,} x 20: {result['seconds']:.1f} s, "
            f"{result['passes']} passes, peak {result['peak']:,.0f} MB\n"
            f"    {gap:.1g} standard errors from the MLE by NumPy",
            flush=True,
        )

    partition = workloads.at_most(PARTITION)
    files = rows // PARTITION
    with tempfile.TemporaryDirectory() as folder:
        for i in range(files):
            data = workloads.synthetic("linear", partition, 20, seed=i).data
            data["hit"] = workloads.synthetic("logistic", partition, 20, seed=i).data.y
            data.to_parquet(
                Path(folder) / f"{i:04}.parquet", compression=None, use_dictionary=False
            )
        few = max(files // 10, 1)
        for family in ("linear", "logistic"):
            run("sample", family, few), run("sample", family, files)
        for tool in ("statsmodels", "irls", "dask-glm"):
            run(tool, "logistic", few)


def from_the_files(family, folder, files, near):
    """The MLE, by reading one file at a time."""

    def blocks():
        for path in sorted(Path(folder).iterdir())[:files]:
            table = pd.read_parquet(path).assign(Intercept=1.0)
            yield table[TERMS].to_numpy(), table[RESPONSES[family]].to_numpy()

    start = np.array([near["estimate"][name] for name in TERMS])
    return of_coefficients(TERMS, *plain.maximum(family, blocks, start))


def fit(tool, family, folder, files):
    import dask.dataframe as dd
    from dask.callbacks import Callback

    warnings.simplefilter("ignore")
    names, response = TERMS[1:], RESPONSES[family]
    table = dd.read_parquet(sorted(Path(folder).iterdir())[: int(files)])
    work = workloads.Work(family, f"{response} ~ {' + '.join(names)}", table)
    start, passes, se = time.perf_counter(), [], None
    with Callback(start=passes.append):
        if tool == "statsmodels":
            import statsmodels.formula.api as smf

            result = smf.logit(work.formula, table.compute()).fit(disp=0, tol=1e-12)
            coef, se = result.params, result.bse
        elif tool == "dask-glm":
            from dask_glm import algorithms, families

            # Dask fuses small partitions, so their lengths are known only once it has.
            columns = table.assign(one=1.0)[["one", *names, response]].astype(float).optimize()
            array = columns.to_dask_array(lengths=True)
            X, y = array[:, :-1], array[:, -1]
            # The same algorithm as IRLS. The default solver, ADMM, takes minutes here.
            coef = algorithms.newton(X, y, family=families.Logistic)
        else:
            result = getattr(model(work), tool)()
            coef, se = result.coef, result.se
    measured = {
        "seconds": time.perf_counter() - start,
        "passes": len(passes),
        "peak": peak_megabytes(),
    }
    answer = of_draws(result.draws) if tool == "sample" else of_coefficients(TERMS, coef, se)
    print(json.dumps(measured | {"answer": answer}))


if __name__ == "__main__":
    fit(*sys.argv[1:])
