"""Fits from a folder of Parquet files, each in a process of its own."""

import json
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

from benchmarks import workloads
from benchmarks.timing import report_of
from benchmarks.worker import model, peak_megabytes

PARTITION = 250_000


def report(rows):
    def run(tool, family, files):
        result = report_of(sys.executable, "-m", __name__, tool, family, folder, files)
        print(
            f"  {family} {tool}, {files * PARTITION:,} x 20: {result['seconds']:.1f} s, "
            f"{result['passes']} passes, peak {result['peak']:,.0f} MB",
            flush=True,
        )
        return result

    files = rows // PARTITION
    with tempfile.TemporaryDirectory() as folder:
        for i in range(files):
            data = workloads.synthetic("linear", PARTITION, 20, seed=i).data
            data["hit"] = workloads.synthetic("logistic", PARTITION, 20, seed=i).data.y
            data.to_parquet(
                Path(folder) / f"{i:04}.parquet", compression=None, use_dictionary=False
            )
        few = max(files // 10, 1)
        for family in ("linear", "logistic"):
            run("sample", family, few), run("sample", family, files)
        exact = run("statsmodels", "logistic", few)
        for tool in ("irls", "dask-glm"):
            gap = abs(np.array(run(tool, "logistic", few)["coef"]) - exact["coef"]) / exact["se"]
            print(f"    at most {gap.max():.1g} standard errors from statsmodels", flush=True)


def fit(tool, family, folder, files):
    import dask.dataframe as dd
    from dask.callbacks import Callback

    warnings.simplefilter("ignore")
    names, response = [f"x{j}" for j in range(20)], "y" if family == "linear" else "hit"
    table = dd.read_parquet(sorted(Path(folder).iterdir())[: int(files)])
    work = workloads.Work(family, f"{response} ~ {' + '.join(names)}", table)
    start, passes, se = time.perf_counter(), [], []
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
            coef = getattr(model(work), tool)().coef
    result = {
        "seconds": time.perf_counter() - start,
        "passes": len(passes),
        "peak": peak_megabytes(),
    }
    print(json.dumps(result | {"coef": list(map(float, coef)), "se": list(se)}))


if __name__ == "__main__":
    fit(*sys.argv[1:])
