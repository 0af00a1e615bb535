"""Choosing a model."""

import numpy as np
import pytest
from support import (
    TYPES,
    blobs,
)

from pyem import (
    datasets,
    select,
)


def test_select_finds_the_model_that_made_the_data():
    selection = select(blobs(600, k=3), range(1, 6), random_state=0)
    assert selection.table[0][:2] == (3, "tied-spherical")
    assert selection.table[0].bic == pytest.approx(selection.best.bic(blobs(600, k=3)))
    assert {row.covariance_type for row in selection.table} == set(TYPES)


def test_select_finds_the_best_bic_on_old_faithful():
    # Of the best likelihoods known, three tied components have the lowest BIC.
    best = select(datasets.faithful(), range(1, 5), random_state=0).table[0]
    assert best[:2] == (3, "tied")
    assert best.bic == pytest.approx(2 * 1126.31593 + 11 * np.log(272), abs=1e-3)
    by_aic = select(
        datasets.faithful(), range(1, 4), "full", criterion="aic", random_state=0
    )
    assert by_aic.table[0].aic == min(row.aic for row in by_aic.table)
