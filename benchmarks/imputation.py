"""How often pooled intervals hold a known truth, where the gaps depend on the response."""

import argparse
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import probreg as pr


@dataclass(frozen=True)
class Scenario:
    terms: str
    truth: dict[str, float]
    eta: Any
    lacking: str = "x"


SCENARIOS = {
    "plain": Scenario("x + z", {"x": 0.8, "z": -0.5}, lambda t: 0.8 * t.x - 0.5 * t.z),
    "skewed": Scenario(
        "w + z", {"w": 0.6, "z": -0.5}, lambda t: 0.6 * (t.w - 1.3) - 0.5 * t.z, "w"
    ),
    "factor": Scenario(
        "g + z",
        {"g[T.b]": 1.0, "g[T.c]": -0.8, "z": -0.5},
        lambda t: 1.0 * (t.g == "b") - 0.8 * (t.g == "c") - 0.5 * t.z,
        "g",
    ),
    "product": Scenario(
        "x * z",
        {"x": 0.8, "z": -0.5, "x:z": 0.6},
        lambda t: 0.8 * t.x - 0.5 * t.z + 0.6 * t.x * t.z,
    ),
    "curve": Scenario(
        "x + I(x ** 2) + z",
        {"x": 0.3, "I(x ** 2)": 0.5, "z": -0.5},
        lambda t: 0.3 * t.x + 0.5 * (t.x**2 - 1) - 0.5 * t.z,
    ),
    "groups": Scenario(
        "x + z + (1 | site)", {"x": 0.8, "z": -0.5}, lambda t: 0.8 * t.x - 0.5 * t.z + t.effect
    ),
}


def whole(scenario, family, rng, rows=500):
    site, z = np.arange(rows) % (rows // 10), rng.normal(size=rows)
    of_site = rng.normal(0, 0.6, (2, rows // 10))[:, site] * ("site" in scenario.terms)
    x = 0.4 * z + of_site[0] + rng.normal(0, 0.9, rows)
    g = np.argmax(np.outer(z, [0, 0.5, -0.5]) + rng.gumbel(size=(rows, 3)), axis=1)
    table = pd.DataFrame(
        {
            "x": x,
            "z": z,
            "w": np.exp(0.7 * x),
            "g": np.array([*"abc"])[g],
            "site": site,
            "effect": of_site[1],
        }
    )
    eta = scenario.eta(table)
    y = rng.normal(eta) if family == "linear" else rng.binomial(1, expit(eta))
    return table.assign(y=y)


def with_gaps(table, name, rng):
    """About a third. They depend on z too, or a logistic model's slopes would not feel them."""
    y = (table.y - table.y.mean()) / table.y.std()
    chance = expit(-0.9 + 1.2 * y + 0.6 * (table.y.nunique() == 2) * y * table.z)
    return table.assign(**{name: table[name].mask(rng.random(len(table)) < chance)})


def covered(name, family, seed, m=10):
    """Each coefficient's error in its own se, and whether its interval holds; pooled, and dropped."""
    scenario, rng = SCENARIOS[name], np.random.default_rng(seed)
    table = with_gaps(whole(scenario, family, rng), scenario.lacking, rng)
    method = "reml" if "site" in scenario.terms else "ols"
    if family != "linear":
        method = "mle" if "site" in scenario.terms else "irls"
    truth, found = pd.Series(scenario.truth), []
    for missing in (pr.Impute(m, seed=seed), "drop"):
        model = pr.Model(f"y ~ {scenario.terms}", table, family, missing=missing)
        row = getattr(model, method)().summary().loc[truth.index]
        found.append([(row.estimate - truth) / row.se, (row.lower < truth) & (truth < row.upper)])
    return np.array(found, dtype=float)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family", choices=("linear", "logistic"))
    parser.add_argument("scenarios", nargs="*", default=list(SCENARIOS))
    parser.add_argument("--tables", type=int, default=400)
    parser.add_argument("-m", type=int, default=10)
    given = parser.parse_args()
    warnings.simplefilter("ignore", pr.ProbregWarning)
    for name in given.scenarios:
        runs = [covered(name, given.family, seed, given.m) for seed in range(given.tables)]
        (bias, pooled), (_, dropped) = np.mean(runs, axis=0)
        found = {"bias in se": bias, "pooled cover": pooled, "complete rows cover": dropped}
        print(f"{name}\n{pd.DataFrame(found, SCENARIOS[name].truth).round(3)}", flush=True)


if __name__ == "__main__":
    main()
