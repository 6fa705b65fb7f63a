"""Bring a saved fit of an earlier format up to date, and say which of its numbers are wrong."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from probreg.arrays import Array

About = dict[str, Any]  # what the JSON holds

_BY_RELEASE = "This fit was saved by probreg 0.1.0"
_OPTIONAL: About = {
    "wrapping": {},
    "censoring": None,
    "completions": None,
    "smoothing": (),
    "absorbed_df": 0,
    "within_deviance": None,
}
_WRONG_FACTOR_FROM = 64  # crossed effects
_STEEP_FOR_QUADRATURE = 3.0  # a group term's sd, on eta's scale


def migrate(version: int, about: About, arrays: dict[str, Array]) -> list[str]:
    """In place. It gives the faults to warn of, which stay among the fit's warnings."""
    for name, neutral in _OPTIONAL.items():
        about.setdefault(name, neutral)
    if version < 2:
        _from_1(about, arrays)
    if version < 3:
        about["warnings"] += _faults_of_2(about, arrays)
        _from_2(about, arrays)
    return [note for note in about["warnings"] if note.startswith(_BY_RELEASE)]


def _from_1(about: About, arrays: dict[str, Array]) -> None:
    """Version 1 knew one other parameter, sigma, and kept its error apart."""
    about |= {"own_family": None, "levels": [], "trials": None, "ranges": None, "latent": []}
    about |= {"mean_weight": 1.0, "t_df": None, "errors": "HC3" if about.get("hc3") else None}
    about |= {"groupings": {}, "group_averages": None, "integration": None}
    if about["method"] == "posterior":
        about["parameters"] = ["sigma"] if "sigma" in arrays else []
        return
    about["wald_is_poor"] = "The classes are separated" if about.get("separated") else None
    about["parameters"] = [] if about["sigma"] is None else ["sigma"]
    if about["parameters"]:
        relative = about["log_sigma_se"] if about["df"] is None else (2 * about["df"]) ** -0.5
        root = block_diag(arrays["cov_root"], about["sigma"] * relative)
        arrays |= {"cov_root": root[:-1], "others_root": root[-1:]}
        arrays["others"] = np.array([about["sigma"]])


def _from_2(about: About, arrays: dict[str, Array]) -> None:
    """Version 2 kept no mean of the precisions, and no drift of the effects with the cutpoints."""
    about |= {"few_clusters": [], "derived_columns": {}}
    if about["group_averages"]:
        about["group_averages"].append(None if "precisions" in about["options"] else 1.0)
    if _lacks_cutpoints(about, arrays):
        columns = (0, len(about["levels"]) - 1)
        arrays["effect_drift"] = np.pad(arrays["effect_drift"], ((0, 0), columns))


def _lacks_cutpoints(about: About, arrays: dict[str, Array]) -> bool:
    return "effect_drift" in arrays and about["family"] == "ordinal" and not about["own_family"]


def _faults_of_2(about: About, arrays: dict[str, Array]) -> Iterator[str]:
    """Its posteriors are sound, since each was checked against the PyMC model."""
    if (crossed := len(arrays.get("effect_shared", ()))) >= _WRONG_FACTOR_FROM:
        yield (
            f"{_BY_RELEASE}, whose estimates, errors and likelihoods are wrong for crossed group "
            f"terms of this size ({crossed:,} crossed effects). Fit the model again."
        )
    if _lacks_cutpoints(about, arrays):
        yield (
            f"{_BY_RELEASE}, which gave wrong errors to an ordinal model's group effects, and to "
            "predictions that use them. Its coefficients are right. Fit the model again."
        )
    if "quadrature" in (about.get("integration") or ""):
        spread = arrays["others"][-1] * np.sqrt(about["group_averages"][1][0][0])
        if spread > _STEEP_FOR_QUADRATURE:
            yield (
                f"{_BY_RELEASE}, which did not check its quadrature. That can fail where the "
                "levels differ as much as these do. Fit the model again."
            )
