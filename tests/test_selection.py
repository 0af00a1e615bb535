"""Choosing a model."""

import re

import numpy as np
import pytest
from support import (
    TYPES,
    blobs,
    quietly,
    same_clusters,
)

from pyem import (
    GaussianMixture,
    datasets,
    select,
)
from pyem.errors import FitWarning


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


X, Y = blobs(600, k=3, gap=6), np.arange(600) // 200


def choice(X, *types):
    return quietly(select, X, range(1, 7), *types, random_state=0)


@pytest.mark.parametrize(
    "more",
    [
        pytest.param(Y == 0, id="a flag that marks a group"),
        pytest.param(np.random.default_rng(0).random((600, 5)) < 0.1, id="flags"),
        pytest.param(np.random.default_rng(0).poisson(0.7, (600, 2)), id="counts"),
    ],
)
def test_tied_values_neither_hide_clusters_nor_make_them(more):
    assert same_clusters(choice(np.c_[X, more], "full").best.predict(np.c_[X, more]), Y)


def test_a_spike_of_zeros_is_a_component():
    x = np.where(Y == 0, 0, X[:, 0] + 10 * Y)
    assert same_clusters(choice(x).best.predict(x), Y)


def test_the_table_shows_the_figure_that_it_is_ranked_by():
    x = np.round(np.random.default_rng(0).normal(0, 1.5, 300))
    selection = select(x, range(1, 11), random_state=0)
    assert selection.best.n_components == 1
    assert min(row.bic for row in selection.table) < selection.table[0].bic
    header, *lines = str(selection).splitlines()
    shown = [float(re.findall(r"[\d.]+", line)[-1]) for line in lines]
    assert header.endswith("BIC + ties")
    assert shown == sorted(shown)


@pytest.mark.parametrize("types", [None, "full"])
def test_a_sum_column_with_a_hole_is_named(types):
    Z = np.c_[X, X.sum(axis=1)]
    Z[7, 0] = np.nan
    with pytest.warns(FitWarning, match="column 2: "):
        selection = select(Z, range(1, 7), types, random_state=0)
    assert same_clusters(selection.best.predict(Z), Y)
    assert selection.table[0].bic == pytest.approx(selection.best.bic(Z))


def test_a_constant_column_changes_no_candidate():
    Z = np.insert(X, 1, 42, axis=1)
    plain, padded = choice(X), choice(Z)
    assert [row[:2] for row in padded.table] == [row[:2] for row in plain.table]
    assert padded.best.bic(Z) == pytest.approx(plain.best.bic(X))
    assert padded.best.redundant_columns_ == [1]


def test_a_wild_value_is_named_and_the_blobs_are_found():
    Z = X.copy()
    Z[9, 1] = 1e9
    with pytest.warns(FitWarning, match="row 9 "):
        best = select(Z, random_state=0).best
    assert same_clusters(best.predict(Z), np.where(np.arange(600) == 9, 3, Y))


def test_the_winner_is_the_fit_that_its_parameters_give():
    best = choice(X).best
    assert GaussianMixture(**best.get_params()).fit(X).score(X) == pytest.approx(
        best.score(X)
    )
