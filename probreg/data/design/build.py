"""From a formula and a table to a Design."""

import functools
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from probreg import limits
from probreg.data.columns.levels import Tally
from probreg.data.columns.table import Table, as_frame, column_names, unknown_column
from probreg.data.design import group_checks, numerals
from probreg.data.design.absorbing import check_absorbing, without_idle_rows
from probreg.data.design.design import Design, assemble
from probreg.data.design.encoding import Encoding
from probreg.data.design.labels import Labelling, is_two_valued
from probreg.data.design.learning import learn_encoding
from probreg.data.design.options import IN_ETA, WEIGHTS, usable_rows
from probreg.data.design.origin import Origin, frames
from probreg.data.formula.expressions import called, evaluate_labels, inside_out
from probreg.data.formula.parser import Formula, parse_typed
from probreg.data.formula.transforms import TRANSFORMS
from probreg.errors import DataError, FormulaError, OptionError, listing
from probreg.model.families import FAMILIES
from probreg.model.families.base import Likelihood
from probreg.numerics.parts import Parts, is_dask

_MANY_DROPPED = 0.1
_TO_KEEP = ' That loses power, and can bias the answer. To keep them, pass missing="impute".'
_OF_TIMES = " For a censored time, name the column of events with observed=."


@dataclass(frozen=True, kw_only=True)
class Request:
    """A model as it was asked for, checked against the names of its table's columns."""

    family: Likelihood
    formula: Formula
    frame: Any  # of pandas or Dask
    options: dict[str, str]
    labelling: Labelling
    positional: bool = False  # made from arrays

    @property
    def names(self) -> list[str]:
        formula = self.formula
        names = [*formula.outcomes, *formula.predictors, *formula.grouping_columns]
        return list(dict.fromkeys([*names, *self.options.values()]))

    def tables(self) -> Parts[Table]:
        """Every row, complete or not."""
        return _surveyed(self.formula, self.frame, self.names, self.options, "drop")[1]


def checked_request(
    family: Likelihood,
    text: str,
    data: Any,
    options: dict[str, Any],
    event: Any = None,
    levels: Any = None,
) -> Request:
    if family.needs_option and options.get(family.needs_option) is None:
        raise OptionError(
            f"The {family.name} family needs {family.needs_option}=. Name that column; for a "
            "proportion without one, use family='beta'."
        )
    options = options | family.columns
    for option, value in {**options, "event": event, "levels": levels}.items():
        if value is not None and option not in family.options:
            with_errors = " beside errors=" if "errors" in family.options else ""
            hint = _OF_TIMES if option == "event" and not family.discrete else ""
            raise OptionError(
                f"The {family.name} family takes no {option}={with_errors}. Its options are "
                f"{listing(family.options)}.{hint}"
            )
    if not isinstance(text, str):
        raise FormulaError(
            f"The formula must be text such as 'y ~ x', not {type(text).__name__}. "
            "It comes first, and the table second."
        )
    frame = data if is_dask(data) else as_frame(data)
    available = column_names(frame)
    options = _named_options(family, options, event, available)
    labelling = Labelling.checked(event, levels)
    formula = parse_typed(text, tuple(available), tuple(options.values()))
    if family.needs_order and not formula.intercept:
        raise FormulaError(
            f"In the {family.name} family the cutpoints take the intercept's place, so there is "
            "none to remove. Leave out the 0 or the -1."
        )
    _check_parameters(formula, family)
    return Request(
        family=family, formula=formula, frame=frame, options=options, labelling=labelling
    )


def build_design(request: Request, missing: str = "drop") -> Design:
    family, formula, frame = request.family, request.formula, request.frame
    options, names = request.options, request.names

    read, tables, survey = _surveyed(formula, frame, names, options, missing)
    given, incomplete, kept, gaps, text_columns = survey
    dropped = ", ".join(f"{name!r} in {gaps[name]:,}" for name in names if gaps[name])
    if kept == 0:
        cause = f"values are missing from {dropped} of {given:,} rows" if dropped else ""
        cause = cause or (f"all weights in {[*options.values()]} are 0" if given else "it is empty")
        raise DataError(f"The table has no rows to fit {formula.outcomes[0]!r} with: {cause}.")
    idle: list[str] = []
    if formula.absorbed:
        check_absorbing(formula, family)
        tables, idle = without_idle_rows(formula, family, options, tables)
    used = tables.map(lambda table: usable_rows(table, options))
    encoding, notes = learn_encoding(
        family, formula, options, request.labelling, used, set(text_columns), tables
    )
    encoding = replace(encoding, positional=request.positional)
    notes += idle
    if incomplete:
        can_keep = missing == "drop" and incomplete > _MANY_DROPPED * given and not is_dask(frame)
        lost = f"Dropped {incomplete:,} of {given:,} rows with missing values: {dropped}."
        notes.insert(0, lost + (_TO_KEEP if can_keep else ""))
    _check_size(encoding)
    origin = Origin(frame if is_dask(frame) else frame.copy(deep=False), names, read)
    if encoding.groups:
        group_checks.check_formula(encoding)
    design = replace(assemble(encoding, tables, tuple(notes), used), origin=origin)
    if encoding.groups and (doubts := group_checks.check_rows(encoding, design.group_survey)):
        return replace(design, notes=(*design.notes, *doubts))
    return design


def _check_size(encoding: Encoding) -> None:
    columns = encoding.columns.names
    predictors = len(encoding.layout.of_mean)
    if len(columns) * predictors > limits.COEFFICIENTS:
        raise DataError(
            f"Each level of {encoding.response!r} but the first has its own {len(columns):,} "
            f"coefficients, which makes {len(columns) * predictors:,}; the limit is "
            f"{limits.COEFFICIENTS:,}. Merge levels, or keep to "
            f"{limits.COEFFICIENTS // predictors:,} design columns."
        )


def _check_parameters(formula: Formula, family: Likelihood) -> None:
    known = [each.name for each in family.parameters if each.labels is None]
    for name, _ in formula.further:
        if name in known:
            continue
        remedy = f"It has {listing(known)}." if known else "Leave it out."
        owners = [
            each.name for each in FAMILIES.values() if name in [p.name for p in each.parameters]
        ]
        if name == "zero":
            remedy = "Give pr.Model zeros='inflated' or zeros='hurdle', which adds it."
        elif owners and family.name not in owners:
            remedy += f" The families with {name} are {listing(owners)}."
        raise FormulaError(
            f"The {family.name} family has no parameter {name!r} that could take a formula. {remedy}"
        )


def has_two_values(text: str, data: Any) -> bool:
    """Whether a formula's response takes two values."""
    formula = parse_typed(text, tuple(column_names(data)))
    if any(called(node) in TRANSFORMS for node in inside_out(formula.response)):
        return False

    def tally(table: Table) -> Tally:
        return Tally.of(evaluate_labels(formula.response, usable_rows(table, {}), {}))

    _, tables, _ = _surveyed(formula, data, formula.outcomes, {}, "drop")
    return is_two_valued(tables.reduce(tally))


def _named_options(
    family: Likelihood, options: dict[str, Any], event: Any, available: list[str]
) -> dict[str, str]:
    options = {option: name for option, name in options.items() if name is not None}
    for option, name in options.items():
        if not isinstance(name, str):
            raise OptionError(
                f"{option}= must name a column, not be a {type(name).__name__}. "
                "Add the values to the table, or use from_arrays."
            )
        if name not in available:
            hint = f" It was given as {option}=, which takes a column and no expression."
            if option in family.columns:
                hint = f" The family {family.name!r} reads it, by its columns=."
            logged = re.fullmatch(r"(?:np\.)?log\(`?(.+?)`?\)", name)
            if logged and option in IN_ETA and "exposure" in family.options:
                hint += f" Write exposure={logged[1]!r}, whose log is the offset."
            raise unknown_column(name, available, hint)
    if event is not None and "trials" in options:
        raise OptionError("With trials= the response counts successes, so leave out event=.")
    return options


def _surveyed(
    formula: Formula, frame: Any, names: list[str], options: dict[str, str], missing: str
) -> tuple[Callable[[Any], Table], Parts[Table], tuple[Any, ...]]:
    """How to read a part with its numerals cleaned, the tables so read, and their `_survey`."""
    read = functools.partial(Table.of, names=names, readings=formula.readings)
    tables = frames(frame, names).map(read)

    def first_look(table: Table) -> tuple[Any, ...]:
        contents = numerals.contents(table)
        # Weights that hold codes cannot be checked until they are cleaned.
        ready = {role: name for role, name in options.items() if not contents[name, "code"]}
        return *_survey(table, ready, missing), contents

    *survey, contents = tables.reduce(first_look)
    # Whether a code is among numbers depends on the whole column, and not on one partition.
    coded, labelled = numerals.to_clean(formula, set(survey[-1]), contents)
    if not coded:
        return read, tables, tuple(survey)
    clean = functools.partial(numerals.clean, names=coded, labelled=labelled)
    cleaned = tables.map(clean)
    found = cleaned.reduce(lambda table: _survey(table, options, missing))
    return lambda part: clean(read(part)), cleaned, found


def _survey(table: Table, options: dict[str, str], missing: str) -> tuple[Any, ...]:
    gaps = Counter({name: int(np.count_nonzero(c.missing)) for name, c in table.columns.items()})
    if missing == "raise" and +gaps:
        name = next(iter(+gaps))
        raise DataError(
            f"Column {name!r} is missing in {gaps[name]:,} row(s), first in "
            f"{table.row(int(table.columns[name].missing.argmax()))}. Fill them in, or pass "
            "missing='drop'."
        )
    text_columns = [name for name, column in table.columns.items() if column.labels is not None]
    incomplete = len(table) - int(np.count_nonzero(table.complete(+gaps)))
    weighted = set(options) & set(WEIGHTS)
    kept = len(usable_rows(table, options)) if weighted else len(table) - incomplete
    return len(table), incomplete, kept, gaps, text_columns
