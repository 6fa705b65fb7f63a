"""Two multilevel fits are tested against each other only if they are of one table."""

import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_allclose

import probreg as pr
from tests.multilevel.support import pupils
from tests.support import allow_warnings

pytestmark = allow_warnings
TABLE = pupils(slope_sd=0.5)
places = pytest.mark.parametrize(
    "placed", [lambda t: t, lambda t: dd.from_pandas(t, npartitions=2)], ids=["memory", "dask"]
)


def fit(terms, table, method="mle"):
    return getattr(pr.LinearModel(f"y ~ {terms}", table), method)()


@places
@pytest.mark.parametrize(
    ("small", "change", "big", "method"),
    [
        ("x + (1 | school)", {"x": 1000 * TABLE.x}, "x + (1 | school) + (1 | rater)", "reml"),
        ("x + (1 | school)", {"school": TABLE.school // 4}, "x + z + (1 | school)", "mle"),
        ("x + (1 | school)", {"school": TABLE.school // 4}, "x + z + (1 | school)", "reml"),
        ("(1 | school)", {"school": np.roll(TABLE.school, 1)}, "z + (1 | school)", "mle"),
        ("(0 + x | school)", {"x": TABLE.x + 1}, "z + (0 + x | school)", "mle"),
    ],
)
def test_fits_to_different_tables_are_refused(small, change, big, method, placed):
    fits = fit(small, placed(TABLE.assign(**change)), method), fit(big, placed(TABLE), method)
    with pytest.raises(pr.DataError, match="one table"):
        pr.anova(*fits)


def test_other_units_and_labels_change_no_likelihood_ratio():
    other = TABLE.assign(x=1000 * TABLE.x, school=[f"s{-each}" for each in TABLE.school])
    big = fit("x + z + (1 + x | school)", TABLE)
    assert_allclose(*(pr.anova(fit("x + (x || school)", t), big) for t in (TABLE, other)), 1e-5)


@places
def test_restricted_likelihoods_of_one_table_are_compared(placed):
    small, big = (fit(f"x + ({each} | school)", placed(TABLE), "reml") for each in ("1", "x"))
    assert pr.anova(small, big).statistic.item() == pytest.approx(2 * (big.loglik - small.loglik))


def test_dask_fits_without_groups_must_share_their_table_too():
    small = pr.LinearModel("y ~ x", dd.from_pandas(TABLE.assign(x=TABLE.z), npartitions=2)).ols()
    big = pr.LinearModel("y ~ x + z", dd.from_pandas(TABLE, npartitions=2)).ols()
    with pytest.raises(pr.DataError, match="one table"):
        pr.anova(small, big)
