"""How often fit.check() speaks of a sound model, and how often it names a planted fault."""

import argparse
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pymc as pm
from scipy.special import expit

import probreg as pr
from benchmarks.workloads import respond
from probreg.model.families import FAMILIES

ROWS, TRIALS = 400, 12
_MEAN = ("nonlinearity", "product", "influence")
FAULTS = (*_MEAN, "slope", "dispersion", "zeros", "variance", "tails")
_CODES = {"product": "interaction", "slope": "interaction"}  # any other fault is its own code
_COUNTS = (*_MEAN, "dispersion", "zeros")
_AMOUNTS = (*_MEAN, "variance", "tails")


@dataclass(frozen=True)
class Kind:
    family: str
    faults: tuple[str, ...]
    has_trials: bool = False
    group_size: int | None = None
    own: pr.Family | None = None  # fitted in the family's place


OWN_POISSON = pr.Family("own Poisson", lambda eta: pm.Poisson.dist(pm.math.exp(eta)))
OWN_NORMAL = pr.Family(
    "own normal", lambda eta, sd: pm.Normal.dist(eta, sd), parameters={"sd": pr.HalfNormal(5)}
)

KINDS = {
    "linear": Kind("linear", _AMOUNTS),
    "student": Kind("student", ("nonlinearity", "product", "variance")),
    "gamma": Kind("gamma", _AMOUNTS),
    "weibull": Kind("weibull", (*_MEAN, "variance")),
    "lognormal": Kind("lognormal", _AMOUNTS),
    "beta": Kind("beta", (*_MEAN, "variance")),
    "beta_binomial": Kind("beta_binomial", _MEAN, has_trials=True),
    "logistic": Kind("logistic", _MEAN),
    "probit": Kind("probit", _MEAN),
    "cloglog": Kind("cloglog", _MEAN),
    "logistic, 12 trials": Kind("logistic", _COUNTS, has_trials=True),
    "poisson": Kind("poisson", _COUNTS),
    "negative_binomial": Kind("negative_binomial", (*_MEAN, "zeros", "variance")),
    "ordinal": Kind("ordinal", (*_MEAN, "variance")),
    "multinomial": Kind("multinomial", _MEAN),
    "linear, 40 groups": Kind("linear", (*_AMOUNTS, "slope"), group_size=10),
    "linear, 133 groups": Kind("linear", (*_AMOUNTS, "slope"), group_size=3),
    "logistic, 40 groups": Kind("logistic", (*_MEAN, "slope"), group_size=10),
    "poisson, 40 groups": Kind("poisson", (*_COUNTS, "slope"), group_size=10),
    "your own Poisson": Kind("poisson", _COUNTS, own=OWN_POISSON),
    "your own normal": Kind("linear", _AMOUNTS, own=OWN_NORMAL),
}


def simulate(kind, fault, rng, rows=ROWS):
    """Data for y ~ x + z + g, with x normal, z skewed and g a factor; sound if `fault` is None."""
    family, is_count = kind.family, kind.family in ("poisson", "negative_binomial")
    x, z, g = rng.normal(size=rows), rng.gamma(2, 0.7, rows), rng.choice(list("abc"), rows)
    data = pd.DataFrame({"x": x, "z": z, "g": g, "n": TRIALS})
    has_labels = not is_count and FAMILIES[family].discrete
    slope = 1.0 if has_labels and not kind.has_trials else 0.5
    eta = slope * x + 0.2 * z + 0.4 * (g == "b") + (1.5 if is_count else -0.5)
    if kind.group_size:
        data["site"] = np.arange(rows) // kind.group_size
        eta += rng.normal(0, 0.6, rows)[data.site]
    if fault == "nonlinearity":
        eta -= (0.8 if slope == 1 else 0.3) * (x**2 - 1)
    if fault == "product":
        eta -= (1.8 if slope == 1 else 0.7) * x * (g == "b")
    if fault == "slope":
        eta += rng.normal(0, 2.0 if slope == 1 else 0.6, rows)[data.site] * x
    if fault == "dispersion":
        eta += rng.normal(0, 0.6 if kind.has_trials else 0.4, rows)
    data["y"] = _respond(kind, fault, eta, x, rng)
    if fault == "zeros":
        data.loc[rng.random(rows) < 0.25, "y"] = 0
    if fault == "influence":  # four rows with a low response get a wrong, high x
        data.loc[np.argsort(eta)[:4], "x"] = rng.normal(8, 0.5, 4)
    return data


def _respond(kind, fault, eta, x, rng):
    if kind.family == "beta_binomial":
        return rng.binomial(TRIALS, respond("beta", eta, rng))
    if kind.has_trials:
        return rng.binomial(TRIALS, expit(eta))
    if fault == "tails":
        noise = rng.standard_t(3, len(eta))
        return eta + noise if kind.family == "linear" else np.exp(eta + 0.4 * noise)
    if fault != "variance":
        return respond(kind.family, eta, rng, dispersion=0.3)
    scale = np.exp(0.5 * x)
    if kind.family == "ordinal":
        return np.searchsorted((-1.5, -0.5, 1.0), eta + scale**2 * rng.logistic(size=len(x)))
    others = {"shape": 2 / scale, "precision": 15 / scale**2}
    return respond(
        kind.family, eta, rng, **others, sigma=scale, dispersion=0.3 * np.minimum(scale, 3) ** 3
    )


def fit(kind, data):
    formula = "y ~ x + z + g" + (" + (1 | site)" if kind.group_size else "")
    options = {"trials": "n"} if kind.has_trials else {}
    model = pr.Model(formula, data, kind.own or kind.family, **options)
    if kind.own:
        return model.mle()
    if kind.group_size:
        return model.reml() if kind.family == "linear" else model.mle()
    try:
        return model.ols() if kind.family == "linear" else model.irls()
    except (pr.ConvergenceError, pr.SeparationError):  # there is no estimate without a prior
        return model.map()


def found(name, fault, runs, rows=ROWS):
    """The codes of each fit's findings."""
    rng = np.random.default_rng([*f"{name} {fault}".encode()])
    with warnings.catch_warnings(action="ignore", category=pr.ProbregWarning):
        fits = (fit(KINDS[name], simulate(KINDS[name], fault, rng, rows)) for _ in range(runs))
        return [{finding.code for finding in each.check()} for each in fits]


def rate(name, fault, runs, rows=ROWS):
    """The share of fits with any finding if the model is sound, and else with the fault's."""
    codes = found(name, fault, runs, rows)
    return np.mean([_CODES.get(fault, fault) in each if fault else bool(each) for each in codes])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", help=f"default: all of {', '.join(KINDS)}")
    parser.add_argument("--runs", type=int, default=200, help="for each fault; twice that if sound")
    parser.add_argument("--rows", type=int, default=ROWS)
    options = parser.parse_args()
    headings = "Model", "Sound: any finding", "Sound: interaction", *FAULTS
    print(f"| {' | '.join(headings)} |\n{'| --- ' * len(headings)}|")
    for name in options.kinds or KINDS:
        sound = found(name, None, 2 * options.runs, options.rows)
        alarms = np.mean([(bool(each), "interaction" in each) for each in sound], axis=0)
        cells = [f"{share:.1%}" for share in alarms] + [
            f"{rate(name, f, options.runs, options.rows):.0%}" if f in KINDS[name].faults else ""
            for f in FAULTS
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
