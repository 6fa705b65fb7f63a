"""Seeded random tables, each with the dense matrices of its model."""

import itertools
import os
import zlib
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.linalg import block_diag
from scipy.special import expit, logit

from tests.oracle.families import FAMILIES, FOLLOW_UP, WRAPPED

# Every table has a column for each option, named after it.
OPTIONS = {
    "offset": lambda rng, n: rng.normal(0.2, 0.3, n),
    "exposure": lambda rng, n: rng.uniform(0.5, 3, n),
    "frequencies": lambda rng, n: rng.choice([0, 1, 2, 3], n, p=[0.05, 0.7, 0.2, 0.05]),
    "precisions": lambda rng, n: rng.uniform(0.4, 4, n),
    "trials": lambda rng, n: rng.integers(1, 7, n),
}
# A formula's ordinary terms, and their columns beside the intercept.
DESIGNS = {
    "x + z": ["x", "z"],
    "x + f": ["f[T.b]", "f[T.c]", "x"],
    "x * z": ["x", "z", "x:z"],
}
ONE, SLOPE = ["Intercept"], ["Intercept", "x"]
# A formula's group terms: for each, the grouping and the columns whose effects are correlated.
STRUCTURES = {
    "(1 | a)": [("a", ONE)],
    "(0 + x | a)": [("a", ["x"])],
    "(x | a)": [("a", SLOPE)],
    "(x + z | a)": [("a", [*SLOPE, "z"])],
    "(x || a)": [("a", ONE), ("a", ["x"])],
    "(1 | a/half)": [("a", ONE), ("a:half", ONE)],
    "(x | a) + (1 | a:half)": [("a", SLOPE), ("a:half", ONE)],
    "(1 | a) + (1 | b)": [("a", ONE), ("b", ONE)],
    "(1 | a/half) + (1 | b)": [("a", ONE), ("a:half", ONE), ("b", ONE)],
    "(x | a) + (x | b)": [("a", SLOPE), ("b", SLOPE)],
    # These leave 64 or more effects outside the largest term, which LAPACK then factorises.
    "(1 | c) + (1 | d)": [("c", ONE), ("d", ONE)],
    "(1 | c) + (x | e)": [("c", ONE), ("e", SLOPE)],
}
LEVELS = {"a": 16, "b": 11, "c": 72, "d": 66, "e": 33, "half": 2}
ROWS, ROWS_PER_EFFECT = 200, 3


@dataclass(frozen=True)
class Case:
    family: str
    options: tuple = ()
    structure: str = ""
    further: str = ""  # the parameter that depends on z

    def __str__(self):
        parts = [self.family, *self.options, self.structure.replace(" ", ""), self.further]
        return "-".join(filter(None, parts))

    @property
    def all_options(self):
        return (*self.options, *FAMILIES[self.family].needs)

    @property
    def rng(self):
        """Seeded by the name, so that a new case changes no other."""
        return np.random.default_rng(zlib.crc32(str(self).encode()))


def single_level(families=FAMILIES):
    """Each family with all its options; and, unless it is wrapped, with none and with each alone."""
    cases = []
    for name in families:
        options = FAMILIES[name].options
        fewer = [] if name in WRAPPED else [(), *zip(options)]
        cases += [Case(name, chosen) for chosen in [*fewer, options]]
    return list(dict.fromkeys(cases))


def multilevel(families, structures=STRUCTURES):
    """Each family with each structure, and each of its options at the toss of a coin."""
    cases = []
    for name, structure in itertools.product(families, structures):
        rng = Case(name, (), structure).rng
        options = tuple(option for option in FAMILIES[name].options if rng.random() < 0.5)
        cases.append(Case(name, options, structure))
    return cases


def rotated(families, structures, every):
    """One pair in `every`, in turn, since each takes a second or two; or all, if that is asked."""
    cases = multilevel(families, structures)
    if os.environ.get("PROBREG_EVERY_CASE"):
        return cases
    places = itertools.product(range(len(families)), range(len(structures)))
    return [case for case, (i, j) in zip(cases, places) if (i - j) % every == 0]


def with_further(structure=""):
    """Each parameter that can take a formula, with all of its family's options."""
    return [
        Case(name, family.options, structure, parameter)
        for name, family in FAMILIES.items()
        for parameter in family.parameters
        if not family.cutpoints and parameter != "nu"  # of which 200 rows say too little
    ]


def column(table, name):
    if name == "Intercept":
        return np.ones(len(table))
    if name.startswith("f[T."):
        return (table.f == name[4]).to_numpy(float)
    return np.prod([table[factor] for factor in name.split(":")], axis=0)


class Dense:
    """A model on one row for each observation: a frequency repeats its row.

    Its `values` are the coefficients, the family's parameters, the sds, and the correlations.
    """

    def __init__(self, case, table, design):
        self.case, self.table, self.family = case, table, FAMILIES[case.family]
        self.formula = " + ".join(filter(None, [f"y ~ {design}", case.structure]))
        self.others = dict(self.family.parameters)  # with the values to simulate with
        if name := case.further:
            self.formula += f"; {name} ~ z"
            link = logit if name == "zero" else np.log
            self.others |= {f"{name} ~ Intercept": link(self.others.pop(name)), f"{name} ~ z": 0.3}

        def option(name, default):
            return table[name] if name in case.all_options else pd.Series(default, table.index)

        index = table.index.repeat(option("frequencies", 1))
        self.rows = table.loc[index]
        self.y = self.rows.y.to_numpy()
        self.offset = (option("offset", 0.0) + np.log(option("exposure", 1.0)))[index].to_numpy()
        self.size = option("trials", 1) * option("precisions", 1) * option("errors", 1)
        self.size = self.size[index].to_numpy()

        self.columns = ([] if self.family.cutpoints else ONE) + DESIGNS[design]
        self.X = np.column_stack([column(self.rows, name) for name in self.columns])
        by_class = [f"{level} ~ {name}" for level in self.family.classes for name in self.columns]
        self.coefs = by_class or self.columns

        self.terms = STRUCTURES.get(case.structure, [])
        self.sds = [f"sd({name} | {group})" for group, names in self.terms for name in names]
        self.cors = [
            f"cor({first}, {second} | {group})"
            for group, names in self.terms
            for first, second in itertools.combinations(names, 2)
        ]
        self.names = [*self.coefs, *self.others, *self.sds, *self.cors]

        effects, self.levels = {}, {}
        for group, names in self.terms:
            labels = np.array([":".join(row) for row in self.rows[group.split(":")].to_numpy()])
            self.levels[group] = np.unique(labels)
            for level, name in itertools.product(self.levels[group], names):
                effects[group, level, name] = (labels == level) * column(self.rows, name)
        self.effects = list(effects)
        self.Z = np.reshape(list(effects.values()), (len(effects), len(index))).T

    def coef(self, values):
        return values[: len(self.coefs)]

    def parameters(self, values):
        named = dict(zip(self.others, values[len(self.coefs) :]))
        if not (name := self.case.further):
            return np.array([*named.values()])
        eta = named[f"{name} ~ Intercept"] + named[f"{name} ~ z"] * self.rows.z.to_numpy()
        named[name] = expit(eta) if name == "zero" else np.exp(eta)
        return [named[each] for each in self.family.parameters]

    def eta(self, values):
        """Without the group effects."""
        if self.family.classes:
            return self.X @ self.coef(values).reshape(len(self.family.classes), -1).T
        return self.X @ self.coef(values) + self.offset

    def log_densities(self, values, eta):
        return self.family.log_density(self.y, eta, self.size, self.parameters(values))

    def sds_and_correlations(self, values):
        """A vector and a matrix for each group term."""
        named = dict(zip(self.names, values))
        for group, names in self.terms:
            matrix = np.eye(len(names))
            for i, j in itertools.combinations(range(len(names)), 2):
                matrix[i, j] = matrix[j, i] = named[f"cor({names[i]}, {names[j]} | {group})"]
            yield np.array([named[f"sd({name} | {group})"] for name in names]), matrix

    def root(self, values):
        """L, where the covariance of all the effects is L L'. It may be singular."""
        blocks = []
        for (group, _), (sds, matrix) in zip(self.terms, self.sds_and_correlations(values)):
            sizes, axes = np.linalg.eigh(matrix)
            square_root = axes * np.sqrt(np.maximum(sizes, 0)) @ axes.T
            blocks.append(np.kron(np.eye(len(self.levels[group])), sds[:, None] * square_root))
        return block_diag(*blocks) if blocks else np.zeros((0, 0))


def simulate(case):
    """A model with its table, and the values that the response was drawn from."""
    rng, family = case.rng, FAMILIES[case.family]
    terms = STRUCTURES.get(case.structure, [])
    n = max(ROWS, ROWS_PER_EFFECT * sum(LEVELS.get(g, 0) * len(names) for g, names in terms))
    table = pd.DataFrame({"x": rng.normal(0.3, 1, n), "z": rng.uniform(-1, 2, n), "y": 0})
    table["f"] = rng.choice(["a", "b", "c"], n)
    table["weights"] = rng.uniform(0.5, 6, n)
    for name, count in LEVELS.items():  # every level occurs, though not equally often
        codes = np.append(np.arange(count), rng.integers(count, size=n - count))
        table[name] = [f"{name}{code}" for code in rng.permutation(codes)]
    table = table.assign(**{name: draw(rng, n) for name, draw in OPTIONS.items()})
    table["errors"] = 0.5 / table.precisions
    design = str(rng.choice(list(DESIGNS)))

    once = Dense(case, table.assign(frequencies=1), design)
    truth = np.concatenate(
        [
            rng.uniform(-0.4, 0.4, len(once.coefs)),
            list(once.others.values()),
            rng.uniform(0.4, 0.7, len(once.sds)),
            rng.uniform(-0.4, 0.4, len(once.cors)),
        ]
    )
    eta = once.eta(truth)
    if terms:
        eta = eta + once.Z @ once.root(truth) @ rng.normal(size=len(once.effects))
    y = family.simulate(eta, once.size, once.parameters(truth), rng)
    return Dense(case, table.assign(y=y, observed=y < FOLLOW_UP), design), truth
