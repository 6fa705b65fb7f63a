"""A fit as one netCDF file: arrays as variables, the rest as JSON, and no pickle.

docs/saved-fits.md describes the format. A change that an older release would misread needs a new
FORMAT_VERSION, a migration in `_read`, and a fixture in the tests.
"""

import io
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from probreg.analysis.uncertainty import Wald
from probreg.bayes.diagnostics import Diagnostics
from probreg.design.build import assemble
from probreg.design.encoding import Encoding
from probreg.design.response import Classes
from probreg.errors import DataError, ProbregError
from probreg.families import FAMILIES
from probreg.formula.parser import parse
from probreg.formula.transforms import check_learned
from probreg.generative import priors
from probreg.reporting.atomic import PathLike, write_whole
from probreg.reporting.text import METHODS
from probreg.results.estimate import Estimate
from probreg.results.fit import Fit
from probreg.results.posterior import Posterior
from probreg.results.seal import is_bare_hdf5, is_sealed, seal_for
from probreg.results.source import Source
from probreg.tables.parts import InMemory
from probreg.tables.table import Column, Table
from probreg.version import __version__

FORMAT_VERSION = 2
_FIRST_SEALED = 2

Variables = dict[str, tuple[Any, Any]]  # dimensions and values, by name


def save(fit: Fit, path: PathLike, data: bool) -> None:
    import xarray as xr

    source, encoding = fit._source, fit._source.encoding
    variables, about = _posterior(fit) if isinstance(fit, Posterior) else _estimate(fit)
    about |= {
        "method": fit.method,
        "converged": fit.converged,
        "warnings": fit._notes,
        "priors": fit._priors and _write_priors(fit._priors),
        "family": encoding.family.name,
        "formula": encoding.formula.text,
        "columns": encoding.formula.available,
        "options": encoding.options,
        "learned": encoding.state,
        "classes": encoding.classes and vars(encoding.classes),
        "positional": encoding.positional,
        "terms": encoding.names,
        "nobs": source.nobs,
        "data_warnings": source.notes,
        "changes": source.usual_changes,
        "trials": source.trials,
        "ranges": source.ranges,
    }
    if data:
        design = source.training("save(data=True)")
        design.whole("save(data=True)")
        assert design.table is not None
        rows, about["rows"] = _write_rows(design.table)
        variables |= rows
    attributes = {"probreg_format_version": FORMAT_VERSION, "probreg_version": __version__}
    dataset = xr.Dataset(
        variables, {"term": encoding.names}, attributes | {"probreg_fit": json.dumps(about)}
    )
    # In memory, since HDF5 ends the process if the disk fills while it writes.
    buffer = io.BytesIO()
    store = xr.backends.H5NetCDFStore.open(buffer, mode="w")
    dataset.dump_to_store(store)
    store.close()
    content = buffer.getvalue()
    write_whole(path, content, seal_for(content))


def load(path: PathLike) -> Any:
    """Open a fit that `Fit.save` wrote, with this release or an earlier one.

    Nothing in the file is run as code, and its formula passes the same checks as a typed one.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    Estimate or Posterior

    Raises
    ------
    DataError
        If the file is absent, damaged, not a saved fit, or from a newer release.
    """
    import xarray as xr

    file = Path(path).expanduser()
    if not file.is_file():
        raise DataError(f"There is no file {path}. Check the path.")
    try:
        content = file.read_bytes()
        sealed = is_sealed(content)
        if not sealed and not is_bare_hdf5(content):
            raise ValueError("it does not match its checksum")
        with xr.open_dataset(io.BytesIO(content), engine="h5netcdf", phony_dims="sort") as dataset:
            version = dataset.attrs.get("probreg_format_version")
            if version is None:
                raise DataError(f"{path} is not a saved probreg fit. Write one with fit.save().")
            if version > FORMAT_VERSION:
                raise DataError(
                    f"{path} has format version {version}, from a newer probreg; this one reads up "
                    f"to {FORMAT_VERSION}. Upgrade probreg."
                )
            if version >= _FIRST_SEALED and not sealed:
                raise ValueError("it has lost its checksum, as when another program rewrites it")
            arrays = {str(name): values.to_numpy() for name, values in dataset.items()}
            return _read(json.loads(dataset.attrs["probreg_fit"]), arrays)
    except ProbregError:
        raise
    except (OSError, RuntimeError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise DataError(
            f"{path} is not a saved probreg fit, or is truncated or damaged ({error}). "
            "Save the fit again, or restore the file."
        ) from error


def _read(about: dict[str, Any], arrays: dict[str, Any]) -> Fit:
    options, classes = about["options"], about["classes"] and Classes(**about["classes"])
    formula = parse(about["formula"], tuple(about["columns"]), tuple(options.values()))
    check_learned(about["learned"])
    family = FAMILIES[about["family"]]
    encoding = Encoding(family, formula, options, about["learned"], classes, about["positional"])
    if encoding.names != about["terms"] or len(arrays["coef"].T) != len(encoding.names):
        raise ValueError("its formula does not give its coefficients")
    source = Source(
        encoding=encoding,
        nobs=about["nobs"],
        notes=tuple(about["data_warnings"]),
        trials=about.get("trials"),
        changes=about["changes"],
        kept_ranges=about.get("ranges"),
    )
    if "rows" in about:
        rows = InMemory(_read_rows(about["rows"], arrays))
        source = Source.of(assemble(encoding, rows, source.notes))
    common = (
        {name: name for name in METHODS}[about["method"]],
        about["converged"],
        source,
        about["priors"] and _read_priors(about["priors"]),
        tuple(about["warnings"]),
    )
    if about["method"] == "posterior":
        chains = np.dstack([arrays["coef"], *[arrays[n] for n in ["sigma"] * family.has_sigma]])
        return Posterior(
            *common,
            sampler=about["sampler"],
            sampler_reason=about["sampler_reason"],
            seed=about["seed"],
            _chains=chains,
            _statistics={name: arrays[name] for name in about["statistics"]},
            _diagnostics=Diagnostics(arrays["r_hat"], arrays["ess_bulk"], arrays["ess_tail"]),
            _anchor=arrays["anchor"],
        )
    return Estimate(
        *common,
        _wald=Wald(
            arrays["coef"],
            about["sigma"],
            arrays["cov_root"],
            about["df"] or np.inf,
            about["log_sigma_se"],
        ),
        loglik=about["loglik"],
        deviance=about["deviance"],
        null_deviance=about["null_deviance"],
        _hc3=about["hc3"],
        _separated=about.get("separated", False),
        _path=arrays.get("history"),
        _profiled={key: np.array(values) for key, values in about["profiled"].items()},
    )


def _estimate(fit: Any) -> tuple[Variables, dict[str, Any]]:
    fit.summary()  # Firth's needs the rows, so it is computed now and kept
    wald = fit._wald
    variables = {"coef": ("term", wald.coef), "cov_root": (("term", "axis"), wald.root)}
    if fit._path is not None:
        variables["history"] = ("iteration", "cost_and_term"), fit._path
    return variables, {
        "sigma": wald.sigma,
        "df": None if wald.df == np.inf else wald.df,
        "loglik": fit.loglik,
        "deviance": fit.deviance,
        "null_deviance": fit.null_deviance,
        "hc3": fit._hc3,
        "separated": fit._separated,
        "log_sigma_se": wald.log_sigma_se,
        "profiled": {key: values.tolist() for key, values in fit._profiled.items()},
    }


def _posterior(fit: Posterior) -> tuple[Variables, dict[str, Any]]:
    p, sample = len(fit._anchor), ("chain", "draw")
    variables: Variables = {
        "coef": ((*sample, "term"), fit._chains[..., :p]),
        "anchor": ("term", fit._anchor),
    }
    if fit.sigma is not None:
        variables["sigma"] = sample, fit._chains[..., p]
    variables |= {name: (sample, values) for name, values in fit._statistics.items()}
    variables |= {name: ("parameter", values) for name, values in vars(fit._diagnostics).items()}
    about = {name: getattr(fit, name) for name in ("sampler", "sampler_reason", "seed")}
    return variables, about | {"statistics": list(fit._statistics)}


def _write_priors(stated: Any) -> dict[str, Any]:
    def one(prior: Any) -> Any:
        return prior and [type(prior).__name__, *vars(prior).values()]

    coef = {name: one(prior) for name, prior in stated.coef.items()}
    return vars(stated) | {
        "coef": coef,
        "intercept": one(stated.intercept),
        "sigma": one(stated.sigma),
    }


def _read_priors(saved: dict[str, Any]) -> priors.Priors:
    def one(prior: Any) -> Any:
        return prior and priors.PRIORS[prior[0]](*prior[1:])

    coef = {name: one(prior) for name, prior in saved["coef"].items()}
    rebuilt = {"coef": coef, "intercept": one(saved["intercept"]), "sigma": one(saved["sigma"])}
    return priors.Priors(**(saved | rebuilt))


def _write_rows(table: Table) -> tuple[Variables, dict[str, Any]]:
    # Variables are numbered, since netCDF restricts the characters in a name.
    variables: Variables = {}
    for i, column in enumerate(table.columns.values()):
        variables |= {
            f"column_{i}": ("row", column.values),
            f"missing_{i}": ("row", column.missing),
        }
    for i in range(table.index.nlevels):
        labels = table.index.get_level_values(i).to_numpy()
        variables[f"index_{i}"] = (
            "row",
            labels if labels.dtype.kind in "fiubM" else labels.astype(str),
        )
    columns = {name: [c.labels, c.declared] for name, c in table.columns.items()}
    return variables, {"columns": columns, "index": [n and str(n) for n in table.index.names]}


def _read_rows(about: dict[str, Any], arrays: dict[str, Any]) -> Table:
    columns = {
        name: Column(arrays[f"column_{i}"], arrays[f"missing_{i}"], *labelling)
        for i, (name, labelling) in enumerate(about["columns"].items())
    }
    levels = [pd.Index(arrays[f"index_{i}"], name=name) for i, name in enumerate(about["index"])]
    index = levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)
    return Table(columns, index, np.arange(len(index)))
