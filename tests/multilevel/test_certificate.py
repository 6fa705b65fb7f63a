"""A planted fault stops a multilevel estimate, and an awkward but right one passes."""

import numpy as np
import pytest

import probreg as pr
from probreg.classical.integrated.exact import Exact
from probreg.model.statement import generative, once
from probreg.numerics.sparse.effects import Modes
from probreg.numerics.sparse.system import System
from tests.multilevel.support import crossed, pupils
from tests.support import allow_warnings

pytestmark = allow_warnings
CASES = [("linear", "reml"), ("linear", "mle"), ("linear", "map"), ("poisson", "mle")]


@pytest.mark.parametrize(("family", "method"), CASES[1:])
def test_tripled_effects_in_the_statement_are_noticed(family, method, monkeypatch):
    declare = generative.declare_effects
    monkeypatch.setattr(generative, "declare_effects", lambda *a, **k: 3 * declare(*a, **k))
    monkeypatch.setattr(once, "_built", {})
    with pytest.raises(pr.ConvergenceError, match="fault in probreg"):
        getattr(pr.Model("y ~ x + (1 | school)", pupils(family), family), method)()


def test_a_wider_prior_on_the_effects_in_the_statement_is_noticed(monkeypatch):
    declare = generative.declare_effects
    monkeypatch.setattr(generative, "declare_effects", lambda *a, **k: declare(*a, **k, sigma=3))
    monkeypatch.setattr(once, "_built", {})
    with pytest.raises(pr.ConvergenceError, match="By the PyMC model"):
        pr.LinearModel("y ~ x + (1 | school)", pupils()).mle()


@pytest.mark.parametrize(("family", "method"), CASES)
def test_a_factor_of_another_matrix_is_noticed(family, method, monkeypatch):
    factorise = System.factorise

    def without_fill(system, sums, root):
        return factorise(system, sums._replace(dense=1.01 * sums.dense), root)

    monkeypatch.setattr(System, "factorise", without_fill)
    model = pr.Model("y ~ x + (1 | a) + (1 | b)", crossed(family, 200, (12, 10)), family)
    with pytest.raises(pr.ConvergenceError, match="misses its own system"):
        getattr(model, method)()


def test_misplaced_effects_are_noticed_without_pymc(monkeypatch):
    modes = Exact.modes

    def reversed_modes(*arguments):
        found = modes(*arguments)
        return Modes(found.effects[::-1], found.errors, found.drift)

    monkeypatch.setattr(Exact, "modes", reversed_modes)
    with pytest.raises(pr.ConvergenceError, match="By the rows"):
        pr.LinearModel("y ~ x + (1 | school)", pupils()).reml()


@pytest.mark.parametrize(
    ("shift", "noise"), [(2010, 1), pytest.param(0, 1e-4, marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.long
def test_perfect_correlations_far_slopes_and_tiny_noise_pass(shift, noise, seed):
    table = pupils(seed=seed)
    table = table.assign(x=table.x + shift, y=table.eta + noise * (table.y - table.eta))
    model = pr.LinearModel("y ~ x + (1 + x + z | school) + (1 | rater)", table)
    assert np.isfinite([model.reml().loglik, model.mle().loglik]).all()
