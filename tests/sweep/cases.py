"""A case of the sweep: its simulated rows and its fit; and seeded samples of cases."""

import functools
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import probreg as pr
from tests.sweep.entries import FAMILIES, FURTHER, GROUPS, METHODS, OPTIONS, TERMS

ROWS, SITES, NEW_ROWS = 300, 15, 6


class Case(NamedTuple):
    family: str
    option: str
    term: str
    groups: str
    method: str
    invariance: str
    further: str = "constant"

    def __str__(self):
        return "-".join(self).removesuffix("-constant")


@dataclass(frozen=True)
class Setting:
    """A model's rows in one guise, and what takes its answers back to the original one."""

    case: Case
    data: pd.DataFrame
    new: pd.DataFrame
    options: dict
    x_unit: float = 1.0
    x_zero: float = 0.0
    y_unit: float = 1.0
    precision_unit: float = 1.0
    labels: dict = field(default_factory=dict)  # the original of each that was changed
    before: Any = lambda data: data
    after: Any = lambda fit, family: fit

    @functools.cached_property
    def fit(self):
        case = self.case
        family = getattr(FAMILIES[case.family], "family", case.family)
        terms = filter(None, [TERMS[case.term].value, "z", GROUPS[case.groups].value])
        formula = f"y ~ {' + '.join(terms)}{FURTHER[case.further].value}"
        model = pr.Model(formula, self.before(self.data), family, **self.options)
        return self.after(METHODS[case.method].value(model), family)

    def x(self, original):
        return (original + self.x_zero) * self.x_unit


def simulated(case):
    rng, options = np.random.default_rng([*str(case).encode()]), OPTIONS[case.option].value
    site, ward, rater = (rng.permutation(ROWS) % count for count in (SITES, 3, 12))
    data = pd.DataFrame(
        {
            "x": rng.uniform(1, 5, ROWS).round(1),
            "z": rng.normal(size=ROWS),
            "g": rng.choice([*"abc"], ROWS),
            "site": [f"s{each:02}" for each in site],
            "ward": [f"w{each}" for each in ward],
            "rater": [f"r{each:02}" for each in rater],
            "off": rng.normal(0.2, 0.2, ROWS),
            "time": rng.uniform(0.7, 1.5, ROWS),
            "f": rng.integers(1, 3, ROWS),
            "w": rng.uniform(0.5, 2, ROWS),
            "n": rng.integers(1, 5, ROWS),
            "survey": rng.uniform(0.5, 2, ROWS),
        }
    )
    eta = 0.3 + 0.3 * (data.x - 3) + 0.4 * data.z + 0.4 * (data.g == "b")
    effects = {
        "site": rng.normal(0, 0.7, SITES)[site],
        "x |": rng.normal(0, 0.4, SITES)[site] * (data.x - 3),
        "ward": rng.normal(0, 0.5, (SITES, 3))[site, ward],
        "rater": rng.normal(0, 0.6, 12)[rater],
    }
    eta += sum(each for name, each in effects.items() if name in GROUPS[case.groups].value)
    trials = data.n if "trials" in options else 1
    data["y"] = FAMILIES[case.family].value(rng, eta.to_numpy(), trials)
    data = data.assign(se=data.w / 2, low=-data.w / 2, high=1 + data.w)
    if recorded := getattr(OPTIONS[case.option], "recorded", None):
        data = recorded(data, rng)
    return Setting(case, data, data.head(NEW_ROWS * 10), options)


class Space:
    """The cases whose entries all suit each other."""

    def __init__(self, invariances, questions):
        self.tables = FAMILIES, OPTIONS, TERMS, GROUPS, METHODS, invariances, FURTHER
        self.questions = questions

    def entries(self, case):
        return [table[name] for table, name in zip(self.tables, case)]

    def tags(self, case):
        return {tag for entry in self.entries(case) for tag in entry.has}

    def asked(self, case):
        tags = self.tags(case)
        return [name for name, question in self.questions.items() if question.suits(tags)]

    def covered(self, case):
        return {*enumerate(case), *self.asked(case)}

    @property
    def everything(self):
        return {(j, name) for j, table in enumerate(self.tables) for name in table} | {
            *self.questions
        }

    def cases(self, seed, wanted):
        """An endless stream, in which each method is about as common as any other."""
        rng, names = np.random.default_rng(seed), [list(table) for table in self.tables]
        while True:
            method = rng.choice(list(METHODS))
            for _ in range(1000):
                case = Case(*(each[rng.integers(len(each))] for each in names))
                case = case._replace(method=str(method))
                tags = self.tags(case)
                if all(entry.suits(tags) for entry in self.entries(case)) and wanted(tags):
                    yield case
                    break

    def sample(self, count, seed, wanted=lambda tags: True):
        """Cases that together hold every entry that the stream offers, and then more up to `count`."""
        stream = self.cases(seed, wanted)
        offered, chosen, seen = [next(stream) for _ in range(max(count, 1000))], [], set()
        covers = {case: self.covered(case) for case in offered}
        while covers[best := max(covers, key=lambda case: len(covers[case] - seen))] - seen:
            chosen.append(best)
            seen |= covers[best]
        return list(dict.fromkeys(chosen + offered))[: max(count, len(chosen))]
