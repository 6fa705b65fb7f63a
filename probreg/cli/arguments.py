"""The commands and flags, and their help."""

import argparse
from typing import Any

from probreg.methods.robust import COVARIANCES
from probreg.missing.settings import Impute
from probreg.model.families import FAMILIES
from probreg.version import __version__

_EXAMPLES = """examples:
  probreg compare houses.csv "price ~ size + C(zone)" --report report.html
  probreg fit patients.xlsx "died ~ age * sex" --seed 1 --save fit.nc
  probreg predict fit.nc new_patients.csv > predictions.csv

The exit status is 2 for bad input (collinear or separated too), and 1 if a method does not converge."""


def command_line() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="probreg",
        description="Regression with honest uncertainty.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"probreg {__version__}")
    commands = parser.add_subparsers(required=True, title="commands", metavar="COMMAND")

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(
            name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}."
        )
        sub.set_defaults(command=name)
        if name == "predict":
            sub.add_argument("fit", metavar="FIT", help="a file from 'probreg fit --save'")
        _add_data(sub)
        if name != "predict":
            _add_model(sub)
        return sub

    compare = command("compare", "set the classical fit, MLE, MAP and posterior side by side")
    _add_report(compare)

    fit = command("fit", "fit by one method, and optionally save the fit")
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

    predict = command("predict", "predict from a saved fit, a line of CSV for each row")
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
    add("--zeros", choices=("inflated", "hurdle"), help="counts and amounts: a share of zeros")
    add("--observed", metavar="COLUMN", help="times: 1 where the event was seen, 0 if censored")
    for name in ("floor", "ceiling"):
        add(
            f"--{name}",
            type=_number_or_column,
            metavar="LIMIT",
            help="a number or a column, at which values are censored",
        )
    add("--errors", metavar="COLUMN", help="linear: known standard errors, for a meta-analysis")
    add("--missing", choices=("drop", "raise", "impute"), help="incomplete rows; default: drop")
    add(
        "--impute", type=int, nargs="?", const=Impute.m, metavar="M",
        help=f"keep incomplete rows, by M imputations; default {Impute.m}",
    )  # fmt: skip
    add(
        "--auxiliary",
        nargs="+",
        action="extend",
        metavar="COLUMN",
        help="more columns to impute from",
    )
    add(
        "--prior", dest="priors", action="append", metavar="NAME=PRIOR",
        help="such as 'dose=Normal(0, 1)'; NAME is a term, Intercept, a parameter, or * for all slopes",
    )  # fmt: skip
    add = parser.add_argument_group("sampling").add_argument
    add("--seed", type=int, help="to repeat a run exactly")
    add("--draws", type=int, help="for each chain; default 1000")
    add("--chains", type=int, help="default 4")
    add("--sampler", choices=("auto", "nuts"), help="default: auto")


def _number_or_column(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text
