"""From a model of a table with gaps to its first completion's design, and the other completions."""

from dataclasses import replace

import numpy as np
import pandas as pd

from probreg import progress
from probreg.arrays import Array
from probreg.data.columns.spelling import spelled
from probreg.data.columns.table import Table, column_names, unknown_column
from probreg.data.design.build import Request, build_design
from probreg.data.design.completions import Completions, Filled
from probreg.data.design.design import Design
from probreg.data.formula.parser import parse
from probreg.errors import DataError, OptionError
from probreg.inference.checks.rewriting import rewritten
from probreg.missing.chains import Chain
from probreg.missing.doubts import doubts
from probreg.missing.plan import Plan
from probreg.missing.settings import Impute
from probreg.missing.variables import Variable, variable
from probreg.numerics.parts import InMemory, is_dask
from probreg.threads import thread_map

Donors = dict[str, tuple[Array, Array]]  # by column: rows of the user's table, and a donor for each
_FEWEST_OBSERVED = 3
_WORTH_THREADS = 5000  # rows; under that, they only wait for the interpreter
_AS_GIVEN = "impute"  # for build_design, which then offers no imputation of what it drops


def complete(request: Request, settings: Impute) -> tuple[Design, Completions | None]:
    """No completions if the model's own columns have no gaps to fill."""
    if is_dask(request.frame):
        raise DataError(
            "Imputation needs the table in memory, and this one is on Dask. Pass table.compute(), "
            "or missing='drop'."
        )
    wide = _with_auxiliary(request, settings)
    tables = wide.tables()
    assert isinstance(tables, InMemory)
    table, names = tables.whole, _imputable(wide)
    is_gap = {name: table.columns[name].missing for name in names}
    if not any(is_gap[name].any() for name in names if name in request.names):
        return build_design(request, _AS_GIVEN), None
    _check(wide, table, names)

    rng = np.random.default_rng(settings.seed)
    plan = _plan(wide, is_gap, rng)
    unrun = [Chain(plan, stream) for stream in rng.spawn(settings.m)]
    each_run = map if len(plan.table) < _WORTH_THREADS else thread_map
    chains = [
        c
        for c, _ in zip(
            each_run(Chain.run, unrun), progress.each(unrun, "Imputing", " tables"), strict=True
        )
    ]
    own = [each for each in plan.variables if len(each.missing) and each.name in request.names]
    design = build_design(replace(request, frame=_frame(request, table, own, chains[0])), _AS_GIVEN)
    assert design.table is not None

    filled, rows = {}, np.searchsorted(design.table.positions, plan.table.positions)
    for each in own:
        places = np.array([chain.places[each.name] for chain in chains])
        values = each.support.raw
        if each.classes:  # whose codes are the table's own
            values = design.table.columns[each.name].values[rows[each.support.rows]]
        filled[each.name] = Filled(rows[each.missing], values[places])
    completions = Completions(
        count=settings.m,
        gaps={each.name: len(each.missing) for each in own},
        incomplete=len(set().union(*(each.missing.tolist() for each in own))),
        seed=settings.seed,
        auxiliary=tuple(name for name in wide.names if name not in request.names),
        filled=filled,
    )
    of_auxiliary = [
        n for n in plan.design.notes if any(repr(a) in n for a in completions.auxiliary)
    ]
    return replace(design, notes=(*design.notes, *of_auxiliary, *doubts(plan, chains))), completions


def _with_auxiliary(request: Request, settings: Impute) -> Request:
    """They are terms like any other in the model that imputes."""
    formula, available = request.formula, column_names(request.frame)
    for name in settings.auxiliary:
        if name not in available and "(" not in name:
            raise unknown_column(name, available, " It was given as auxiliary=.")
    further = [name for name in settings.auxiliary if name not in request.names]
    if not further:
        return request
    text = rewritten(
        formula, added=" + ".join(spelled(name) if name in available else name for name in further)
    )
    return replace(request, formula=parse(text, formula.available, formula.reserved))


def _imputable(request: Request) -> list[str]:
    """The response, if it means something alone, and then the predictors."""
    family, formula = request.family, request.formula
    is_partial = family.known or "trials" in request.options or formula.absorbed
    outcomes = [] if is_partial or not family.has_twin else formula.outcomes
    return list(dict.fromkeys([*outcomes, *formula.predictors]))


def _check(request: Request, table: Table, names: list[str]) -> None:
    if "frequencies" in request.options:
        name = request.options["frequencies"]
        raise OptionError(
            "Each observation needs imputations of its own, so they cannot go with frequencies=. "
            f"Repeat the rows instead, as in data.loc[data.index.repeat(data[{name!r}])]."
        )
    roles = dict.fromkeys(request.formula.grouping_columns, "gives the groups")
    roles |= {name: f"is given as {option}=" for option, name in request.options.items()}
    for name, role in roles.items():
        if (missing := table.columns[name].missing).any():
            raise DataError(
                f"Column {name!r} {role}, which cannot be imputed, and is missing in "
                f"{int(missing.sum()):,} row(s), first in {table.row(int(missing.argmax()))}. Fill "
                "it in, or leave those rows out."
            )
    for name in names:
        _require_values(name, ~table.columns[name].missing)


def _require_values(name: str, is_observed: Array) -> None:
    if (count := int(is_observed.sum())) < min(_FEWEST_OBSERVED, len(is_observed)):
        raise DataError(
            f"Column {name!r} has {f'only {count}' if count else 'no'} values, so there is nothing "
            "to impute it from. Leave it out."
        )


def _plan(wide: Request, is_gap: dict[str, Array], rng: np.random.Generator) -> Plan:
    """Any observed values will do to learn an encoding from, if their rows are in the fit."""
    is_used = np.ones(len(wide.frame), dtype=bool)
    while True:
        donors = {}
        for name, gaps in is_gap.items():
            _require_values(name, ~gaps[is_used])
            donors[name] = (
                np.flatnonzero(gaps),
                rng.choice(np.flatnonzero(is_used & ~gaps), gaps.sum()),
            )
        design = build_design(replace(wide, frame=_filled(wide.frame, donors)), _AS_GIVEN)
        table = design.whole("Imputation")[0]
        if len(table) >= is_used.sum():
            break
        is_used = np.isin(np.arange(len(is_used)), table.positions)
    # Groups have effects instead, and whether a time was observed is a part of the response.
    apart = {*wide.formula.grouping_columns, wide.options.get("observed")} - {*is_gap}
    names = [name for name in wide.names if name not in apart]
    no_gaps = np.zeros(len(is_used), dtype=bool)
    gaps_of = {name: is_gap.get(name, no_gaps)[table.positions] for name in names}
    return Plan(design, [variable(name, design.encoding, table, gaps_of[name]) for name in names])


def _filled(frame: pd.DataFrame, donors: Donors) -> pd.DataFrame:
    """A copy. Cells are copied as they are, so that dates and amounts are still read alike."""
    frame, names = frame.copy(deep=False), column_names(frame)
    for name, (rows, sources) in donors.items():
        taken = np.arange(len(frame))
        taken[rows] = sources
        frame.isetitem(names.index(name), frame.iloc[:, names.index(name)].array.take(taken))
    return frame


def _frame(request: Request, given: Table, variables: list[Variable], chain: Chain) -> pd.DataFrame:
    """The user's table, as one chain completed it."""
    table, places = chain.plan.table, chain.places
    donors = {
        v.name: (table.positions[v.missing], table.positions[v.support.rows[places[v.name]]])
        for v in variables
    }
    frame = _filled(request.frame, donors)
    for each in variables:
        if not each.classes and each.name not in request.formula.readings:
            column = given.columns[each.name]
            values = np.where(column.missing, np.nan, column.values)
            values[table.positions[each.missing]] = each.support.raw[places[each.name]]
            frame.isetitem(column_names(frame).index(each.name), values)
    return frame
