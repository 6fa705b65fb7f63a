"""A fit as one netCDF file: arrays as variables, the rest as JSON, and no pickle.

docs/saved-fits.md describes the format. A change that an older release would misread needs a new
FORMAT_VERSION, a step in `migrations.py`, and a fixture in the tests.
"""

import io
import json
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from probreg.api.saved import completions, effects
from probreg.api.saved.migrations import About, migrate
from probreg.api.saved.seal import is_bare_hdf5, is_sealed, seal_for
from probreg.api.saved.training_rows import Variables, read_rows, write_rows
from probreg.arrays import Array
from probreg.classical.goodness import Goodness
from probreg.compat.xarray import as_netcdf
from probreg.data.design.derived_columns import DerivedColumn
from probreg.data.design.design import Censoring, assemble
from probreg.data.design.encoding import Encoding
from probreg.data.design.labels import Classes
from probreg.data.formula.parser import parse
from probreg.data.formula.transforms import check_learned
from probreg.errors import DataError, OptionError, ProbregError, warn
from probreg.inference import summaries
from probreg.inference.answer import Answer, PointAnswer, SampledAnswer
from probreg.inference.method_names import METHODS
from probreg.inference.source import GroupAverages, Source
from probreg.inference.uncertainty.pooled import Pooled
from probreg.inference.uncertainty.wald import Wald
from probreg.model.choice import choose_family
from probreg.model.families import FAMILIES
from probreg.model.families.base import Likelihood
from probreg.model.names import coordinates
from probreg.model.own_family import Family
from probreg.model.priors.distributions import PRIORS, Prior
from probreg.model.priors.stated import Priors
from probreg.model.wrappers.choice import wrap
from probreg.numerics.diagnostics import Diagnostics
from probreg.numerics.parts import InMemory
from probreg.output.atomic import PathLike, write_whole
from probreg.version import __version__

FORMAT_VERSION = 3
_FIRST_SEALED = 2


def save(answer: Answer, path: PathLike, data: bool) -> None:
    import xarray as xr

    source, encoding, family = answer.source, answer.encoding, answer.family
    variables, about = _sampled(answer) if isinstance(answer, SampledAnswer) else _point(answer)
    is_built_in = type(FAMILIES.get(family.name)) is type(family.bare)
    about |= {
        "method": answer.method,
        "converged": answer.converged,
        "warnings": answer.notes,
        "absorbed_df": answer.absorbed_df,
        "priors": answer.priors and _write_priors(answer.priors),
        "family": family.name,
        "wrapping": dict(family.wrapping),
        "censoring": source.censoring,
        "own_family": None if is_built_in else _outline(family),
        "fingerprint": _fingerprint(answer),
        "levels": family.levels,
        "formula": encoding.formula.text,
        "columns": encoding.formula.available,
        "options": encoding.options,
        "learned": encoding.state,
        "classes": encoding.classes and vars(encoding.classes),
        "positional": encoding.positional,
        "mean_weight": encoding.mean_weight,
        "terms": encoding.names,
        "parameters": answer.layout.names[answer.layout.coef.stop :],
        "groupings": {name: each.levels for name, each in encoding.groupings.items()},
        "group_averages": source.averages,
        "nobs": source.nobs,
        "data_warnings": source.notes,
        "changes": source.usual_changes,
        "trials": source.trials,
        "ranges": source.ranges,
        "derived_columns": source.derived_columns,
    }
    if source.completions is not None:
        imputed, about["completions"] = completions.write(source.completions, with_rows=data)
        variables |= imputed
    if data:
        design = source.training("save(data=True)")
        design.whole("save(data=True)")
        assert design.table is not None
        rows, about["rows"] = write_rows(design.table)
        variables |= rows
    attributes = {"probreg_format_version": FORMAT_VERSION, "probreg_version": __version__}
    attributes["probreg_fit"] = json.dumps(about)
    coords = {name: np.array(labels, str) for name, labels in coordinates(answer.layout)[0].items()}
    content = as_netcdf(xr.Dataset(variables, coords, attributes))
    write_whole(path, content, seal_for(content))


def read(path: PathLike, family: Family | None) -> PointAnswer | SampledAnswer:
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
            about = json.loads(dataset.attrs["probreg_fit"])
        faults = migrate(version, about, arrays)
        answer = _read(about, arrays, _family(about, family))
        if (saved := about.get("fingerprint")) and not np.allclose(
            _fingerprint(answer), saved, 1e-7
        ):
            raise OptionError(
                f"family= is named {answer.family.name!r}, as this fit's was, but states another "
                "likelihood. Give the one that it was made with, or fit the model again."
            )
    except ProbregError:
        raise
    except (OSError, RuntimeError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise DataError(
            f"{path} is not a saved probreg fit, or is truncated or damaged ({error}). "
            "Save the fit again, or restore the file."
        ) from error
    for fault in faults:
        warn(fault)
    return answer


def _fingerprint(answer: Answer) -> list[float]:
    return answer.family.fingerprint(answer.layout.split(answer.uncertainty.values)[1])


def _outline(family: Likelihood) -> dict[str, str]:
    return {parameter.name: parameter.range.words for parameter in family.parameters}


def _family(about: About, given: Family | None) -> Likelihood:
    name, outline = about["family"], about["own_family"]
    if outline is None:
        if given not in (None, name):
            raise OptionError(f"This fit has the built-in family {name!r}. Leave out family=.")
        options = about["options"] | about["wrapping"]
        return wrap(FAMILIES[name].with_levels(about["levels"]), options)[0]
    if given is None:
        raise OptionError(
            f"This fit has a family of your own, {name!r}, and a saved fit holds no code. "
            "Give it, as in pr.load(path, family=...)."
        )
    family = choose_family(given)
    if family.name != name or list(_outline(family).items()) != list(outline.items()):
        raise OptionError(
            f"This fit has the family {name!r} with the parameters {outline}, and family= is "
            f"{family.name!r} with {_outline(family)}. Give the one that it was made with."
        )
    return family


def _read(
    about: About, arrays: dict[str, Array], family: Likelihood
) -> PointAnswer | SampledAnswer:
    options, classes = about["options"], about["classes"] and Classes(**about["classes"])
    formula = parse(about["formula"], tuple(about["columns"]), tuple(options.values()))
    check_learned(about["learned"])
    encoding = Encoding(
        family,
        formula,
        options,
        about["learned"],
        classes,
        about["positional"],
        about["mean_weight"],
        effects.read_groupings(formula, about["groupings"]),
    )
    layout = encoding.layout
    if (
        layout.names != about["terms"] + about["parameters"]
        or len(arrays["coef"].T) != layout.coef.stop
    ):
        raise ValueError("its formula does not give its coefficients")
    source = Source(
        encoding=encoding,
        nobs=about["nobs"],
        notes=tuple(about["data_warnings"]),
        trials=about["trials"],
        changes=about["changes"],
        kept_ranges=about["ranges"],
        kept_derived={name: DerivedColumn(*v) for name, v in about["derived_columns"].items()},
        averages=about["group_averages"] and GroupAverages(*about["group_averages"]),
        censoring=about["censoring"] and Censoring(*about["censoring"]),
    )
    if "rows" in about:
        rows = InMemory(read_rows(about["rows"], arrays))
        source = Source.of(assemble(encoding, rows, source.notes))
    if about["completions"]:
        source = replace(source, completions=completions.read(about["completions"], arrays))
    if about["method"] not in METHODS:
        raise ValueError("its method is unknown")
    common = {
        "method": about["method"],
        "converged": about["converged"],
        "source": source,
        "priors": about["priors"] and _read_priors(about["priors"]),
        "notes": tuple(about["warnings"]),
        "absorbed_df": about["absorbed_df"],
    }
    if about["method"] == "posterior":
        return SampledAnswer(
            **common,
            sampler=about["sampler"],
            sampler_reason=about["sampler_reason"],
            seed=about["seed"],
            chains=np.dstack([arrays["coef"], *(arrays[each.name] for each in layout.all_blocks)]),
            statistics={name: arrays[name] for name in about["statistics"]},
            diagnostics=Diagnostics(*(arrays[field.name] for field in fields(Diagnostics))),
            anchor=arrays["anchor"],
            latent={name: arrays[name] for name in about["latent"]},
            effects=effects.read_draws(arrays, about["thinning"]) if layout.effect_count else None,
        )
    values, root = arrays["coef"], arrays["cov_root"]
    if layout.all_blocks:
        values, root = np.append(values, arrays["others"]), np.vstack([root, arrays["others_root"]])
    wald = Wald(layout, values, root, about["df"] or np.inf, about["t_df"], arrays.get("signs"))
    wald = replace(wald, cov_slopes=arrays.get("cov_slopes"))
    if source.completions is not None:
        wald = Pooled(**vars(wald), count=source.completions.count)
    return PointAnswer(
        **common,
        wald=effects.with_modes(wald, arrays) if layout.effect_count else wald,
        integration=about["integration"],
        goodness=Goodness(
            about["loglik"], about["deviance"], about["null_deviance"], about["within_deviance"]
        ),
        errors=about["errors"],
        few_clusters=tuple(about["few_clusters"]),
        wald_is_poor=about["wald_is_poor"],
        smoothing=tuple(about["smoothing"]),
        path=arrays.get("history"),
        profiled={key: np.array(ends) for key, ends in about["profiled"].items()},
    )


def _point(answer: Answer) -> tuple[Variables, About]:
    assert isinstance(answer, PointAnswer)
    summaries.summary(answer)  # Firth's needs the rows, so it is computed now and kept
    wald, coef, rest = answer.wald, answer.layout.coef, slice(answer.layout.coef.stop, None)
    variables: Variables = {
        "coef": ("term", wald.values[coef]),
        "cov_root": (("term", "axis"), wald.root[coef]),
    }
    if answer.layout.effect_count:
        variables |= effects.write_modes(wald)
    if answer.layout.all_blocks:
        variables["others"] = "other", wald.values[rest]
        variables["others_root"] = ("other", "axis"), wald.root[rest]
    if wald.cov_slopes is not None:
        variables["cov_slopes"] = ("variance_axis", "location", "location_too"), wald.cov_slopes
    if wald.signs is not None:
        variables["signs"] = "axis", wald.signs
    if answer.path is not None:
        variables["history"] = ("iteration", "cost_and_term"), answer.path
    return variables, vars(answer.goodness) | {
        "df": None if wald.df == np.inf else wald.df,
        "t_df": wald.t_df,
        "errors": answer.errors,
        "few_clusters": answer.few_clusters,
        "integration": answer.integration,
        "smoothing": answer.smoothing,
        "wald_is_poor": answer.wald_is_poor,
        "profiled": {key: ends.tolist() for key, ends in answer.profiled.items()},
    }


def _sampled(answer: SampledAnswer) -> tuple[Variables, About]:
    layout, sample = answer.layout, ("chain", "draw")
    named = {"coef": answer.chains[..., layout.coef], **layout.split(answer.chains)[1]}
    named |= {block.name: answer.chains[..., at] for block, at in layout.group_blocks.items()}
    dims = coordinates(layout)[1]
    variables: Variables = {n: ((*sample, *dims.get(n, ())), v) for n, v in named.items()}
    variables |= {n: ((*sample, "shrunk")[: v.ndim], v) for n, v in answer.latent.items()}
    variables["anchor"] = "design_column", answer.anchor
    variables |= {name: (sample, values) for name, values in answer.statistics.items()}
    variables |= {name: ("parameter", each) for name, each in vars(answer.diagnostics).items()}
    about = {name: getattr(answer, name) for name in ("sampler", "sampler_reason", "seed")}
    if answer.effects is not None:
        variables |= effects.write_draws(answer.effects)
        about["thinning"] = answer.effects.thinning
    return variables, about | {"statistics": list(answer.statistics), "latent": list(answer.latent)}


def _write_priors(stated: Priors) -> About:
    def written(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: written(each) for name, each in value.items()}
        return [type(value).__name__, *vars(value).values()] if isinstance(value, Prior) else value

    return written(vars(stated))


def _read_priors(saved: About) -> Priors:
    def rebuilt(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: rebuilt(each) for name, each in value.items()}
        return PRIORS[value[0]](*value[1:]) if isinstance(value, list) else value

    return Priors(**rebuilt(saved))
