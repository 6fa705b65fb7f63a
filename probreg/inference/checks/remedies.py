"""What to do about each fault: only what this family has, and this fit does not have already."""

import ast
import functools
import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from probreg import limits
from probreg.arrays import Array
from probreg.data.columns.spelling import spelled
from probreg.data.formula.expressions import columns
from probreg.inference.checks import rewriting
from probreg.inference.checks.products import Interactions
from probreg.inference.checks.sample import Sample
from probreg.inference.checks.statistics import ends, logs, proportional_odds, spread
from probreg.inference.checks.statistics.interactions import Missed
from probreg.inference.checks.statistics.residuals import MOST_LEVERAGE, Residuals
from probreg.inference.checks.unused_labels import UnusedLabels
from probreg.model.wrappers.choice import suits

_LONG_FORMULA = 90  # characters
_FEW_ROWS = 10
_DROP_LISTED = "data.drop(index=[*finding.rows])"


@dataclass(frozen=True)
class Step:
    words: str  # in the imperative, without a capital
    change: dict[str, Any] = field(default_factory=dict)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _formula(text: str, purpose: str, change: str) -> Step:
    words = f"fit {_quoted(text)}"
    words = words if len(text) <= _LONG_FORMULA else change
    return Step(f"{words}, {purpose}", {"formula": text})


@dataclass(frozen=True)
class Remedies:
    """Each method gives steps, the best first. None stands for one that does not apply."""

    sample: Sample
    rows: Residuals  # with any missed curves fitted
    strays: Array  # the positions of the rows that change the answer

    def curve(self, axis: str, is_between_levels: bool) -> list[Step | None]:
        by_log = not is_between_levels and logs.straightens(self.sample, axis, self.strays)
        text, change, purpose = rewriting.with_curve(self.sample, axis, by_log)
        return [self._logs, _formula(text, purpose, change)]

    def interaction(self, search: Interactions, found: Missed) -> list[Step | None]:
        if found.is_slope:
            text, change = rewriting.with_slope(self.sample, *found.pair)
            return [_formula(text, f"which gives each {found.pair[1]} its own", change)]
        terms, purpose = search.terms(found.pair), "which lets it differ"
        if search.separates(found.pair):
            purpose += ", with sample(): a cell whose rows all lie to one side may need a prior"
        return [self._adding(terms, purpose), self._logs]

    def influence(self, is_overdispersed: bool) -> list[Step | None]:
        robust = self._counts or self._student
        if is_overdispersed:
            return [self._overdispersed, self._drop]
        if len(self.strays) > _FEW_ROWS:  # too many to be slips
            return [self._logs, robust, self._drop]
        return [self._logs, self._drop, robust]

    def dispersion(self, ratio: float) -> list[Step | None]:
        if ratio < 1:
            return [self._sandwich or Step("read the intervals as cautious")]
        steps = [self._group, self._overdispersed, None if self._group else self._likely_group]
        return [*steps, self._sandwich, self._each_row]

    def zeros(self) -> list[Step | None]:
        formula = self.sample.answer.encoding.formula
        if self.sample.answer.family.has_event:
            text = rewriting.rewritten(formula, response=f"I({ast.unparse(formula.response)} > 0)")
            apart = f"model whether a row has any events, by {_quoted(text)}"
            return [self._overdispersed, Step(f"{apart} without trials=, and the other rows apart")]
        return [
            self._overdispersed if self._spread_explains_zeros() else None,
            self._with("which gives the extra zeros a share of their own", zeros="inflated"),
            self._with("which models the zeros apart from the other counts", zeros="hurdle"),
            self._own_family,
        ]

    def zeros_along(self, name: str) -> list[Step | None]:
        return [
            self._further("zero", name, is_curved=False) or Step(f"give zero products of {name}")
        ]

    def limit(self, pile: ends.Pile) -> list[Step | None]:
        purpose = "which takes those values as censored"
        steps = [self._counts, self._with(purpose, **{pile.option: pile.value})]
        if pile.option == "floor" and pile.value == 0:
            steps.append(self._with("if the zeros are real", family="gamma", zeros="hurdle"))
        return [*steps, self._own_family]

    def suits(self, **changes: Any) -> bool:
        """Whether this model can be stated with these options changed."""
        family = self.sample.answer.family
        if self.sample.answer.layout.absorbed or (not family.has_twin and "family" not in changes):
            return False
        options = self._options | dict(family.wrapping) | changes
        return suits(options.pop("family", family.name), options)

    def _with(self, purpose: str, **changes: Any) -> Step | None:
        if not self.suits(**changes):
            return None
        given = " and ".join(f"{name}={json.dumps(value)}" for name, value in changes.items())
        return Step(f"use {given}, {purpose}", changes)

    def variance(self, found: spread.Unequal | proportional_odds.Uneven) -> list[Step | None]:
        family, options, along = self.sample.answer.family, self._options, found.name
        if family.has_levels or isinstance(found, proportional_odds.Uneven):
            return [self._multinomial or self._each_cut]
        known = Step("if you know each row's precision, name its column with precisions=")
        if "precisions" in options:
            known = Step(f"check that {options['precisions']} holds the inverses of the variances")
        steps = [self._spread_formula(found), self._logs]
        if self._to_log:  # sizes over orders of magnitude, whose mean needs the logs too
            steps.reverse()
        steps += [self._counts, self._sandwich, self._group_slope(along)]
        return [*steps, known if "precisions" in family.options else self._own_family]

    def tails(self) -> list[Step | None]:
        robust = self._student or self._student_of_log or self._overdispersed
        return [self._logs, self._counts, robust or self._sandwich or self._own_family]

    def far_levels(self, group: str, codes: Array) -> list[Step | None]:
        design, grouping = self.sample.design, self.sample.answer.encoding.groupings[group]
        words = "check those levels for mistakes, and report the fit without them too"
        if design.table is None or not design.table.index.is_unique:
            return [self._logs, Step(words)]
        table = design.whole("check()")[0]
        labels = table.index[np.isin(grouping.codes(table), codes)].tolist()
        return [self._logs, Step(f"{words}: {_DROP_LISTED}", {"drop": labels})]

    def _spread_formula(self, found: spread.Unequal) -> Step | None:
        parameters = self.sample.answer.family.parameters
        name = next((each.name for each in parameters if each.is_spread), None)
        return None if name is None else self._further(name, found.name, found.is_curved)

    def _further(self, parameter: str, along: str | None, is_curved: bool) -> Step | None:
        answer = self.sample.answer
        if answer.layout.absorbed or not (
            terms := rewriting.for_parameter(self.sample, parameter, along, is_curved)
        ):
            return None
        purpose = f"which lets {parameter} vary"
        if answer.method == "ols":
            purpose += ", by irls() in place of ols()"
        text = rewriting.with_further(answer.encoding.formula, parameter, terms)
        return _formula(
            text, purpose, f"end the formula with {_quoted(f'; {parameter} ~ {terms}')}"
        )

    def _group_slope(self, along: str | None) -> Step | None:
        """Lines that fan out between groups leave a spread that changes along their predictor."""
        formula = self.sample.answer.encoding.formula
        if not formula.varying or along not in self.sample.numbers:
            return None
        first, node = formula.varying[0], self.sample.axes[along]
        if any(set(columns(node)) & set(each.slopes.predictors) for each in formula.varying):
            return None
        term = f"(0 + {ast.unparse(node)} | {':'.join(map(spelled, first.by))})"
        purpose = f"in case {along} acts differently in each {first.group}"
        return self._adding(term, purpose)

    @property
    def _options(self) -> dict[str, str]:
        """The model's own, without the sampling weights of one fit."""
        options = self.sample.answer.encoding.options
        return {option: name for option, name in options.items() if option != "weights"}

    @property
    def _multinomial(self) -> Step | None:
        answer = self.sample.answer
        if answer.layout.groups:
            return None
        if len(self.sample.design.columns) * (len(answer.family.levels) - 1) > limits.COEFFICIENTS:
            return None
        return self._with("which does not assume one shift for all levels", family="multinomial")

    @property
    def _each_cut(self) -> Step:
        encoding = self.sample.answer.encoding
        lowest = f"I({ast.unparse(encoding.formula.response)} != {encoding.family.levels[0]!r})"
        arguments = [_quoted(rewriting.rewritten(encoding.formula, response=lowest)), "data"]
        arguments += [f"{option}={_quoted(name)}" for option, name in self._options.items()]
        return Step(
            "fit a logistic model at each cut between the levels, and compare them; the first is "
            f"pr.LogisticModel({', '.join(arguments)})"
        )

    def _unused_name(self, name: str) -> str:
        while name in self.sample.answer.encoding.formula.available:
            name += "_"
        return name

    @property
    def _own_family(self) -> Step:
        if absorbed := self.sample.answer.encoding.formula.absorbed:
            terms = " + ".join(f"(1 | {':'.join(map(spelled, by))})" for by in absorbed)
            return Step(f"write {terms} in place of absorb(), and follow that fit's check()")
        if "trials" in self._options:  # which a pr.Family does not take
            return self._row_effects
        return Step("state a distribution that allows for it with pr.Family")

    @property
    def _sandwich(self) -> Step | None:
        sample, family = self.sample, self.sample.answer.family
        layout = sample.answer.layout
        if sample.has_sandwich or not family.has_twin or layout.has_variances or layout.curves:
            return None
        has_hc3 = sample.design.has_expected_information and not layout.absorbed
        cov = "HC3" if has_hc3 and sample.rows.leverage.max() < MOST_LEVERAGE else "HC1"
        call = f'model.{"ols" if sample.answer.encoding.is_least_squares else "irls"}(cov="{cov}")'
        words = f"use {call}, whose intervals allow for it, except those for an observation"
        return Step(words, {"cov": cov})

    @property
    def _each_row(self) -> Step | None:
        if self._sandwich or self._overdispersed:
            return None
        encoding = self.sample.answer.encoding
        if encoding.family.parameters or not encoding.family.has_twin:
            return self._own_family
        return self._row_effects

    @property
    def _row_effects(self) -> Step:
        name, formula = self._unused_name("row"), self.sample.answer.encoding.formula
        text = _quoted(rewriting.rewritten(formula, added=f"(1 | {name})"))
        in_memory = "data.compute()" if self.sample.design.table is None else "data"
        numbered = f"{in_memory}.assign({name}=range(len(data)))"
        return Step(f"give each row an effect of its own: fit {text} to {numbered}")

    @property
    def _overdispersed(self) -> Step | None:
        name = self.sample.answer.family.overdispersed_alternative
        return None if name is None else self._with("which lets counts vary more", family=name)

    @property
    def _student(self) -> Step | None:
        if not self.sample.answer.family.normal_noise:
            return None
        return self._with("which gives far rows less weight", family="student")

    @property
    def _student_of_log(self) -> Step | None:
        encoding = self.sample.answer.encoding
        family, formula = encoding.family, encoding.formula
        if family.discrete or family.is_location or not family.has_twin or family.wrapping:
            return None
        text = rewriting.with_logs(formula, [], response=True)
        change = f"take the log of {encoding.response}"
        step = _formula(text, 'with family="student", which gives far rows less weight', change)
        return Step(step.words, step.change | {"family": "student"})

    @property
    def _counts(self) -> Step | None:
        """For counts that were fitted as measurements."""
        encoding, y = self.sample.answer.encoding, self.sample.rows.y
        if not encoding.family.normal_noise or {"offset", "precisions"} & set(encoding.options):
            return None
        if y.min() != 0 or np.any(y % 1) or y.max() < 2 or y.mean() < np.median(y):
            return None
        return self._with(f"if {encoding.response} is a count", family="negative_binomial")

    @property
    def _logs(self) -> Step | None:
        if (names := self._to_log) is None:
            return None
        encoding = self.sample.answer.encoding
        text = rewriting.with_logs(encoding.formula, names, response=True)
        change = f"take the log of {' and '.join([encoding.response, *names])}"
        return _formula(text, "since logs suit these data better", change)

    @functools.cached_property
    def _to_log(self) -> list[str] | None:
        return logs.to_log(self.sample, self.rows, self.strays)

    @property
    def _drop(self) -> Step:
        table, given = self.sample.table, self.sample.design.table
        labels = table.index[self.strays].unique().tolist()
        which = "that row for a mistake" if len(labels) == 1 else "those rows for mistakes"
        check = (
            f"check {which}, and report the fit without {'it' if len(labels) == 1 else 'them'} too"
        )
        if given is None or not given.index.is_unique:
            return Step(check)
        if len(labels) > _FEW_ROWS or not all(type(label) in (int, str) for label in labels):
            return Step(f"{check}: {_DROP_LISTED}", {"drop": labels})
        return Step(f"{check}: data.drop(index={labels})", {"drop": labels})

    @functools.cached_property
    def _unused(self) -> UnusedLabels:
        return UnusedLabels(self.sample, self.rows.scores)

    @functools.cached_property
    def _group(self) -> Step | None:
        if (name := self._unused.explaining()) is None:
            return None
        term = self._grouped_by(name) if self._unused.has_many_levels(name) else spelled(name)
        return self._adding(term, f"since {name} explains most of the excess")

    @property
    def _likely_group(self) -> Step | None:
        if (name := self._unused.likely()) is None:
            return None
        return self._adding(self._grouped_by(name), f"if the rows of one {name} belong together")

    def _adding(self, terms: str, purpose: str) -> Step:
        text = rewriting.rewritten(self.sample.answer.encoding.formula, added=terms)
        return _formula(text, purpose, f"add {terms}")

    def _grouped_by(self, name: str) -> str:
        return (
            f"absorb({spelled(name)})"
            if self.sample.answer.layout.absorbed
            else f"(1 | {spelled(name)})"
        )

    def _spread_explains_zeros(self) -> bool:
        """Whether a negative binomial with the counts' own variance expects most of the excess."""
        rows = self.rows
        if not rows.family.has_twin:
            return False
        mean = rows.family.mean(rows.eta, **rows.parameters)
        extra = max(np.sum((rows.y - mean) ** 2 - mean) / np.sum(mean**2), 1e-9)
        expected = np.exp(-np.log1p(extra * mean) / extra).mean()
        return bool(2 * expected > np.mean(rows.y == 0) + np.exp(-mean).mean())
