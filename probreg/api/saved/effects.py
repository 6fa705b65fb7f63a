"""The group effects in a saved fit."""

from dataclasses import fields, replace
from typing import Any

import numpy as np
from scipy import sparse

from probreg.api.saved.training_rows import Variables
from probreg.arrays import Array
from probreg.data.design.groupings import Grouping
from probreg.data.formula.parser import Formula
from probreg.inference.uncertainty.pooled import Pooled
from probreg.inference.uncertainty.wald import Wald
from probreg.model.names import EFFECTS
from probreg.numerics.diagnostics import Diagnostics, EffectDraws
from probreg.numerics.sparse.effects import EffectErrors, Modes


def read_groupings(formula: Formula, levels: dict[str, list[Any]]) -> dict[str, Grouping]:
    return {
        name: Grouping(by, [*map(tuple, levels[name])]) for name, by in formula.groupings.items()
    }


def write_draws(effects: EffectDraws) -> Variables:
    variables: Variables = {EFFECTS: (("effect", "chain", "kept_draw"), effects.values)}
    return variables | {f"effect_{n}": ("effect", v) for n, v in vars(effects.diagnostics).items()}


def read_draws(arrays: dict[str, Array], thinning: int) -> EffectDraws:
    diagnostics = Diagnostics(*(arrays[f"effect_{field.name}"] for field in fields(Diagnostics)))
    return EffectDraws(arrays[EFFECTS], thinning, diagnostics)


def write_modes(wald: Wald) -> Variables:
    modes, errors = wald.modes, wald.modes.errors
    variables: Variables = {
        EFFECTS: ("effect", modes.effects),
        "effect_drift": (("effect", "location"), modes.drift),
        "effect_shared": (("crossed", "crossed_too"), errors.shared),
    }
    for name, matrix in {"effect_own": errors.own, "effect_link": errors.link}.items():
        variables[name] = f"{name}_entry", matrix.data
        variables[f"{name}_columns"] = f"{name}_entry", matrix.indices
        variables[f"{name}_starts"] = "effect_edge", matrix.indptr
    return variables


def with_modes(wald: Wald, arrays: dict[str, Array]) -> Wald:
    count, shared = wald.layout.effect_count, arrays["effect_shared"]

    def matrix(name: str, columns: int) -> sparse.csr_array:
        entries = arrays[name], arrays[f"{name}_columns"], arrays[f"{name}_starts"]
        found = sparse.csr_array(entries, shape=(count, columns))
        found.check_format()  # or SciPy would read past the ends of its arrays
        return found

    width = count - len(shared) + (wald.count if isinstance(wald, Pooled) else 0)
    own, link = matrix("effect_own", width), matrix("effect_link", len(shared))
    drift = np.ascontiguousarray(arrays["effect_drift"])
    modes = Modes(arrays[EFFECTS], EffectErrors(own, link, shared), drift)
    return replace(wald, modes=modes)
