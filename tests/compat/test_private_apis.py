"""Each private API that probreg relies on still does what it is used for."""

import warnings

import dask
import dask.dataframe as dd
import numba
import numpy as np
import pandas as pd
import pytest
from dask.callbacks import Callback
from distributed import Client
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.interpolate import CubicSpline

from probreg.compat.dask import active_client, callbacks_with, without_rows
from probreg.compat.formulaic import cubic_basis, formula_in_order
from probreg.compat.pymc import find_map, numba_kernel, pt, pytensor, quietly


def test_dask_tells_our_callback_and_the_users_of_each_task():
    ours, theirs = [], []
    task = dask.delayed(abs)(-3, dask_key_name="task")
    with Callback(posttask=lambda key, *_: theirs.append(key)):
        assert task.compute(callbacks=callbacks_with(ours.append)) == 3
    assert ours == theirs == ["task"]


def test_dask_names_the_client_only_while_it_is_the_scheduler():
    assert active_client() is None
    with Client(processes=False, n_workers=1, dashboard_address=None) as client:
        assert active_client() is client
        with dask.config.set(scheduler="threads"):
            assert active_client() is None


def test_dask_knows_a_tables_types_without_reading_it():
    frame = pd.DataFrame({"x": [1.5], "n": [2]})
    unreadable = dd.from_map(lambda _: 1 / 0, [0], meta=frame)
    assert_frame_equal(without_rows(unreadable), frame[:0])


def test_formulaic_keeps_no_knots_from_an_earlier_spline():
    for low, middle, high in [(0, 1, 3), (10, 14, 15)]:
        x = np.linspace(low, high, 7)
        basis = cubic_basis(x, knots=[middle], lower_bound=low, upper_bound=high)
        expected = CubicSpline([low, middle, high], np.eye(3), bc_type="natural")(x)
        assert_allclose(basis, expected, atol=1e-12)


def test_formulaic_keeps_the_order_of_terms():
    assert list(map(str, formula_in_order(["a:b", "c", "1"]))) == ["a:b", "c", "1"]


def test_pytensor_gives_up_its_numba_code():
    x = pt.dvector("x")
    with quietly():
        kernel = numba_kernel(pytensor.function([x], [x.sum(), 2 * x], mode="NUMBA"))
        total, doubled = kernel(np.array([1.0, 2.0]))
    assert numba.extending.is_jitted(kernel)
    assert (total, list(doubled)) == (3, [2, 4])


def test_find_map_finds_the_top_of_a_parabola():
    top = np.array([1.0, -2.0])
    assert_allclose(find_map(lambda z: (-(z - top) @ (z - top) / 2, top - z), 2, 1e-10), top)


@pytest.mark.parametrize("category", [DeprecationWarning, FutureWarning])
@pytest.mark.parametrize("module", ["probreg.compat.pymc", "probreg.model.statement.generative"])
def test_a_deprecation_of_our_own_call_fails_the_tests(category, module):
    with pytest.raises(category), quietly():
        warnings.warn_explicit("going away", category, "file.py", 1, module)
