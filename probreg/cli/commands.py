"""What each command does. Results go to standard output, and all else to standard error."""

import argparse
import errno
import io
import json
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from probreg import progress
from probreg.api import Model
from probreg.api.comparison import Comparison, compared_of
from probreg.api.fit import Fit, answer_of
from probreg.api.loading import load
from probreg.api.model import problem_of
from probreg.cli.arguments import command_line
from probreg.data.design.build import has_two_values
from probreg.data.files.read import read_data
from probreg.data.formula.further import split_formulas
from probreg.errors import ConvergenceError, DataError, OptionError, ProbregError, ProbregWarning
from probreg.inference.uncertainty.scales import log_of_response
from probreg.missing.settings import Impute
from probreg.model.families import FAMILIES
from probreg.model.families.base import Likelihood
from probreg.model.priors.stated import parse_priors
from probreg.model.wrappers.choice import WRAPPING, wrap
from probreg.numerics.parts import is_dask
from probreg.output import records, sheets
from probreg.output.atomic import check_destination
from probreg.terminal import printable

_READING = (
    "sep",
    "decimal",
    "thousands",
    "encoding",
    "skip_rows",
    "label_rows",
    "sheet",
    "na_values",
)
_MODEL = (
    "offset", "frequencies", "precisions", "trials", "event", "exposure", "levels", "missing",
    "priors", *WRAPPING,
)  # fmt: skip
_IMPLIED_FAMILIES = {
    "trials": "logistic",
    "exposure": "poisson",
    "zeros": "poisson",
    "observed": "weibull",
}
_ERRORS = ("cov", "cluster", "lags", "weights")
_SAMPLING = ("draws", "chains", "seed", "sampler")
_SUBJECT = ("focus", "labels", "hide")
_FLAGS = {
    "labels=": "--label",
    "firth()": "--method firth",
    "reml()": "--method reml",
    "mle()": "--method mle",
    "mle(quadrature=25)": "--method mle --quadrature 25",
    "map()": "--method map",
    "sample()": "--method posterior",
    "missing='drop'": "--missing drop",
    'missing="impute"': "--impute",
    "pr.Impute(m=": "--impute M",
    **{f"{name}=": f"--{name}" for name in ("event", "trials", "precisions", "frequencies")},
    **{f"{name}=": f"--{name}" for name in ("exposure", "levels", "family", *_ERRORS)},
    **{f"{name}=": f"--{name}" for name in ("focus", "hide", *WRAPPING)},
}


def main(argv: Sequence[str] | None = None) -> int:
    arguments = command_line().parse_args(argv)
    try:
        with warnings.catch_warnings(), progress.wanted(arguments.progress), _unicode_output():
            warnings.simplefilter("default", ProbregWarning)
            warnings.showwarning = lambda message, *_, **__: _say(
                f"warning: {message}{_as_flags(str(message))}"
            )
            {"compare": _compare, "fit": _fit, "predict": _predict}[arguments.command](arguments)
            sys.stdout.flush()
    except (ProbregError, OSError) as error:
        if _is_closed_pipe(error):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 0
        _say(f"error: {error}{_as_flags(str(error))}")
        return 1 if isinstance(error, ConvergenceError) else 2
    except KeyboardInterrupt:
        return 130
    return 0


def _is_closed_pipe(error: Exception) -> bool:
    """As under `| head`. Windows calls it an invalid argument, as it does a file's bad name."""
    if isinstance(error, OSError) and sys.platform == "win32" and error.filename is None:
        return error.errno in (errno.EINVAL, errno.EPIPE)
    return isinstance(error, BrokenPipeError)


@contextmanager
def _unicode_output() -> Iterator[None]:
    """Write UTF-8: Windows gives a pipe or a file a code page that lacks most letters."""
    stream = sys.stdout
    if not isinstance(stream, io.TextIOWrapper):
        yield
        return
    encoding, errors = stream.encoding, stream.errors
    stream.reconfigure(encoding=encoding if stream.isatty() else "utf-8", errors="backslashreplace")
    try:
        yield
    finally:
        stream.reconfigure(encoding=encoding, errors=errors)


def _say(message: str) -> None:
    print(f"probreg: {printable(message)}", file=sys.stderr)


def _as_flags(message: str) -> str:
    """Spell for the shell the remedies that a message gives in Python."""
    if "pr.load(" in message:
        return " (That needs Python: the command line has only the built-in families.)"
    hints = [f"{call} is {flag}" for call, flag in _FLAGS.items() if call in message]
    return f" (Here {', and '.join(hints)}.)" if hints else ""


def _given(arguments: argparse.Namespace, names: Sequence[str]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def _table(arguments: argparse.Namespace, **options: Any) -> Any:
    reading = _given(arguments, _READING)
    if not Path(arguments.data).is_dir():
        return read_data(arguments.data, **reading, **options)
    if reading:
        raise OptionError(
            f"{_flag(next(iter(reading)))} does not apply to a folder of Parquet files."
        )
    try:
        from probreg.data.files.folder import read_folder
    except ImportError:
        raise DataError(
            f"{arguments.data} is a folder. Name a file; or, to read a folder of Parquet files, "
            "install probreg with its 'dask' extra."
        ) from None
    return read_folder(Path(arguments.data).absolute())


def _flag(name: str) -> str:
    return "--" + {"priors": "prior", "labels": "label"}.get(name, name).replace("_", "-")


def _imputes(arguments: argparse.Namespace) -> bool:
    imputes = arguments.impute is not None or arguments.missing == "impute"
    if imputes and arguments.missing not in (None, "impute"):
        raise OptionError(
            f"--impute keeps incomplete rows. Leave out --missing {arguments.missing}."
        )
    if arguments.auxiliary and not imputes:
        raise OptionError("--auxiliary applies only with --impute.")
    return imputes


def _model(
    arguments: argparse.Namespace, outputs: list[str | None], method: str = ""
) -> tuple[Model, str]:
    """The model, and why it has its family."""
    taken = {Path(arguments.data).resolve(): "the data"}
    for output in (each for each in outputs if each is not None):
        if (path := check_destination(output)) in taken:
            raise DataError(f"Writing {output} would overwrite {taken[path]}. Choose another name.")
        taken[path] = "the saved fit"
    table, options = _table(arguments), _given(arguments, _MODEL)
    name, why = arguments.family, "as asked"
    if name is None and (implying := options.keys() & _IMPLIED_FAMILIES):
        option = min(implying)
        name, why = _IMPLIED_FAMILIES[option], f"since {_flag(option)} is given"
    elif name is None:
        two_valued = has_two_values(arguments.formula, table)
        name = "logistic" if two_valued else "linear"
        why = f"since the response is {'' if two_valued else 'not '}two-valued"
    wrapped = wrap(FAMILIES[name], options)[0]
    is_plain = len(split_formulas(arguments.formula)) == 1 and wrapped is wrapped.bare
    for wish in [*map(_flag, options), f"--method {method}"]:
        suited = [
            other for other, family in FAMILIES.items() if wish in _own_flags(family, is_plain)
        ]
        if suited and name not in suited:
            needed = " or ".join(suited)
            raise OptionError(f"{wish} needs --family {needed}, and this model is {name}, {why}.")
    if "priors" in options:
        parameters = [parameter.name for parameter in wrapped.parameters]
        options["priors"] = parse_priors(options["priors"], parameters)
    if _imputes(arguments):
        count = Impute.m if arguments.impute is None else arguments.impute
        options["missing"] = Impute(count, arguments.auxiliary or (), arguments.seed or 0)
    model = Model(arguments.formula, table, name, **options)
    return model, "" if arguments.family else f"The model is {name}, {why}; --family sets it."


def _own_flags(family: Likelihood, is_plain: bool) -> list[str]:
    """Those that only some families take."""
    flags = [*map(_flag, family.options)]
    if family.least_squares:
        flags += ["--method ols", "--method reml"]
    if not (is_plain and family.least_squares):
        flags.append("--method irls")
    return [*flags, "--method firth"] if family.has_firth else flags


def _show(arguments: argparse.Namespace, result: Comparison | Fit, note: str) -> None:
    if arguments.json:
        if isinstance(result, Comparison):
            record = sheets.comparison_record(compared_of(result))
        else:
            record = sheets.record(answer_of(result))
        print(json.dumps(record | {"family_note": note or None}, indent=2, allow_nan=False))
    else:
        print(f"{note}\n\n{result}" if note else result)


def _subject(arguments: argparse.Namespace, model: Model) -> dict[str, Any]:
    """The report's options, checked before a fit that may take long."""
    options = _given(arguments, _SUBJECT)
    if not options:
        return options
    if arguments.report is None:
        raise OptionError(f"{_flag(next(iter(options)))} is for the report. Add --report FILE.")
    from probreg.output.report.subject import Subject

    if "labels" in options:
        options["labels"] = dict(options["labels"])
    Subject.checked(problem_of(model).design.encoding, **options)
    return options


def _compare(arguments: argparse.Namespace) -> None:
    model, note = _model(arguments, [arguments.report])
    subject = _subject(arguments, model)
    comparison = model.compare(**_given(arguments, _SAMPLING))
    if arguments.report is not None:
        comparison.report(arguments.report, **subject)
        _say(f"wrote {arguments.report}")
    _show(arguments, comparison, note)


def _fit(arguments: argparse.Namespace) -> None:
    method = arguments.method
    applies = {
        **dict.fromkeys(_SAMPLING, ("posterior",)),
        **dict.fromkeys(_ERRORS, ("ols", "irls")),
        "priors": ("map", "posterior"),
        "quadrature": ("mle",),
    }
    for name in _given(arguments, list(applies)):
        if name == "seed" and _imputes(arguments):
            continue
        if name == "seed" and method != "posterior":  # a script may give every method one seed
            _say(f"--method {method} draws nothing at random, so it repeats with any seed")
        elif method not in applies[name]:
            raise OptionError(
                f"{_flag(name)} applies only to --method {' or '.join(applies[name])}."
            )
    if arguments.save_data and arguments.save is None:
        raise OptionError("--save-data needs --save FILE.")
    model, note = _model(arguments, [arguments.save, arguments.report], method)
    subject = _subject(arguments, model)
    if method == "posterior":
        fit = model.sample(**_given(arguments, _SAMPLING))
    else:
        fit = getattr(model, method)(**_given(arguments, (*_ERRORS, "quadrature")))
    if arguments.save is not None:
        fit.save(arguments.save, data=arguments.save_data)
        _say(f"wrote {arguments.save}")
    if arguments.report is not None:
        fit.report(arguments.report, **subject)
        _say(f"wrote {arguments.report}")
    _show(arguments, fit, note)


def _predict(arguments: argparse.Namespace) -> None:
    fit, table = load(arguments.fit), _table(arguments, keep_empty_rows=True)
    parts = (part.compute() for part in table.partitions) if is_dask(table) else [table]

    encoding, family = answer_of(fit).encoding, answer_of(fit).family
    is_as_fitted = not (arguments.back_transform or arguments.parameter)
    if log_of_response(encoding) and family.normal_noise and is_as_fitted:
        _say(f"predicting {encoding.response}; --back-transform undoes the log")

    def rows(part: Any) -> Any:
        answers = fit.predict(
            part,
            arguments.kind,
            arguments.level,
            arguments.back_transform,
            groups=arguments.groups,
            parameter=arguments.parameter,
        )
        if answers.columns.nlevels > 1:
            answers.columns = [f"{what}[{level}]" for what, level in answers.columns]
        if encoding.kind.is_chance and arguments.kind == "mean" and is_as_fitted:
            answers["class"] = fit.classify(part, groups=arguments.groups)
        if arguments.keep and part is table:  # read again, so that IDs are copied as written
            with warnings.catch_warnings(action="ignore", category=ProbregWarning):
                part = _table(arguments, keep_empty_rows=True, as_text=True)
        return records.beside(part, arguments.keep, answers)

    (records.write_json if arguments.json else records.write_csv)(map(rows, parts), sys.stdout)
