"""Speed and memory beside the peers, in the same run on the same cores."""

import argparse
import os
import sys

import numpy as np

from benchmarks import in_r, larger_than_memory, workloads
from benchmarks.agreement import CONVERGED, MIXED, RowFailed
from benchmarks.first_fit import first_fit
from benchmarks.plain import balanced_groups
from benchmarks.timing import agree, checks_of, describe, measure, ratio, spread

POSTERIORS = {
    "houses": "houses",
    "wells": "wells",
    "linear": "linear:100000:20",
    "logistic": "logistic:100000:20",
    "wide": "linear:100000:100",
    "wide-logistic": "logistic:100000:100",
    "raw-units": "logistic:10000:20:raw-units",
    "factor": "linear:10000:5:50-levels",
    "rare-level": "logistic:10000:5:rare-level",
    **{name: name for name in workloads.REFERENCE_FAMILIES},
    "poisson": "poisson:20000:10",
    "probit": "probit:20000:10",
    **{name: name for name in (*workloads.REFERENCE_GROUPS, *workloads.REFERENCE_PARTS)},
}
# Bambi takes minutes on these, so its first fit is of 200 rows, and one whole fit is timed.
SLOW = ("linear", "logistic", "wide", "wide-logistic", "raw-units", "poisson", "probit")
SIZES = {20_000: 4, 200_000: 4, 2_000_000: 2}  # rows, and fits of each
# In standard errors. It stops at a mean gradient of 1e-4, which is about this on a million rows.
SKLEARN_STOPS = 1.0


# Work that could be a cliff, and the unit that it is timed in: each a tool and a workload.
CORNERS = {
    "tall-logistic": (("sample", "logistic:1000000:20"), ("classical", "logistic:1000000:20")),
    "rare-levels": (
        ("sample", "logistic:100000:10:three-rare-levels"),
        ("sample", "logistic:100000:10"),
    ),
    "loo": (("loo", "logistic:30000:20"), ("log_likelihoods", "logistic:30000:20")),
    "separation": (("separation", "200-levels"), ("classical", "200-sound-levels")),
    "effects": (("effects", "200-sound-levels"), ("classical", "200-sound-levels")),
    "firth": (("printed_firth", "logistic:20000:16"), ("firth", "logistic:20000:16")),
}


def posterior(row, options):
    ours = measure("sample", POSTERIORS[row], options.repeats + 1)
    if row in options.without_peer:
        describe("probreg", ours)
        return
    runs = (2, 200) if row in SLOW else (options.peer_repeats + 1,)
    peer = measure("bambi", POSTERIORS[row], *runs, priors=ours["priors"])
    if not peer["ess"][-1] > MIXED:
        print(f"  Bambi's chains do not mix (ESS {peer['ess'][-1]:.0f}), so it has no answer")
        describe("probreg", ours)
        return
    agree(ours, peer, "Bambi", slack=0)
    describe("probreg", ours)
    describe("Bambi", peer)
    ratio("ESS/s over Bambi's", ours["rate"], peer["rate"])


def corner(row, options):
    ours, unit = (
        describe(f"{tool}, {work}", measure(tool, work, options.repeats + 1))
        for tool, work in CORNERS[row]
    )
    ratio("as long", ours["time"], unit["time"])


def many_groups(row, options):
    name = "linear:250000:3:125000-groups"
    ours, work = measure("sample", name, 1), workloads.load(name)
    peer = {"answer": balanced_groups(work), "checks": []}
    agree(ours, peer, "the analysis of variance", in_r.posterior_slack(work))
    describe("sample", ours)


def own_family(row, options):
    for work in ("poisson:500:5", "poisson:20000:10"):
        built_in, own = (
            describe(f"{tool}, {work}", measure(tool, work, options.repeats + 1))
            for tool in ("sample", "own")
        )
        ratio("as long as the built-in", own["time"], built_in["time"])


def new_process(row, options):
    times = {"sample": [], "bambi": []}
    for _ in range(options.peer_repeats + 1):
        ours = measure("sample", "wells", 1)
        peer = measure("bambi", "wells", 1, priors=ours["priors"])
        agree(ours, peer, "Bambi", slack=0)
        times["sample"] += ours["seconds"]
        times["bambi"] += peer["seconds"]
    for tool, firsts in times.items():
        times[tool] = np.array(firsts[1:])  # the first fills the disk cache
        print(f"  {tool:24} {spread(times[tool], '.3g')} s from import to posterior")
    ratio("as fast as Bambi", times["bambi"], times["sample"])


def group_families(row, options):
    """Each posterior is checked against the same model's MLE."""
    poisson = None
    for family in ("poisson", "gamma", "student", "probit", "cloglog", "beta", "inflated"):
        name = f"{family}:10000:5:200-groups"
        ours = measure("sample", name, options.peer_repeats + 1)
        agree(ours, measure("mle", name, 1), "mle()", in_r.posterior_slack(workloads.load(name)))
        poisson = poisson or ours
        ratio("as long as the Poisson", describe(family, ours)["time"], poisson["time"])


def classical(row, options):
    for work in ("linear:1000000:20", "logistic:1000000:20", "linear:100:2"):
        ours = measure("classical", work, options.repeats + 1)
        peer = measure("statsmodels", work, options.peer_repeats + 1)
        agree(ours, peer, "statsmodels", CONVERGED)
        describe(work, ours)
        describe("statsmodels", peer)
        ratio("as fast as statsmodels", peer["time"], ours["time"])


def lighter_peers(row, options):
    """Peers that skip work which probreg always does: its checks, or the standard errors."""
    for work, tool, lighter, slack in (
        ("linear:100:2", "classical", "statsmodels_arrays", CONVERGED),
        ("logistic:1000000:20", "classical", "sklearn", SKLEARN_STOPS),
        ("linear:200000:20", "read_data", "read_csv", None),  # each is checked against the table
    ):
        ours, peer = (measure(each, work, options.repeats + 1) for each in (tool, lighter))
        if slack is not None:
            agree(ours, peer, lighter, slack)
        describe(tool, ours)
        describe(lighter, peer)
        ratio(f"as long as the peer on {work}", ours["time"], peer["time"])


def floors(row, options):
    for work, floor in (("linear:100000:20", "one_pass"), ("logistic:100000:20", "one_product")):
        ours = describe(work, measure("sample", work, options.repeats + 1))
        ratio(
            "of the floor",
            ours["time"],
            describe(floor, measure(floor, work, options.repeats + 1))["time"],
        )


def tall_linear(row, options):
    for tool in ("sample", "nuts"):
        small, tall = (
            describe(f"{tool}, {n:,} x 20", measure(tool, f"linear:{n}:20", options.repeats + 1))
            for n in (1000, 100_000)
        )
        ratio("as long for 100 times the rows", tall["time"], small["time"])


def scaling(row, options):
    tools = {"linear": ["classical", "map", "sample"]}
    tools["logistic"] = ["classical", "mle", "map", "firth", "gradient_descent", "sample"]
    for family, tool in ((kind, name) for kind in tools for name in tools[kind]):
        results = [measure(tool, f"{family}:{n}:20", runs) for n, runs in SIZES.items()]
        checks = [checks_of(tool, result) for result in results]
        times = np.array([np.median(result["time"]) for result in results])
        peaks = np.array([result["peak"] for result in results])
        print(
            f"  {family} {tool}: each 10 x the rows takes {(times[1:] / times[:-1]).round(1)} x "
            f"the time, {(peaks[1:] / peaks[:-1]).round(1)} x the memory\n    {checks[-1]}",
            flush=True,
        )


def memory(row, options):
    describe("sample, loo and predict", measure("analysis", "logistic:200000:20", 1))


def one_row(row, options):
    describe("predict one row", measure("predict", "houses", 50))


ROWS = dict.fromkeys(POSTERIORS, posterior)
ROWS |= dict.fromkeys(CORNERS, corner)
ROWS |= dict.fromkeys(in_r.ROWS, in_r.beside_r)
ROWS |= {
    row.__name__.replace("_", "-"): row
    for row in (
        many_groups,
        own_family,
        new_process,
        first_fit,
        group_families,
        classical,
        lighter_peers,
        floors,
        tall_linear,
        scaling,
        memory,
        one_row,
    )
}
ROWS["dask"] = lambda row, options: larger_than_memory.report(options.dask_rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"default: all of {', '.join(ROWS)}")
    parser.add_argument("--repeats", type=int, default=5, help="timed fits after the first")
    parser.add_argument("--peer-repeats", type=int, default=2)
    parser.add_argument(
        "--without-peer", nargs="*", default=["wide", "wide-logistic", "raw-units"], metavar="ROW"
    )
    parser.add_argument("--dask-rows", type=int, default=20_000_000)
    parser.add_argument(
        "--most-rows", type=int, help="cut large tables short: to try the checks quickly"
    )
    options, failed = parser.parse_args(), []
    if options.most_rows:
        os.environ[workloads.MOST_ROWS] = str(options.most_rows)
        print(f"Large tables are cut to {options.most_rows:,} rows, whatever their names say.")
    for row in options.rows or ROWS:
        if row not in ROWS:
            parser.error(f"no row {row!r}")
        print(row, POSTERIORS.get(row, ""), flush=True)
        real = (*workloads.OUTSIDE, "new-process", "first-fit", "one-row")
        if row in real and not workloads.REFERENCE.is_dir():
            print("  skipped: the outside reference data are not beside the checkout")
            continue
        try:
            ROWS[row](row, options)
        except RowFailed as error:
            print(f"  FAILED: {error}", flush=True)
            failed.append(row)
    if failed:
        sys.exit(f"FAILED: {', '.join(failed)}")


if __name__ == "__main__":
    main()
