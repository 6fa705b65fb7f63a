"""Small linear models are sampled in batches, with no compiler, to the same posterior."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import probreg as pr
from probreg.bayes.sampler import Task
from probreg.bayes.shortcuts.group_sampler import batches, density
from probreg.bayes.shortcuts.group_sampler.sampler import GroupSampler
from probreg.methods.targets import make_target
from tests.multilevel.support import pupils
from tests.support import allow_warnings, finish, start_python

pytestmark = allow_warnings
FORMULAS = [
    "y ~ x + (1 + x | school) + (1 | rater)",
    "y ~ x + (1 | school / room)",
    "y ~ s(x) + (1 | school)",
    "y ~ s(x) + s(z)",
]


def model(formula):
    return pr.LinearModel(formula, pupils(slope_sd=0.5))


@pytest.fixture
def only_batches(monkeypatch):
    monkeypatch.delattr(GroupSampler, "_start")


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_batch_has_the_density_and_positions_of_machine_code(formula):
    problem, rng = model(formula)._problem, np.random.default_rng(0)
    target = make_target(problem, problem.prior_arrays)
    sampler = batches.BatchSampler(Task(target, draws=10, chains=1, mle=None, peaks=[]))
    theta, root = sampler._first_guess()
    thetas = theta + rng.uniform(-1, 1, (5, len(theta))) @ root.T
    state, heights = sampler._prepared(thetas)
    z = rng.normal(size=state.position.shape)
    density.place(sampler.model, state, z)
    for j, theta in enumerate(thetas):
        height, position = density.evaluate.compiled(sampler.model, theta, z[:, j].copy())
        assert_allclose(state.position[:, j], position, atol=1e-10)
        # Integrating z out leaves the Jacobian of its map, which is linear.
        units = np.eye(len(z))
        moved = [density.evaluate.compiled(sampler.model, theta, z[:, j] + u)[1] for u in units]
        log_jacobian = np.linalg.slogdet(moved - position).logabsdet
        assert_allclose(heights[j], height + z[:, j] @ z[:, j] / 2 + log_jacobian, rtol=1e-10)


@pytest.mark.parametrize("formula", FORMULAS)
def test_batches_and_machine_code_give_one_posterior(formula, monkeypatch):
    with monkeypatch.context() as patched:
        patched.delattr(GroupSampler, "_start")
        batched = model(formula).sample(2000, seed=1)
    monkeypatch.setattr(batches, "_MOST_WORK", -1)
    fits = batched, model(formula).sample(2000, seed=1)
    ess = min(fit.diagnostics[["ess_bulk", "ess_tail"]].min().min() for fit in fits)
    # Each row's prediction holds the effects, and the gap between two distributions is Kolmogorov's.
    one, other = (np.hstack([fit.draws, fit.predict_draws().iloc[:, :20]]) for fit in fits)
    gaps = stats.ks_2samp(one, other, method="asymp").statistic
    assert gaps.max() * np.sqrt(ess / 2) < stats.kstwobign.isf(0.001 / len(gaps))


def test_a_proposal_finds_a_posterior_far_from_its_start(only_batches):
    table = pupils(rows=20_000)
    priors = pr.Priors(pr.Flat(), pr.Flat(), pr.Exponential(1), group_sd=pr.Exponential(1))
    far = pr.LinearModel(
        "y ~ x + (1 | school)", table.assign(y=1e6 * table.x + table.y), priors=priors
    )
    sigma = far.sample(seed=1).parameters.loc["sigma"]
    assert abs(sigma.estimate - far.reml().sigma) < 0.1 * sigma.se


def test_a_proposal_that_does_not_settle_gives_way(monkeypatch):
    monkeypatch.setattr(batches, "_ROUNDS", 1)
    fit = model(FORMULAS[0]).sample(seed=1)
    assert fit.sampler == "group" and fit.converged


def test_a_small_comparison_never_loads_numba():
    code = """
import sys, pymc, probreg as pr
from tests.multilevel.support import pupils
before = set(sys.modules)  # PyMC 5 brings Numba itself
fits = pr.LinearModel("y ~ x + (1 + x | school)", pupils(slope_sd=0.5)).compare(seed=1)
loaded = {"numba", "probreg.compat.numba"} & (set(sys.modules) - before)
print(fits.fits["posterior"].converged, bool(loaded))
"""
    assert finish(start_python(code))[0].split() == ["True", "False"]
