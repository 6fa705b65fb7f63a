"""Which design columns a formula gives, and their names. formulaic decides the contrasts."""

import ast
import functools
import itertools
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms.contrasts import TreatmentContrasts

from probreg import limits
from probreg.arrays import Array
from probreg.compat.formulaic import formula_in_order
from probreg.data.columns.levels import match_labels
from probreg.data.formula.expressions import State, called, label, operands
from probreg.data.formula.parser import Formula
from probreg.data.formula.smooth_terms import is_smooth
from probreg.data.formula.transforms import BASES, TRANSFORMS, arguments
from probreg.errors import DataError, FormulaError, listing

INTERCEPT = "Intercept"


@dataclass(frozen=True)
class Coded:
    """One factor of a product, and the columns that it contributes."""

    factor: ast.expr
    names: list[str]
    coding: Array | None = None  # levels by columns, for a categorical factor


@dataclass(frozen=True)
class Columns:
    products: list[list[Coded]]
    names: list[str]  # of the coefficients
    terms: list[str]  # that each coefficient belongs to

    @property
    def curves(self) -> Iterator[tuple[str, slice]]:
        """The name and the columns of each: a smooth has one for each level of its by=."""
        start = int(self.names[0] == INTERCEPT)
        for first, *others in self.products:
            for parts in itertools.product(*(coded.names for coded in reversed(others))):
                if is_smooth(first.factor) and len(first.names) > 1:
                    name = ":".join([f"s({label(operands(first.factor)[0])})", *reversed(parts)])
                    yield name, slice(start, start + len(first.names))
                start += len(first.names)


def lay_out(formula: Formula, state: State, taken: tuple[str, ...]) -> Columns:
    """Lay out the columns; `taken` are names that a coefficient may not have."""
    categorical = [f for f in formula.factors if "levels" in state.get(label(f), {})]
    widths = {factor: _width(factor, state) for factor in formula.factors}
    for term in formula.terms:
        if sum(factor in categorical for factor in term) > limits.INTERACTION_FACTORS:
            raise FormulaError(
                f"An interaction may cross at most {limits.INTERACTION_FACTORS} categorical "
                f"factors, and {':'.join(map(label, term))} has more. Combine some in one column."
            )
    _check_columns(formula, [[(f, f in categorical) for f in t] for t in formula.terms], widths)

    position = {factor: number for number, factor in enumerate(formula.factors)}
    scopes = _scopes(
        tuple(tuple(position[factor] for factor in term) for term in formula.terms),
        frozenset(position[factor] for factor in categorical),
        formula.intercept,
    )
    scoped = [
        (term, [(formula.factors[number], reduced) for number, reduced in product])
        for term, products in zip(formula.terms, scopes)
        for product in products
    ]
    _check_columns(formula, [product for _, product in scoped], widths)

    code = functools.cache(lambda factor, reduced: _code(factor, reduced, state, widths[factor]))
    products = [[code(*part) for part in product] for _, product in scoped]
    names, terms = [], []
    for (term, _), product in zip(scoped, products):
        # As in formulaic, the first factor varies fastest.
        for parts in itertools.product(*(coded.names for coded in reversed(product))):
            names.append(":".join(reversed(parts)))
            terms.append(":".join(map(label, term)))
    distinct = _distinct(names, terms, (INTERCEPT, *taken))
    terms = [new if old == term else term for old, new, term in zip(names, distinct, terms)]
    first = [INTERCEPT] if formula.intercept else []
    return Columns(products, first + distinct, first + terms)


def _width(factor: ast.expr, state: State) -> int:
    learned = state.get(label(factor), {})
    if "levels" in learned:
        return len(learned["levels"])
    if called(factor) in BASES:
        inside = np.array([learned.get("lower_bound", 0.0)])
        return TRANSFORMS[str(called(factor))].apply(inside, **learned).shape[1]
    return 1


def _check_columns(formula: Formula, products: list[Any], widths: dict[ast.expr, int]) -> None:
    sizes = [math.prod(widths[f] - reduced for f, reduced in product) for product in products]
    if sum(sizes) + formula.intercept > limits.DESIGN_COLUMNS:
        widest = ":".join(label(factor) for factor, _ in products[int(np.argmax(sizes))])
        raise DataError(
            f"The formula gives over {limits.DESIGN_COLUMNS:,} design columns, which is the limit; "
            f"{widest!r} alone gives {max(sizes):,}. Leave out IDs, or group the levels."
        )


@functools.lru_cache(maxsize=64)
def _scopes(
    terms: tuple[tuple[int, ...], ...], categorical: frozenset[int], intercept: bool
) -> list[list[list[tuple[int, bool]]]]:
    """For each term, the products that keep the design of full rank: (factor, drops a level)."""
    scopes = [[[(factor, False) for factor in term]] for term in terms]
    crossed = {frozenset(term) - categorical for term in terms if categorical & {*term}}
    asked = [i for i, term in enumerate(terms) if frozenset(term) - categorical in crossed]
    if not asked:
        return scopes
    # The answer depends only on which factors are categorical, so two stand-in rows will do.
    factors = {factor for i in asked for factor in terms[i]}
    stand_in = {
        f"f{f}": pd.Categorical([0, 1]) if f in categorical else [0.0, 1.0] for f in factors
    }
    texts = [":".join(f"f{factor}" for factor in terms[i]) for i in asked]
    spec = formula_in_order(["1", *texts] if intercept else texts)
    structure: Any = spec.get_model_matrix(pd.DataFrame(stand_in)).model_spec.structure
    for i, entry in zip(asked, structure[intercept:]):
        scopes[i] = [
            [(int(part.factor.expr[1:]), part.reduced) for part in product.factors]
            for product in entry.scoped_terms
        ]
    return scopes


def _code(factor: ast.expr, reduced: bool, state: State, width: int) -> Coded:
    name, learned = label(factor), state.get(label(factor), {})
    if "levels" not in learned:
        if called(factor) not in BASES:
            return Coded(factor, [name])
        first = 0 if learned.get("centres", ...) is None else 1  # formulaic's raw powers start at 0
        return Coded(factor, [f"{name}[{first + i}]" for i in range(width)])
    levels = learned["levels"]
    contrasts = contrasts_of(factor, levels)
    try:
        fields = contrasts.get_coding_column_names(levels, reduced_rank=reduced)
        coding = contrasts.get_coding_matrix(levels, reduced_rank=reduced).to_numpy(np.float64)
    except ValueError:
        raise DataError(f"The reference in {name} must be one of {listing(levels)}.") from None
    form = contrasts.get_factor_format(levels, reduced_rank=reduced)
    return Coded(factor, [form.format(name=name, field=field) for field in fields], coding)


def contrasts_of(factor: ast.expr, levels: list[Any]) -> Any:
    """With any reference spelled as its level is: R writes "2" for the level 2."""
    options = arguments(factor) if isinstance(factor, ast.Call) and called(factor) == "C" else {}
    contrasts = options.get("contrasts", TreatmentContrasts())
    base = getattr(contrasts, "base", None)
    if isinstance(base, str | int | float) and (place := match_labels([base], levels)[0]) >= 0:
        return TreatmentContrasts(base=levels[place])
    return contrasts


def _distinct(names: list[str], terms: list[str], taken: tuple[str, ...]) -> list[str]:
    """Put backticks around a column's name where it would pass for something else."""
    counts = Counter([*names, *taken])
    used, distinct = set(taken), []
    for name, term in zip(names, terms):
        if counts[name] > 1 and name == term:
            name = f"`{name}`"
        while name in used:
            name += "'"
        used.add(name)
        distinct.append(name)
    return distinct
