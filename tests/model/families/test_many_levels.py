"""A multinomial's memory follows its levels times its columns."""

import tracemalloc

import numpy as np
import pytest

import probreg as pr
from probreg import limits
from probreg.numerics import rows
from tests.support import allow_warnings


def classes(n, columns, levels):
    return np.random.default_rng(0).normal(size=(n, columns)), np.arange(n) % levels


def test_too_many_coefficients_are_refused_and_the_advised_number_is_not():
    X, y = classes(200, 1000, 50)
    with pytest.raises(pr.DataError, match=r"49,049; the limit is 6,000.*keep to 122 design"):
        pr.Model.from_arrays(X, y, "multinomial")
    pr.Model.from_arrays(X[:, :121], y, "multinomial")


def test_predictions_hold_no_array_of_rows_by_levels_by_levels_by_coefficients():
    fit = pr.Model.from_arrays(*classes(300, 1, 30), "multinomial").irls()
    tracemalloc.start()
    fit.predict()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 300 * 30 * 29 * 58 / 2


@allow_warnings
def test_the_limit_on_draws_counts_the_levels(monkeypatch):
    model = pr.Model.from_arrays(*classes(300, 1, 3), "multinomial")
    posterior = model.sample(50, 2, seed=1)
    monkeypatch.setattr(limits, "CELLS", 300 * 100)
    with pytest.raises(pr.DataError, match="by 3 levels"):
        posterior.predict_draws(kind="observation")
    with pytest.raises(pr.OptionError, match="fewer draws"):
        model.sample_prior(100)


@pytest.mark.parametrize("complete", [False, True])
def test_separation_is_the_same_in_pieces_as_whole(monkeypatch, complete):
    X, y = classes(90, 2, 3)
    X[:, 0] += 20 * (y if complete else y == 2)
    said = []
    for cells in (10**9, 200):
        monkeypatch.setattr(rows, "_WIDENED_CELLS", cells)
        with pytest.raises(
            pr.SeparationError, match="^Complete" if complete else "^Quasi"
        ) as error:
            pr.Model.from_arrays(X, y, "multinomial").irls()
        said.append(str(error.value))
    assert said[0] == said[1]
