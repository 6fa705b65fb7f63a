"""Quadrature is checked, and says so where it fails or where there is nothing to find."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from scipy.special import log_expit

import probreg as pr
from tests.support import allow_warnings

pytestmark = allow_warnings


def mostly_alike(mixed):
    """Sixty groups of eight binary rows, of which only a few have both outcomes."""
    g = np.repeat(np.arange(60), 8)
    return pd.DataFrame({"g": g, "y": np.where(g < mixed, np.arange(480) % 2, g % 2)})


def true_loglik(table, fit):
    u = np.linspace(-9, 9, 200_001)
    eta = fit.coef.iloc[0] + fit.parameters.estimate.iloc[0] * u
    total = 0.0
    for events, count in table.groupby("g").y.sum().value_counts().items():
        chance = np.exp(events * log_expit(eta) + (8 - events) * log_expit(-eta))
        total += count * np.log(integrate.trapezoid(chance * stats.norm.pdf(u), u))
    return total


@pytest.mark.parametrize(("mixed", "nodes"), [(2, 25), (2, 100), (20, 3)])
def test_a_rule_that_fails_gives_the_true_likelihood_in_a_warning(mixed, nodes):
    table = mostly_alike(mixed)
    fit = pr.LogisticModel("y ~ (1 | g)", table).mle(quadrature=nodes)
    assert not fit.converged and fit.aic is None
    said = re.search(r"the true one is (-[\d.]+\d)", fit.warnings[-1])[1]
    assert float(said) == pytest.approx(true_loglik(table, fit), abs=0.051)


def test_the_advised_nodes_reach_the_true_likelihood():
    table = mostly_alike(25)
    model = pr.LogisticModel("y ~ (1 | g)", table)
    advised = re.search(r"mle\(quadrature=(\d+)\)", model.mle().warnings[0])[1]
    fit = model.mle(quadrature=int(advised))
    assert fit.converged and not fit.warnings
    assert fit.loglik == pytest.approx(true_loglik(table, fit), abs=0.1)


def test_quadrature_is_not_advised_where_it_fails():
    (warning,) = pr.LogisticModel("y ~ (1 | g)", mostly_alike(2)).mle().warnings
    assert "Laplace's method is off" in warning and "mle(" not in warning


@pytest.mark.parametrize("nodes", [None, 25])
@pytest.mark.parametrize(
    ("family", "response", "options"),
    [("logistic", "y", {}), ("probit", "k", {"trials": "n"}), ("ordinal", "grade", {})],
)
def test_levels_that_never_vary_leave_no_mle(family, response, options, nodes):
    table = mostly_alike(0).assign(n=3, k=lambda t: 3 * t.y, grade=lambda t: t.g % 3)
    model = pr.Model(f"{response} ~ (1 | g)", table, family, **options)
    with pytest.raises(pr.SeparationError, match="never varies within a level of 'g'"):
        model.mle(quadrature=nodes)


def test_levels_that_never_vary_need_a_proper_prior():
    model = pr.LogisticModel("y ~ (1 | g)", mostly_alike(0), priors=pr.Priors(group_sd=pr.Flat()))
    for method in (model.map, model.sample):
        with pytest.raises(pr.PriorError, match="rises for ever"):
            method()
