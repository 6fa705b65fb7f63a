"""Changes to a model's rows that must leave its answers as they were. A new one joins by one line.

`moves` matches the names of the parameters that may change; the rest must not.
"""
# ruff: noqa: E501  (one line for each entry)

import tempfile
from dataclasses import replace
from pathlib import Path

import dask.dataframe as dd

import probreg as pr
from tests.sweep.entries import Entry


def on_rows(setting, change, **records):
    return replace(setting, data=change(setting.data), new=change(setting.new), **records)


def shuffled(setting):
    return on_rows(setting, lambda rows: rows.sample(frac=1, random_state=1))


def times(*columns, by, record=None):
    def change(setting):
        records = {record: by} if record else {}
        return on_rows(setting, lambda t: t.assign(**{c: t[c] * by for c in columns}), **records)

    return change


def shifted(by):
    return lambda setting: on_rows(setting, lambda t: t.assign(x=t.x + by), x_zero=by)


def relabelled(*columns):
    """So that their order is reversed."""

    def change(setting):
        old = {column: sorted(set(setting.data[column])) for column in columns}
        new = {c: {level: f"{c}{99 - i}" for i, level in enumerate(old[c])} for c in columns}
        labels = {now: was for each in new.values() for was, now in each.items()}
        return on_rows(setting, lambda rows: rows.replace(new), labels=labels)

    return change


def without(setting, option):
    return {name: column for name, column in setting.options.items() if name != option}


def repeated(setting):
    options = without(setting, "frequencies")
    return on_rows(setting, lambda rows: rows.loc[rows.index.repeat(rows.f)], options=options)


def single_trials(setting):
    def change(rows):
        rows = rows.loc[rows.index.repeat(rows.n)]
        return rows.assign(y=(rows.groupby(level=0).cumcount() < rows.y) * 1)

    return on_rows(setting, change, options=without(setting, "trials"))


def reopened(fit, family):
    with tempfile.TemporaryDirectory() as folder:
        fit.save(Path(folder) / "fit.nc", data=True)
        return pr.load(Path(folder) / "fit.nc", family if isinstance(family, pr.Family) else None)


def on_dask(setting):
    return replace(setting, before=lambda data: dd.from_pandas(data, npartitions=2))


LIKE_Y = "y", "off", "se", "low", "high"
OF_X = r"\bx\b|Intercept|\d\|\d|\bg\b"

INVARIANCES = {
    "row_order": Entry(shuffled),
    "large_x": Entry(times("x", by=1e9, record="x_unit"), "x_unit", moves=OF_X),
    "small_x": Entry(times("x", by=1e-7, record="x_unit"), "x_unit", moves=OF_X),
    "shifted_x": Entry(shifted(2010.0), "shift", shuns="origin prior+prior_origin", moves=OF_X),
    "large_y": Entry(times(*LIKE_Y, by=1e6, record="y_unit"), "y_unit", "location"),
    "small_y": Entry(times(*LIKE_Y, by=1e-6, record="y_unit"), "y_unit", "location"),
    "amount_unit": Entry(times("y", by=1e4, record="y_unit"), "y_unit", "amount", "no_intercept", moves="Intercept"),
    "precision_unit": Entry(times("w", by=1e4, record="precision_unit"), needs="precisions"),
    "weight_unit": Entry(times("survey", by=1e5), needs="weights"),
    "exposure_unit": Entry(times("time", by=365.0), needs="exposure", shuns="no_intercept", moves="Intercept"),
    "factor_labels": Entry(relabelled("g"), "baseline", "factor", "prior", moves=OF_X),
    "site_labels": Entry(relabelled("site", "ward", "rater"), needs="groups"),
    "repeated_rows": Entry(repeated, "repeated", "frequencies"),
    "single_trials": Entry(single_trials, "single", "trials", "sandwich shared_chance"),  # to which a row is a cluster
    "saved": Entry(lambda setting: replace(setting, after=reopened), "same_draws"),
    "dask": Entry(on_dask, "dask", shuns="quantiles groups errors"),
    "dask_groups": Entry(on_dask, "dask", "linear groups", "quantiles wrapped"),
}  # fmt: skip
