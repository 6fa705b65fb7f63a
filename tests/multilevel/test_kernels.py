"""The group sampler's kernels, on tables so small that `make coverage` can interpret them."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import probreg as pr
from probreg.bayes.sampler import Task
from probreg.bayes.shortcuts.group_sampler import density, moves
from probreg.bayes.shortcuts.group_sampler.sampler import GroupSampler
from probreg.compat.kernels import kernel
from probreg.methods.targets import make_target
from tests.multilevel.support import pupils
from tests.support import allow_warnings

pytestmark = [allow_warnings, pytest.mark.kernels]
CASES = {
    "linear": pr.Priors(pr.Laplace(0, 1), pr.StudentT(3, 0, 2), pr.HalfStudentT(4, 1)),
    "logistic": pr.Priors(group_sd=pr.HalfNormal(1), group_cor=pr.LKJ(3)),
    "poisson": pr.Priors(group_sd=pr.Gamma(2, 3)),
}
FORMULA = "y ~ x + (1 + x | room) + (1 | school) + (1 | rater)"


@functools.cache
def plain(function):
    """Only kernels can call it as it is."""
    return kernel(function.py_func).compiled


def started(family):
    model = pr.Model(FORMULA, pupils(family, rows=40, schools=3), family, priors=CASES[family])
    target = make_target(model._problem, model._problem.prior_arrays)
    sampler = GroupSampler(Task(target, draws=10, chains=1, mle=None, peaks=[]))
    sampler.chains = [sampler._start(np.random.default_rng(0))]
    return sampler, sampler.surrogate.models[0], sampler.chains[0].theta


@pytest.mark.parametrize("family", CASES)
def test_the_density_is_pymcs_and_its_slope_is_that_of_differences(family):
    sampler, model, theta = started(family)
    (proposal,) = sampler.proposals
    sampler.proposals = [proposal._replace(centre=1.1 * theta[proposal.entries] + 0.1)]
    sampler._check_against_pymc(np.random.default_rng(1))

    state = plain(density.new_state)(model, theta)
    plain(density.prepare)(model, state)
    z = np.random.default_rng(2).normal(size=len(state.position))

    def missed(z):
        plain(density.place)(model, state, z)
        return plain(density.true_height)(model, state) + z @ z / 2

    slopes = [(missed(z + by) - missed(z - by)) / 2e-6 for by in 1e-6 * np.eye(len(z))]
    missed(z)
    assert_allclose(plain(density.remainder_slope)(model, state, z), slopes, atol=1e-6)
    assert_allclose(plain(density.standardise)(model, state), z, atol=1e-10)


@pytest.mark.parametrize("family", CASES)
def test_a_recorded_iteration_is_the_chains_state(family):
    sampler, _, _ = started(family)
    chain, groups = sampler.chains[0], sampler.layout.groups
    plans = sampler._plans(walks=True, offers=True, adaptation=0.5)
    record = chain.advance(sampler.surrogate, sampler.proposals, plans, 8)
    root = groups.root(sampler._values(chain.theta, chain.steps)[sampler.layout.variances])
    assert record.accepted.any() and np.ptp(record.steps, axis=0).all()
    assert_allclose(record.effects[-1], groups.scaled(root, chain.standard))


def test_an_offer_is_a_multivariate_t_with_its_own_ratio():
    root, rng = np.array([[1.0, 0], [0.5, 2]]), np.random.default_rng(0)
    proposal = moves.Proposal(np.array([0, 2]), np.array([1.0, -1]), root, 7.0)
    stated, theta, sizes = stats.multivariate_t([1, -1], root @ root.T, 7), np.zeros(3), []
    for _ in range(500):
        before = stated.logpdf(theta[::2])
        ratio = plain(moves._offer)(proposal, theta, np.empty(2), rng)
        assert ratio == pytest.approx(before - stated.logpdf(theta[::2]))
        sizes.append(np.sum(np.linalg.solve(root, theta[::2] - [1, -1]) ** 2) / 2)
    assert stats.kstest(sizes, stats.f(2, 7).cdf).pvalue > 1e-3
