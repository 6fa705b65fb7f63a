"""The imputations in a saved fit."""

from dataclasses import asdict, replace
from typing import Any

from probreg.api.saved.training_rows import Variables
from probreg.arrays import Array
from probreg.data.design.completions import CompleteCase, Completions, Filled


def write(completions: Completions, with_rows: bool) -> tuple[Variables, dict[str, Any]]:
    variables: Variables = {}
    filled = completions.filled if with_rows else {}
    for i, (rows, values) in enumerate(filled.values()):
        variables[f"gap_rows_{i}"] = f"gap_{i}", rows
        variables[f"gap_values_{i}"] = ("imputation", f"gap_{i}"), values
    return variables, asdict(replace(completions, filled={})) | {"filled": list(filled)}


def read(about: dict[str, Any], arrays: dict[str, Array]) -> Completions:
    return Completions(
        count=about["count"],
        gaps=about["gaps"],
        incomplete=about["incomplete"],
        seed=about["seed"],
        auxiliary=tuple(about["auxiliary"]),
        complete_case=about["complete_case"] and CompleteCase(*about["complete_case"]),
        filled={
            name: Filled(arrays[f"gap_rows_{i}"], arrays[f"gap_values_{i}"])
            for i, name in enumerate(about["filled"])
        },
    )
