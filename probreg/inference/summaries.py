"""Tables of a fit's parameters."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import ndtri

from probreg.arrays import Array
from probreg.classical import firth, profile
from probreg.classical.likelihood import likelihood
from probreg.errors import ConvergenceError, OptionError, check_choice, check_share, warn
from probreg.inference import curves
from probreg.inference.answer import Answer, PointAnswer, SampledAnswer
from probreg.inference.uncertainty.pooled import Pooled
from probreg.inference.uncertainty.scales import log_of_response, logs_in_response
from probreg.numerics import newton
from probreg.threads import serial_blas

_ENDS = ["lower", "upper"]


def of_coef(answer: Answer, values: Array, name: str) -> pd.Series:
    return pd.Series(values[answer.layout.shown], answer.terms, name=name, copy=True)


def interval_method(answer: Answer, method: str | None) -> str:
    if method is not None and isinstance(answer, SampledAnswer):
        raise OptionError("A posterior's intervals are quantiles of its draws. Leave out method=.")
    is_pooled = answer.source.completions is not None
    method = method or ("profile" if answer.method == "firth" and not is_pooled else "wald")
    check_choice("method", method, ("wald", "profile"))
    if method == "profile":
        answer.source.refuse_pooled("A profile", "it has no one likelihood. Use method='wald'.")
    return method


def interval(answer: Answer, level: float, method: str | None = None) -> pd.DataFrame:
    check_share("level", level)
    if interval_method(answer, method) == "profile":
        assert isinstance(answer, PointAnswer)
        return pd.DataFrame(_profile_interval(answer, level), answer.terms, _ENDS, copy=True)
    answer.uncertainty.doubt_level(level)
    return pd.DataFrame(
        answer.uncertainty.interval(level)[answer.layout.shown], answer.terms, _ENDS
    )


def summary(
    answer: Answer, level: float = 0.95, exponentiate: bool = False, method: str | None = None
) -> pd.DataFrame:
    uncertainty = answer.uncertainty
    columns = of_coef(answer, uncertainty.values, "estimate"), of_coef(answer, uncertainty.se, "se")
    table = pd.concat([*columns, interval(answer, level, method)], axis=1)
    if exponentiate:
        with np.errstate(over="ignore"):
            table = np.exp(table).assign(se=np.exp(table.estimate) * table.se)
        table.columns.name = _ratios(answer)
    return table.assign(**_tests(answer, method))


def with_curves(answer: Answer, table: pd.DataFrame) -> pd.DataFrame:
    """A summary, and a row for each curve."""
    if not answer.layout.curves:
        return table
    rows = curves.smooths(answer).drop(columns=["k", "sd"])
    return pd.concat([table, rows]).rename_axis(index="term", columns=table.columns.name)


def _ratios(answer: Answer) -> str:
    log = log_of_response(answer.encoding)
    if answer.family.is_location and log is not None and log.rate == 1:
        return "ratios"
    if answer.family.ratios is None:
        raise OptionError(
            f"The exponential of a coefficient means nothing in a {answer.family.name} model. "
            "Leave out exponentiate=True, and use effects() for a size that can be read."
        )
    is_natural = any(each.rate == 1 for each in logs_in_response(answer.encoding))
    if answer.family.is_location and not is_natural:  # no error: the column may hold logs already
        warn(
            f"These exponentials are ratios only if {answer.encoding.response} is a natural log, "
            "and otherwise mean nothing. Write the response as log(...), or leave out "
            "exponentiate=True."
        )
    return answer.family.ratios


def _tests(answer: Answer, method: str | None) -> dict[str, Array]:
    if isinstance(answer, SampledAnswer):
        return {name: each[answer.layout.shown] for name, each in vars(answer.diagnostics).items()}
    assert isinstance(answer, PointAnswer)
    if interval_method(answer, method) == "profile" and not answer.encoding.is_least_squares:
        count = answer.layout.coef.stop
        return {"p_value": _from_profile(answer, "p", partial(profile.p_values, count=count))}
    shown = answer.layout.shown
    wald, found = answer.wald, {}
    if answer.method == "reml" or isinstance(wald, Pooled):
        found["df"] = wald.dfs[shown]
    if answer.method != "map":
        found["p_value"] = wald.p_values()[shown]
    if isinstance(wald, Pooled):
        found["fmi"] = wald.missing_information[shown]
    return found


def parameters(answer: Answer, level: float = 0.95) -> pd.DataFrame:
    """Those of each group term, and then the family's."""
    uncertainty, layout = answer.uncertainty, answer.layout
    table = np.column_stack([uncertainty.values, uncertainty.se, uncertainty.interval(level)])
    start = layout.coef.stop
    names = pd.Index(layout.names[start:], name="parameter")
    order = [name for term in layout.groups.terms for name in term.sds + term.cors]
    found = pd.DataFrame(table[start:], names, ["estimate", "se", *_ENDS])
    return found.loc[order + layout.names[layout.rest]] if order else found


def diagnostics(answer: SampledAnswer) -> pd.DataFrame:
    return pd.DataFrame(vars(answer.diagnostics), pd.Index(answer.layout.names, name="term"))


def everything(answer: Answer) -> pd.DataFrame:
    """The summary, and below it the other parameters."""
    table, others = summary(answer), parameters(answer)
    if isinstance(answer, SampledAnswer):
        others = others.join(diagnostics(answer))
    return pd.concat([table, others]).rename_axis("term") if len(others) else table


def history(answer: PointAnswer) -> pd.DataFrame | None:
    if answer.path is None:
        return None
    names = answer.layout.names[: answer.path.shape[1] - 1]
    columns = ["cost", *("`cost`" if name == "cost" else name for name in names)]
    return pd.DataFrame(answer.path, columns=columns, copy=True).rename_axis("iteration")


def _profile_interval(answer: PointAnswer, level: float) -> Array:
    if answer.layout.has_variances or len(answer.layout.shown) < answer.layout.coef.stop:
        raise OptionError(
            "With group terms, smooths, absorbed factors or known errors there is no profile. Use "
            "method='wald', or sample()."
        )
    if answer.method == "map" or answer.errors or not answer.converged:
        raise OptionError(
            "A profile interval needs a converged maximum of the likelihood, with no prior and "
            "no sandwich. Use method='wald', or sample()."
        )
    wald, coef, nobs = answer.wald, answer.layout.coef, answer.source.nobs
    if not answer.encoding.is_least_squares:
        return _from_profile(
            answer,
            f"{level:.12g}",
            lambda objective, peaks: profile.intervals(objective, peaks, coef.stop, level),
        )
    if answer.method != "mle":
        return wald.interval(level)[coef]
    reach = np.sqrt(nobs * np.expm1(ndtri(0.5 + level / 2) ** 2 / nobs))
    return wald.values[coef, None] + np.outer(wald.se[coef], [-reach, reach])


def _from_profile(
    answer: PointAnswer,
    key: str,
    compute: Callable[[newton.Objective, list[newton.Optimum]], Array],
) -> Array:
    if key not in answer.profiled:
        with serial_blas():
            answer.profiled[key] = compute(*peaks(answer))
    return answer.profiled[key]


def peaks(answer: PointAnswer) -> tuple[newton.Objective, list[newton.Optimum]]:
    design = answer.source.training("A profile interval")
    point, root = answer.wald.as_point()
    if answer.method != "firth":
        objective = likelihood(design.rows, design.family, design.layout)
        # A dispersion by moments is not at the peak.
        return objective, [newton.maximise(objective, point, root)]
    objective = firth.penalised_likelihood(design.rows, root)
    top = newton.Optimum(point, root, objective(point, root).value, np.zeros(len(point)), True, [])
    found = firth.peaks(design.rows, top, root)
    if found[0] is not top:  # a fit that an earlier release saved
        raise ConvergenceError("This is only a local maximum. Run firth() again.")
    return objective, found
