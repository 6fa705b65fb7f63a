"""From a formula and a table to a Design."""

from collections import Counter
from typing import Any

import numpy as np

from probreg.design import numerals
from probreg.design.design import Design, assemble, usable_rows
from probreg.design.encoding import IN_ETA
from probreg.design.learning import learn_encoding
from probreg.design.response import Labelling, is_two_valued
from probreg.errors import DataError, FormulaError, OptionError, check_choice, listing
from probreg.families.base import Likelihood
from probreg.formula.expressions import called, evaluate_labels, inside_out
from probreg.formula.parser import Formula, parse
from probreg.formula.transforms import TRANSFORMS
from probreg.tables.levels import Tally
from probreg.tables.parts import InMemory, Parts, is_dask
from probreg.tables.table import Table, as_frame, column_names, unknown_column


def build_design(
    family: Likelihood,
    text: str,
    data: Any,
    options: dict[str, Any],
    event: Any = None,
    levels: Any = None,
    missing: str = "drop",
) -> Design:
    for option, value in {**options, "event": event, "levels": levels}.items():
        if value is not None and option not in family.options:
            raise OptionError(
                f"The {family.name} family takes no {option}=. Its options are "
                f"{listing(family.options)}."
            )
    check_choice("missing", missing, ("drop", "raise"))
    if not isinstance(text, str):
        raise FormulaError(
            f"The formula must be text such as 'y ~ x', not {type(text).__name__}. "
            "It comes first, and the table second."
        )
    frame = data if is_dask(data) else as_frame(data)
    available = column_names(frame)
    options = _named_options(options, event, available)
    labelling = Labelling.checked(event, levels)
    formula = parse(text, tuple(available), tuple(options.values()))
    if family.needs_order and not formula.intercept:
        raise FormulaError(
            f"In the {family.name} family the cutpoints take the intercept's place, so there is "
            "none to remove. Leave out the 0 or the -1."
        )
    names = list(dict.fromkeys([*formula.outcomes, *formula.predictors, *options.values()]))

    tables = _frames(frame, names).map(lambda part: Table.of(part, names, formula.readings))
    tables, (given, incomplete, kept, gaps, text_columns) = _surveyed(
        formula, tables, options, missing
    )
    dropped = ", ".join(f"{name!r} in {gaps[name]:,}" for name in names if gaps[name])
    if kept == 0:
        cause = f"values are missing from {dropped} of {given:,} rows" if dropped else ""
        cause = cause or (f"all weights in {[*options.values()]} are 0" if given else "it is empty")
        raise DataError(f"The table has no rows to fit {formula.outcomes[0]!r} with: {cause}.")
    used = tables.map(lambda table: usable_rows(table, options))
    encoding, notes = learn_encoding(
        family, formula, options, labelling, used, set(text_columns), tables
    )
    if incomplete:
        notes.insert(0, f"Dropped {incomplete:,} of {given:,} rows with missing values: {dropped}.")
    return assemble(encoding, tables, tuple(notes), used)


def has_two_values(text: str, data: Any) -> bool:
    """Whether a formula's response takes two values."""
    formula = parse(text, tuple(column_names(data)))
    if any(called(node) in TRANSFORMS for node in inside_out(formula.response)):
        return False

    def tally(table: Table) -> Tally:
        return Tally.of(evaluate_labels(formula.response, usable_rows(table, {}), {}))

    names = formula.outcomes
    tables = _frames(data, names).map(lambda part: Table.of(part, names, formula.readings))
    tables, _ = _surveyed(formula, tables, {}, "drop")
    return is_two_valued(tables.reduce(tally))


def _named_options(options: dict[str, Any], event: Any, available: list[str]) -> dict[str, str]:
    options = {option: name for option, name in options.items() if name is not None}
    for option, name in options.items():
        if not isinstance(name, str):
            raise OptionError(
                f"{option}= must name a column, not be a {type(name).__name__}. "
                "Add the values to the table, or use from_arrays."
            )
        if name not in available:
            raise unknown_column(name, available, f" It was given as {option}=.")
    if event is not None and "trials" in options:
        raise OptionError("With trials= the response counts successes, so leave out event=.")
    return options


def _frames(frame: Any, names: list[str]) -> Parts[Any]:
    if not is_dask(frame):
        return InMemory(frame)
    from probreg.tables.dask_parts import OnDask

    wanted = [name for name in frame.columns if str(name) in names]
    return OnDask(tuple(frame[wanted].to_delayed()))


def _surveyed(
    formula: Formula, tables: Parts[Table], options: dict[str, str], missing: str
) -> tuple[Parts[Table], tuple[Any, ...]]:
    """The tables with their numerals cleaned, and what `_survey` finds in them."""

    def first_look(table: Table) -> tuple[Any, ...]:
        contents = numerals.contents(table)
        # Weights that hold codes cannot be checked until they are cleaned.
        ready = {role: name for role, name in options.items() if not contents[name, "code"]}
        return *_survey(table, ready, missing), contents

    *survey, contents = tables.reduce(first_look)
    # Whether a code is among numbers depends on the whole column, and not on one partition.
    names, labelled = numerals.to_clean(formula, set(survey[-1]), contents)
    if not names:
        return tables, tuple(survey)
    cleaned = tables.map(lambda table: numerals.clean(table, names, labelled))
    return cleaned, cleaned.reduce(lambda table: _survey(table, options, missing))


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
    weighted = set(options) - set(IN_ETA)
    kept = len(usable_rows(table, options)) if weighted else len(table) - incomplete
    return len(table), incomplete, kept, gaps, text_columns
