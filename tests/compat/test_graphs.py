"""The interpreter of PyTensor graphs, and the rewrites that keep a density finite."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from probreg.compat import graphs
from probreg.compat.pymc import pm, pt

x, v, M = pt.dscalar("x"), pt.dvector("v"), pt.dmatrix("M")
VALUES = np.array(0.3), np.array([0.5, -1.0, 2.0]), np.arange(6.0).reshape(2, 3)


@pytest.mark.parametrize(
    "build",
    [
        lambda t, x, v, M: M @ v + x,
        lambda t, x, v, M: t.exp(v) / t.sum(t.exp(v)),
        lambda t, x, v, M: t.where(v > 0, v**2, -v)[::-1],
        lambda t, x, v, M: t.concatenate([v, M.sum(axis=0)]).clip(0, 4),
        lambda t, x, v, M: (M.T * v[:, None]).reshape((2, 3))[[1, 0]],
    ],
)
def test_a_graph_gives_what_numpy_does(build):
    (found,) = graphs.interpret([x, v, M], [build(pt, x, v, M)])(*VALUES)
    assert_allclose(found, build(np, *VALUES))


def test_a_gradient_is_exact_and_leaves_the_arguments_alone():
    given = VALUES[1].copy()
    value = pt.sum(pt.gammaln(v[0].inc(1.0) + 2))
    (found,) = graphs.interpret([v], [graphs.gradient(value, v)])(given)
    assert_allclose(found, special.digamma(VALUES[1] + [3, 2, 2]))
    assert_allclose(given, VALUES[1])


def test_draws_follow_the_generator_that_is_given():
    draw = graphs.interpret([x], [pm.Normal.dist(x, 2, size=4000)])
    first, again, other = (
        draw(np.array(1.0), rng=np.random.default_rng(seed))[0] for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert stats.kstest(first, stats.norm(1, 2).cdf).pvalue > 1e-4


def test_a_density_stays_finite_far_in_a_tail():
    logp = graphs.stable_logp(pm.Bernoulli.dist(logit_p=v), pt.zeros(3, "int64"))
    etas = np.array([-800.0, 0.0, 800.0])
    assert_allclose(graphs.interpret([v], [logp])(etas)[0], special.log_expit(-etas))


def test_a_parameter_out_of_range_is_impossible_and_no_error():
    logp = graphs.impossible_outside(pm.logp(pm.Normal.dist(0, x), 1.0))
    function = graphs.interpret([x], [logp])
    assert function(-1.0)[0] == -np.inf
    assert function(2.0)[0] == pytest.approx(stats.norm(0, 2).logpdf(1))


def test_what_the_data_alone_fix_is_found():
    fixed = pt.gammaln(v + 2)
    (found,) = graphs.independent_of([pt.sum(x * v - fixed)], x, [v])
    assert_allclose(graphs.interpret([v], [found])(VALUES[1])[0], special.gammaln(VALUES[1] + 2))
