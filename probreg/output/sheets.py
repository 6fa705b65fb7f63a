"""What a fit shows of itself: in a terminal or a notebook, and as the command line's JSON."""

from typing import Any

import numpy as np

from probreg import rounding
from probreg.inference import curves, group_effects, summaries
from probreg.inference.answer import Answer, PointAnswer, SampledAnswer
from probreg.inference.method_names import METHODS
from probreg.inference.methods_compared import Compared
from probreg.model.layout import Curve
from probreg.output import records, text
from probreg.rounding import number


def sheet(answer: Answer) -> text.Sheet:
    footer = [sampling(answer)] if isinstance(answer, SampledAnswer) else _measures(answer)
    footer = [*text.links(answer.encoding), *footer]
    footer = [*_of_curves(answer), *footer]
    if answer.priors is not None:
        footer += [
            "Priors:",
            *_priors(answer, text.prior_lines(answer.priors, answer.family.needs_order)),
        ]
    return text.Sheet(
        title=answer.source.title,
        facts=[*answer.source.facts, f"Method: {METHODS[answer.method]}, with 95% intervals."],
        table=text.summary_text(summaries.everything(answer)),
        footer=footer,
        warnings=answer.warnings,
        terms=terms(answer),
    )


def terms(answer: Answer) -> list[str]:
    """That each coefficient belongs to."""
    prefixes = [each.prefix for each in answer.layout.predictors for _ in each.columns]
    every = answer.encoding.coefficients
    return [f"{prefixes[j]} {every[j].term}" for j in answer.layout.shown]


def _of_curves(answer: Answer) -> list[str]:
    lines = []
    for name, row in curves.smooths(answer).iterrows():
        test = (
            f"; p {rounding.p_value(row.p_value)} against a flat line" if "p_value" in row else ""
        )
        lines.append(f"Curve {name}: edf {row.edf:.2f} of {row.k - 1:.0f}{test}.")
    return lines


def _priors(answer: Answer, priors: list[tuple[str, str]]) -> list[str]:
    columns = answer.encoding.columns
    term_of = dict(zip(columns.names, columns.terms))
    lines = [[f"{name} ~ {prior}"] for name, prior in priors]
    return [f"  {line}" for (line,) in text.brief(lines, [term_of.get(n, n) for n, _ in priors])]


def sampling(answer: SampledAnswer) -> str:
    chains, draws, _ = answer.chains.shape
    if answer.sampler == "nuts":
        name, detail = "NUTS", f"{answer.divergences:,} divergences"
    else:
        name = f"the {answer.sampler} sampler"
        detail = f"{answer.statistics['accepted'].mean():.0%} accepted"
    if answer.source.completions is not None:
        detail += "; mixed from a run on each imputation, within which R-hat is judged"
    return (
        f"{chains} x {draws:,} draws with seed {answer.seed}, by {name} ({detail}), because "
        f"{answer.sampler_reason}.{_of_effects(answer)}"
    )


def _of_effects(answer: SampledAnswer) -> str:
    if answer.effects is None or answer.layout.absorbed:
        return ""
    found = answer.effects.diagnostics
    return (
        f" The {len(found.r_hat):,} group effects have R-hat up to {found.r_hat.max():.3f}, and a "
        f"bulk ESS of at least {found.ess_bulk.min():,.0f}."
    )


def r2_name(answer: Answer) -> str:
    name = "R-squared" if answer.encoding.formula.intercept else "Uncentred R-squared"
    return f"{name} beyond the offset" if "offset" in answer.encoding.options else name


def _measures(answer: Answer) -> list[str]:
    assert isinstance(answer, PointAnswer)
    if not answer.converged:
        return ["No measures of fit are given, since this is not the optimum."]
    goodness = answer.goodness
    shown = {"log-likelihood": goodness.loglik, "AIC": answer.aic, "BIC": answer.bic}
    parts = []
    if answer.method == "reml":
        shown = {"restricted log-likelihood": goodness.loglik}
    elif answer.encoding.is_least_squares and not np.isnan(goodness.deviance):
        parts.append(f"{r2_name(answer)} {number(answer.r2)} (adjusted {number(answer.adj_r2)})")
        parts += [f"within R-squared {number(answer.within_r2)}"] if answer.layout.absorbed else []
    elif not np.isnan(goodness.deviance):
        shown |= {"deviance": goodness.deviance, "null deviance": goodness.null_deviance}
    parts += [f"{name} {value:,.1f}" for name, value in shown.items() if value is not None]
    lines = ["; ".join(parts)] if parts else []
    is_pooled = answer.source.completions is not None
    if is_pooled:
        lines.append(
            "Errors are by Rubin's rules, and fmi is the fraction of information that is missing. "
            "Measures of fit are means over the imputations."
        )
    elif answer.method == "reml":
        lines.append("Intervals and p-values have Satterthwaite's degrees of freedom.")
    elif answer.integration is not None:
        lines.append(f"The group effects are integrated out {answer.integration}.")
    if answer.errors is not None:
        lines.append(f"Standard errors are {answer.errors}.")
    if answer.method == "firth" and not is_pooled:
        lines.append("Intervals and p-values come from the profile of the penalised likelihood.")
    return lines


def record(answer: Answer) -> dict[str, Any]:
    summary = summaries.summary(answer)
    fields: dict[str, Any] = {
        "family": answer.family.name,
        "formula": answer.encoding.formula.text,
        "method": answer.method,
        "converged": answer.converged,
        "nobs": answer.source.nobs,
        "event": answer.event,
        "coef": summary.estimate.to_dict(),
        "se": summary.se.to_dict(),
        "sigma": answer.sigma,
        "summary": summary.reset_index(),
        "parameters": summaries.parameters(answer).reset_index(),
        "warnings": answer.warnings,
        "priors": None
        if answer.priors is None
        else dict(text.prior_lines(answer.priors, answer.family.needs_order)),
    }
    if (completions := answer.source.completions) is not None:
        fields["imputation"] = {
            "m": completions.count,
            "seed": completions.seed,
            "gaps": completions.gaps,
        }
    if answer.layout.curves:
        fields["smooths"] = curves.smooths(answer).reset_index()
    if answer.layout.groups:
        fields["group_effects"] = group_effects.group_effects(answer, 0.95).reset_index()
    if isinstance(answer, PointAnswer):
        names: tuple[str, ...] = ("aic", "bic", "r2", "adj_r2", "errors", "integration")
        fields |= vars(answer.goodness) | {"within_r2": answer.within_r2}
        del fields["within_deviance"]
    else:
        names = ("sampler", "sampler_reason", "seed", "divergences")
    return records.plain(fields | {name: getattr(answer, name) for name in names})


def comparison_sheet(compared: Compared) -> text.Sheet:
    return text.Sheet(
        title=compared.main.source.title,
        facts=compared.main.source.facts,
        table=text.side_by_side(compared.summaries),
        footer=[
            "Estimates, with standard errors (for the posterior, sds) in brackets.",
            *_edfs(compared),
        ],
        findings=[*compared.checked.lines, *compared.findings],
        warnings=compared.warnings,
        terms=terms(compared.main),
    )


def _edfs(compared: Compared) -> list[str]:
    def of(curve: Curve) -> str:
        answers = compared.answers.items()
        return ", ".join(f"{curves.edf(answer, curve):.2f} ({METHODS[m]})" for m, answer in answers)

    return [f"Curve {curve.name}: edf {of(curve)}." for curve in compared.main.layout.curves]


def comparison_record(compared: Compared) -> dict[str, Any]:
    """For the command line's JSON."""
    fits = {method: record(answer) for method, answer in compared.answers.items()}
    shared = {
        key: fits[compared.main.method][key] for key in ("family", "formula", "nobs", "event")
    }
    found = {"table": compared.table().reset_index(), "findings": [*map(vars, compared.findings)]}
    found["checks"] = [*map(vars, compared.checked.found)]
    found["checks_summary"] = compared.checked.summary
    return shared | records.plain(found) | {"fits": fits}
