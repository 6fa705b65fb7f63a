"""The ``probreg`` command. Results go to standard output, and all else to standard error."""

import argparse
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
from probreg.data.design.build import has_two_values
from probreg.data.files.read import read_data
from probreg.data.formula.further import split_formulas
from probreg.errors import ConvergenceError, DataError, OptionError, ProbregError, ProbregWarning
from probreg.inference.uncertainty.scales import log_of_response
from probreg.methods.robust import COVARIANCES
from probreg.model.families import FAMILIES
from probreg.model.families.base import Likelihood
from probreg.model.priors.stated import parse_priors
from probreg.numerics.parts import is_dask
from probreg.output import records, sheets
from probreg.output.atomic import check_destination
from probreg.terminal import printable
from probreg.version import __version__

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
    "priors",
)  # fmt: skip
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
    **{f"{name}=": f"--{name}" for name in ("event", "trials", "precisions", "frequencies")},
    **{f"{name}=": f"--{name}" for name in ("exposure", "levels", "family", *_ERRORS)},
    **{f"{name}=": f"--{name}" for name in ("focus", "hide")},
}
_EXAMPLES = """examples:
  probreg compare houses.csv "price ~ size + C(zone)" --report report.html
  probreg fit patients.xlsx "died ~ age * sex" --seed 1 --save fit.nc
  probreg predict fit.nc new_patients.csv > predictions.csv

The exit status is 2 for bad input (collinear or separated too), and 1 if a method does not converge."""


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        with warnings.catch_warnings(), progress.wanted(arguments.progress), _unicode_output():
            warnings.simplefilter("default", ProbregWarning)
            warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")
            arguments.run(arguments)
            sys.stdout.flush()
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ProbregError, OSError) as error:
        _say(f"error: {error}{_as_flags(str(error))}")
        return 1 if isinstance(error, ConvergenceError) else 2
    except KeyboardInterrupt:
        return 130
    return 0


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
    if name is None and "trials" in options:
        name, why = "logistic", "since --trials is given"
    elif name is None and "exposure" in options:
        name, why = "poisson", "since --exposure is given"
    elif name is None:
        two_valued = has_two_values(arguments.formula, table)
        name = "logistic" if two_valued else "linear"
        why = f"since the response is {'' if two_valued else 'not '}two-valued"
    has_further = len(split_formulas(arguments.formula)) > 1
    for wish in [*map(_flag, options), f"--method {method}"]:
        suited = [
            other for other, family in FAMILIES.items() if wish in _own_flags(family, has_further)
        ]
        if suited and name not in suited:
            needed = " or ".join(suited)
            raise OptionError(f"{wish} needs --family {needed}, and this model is {name}, {why}.")
    if "priors" in options:
        parameters = [parameter.name for parameter in FAMILIES[name].parameters]
        options["priors"] = parse_priors(options["priors"], parameters)
    model = Model(arguments.formula, table, name, **options)
    return model, "" if arguments.family else f"The model is {name}, {why}; --family sets it."


def _own_flags(family: Likelihood, has_further: bool) -> list[str]:
    """Those that only some families take."""
    flags = [*map(_flag, family.options)]
    if family.least_squares:
        flags += ["--method ols", "--method reml"]
    if has_further or not family.least_squares:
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


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="probreg",
        description="Regression with honest uncertainty.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"probreg {__version__}")
    commands = parser.add_subparsers(required=True, title="commands", metavar="COMMAND")

    def command(name: str, run: Any, purpose: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(
            name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}."
        )
        sub.set_defaults(run=run)
        if name == "predict":
            sub.add_argument("fit", metavar="FIT", help="a file from 'probreg fit --save'")
        _add_data(sub)
        if name != "predict":
            _add_model(sub)
        return sub

    compare = command(
        "compare", _compare, "set the classical fit, MLE, MAP and posterior side by side"
    )
    _add_report(compare)

    fit = command("fit", _fit, "fit by one method, and optionally save the fit")
    methods = ("ols", "irls", "reml", "firth", "mle", "map", "posterior")
    fit.add_argument("--method", choices=methods, default="posterior", help="default: posterior")
    fit.add_argument("--quadrature", type=int, metavar="NODES", help="mle, with one group term")
    add = fit.add_argument_group("standard errors of ols and irls").add_argument
    add("--cov", choices=COVARIANCES, help="default: classical, or HC1 with clusters or weights")
    add("--cluster", nargs="+", metavar="COLUMN", help="one or two columns of cluster labels")
    add("--lags", type=int, help="for --cov HAC")
    add("--weights", metavar="COLUMN", help="sampling weights")
    _add_report(fit)
    fit.add_argument("--save", metavar="FILE", help="write the fit as netCDF")
    fit.add_argument("--save-data", action="store_true", help="keep the training rows in that file")

    predict = command("predict", _predict, "predict from a saved fit, a line of CSV for each row")
    kinds = ("mean", "link", "observation")
    predict.add_argument("--kind", choices=kinds, default="mean", help="default: mean")
    predict.add_argument("--level", type=float, default=0.95, help="of the intervals; default 0.95")
    predict.add_argument(
        "--groups",
        choices=("own", "new", "none"),
        default="own",
        help="whose effects; default: own",
    )
    predict.add_argument("--parameter", metavar="NAME", help="such as sigma, in place of the mean")
    predict.add_argument("--back-transform", action="store_true", help="answer for y, not log(y)")
    predict.add_argument(
        "--keep", nargs="+", default=[], metavar="COLUMN", help="copy input columns, such as an ID"
    )
    return parser


def _add_data(parser: argparse.ArgumentParser) -> None:
    kinds = "a CSV, Excel, Parquet, Feather, Stata, SPSS, SAS or R file, or a Parquet folder"
    parser.add_argument("data", metavar="DATA", help=kinds)
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.add_argument(
        "--progress", action=argparse.BooleanOptionalAction, help="default: only in a terminal"
    )
    add = parser.add_argument_group("reading the file (detected unless given)").add_argument
    add("--sep", help="between cells, such as ';' or tab")
    add("--decimal", help="the decimal mark: . or ,")
    add("--thousands", help="the thousands separator")
    add("--encoding", help="such as utf-8 or cp1250")
    add("--skip-rows", type=int, metavar="N", help="lines above the header")
    add("--label-rows", type=int, metavar="N", help="rows of labels or units under the header")
    add("--sheet", help="the name of a workbook's sheet, or of a table in an R or .xpt file")
    add("--na-values", nargs="+", metavar="WORD", help="more spellings of 'missing'")


def _add_report(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the report").add_argument
    add("--report", metavar="FILE", help="write an HTML report")
    names: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "NAME"}
    add("--focus", **names, help="the variables that it is about; the others are adjustments")
    add("--hide", **names, help="variables or terms to leave out of it")
    add(
        "--label", dest="labels", nargs=2, action="append", metavar=("NAME", "TEXT"),
        help="your words for a column or a level; may be repeated",
    )  # fmt: skip


def _add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("formula", metavar="FORMULA", help="such as 'y ~ x + C(zone) + (1 | site)'")
    add = parser.add_argument_group("the model").add_argument
    add("--family", choices=tuple(FAMILIES), help="default: logistic for a two-valued response")
    add("--offset", metavar="COLUMN", help="added to the linear predictor")
    add("--frequencies", metavar="COLUMN", help="how many identical rows each stands for")
    add("--precisions", metavar="COLUMN", help="linear: a row's variance is sigma^2 / precision")
    add("--trials", metavar="COLUMN", help="logistic: the response counts successes out of these")
    add("--event", metavar="LABEL", help="logistic: the label to model as 1")
    add("--exposure", metavar="COLUMN", help="counts: the time or size at risk")
    add(
        "--levels",
        nargs="+",
        metavar="LABEL",
        help="ordinal, multinomial: the response's, in order",
    )
    add("--missing", choices=("drop", "raise"), help="incomplete rows; default: drop")
    add(
        "--prior", dest="priors", action="append", metavar="NAME=PRIOR",
        help="such as 'dose=Normal(0, 1)'; NAME is a term, Intercept, a parameter, or * for all slopes",
    )  # fmt: skip
    add = parser.add_argument_group("sampling").add_argument
    add("--seed", type=int, help="to repeat a run exactly")
    add("--draws", type=int, help="for each chain; default 1000")
    add("--chains", type=int, help="default 4")
    add("--sampler", choices=("auto", "nuts"), help="default: auto")
