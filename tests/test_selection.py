"""Choosing a model."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, load_wine
from support import (
    FAMILIES,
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
from pyem.gaussians import Mixture


def test_select_finds_the_model_that_made_the_data():
    selection = select(blobs(600, k=3), range(1, 6), random_state=0)
    assert selection.table[0][:2] == (3, "tied-spherical")
    assert selection.table[0].bic == pytest.approx(selection.best.bic(blobs(600, k=3)))
    assert {row.covariance_type for row in selection.table} == {*TYPES, *FAMILIES}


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
    flags = np.random.default_rng(0).random((600, 2)) < 0.1
    selection = quietly(select, np.c_[X, flags], noise=False, random_state=0)
    assert selection.best.n_components == 3
    assert min(row.bic for row in selection.table) < selection.table[0].bic
    header, *lines, _ = str(selection.summary(99)._replace(title="")).splitlines()
    shown = [float(re.findall(r"[\d.]+", line)[-1]) for line in lines]
    assert "BIC + ties" in header
    assert shown == sorted(shown)


@pytest.mark.parametrize("types", [None, "full"])
def test_a_sum_column_with_a_missing_cell_is_named(types):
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


def test_an_outlying_value_is_named_and_the_blobs_are_found():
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


@pytest.mark.parametrize(
    "X, mclust",
    [
        (datasets.faithful(), 2314.316),
        (load_iris().data, 561.728),
        (load_wine().data, 6849.387),
    ],
    ids=["faithful", "iris", "wine"],
)
def test_its_bic_is_mclusts_or_lower_and_clean_data_has_no_noise(X, mclust):
    best = select(X, random_state=0).best
    assert best.bic(X) < mclust + 1e-3 and not best.noise


def test_icl_is_mclusts_and_prefers_clear_clusters():
    X = datasets.faithful()
    assert GaussianMixture(2, random_state=0).fit(X).icl(X) == pytest.approx(
        2322.697, abs=0.01
    )
    selection = select(X, criterion="icl", random_state=0)
    assert selection.best.n_components == 2
    assert selection.table[0].icl == pytest.approx(selection.best.icl(X))


def test_background_is_noise_and_not_more_clusters():
    background = np.random.default_rng(0).uniform(-20, 30, (300, 2))
    Z = np.r_[blobs(300), background]
    for sizes in range(1, 10), 2:
        selection = select(Z, sizes, random_state=0)
        assert (selection.best.n_components, selection.best.noise) == (2, True)
        assert (
            selection.noise_rows
            == np.flatnonzero(selection.best.predict(Z) < 0).tolist()
        )
    assert not select(Z, 2, noise=False, random_state=0).best.noise


@pytest.mark.parametrize("k, types", [(2, "spherical"), (1, "full")])
def test_noise_does_not_stand_in_for_a_shape_or_a_cluster(k, types):
    assert not select(datasets.faithful(), k, types, random_state=0).best.noise


@pytest.mark.filterwarnings("default::pyem.errors.FitWarning")
@pytest.mark.parametrize("d", [1, 2, 5])
def test_a_misplaced_decimal_point_changes_no_cluster_and_is_named(cli, d):
    Z = (blobs(340, d, k=3, gap=7) + 30).round(2)
    before = select(Z, random_state=0).best
    Z[200, 0] *= 10
    np.savetxt("t.csv", Z, "%.2f", ",")
    _, out, err = cli("fit", "t.csv", "--out", "m.json", "--plot", "p.png")
    assert "1 row(s), counted from 0: 200." in out and "row 200 " in err
    labels = pd.read_csv(io.StringIO(cli("predict", "m.json", "t.csv")[1]))
    assert list(labels)[-2] == "p_noise"
    assert list(labels.label) == list(
        np.where(np.arange(340) == 200, -1, before.predict(Z))
    )


def test_candidates_that_are_the_same_or_far_too_large_are_skipped():
    def tried(X, k):
        return {row.covariance_type for row in select(X, k, random_state=0).table}

    assert tried(X, 1) == {"spherical", "diag", "full"}
    assert (tried(X[:, 0], 1), tried(X[:, 0], 2)) == ({"full"}, {"full", "tied"})
    assert tried(blobs(40, 50), 2) == {
        "tied-spherical",
        "spherical",
        "tied-diag",
        "VEI",
        "EVI",
        "diag",
    }


def test_the_singular_keyword_is_pointed_to_the_plural():
    with pytest.raises(TypeError, match="covariance_types"):
        select([1, 2, 3], covariance_type="diag")


class TestWhatCountsAsAFinding:
    def test_thirty_rows_of_one_gaussian_are_mostly_one_group(self):
        tables = [
            np.random.default_rng(seed).normal(size=(30, 2)) for seed in range(30)
        ]
        best = [quietly(select, X, range(1, 5), random_state=0).best for X in tables]
        assert sum(model.n_components == 1 for model in best) >= 27
        assert min(model.weights_.min() for model in best) * 30 > 3.5

    def test_three_plain_groups_of_four_rows_are_found(self):
        X = blobs(12, k=3, gap=50)
        assert quietly(select, X, random_state=0).best.n_components == 3

    def test_the_default_range_grows_while_the_best_is_at_its_end(self):
        groups = np.arange(420) % 14
        X = 10 * np.c_[groups % 4, groups // 4] + blobs(420, k=1)
        chosen = select(X, covariance_types="spherical", random_state=0)
        assert same_clusters(chosen.best.predict(X), groups)
        assert max(row.n_components for row in chosen.table) == 18
        given = select(X, range(1, 10), "spherical", random_state=0)
        assert max(row.n_components for row in given.table) == 9

    def test_the_default_range_grows_for_a_grid_that_long_gaussians_fit_well(self):
        groups = np.arange(600) % 30
        X = 10 * np.c_[groups % 6, groups // 6] + blobs(600, k=1)
        chosen = select(X, None, ["tied", "tied-diag"], noise=False, random_state=0)
        assert same_clusters(chosen.best.predict(X), groups)

    @pytest.mark.parametrize("seed", range(3))
    def test_five_distant_rows_are_a_group(self, seed):
        X = np.random.default_rng(seed).normal(size=(25, 2))
        X[20:, 0] += 20
        labels = quietly(select, X, random_state=0).best.predict(X)
        assert same_clusters(labels, np.arange(25) < 20)

    def test_most_of_a_tiny_table_is_not_noise(self):
        X = np.random.default_rng(3).normal(size=(10, 2))
        assert not quietly(select, X, random_state=0).best.noise

    def test_the_default_range_says_when_it_can_grow_no_more(self):
        centres = np.random.default_rng(0).uniform(0, 1000, (45, 2))
        X = centres[np.arange(900) % 45] + blobs(900, k=1)
        with pytest.warns(FitWarning, match="36 components, the most"):
            select(X, None, "tied", noise=False, random_state=0)

    @pytest.mark.parametrize("seed", range(3))
    def test_a_wide_class_is_not_noise(self, seed):
        """Scores from 1 to 10, as of tumours: one class is mostly 1s, and one is spread."""
        rng, groups = np.random.default_rng(seed), np.arange(600) >= 400
        low = 1 + rng.poisson(0.5 * rng.exponential(size=(400, 1)), (400, 9))
        high = rng.normal(rng.normal(6, 1.8, (200, 1)), 2.3, (200, 9)).round()
        X = np.r_[low, high].clip(1, 10)
        labels = quietly(select, X, 2, random_state=0).best.predict(X)
        assert (labels < 0).mean() < 0.03
        assert (labels[groups] == np.median(labels[groups])).mean() > 0.9

    @pytest.mark.parametrize("d, count", [(2, 30), (2, 600), (8, 100)])
    def test_an_even_background_is_noise(self, d, count):
        background = np.random.default_rng(0).uniform(-10, 20, (count, d))
        best = select(np.r_[blobs(400, d, gap=10), background], 2, random_state=0).best
        assert best.noise_weight_ == pytest.approx(count / (400 + count), rel=0.15)

    def test_one_gaussian_is_in_the_table(self):
        table = select(datasets.two_gauss(), range(1, 6), "spherical").table
        assert [row.noise for row in table if row.n_components == 1] == [False]


def test_a_model_that_fails_does_not_end_the_search():
    X = load_iris().data
    X[3, 1] = 999_999_999
    assert quietly(select, X, random_state=0).noise_rows == [3]


@pytest.mark.parametrize("options", [{}, {"n_init": 2}], ids=str)
def test_a_failure_is_raised_only_if_every_model_fails(options, monkeypatch):
    nearest = Mixture.nearest

    def failing(structure, *arguments, **more):
        if structure.name == "full":
            raise ValueError("planted")
        return nearest(structure, *arguments, **more)

    monkeypatch.setattr(Mixture, "nearest", failing)
    X = datasets.faithful()
    assert select(X, 2, ["full", "diag"], **options).best.covariance_type == "diag"
    with pytest.raises(ValueError, match="planted"):
        select(X, 2, "full", **options)
