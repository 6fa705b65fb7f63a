"""Multilevel data, and dense algebra that shares no code with the package."""

import numpy as np
import pandas as pd

from benchmarks.workloads import respond


def pupils(family="linear", rows=240, schools=12, seed=3, slope_sd=0.0):
    """Classes are nested in schools, and raters crossed with both."""
    rng = np.random.default_rng(seed)
    school, rater, x = (
        rng.integers(schools, size=rows),
        rng.integers(7, size=rows),
        rng.normal(size=rows),
    )
    room = 3 * school + rng.integers(3, size=rows)
    slope = 0.5 + slope_sd * rng.normal(size=schools)
    eta = 0.3 + slope[school] * x + 0.8 * rng.normal(size=schools)[school]
    table = pd.DataFrame({"school": school, "room": room, "rater": rater, "x": x})
    return table.assign(eta=eta, y=respond(family, eta, rng), z=rng.normal(size=rows))


def dense(table, terms, parameters):
    """Z and the effects' covariance, for terms given as (grouping, columns)."""
    from scipy.linalg import block_diag

    columns, blocks = [], []
    for group, names in terms:
        members = pd.get_dummies(table[group]).to_numpy(float)
        slopes = table.assign(Intercept=1.0)[names].to_numpy()
        columns.append((members[:, :, None] * slopes[:, None]).reshape(len(table), -1))
        sds, matrix = (
            np.array([parameters[f"sd({n} | {group})"] for n in names]),
            np.eye(len(names)),
        )
        for i, j in zip(*np.triu_indices(len(names), 1)):
            matrix[i, j] = matrix[j, i] = parameters[f"cor({names[i]}, {names[j]} | {group})"]
        blocks.append(np.kron(np.eye(members.shape[1]), matrix * np.outer(sds, sds)))
    return np.hstack(columns), block_diag(*blocks)


def balanced(groups=8, each=5, sd=1.5, seed=1):
    rng = np.random.default_rng(seed)
    g = np.repeat(np.arange(groups), each)
    return pd.DataFrame(
        {"g": g, "y": 10 + sd * rng.normal(size=groups)[g] + rng.normal(size=len(g))}
    )


def crossed(family="linear", rows=700, levels=(80, 70), seed=5):
    rng = np.random.default_rng(seed)
    (a, b), x = (rng.permutation(rows) % count for count in levels), rng.normal(size=rows)
    by_a, by_b, slope = (0.7 * rng.normal(size=rows)[level] for level in (a, b, b))
    eta = 0.3 + (0.5 + slope) * x + by_a + by_b
    return pd.DataFrame({"a": a, "b": b, "x": x, "y": respond(family, eta, rng)})
