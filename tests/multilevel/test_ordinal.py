"""An ordinal model's cutpoints stand where other families have an intercept."""

import numpy as np
from numpy.testing import assert_allclose

import probreg as pr
from tests.multilevel.support import pupils
from tests.support import allow_warnings

pytestmark = allow_warnings
FORMULA = "y ~ x + (1 | school)"


def test_two_levels_give_the_logistic_fit():
    table = pupils("logistic").assign(x=lambda t: t.x + 3)
    ordinal, logistic = (pr.Model(FORMULA, table, each).mle() for each in ("ordinal", "logistic"))
    assert_allclose(ordinal.group_effects(), logistic.group_effects(), rtol=1e-3, atol=1e-4)
    ours, theirs = (fit.effects("x", by="school").se for fit in (ordinal, logistic))
    assert_allclose(np.sort(ours), np.repeat(np.sort(theirs), 2), rtol=1e-3)
    chances = ordinal.predict().xs(1, axis=1, level=-1)
    assert_allclose(chances, logistic.predict(), atol=1e-4)


def test_a_shifted_predictor_moves_no_effect_and_no_prediction():
    table = pupils("ordinal")
    near, far = (
        pr.Model(FORMULA, table.assign(x=table.x + by), "ordinal").mle() for by in (0, 2010)
    )
    assert_allclose(far.group_effects(), near.group_effects(), rtol=1e-3, atol=1e-4)
    assert_allclose(far.predict(), near.predict(), atol=1e-4)
    assert np.all(far.group_effects().se < 1)


def test_a_shifted_predictor_gives_a_posterior_no_finding():
    table = pupils("ordinal")
    near, far = (pr.Model(FORMULA, table.assign(x=table.x + by), "ordinal") for by in (0, 2010))
    for seed in range(3):
        found = [[each.code for each in model.sample(seed=seed).check()] for model in (near, far)]
        assert found[0] == found[1]
