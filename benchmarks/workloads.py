"""The data and formulas that the benchmarks time."""

import io
import json
import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

REFERENCE = Path(__file__).parents[2] / "shared" / "reference"
REAL = {
    "houses": (
        "linear",
        "price ~ lotsize + bedrooms + bathrooms + stories + aircon + prefer",
        "lm/houseprices.csv",
    ),
    "wells": ("logistic", "switch ~ dist100 + arsenic + educ4 + assoc", "glm/wells.csv"),
    "insteval": ("linear", "y ~ service + (1 | s) + (1 | d)", "groups/insteval.csv.gz"),
}
REFERENCE_FAMILIES = (
    "warpbreaks", "mroz", "hmda", "quine", "trees", "cps1985", "housing", "womenlf",
)  # fmt: skip
REFERENCE_GROUPS = ("sleepstudy", "cbpp", "verbagg")
REFERENCE_PARTS = (
    "affairs_zip",
    "affairs_zinb",
    "affairs_hurdle",
    "gasoline_beta",
    "orobanche_beta_binomial",
)
OUTSIDE = (*REAL, *REFERENCE_FAMILIES, *REFERENCE_GROUPS, *REFERENCE_PARTS)
MOST_ROWS = "PROBREG_BENCHMARK_MOST_ROWS"  # in the environment, so that workers inherit it
FEWEST_GROUPS = 40
TRIALS = 10  # of a beta-binomial row


@dataclass
class Work:
    family: str
    formula: str
    data: pd.DataFrame
    options: dict = field(default_factory=dict)


def respond(
    family,
    eta,
    rng,
    sigma=1.0,
    nu=4.0,
    dispersion=0.5,
    shape=1.5,
    precision=8.0,
    cutpoints=(-1.5, -0.5, 1.0),
):
    """Simulate a family's response without the package. A multinomial eta has a column a level."""
    match family:
        case "linear":
            return eta + sigma * rng.normal(size=len(eta))
        case "student":
            return eta + sigma * rng.standard_t(nu, len(eta))
        case "logistic":
            return rng.binomial(1, expit(eta))
        case "probit":
            return (eta + rng.normal(size=len(eta)) > 0).astype(int)
        case "cloglog":
            return (rng.exponential(np.exp(-eta)) < 1).astype(int)
        case "poisson":
            return rng.poisson(np.exp(eta))
        case "negative_binomial":
            return rng.negative_binomial(1 / dispersion, 1 / (1 + dispersion * np.exp(eta)))
        case "gamma":
            return rng.gamma(1 / dispersion, dispersion * np.exp(eta))
        case "weibull":
            return np.exp(eta) * rng.weibull(shape, len(eta))
        case "lognormal":
            return rng.lognormal(eta, sigma)
        case "beta":
            return rng.beta(expit(eta) * precision, expit(-eta) * precision).clip(1e-300, 1 - 1e-16)
        case "beta_binomial":
            return rng.binomial(TRIALS, respond("beta", eta, rng, precision=precision))
        case "ordinal":
            return np.searchsorted(cutpoints, eta + rng.logistic(size=len(eta)))
    if eta.ndim == 1:
        eta = np.column_stack([eta, -eta / 2])
    logits = np.column_stack([np.zeros(len(eta)), eta])
    return np.argmax(logits + rng.gumbel(size=logits.shape), axis=1)


def synthetic(family, n, p, seed=0, shift=0.0):
    """Standard normal predictors with correlation 0.7^|i - j|. The slopes ignore the seed."""
    slopes, rng = np.random.default_rng(0).normal(0, 20**-0.5, p), np.random.default_rng([1, seed])
    X = rng.standard_normal((p, n))
    for j in range(1, p):
        X[j] = 0.7 * X[j - 1] + 0.51**0.5 * X[j]
    eta = slopes @ X - 0.5 + shift
    y = respond(family, eta, rng)
    data = pd.DataFrame(X.T, copy=False).add_prefix("x")
    return Work(family, "y ~ " + " + ".join(data.columns), data.assign(y=y))


def grouped(family, n, p, groups):
    """Groups of equal size, whose intercepts have an sd of 0.7."""
    rng = np.random.default_rng(4)
    if family == "inflated":
        work = grouped("poisson", n, p, groups)
        work.data["y"] *= rng.random(n) < 0.7
        return Work("poisson", work.formula, work.data, {"zeros": "inflated"})
    g = rng.permutation(np.arange(n) % groups)
    work = synthetic(family, n, p, shift=rng.normal(0, 0.7, groups)[g])
    return Work(family, work.formula + " + (1 | g)", work.data.assign(g=g))


def curved(family, n):
    """A wave, a bump and a straight line."""
    rng = np.random.default_rng(5)
    data = pd.DataFrame(rng.random((n, 3))).add_prefix("x")
    eta = np.sin(2 * np.pi * data.x0) + np.exp(-30 * (data.x1 - 0.4) ** 2) + data.x2 - 1
    data["y"] = respond(family, eta.to_numpy(), rng)
    return Work(family, "y ~ s(x0) + s(x1) + s(x2) + x3", data.assign(x3=rng.normal(size=n)))


def panel(family, n, p):
    """A firm for every ten rows and a market for every thousand, which x0 follows."""
    rng = np.random.default_rng(6)
    firm, market = rng.integers(n // 10, size=n), rng.integers(max(n // 1000, 5), size=n)
    shift = rng.normal(0.5, 0.5, n)[firm] + rng.normal(0, 0.3, n)[market]
    work = synthetic(family, n, p, shift=shift)
    data = work.data.assign(x0=work.data.x0 + shift, firm=firm, market=market)
    return Work(family, work.formula + " + absorb(firm) + absorb(market)", data)


def many_levels(sound):
    """200 levels of 20 rows with 10% events. If sound, each is given at least one."""
    rng = np.random.default_rng(3)
    data = pd.DataFrame({"x": rng.normal(size=4000), "g": np.repeat(np.arange(200), 20)})
    data["y"] = rng.binomial(1, expit(0.3 * data.x - 2.2))
    if sound:
        data.loc[(data.groupby("g").y.transform("sum") == 0) & (data.index % 20 == 0), "y"] = 1
    return Work("logistic", "y ~ x + C(g)", data)


def owls():
    """From R's glmmTMB, which is its peer."""
    command = "Rscript", "-e", "write.csv(glmmTMB::Owls, row.names = FALSE)"
    data = pd.read_csv(io.BytesIO(subprocess.run(command, capture_output=True, check=True).stdout))
    terms = "FoodTreatment + SexParent + logBroodSize + (1 | Nest)"
    return Work("negative_binomial", f"SiblingNegotiation ~ {terms}", data)


def at_most(rows):
    return min(rows, int(os.environ.get(MOST_ROWS, rows)))


def load(name):
    """A real set by name, or `family:rows:columns` with an optional twist after another colon."""
    if name in REFERENCE_FAMILIES:
        case = json.loads((REFERENCE / "families" / "expected.json").read_text())[name]
        data = pd.read_csv(REFERENCE / "families" / case["file"])
        if case["levels"]:
            response = case["formula"].split()[0]
            data[response] = pd.Categorical(data[response], case["levels"], ordered=True)
        return Work(case["family"], case["formula"], data)
    if name in REFERENCE_GROUPS:
        case = json.loads((REFERENCE / "groups" / "expected.json").read_text())[name]
        data = pd.read_csv(REFERENCE / "groups" / case["file"])
        options = {"trials": case["trials"]} if case["trials"] else {}
        return Work(case["family"], case["formula"], data, options)
    if name in REFERENCE_PARTS:
        case = json.loads((REFERENCE / "parts" / "expected.json").read_text())[name]
        data = pd.read_csv(REFERENCE / "parts" / case["file"]).rename(columns={"yield": "share"})
        return Work(
            case["family"], case["formula"].replace("yield", "share"), data, case["options"]
        )
    if name in REAL:
        family, formula, file = REAL[name]
        data = pd.read_csv(REFERENCE / file)
        return Work(family, formula, data.head(at_most(len(data))))
    if name == "owls":
        return owls()
    if name in ("200-levels", "200-sound-levels"):
        return many_levels(sound=name == "200-sound-levels")
    family, rows, columns, *twist = name.split(":")
    n, p = at_most(int(rows)), int(columns)
    if name.endswith("-groups"):
        groups = int(twist[0].removesuffix("-groups")) * n // int(rows)
        return grouped(family, n, p, max(groups, FEWEST_GROUPS))
    if twist == ["smooths"]:
        return curved(family, n)
    if twist == ["absorbed"]:
        return panel(family, n, p)
    work = synthetic(family, n, p)
    data = work.data
    if twist == ["raw-units"]:
        for j in range(p):
            data[f"x{j}"] = (data[f"x{j}"] + 5) * 10.0 ** (j % 7 - 3)
    elif twist == ["sigma"]:
        noise = np.random.default_rng(2).normal(size=n)
        data["y"] += noise * np.exp(0.3 * data.x0 - 0.2 * data.x1 + 0.1 * data.x2)
        work.formula += "; sigma ~ x0 + x1 + x2"
    elif twist == ["inflated"]:
        data["y"] *= np.random.default_rng(2).random(n) < 0.7
        work.options["zeros"] = "inflated"
    elif twist == ["gaps"]:  # a sixth of each of five columns, and more where y is high
        chances = expit(data.y.to_numpy() / 2 - 1.5)
        is_gap = np.random.default_rng(2).random((n, 5)) < chances[:, None]
        data.iloc[:, :5] = data.iloc[:, :5].mask(is_gap)
        work.options["missing"] = "impute"
    elif twist == ["50-levels"]:
        data["g"] = [f"level{level}" for level in np.random.default_rng(2).integers(50, size=n)]
        work.formula += " + g"
    elif twist == ["rare-level"]:  # 40 rows and no events
        data["rare"] = (data.index < 40).astype(int)
        data.loc[:39, "y"] = 0
        work.formula += " + rare"
    elif twist == ["three-rare-levels"]:  # of 20, 40 and 60 rows, with no events
        data["g"] = np.repeat(["b", "c", "d", "a"], [20, 40, 60, n - 120])
        data.loc[:119, "y"] = 0
        work.formula += " + g"
    return work
