"""What the sweep asks of each fit, in the original rows' units and labels. One joins by one line.

An answer is a table. Its yardstick is its `se` or its interval; without either, its own size.
"""
# ruff: noqa: E501  (one line for each entry)

import numpy as np
import pandas as pd

from probreg.api.fit import answer_of
from tests.sweep.cases import NEW_ROWS
from tests.sweep.entries import FAMILIES, Entry

SUMMARY = ["estimate", "se", "lower", "upper"]


def per(table, unit):
    """With its measurements divided by a unit."""
    sized = [column for column in SUMMARY if column in table]
    return table.assign(**{column: table[column] / unit for column in sized})


def eta_unit(s):
    return s.y_unit if "location" in FAMILIES[s.case.family].has else 1.0


def by_row(table):
    """One line for each of the original rows."""
    table = pd.DataFrame(table)
    return table[~table.index.duplicated()].sort_index()


def predicted(s, kind, rows=None, **options):
    rows = s.new[s.new.index < NEW_ROWS] if rows is None else rows
    table = by_row(s.fit.predict(rows, kind, **options))
    table = table.stack(future_stack=True) if table.columns.nlevels > 1 else table
    return per(table, eta_unit(s) if kind == "link" else s.y_unit)


def observed(s):
    """Which must not depend on the other rows that are predicted, even by chance."""
    together = predicted(s, "observation")
    alone = predicted(s, "observation", s.new.loc[[3]])
    # A group slope's variance cancels by the square of a shift in x, which leaves eight digits.
    np.testing.assert_allclose(alone, together.loc[[3]], rtol=1e-7)
    return together


def averaged(s, table, unit=1.0):
    keys = [column for column in ("g", "level") if column in table]
    table = table.replace({"g": s.labels}) if "g" in table else table
    table = table.drop(columns=["from", "to"], errors="ignore").set_index(keys, append=True)
    return per(table, unit).sort_index()


def effects(s, variables, unit, **options):
    return averaged(s, s.fit.effects(variables, s.new, **options), unit)


def means(s):
    return averaged(s, s.fit.means("g", new=s.new).rename(index=s.labels), s.y_unit)


def parameters(s):
    table = s.fit.parameters
    units = np.where(table.index.str.match(r"sigma|sd\("), eta_unit(s), 1.0)
    return per(table, units * np.where(table.index == "sigma", s.precision_unit**0.5, 1.0))


def z_name(s):
    return next(name for name in s.fit.coef.index if name.endswith("z"))


def group_effects(s):
    table = s.fit.group_effects().reset_index()
    levels = [":".join(s.labels.get(p, p) for p in level.split(":")) for level in table.level]
    names = [f"{term} of {level}" for term, level in zip(table.term, levels)]
    return per(table.set_axis(names)[SUMMARY], eta_unit(s)).sort_index()


def residuals(s, kind, unit):
    return by_row(s.fit.residuals(s.new, kind)) / unit


def noise_unit(s):
    has_one_sigma = s.case.further == "constant" and s.case.option != "errors"
    return eta_unit(s) * s.precision_unit**0.5 if has_one_sigma else 1.0


def summary(s, **options):
    """A further formula's coefficients are on a log scale, where a unit moves only the level."""
    table = s.fit.summary(**options)
    is_further = table.index.str.contains(r"^(?:sigma|dispersion|k) ~")
    is_level = table.index.str.contains(r"^sigma ~ (?:Intercept|g\[)")
    table = per(table, np.where(is_further, 1.0, eta_unit(s)))
    table.loc[is_level, ["estimate", "lower", "upper"]] -= np.log(sigma_unit(s))
    return table.assign(p_value=table.p_value.mask(is_level)) if "p_value" in table else table


def sigma_unit(s):
    return eta_unit(s) * s.precision_unit**0.5


def further(s, ask):
    name = next(iter(answer_of(s.fit).layout.designs))
    return per(ask(name), sigma_unit(s))


def score(s):
    found = s.fit.score(s.new)
    return found / np.where(found.index == "rmse", s.y_unit, 1.0)


def densities(s):
    """How many observations have a density, and so a likelihood that depends on the unit."""
    data = s.data
    has_mass = ("zeros" in s.options) & (data.y == 0)
    if "floor" in s.options:
        has_mass = (data.y <= data.low) | (data.y >= data.high)
    if "observed" in s.options:
        has_mass = ~data.seen
    return s.fit.nobs - np.sum(has_mass * (data.f if "frequencies" in s.options else 1))


def loglik(s):
    return pd.Series([s.fit.loglik + densities(s) * np.log(s.y_unit), s.fit.nobs, s.fit.df_resid])


def loo(s):
    found = s.fit.loo()
    elpd = found.elpd + densities(s) * np.log(s.y_unit)
    # Monte Carlo error in the score follows the parameters' part of it.
    return pd.DataFrame({"estimate": [elpd], "se": [found.p_loo**0.5 * 2]})


def findings(s):
    return pd.Series(1.0, sorted(f"{each.code} {each.terms}" for each in s.fit.check()), float)


# `named` answers are by parameter, so that those which an invariance moves are left out.
QUESTIONS = {
    "summary": Entry(lambda s: summary(s), named=True),
    "profile": Entry(lambda s: summary(s, method="profile"), needs="likelihood glm", shuns="groups dask smooth absorbed errors", named=True),
    "parameters": Entry(parameters, named=True),
    "mean": Entry(lambda s: predicted(s, "mean")),
    "link": Entry(lambda s: predicted(s, "link"), shuns="levels+shift levels+baseline amount+y_unit levels+x_unit"),
    "observation": Entry(observed, shuns="levels single"),
    "new_group": Entry(lambda s: predicted(s, "mean", groups="new"), needs="groups"),
    "new_group_observation": Entry(lambda s: predicted(s, "observation", groups="new"), needs="groups", shuns="levels single"),
    "usual_effects": Entry(lambda s: effects(s, ["x", "z"], s.y_unit)),
    "ratio": Entry(lambda s: effects(s, {"x": (s.x(2), s.x(4))}, 1, scale="ratio"), shuns="location"),
    "slope": Entry(lambda s: effects(s, ["x"], s.y_unit / s.x_unit, scale="slope")),
    "subgroups": Entry(lambda s: effects(s, {"x": s.x_unit / 4}, s.y_unit, by="g")),
    "means": Entry(means, needs="factor"),
    "average": Entry(lambda s: averaged(s, s.fit.average(s.new, by="g").rename(index=s.labels), s.y_unit), needs="factor"),
    "own_groups": Entry(lambda s: effects(s, ["x"], s.y_unit, groups="own"), needs="groups"),
    "pairs": Entry(lambda s: s.fit.effects("g", s.new, pairs=True, adjust="holm").p_value.sort_values(ignore_index=True), needs="factor", shuns="prior"),
    "parameter": Entry(lambda s: further(s, lambda name: by_row(s.fit.predict(s.new, parameter=name))), needs="further"),
    "parameter_effects": Entry(lambda s: further(s, lambda name: s.fit.effects(None, s.new, parameter=name).query("variable != 'g'")[SUMMARY]), needs="further"),
    "contrast": Entry(lambda s: per(s.fit.contrast(f"2 * `{z_name(s)}`"), eta_unit(s))),
    "test": Entry(lambda s: s.fit.test("x"), shuns="prior product+baseline shift+at_zero"),
    "anova": Entry(lambda s: s.fit.anova().drop("sigma ~ g", errors="ignore"), shuns="prior shift+at_zero"),
    "score": Entry(score, shuns="draws censored+y_unit"),
    "residuals": Entry(lambda s: residuals(s, "response", s.y_unit), shuns="draws single"),
    "pearson": Entry(lambda s: residuals(s, "pearson", noise_unit(s)), shuns="draws single"),
    "deviance": Entry(lambda s: residuals(s, "deviance", noise_unit(s)), needs="glm", shuns="draws single further"),
    "loglik": Entry(loglik, needs="likelihood", shuns="single"),
    "r2": Entry(lambda s: pd.Series([s.fit.r2, s.fit.adj_r2]), shuns="draws single"),
    "bayesian_r2": Entry(lambda s: s.fit.r2().to_frame().T, needs="draws", shuns="levels"),
    "loo": Entry(loo, needs="draws", shuns="dask single"),
    "influence": Entry(lambda s: by_row(s.fit.influence()), shuns="prior groups dask single smooth absorbed"),
    "check": Entry(findings, shuns="draws single"),
    "smooths": Entry(lambda s: s.fit.smooths.edf, needs="smooth", shuns="draws"),
    "group_effects": Entry(group_effects, needs="groups", named=True),
    "variance_shares": Entry(lambda s: s.fit.variance_shares(), needs="groups", shuns="own zeros shared_chance"),
}  # fmt: skip
