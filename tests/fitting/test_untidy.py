"""Default fits of untidy data: the right clusters, and advice that works."""

import re
import tracemalloc
import warnings

import numpy as np
import pytest
from support import TYPES, assert_close, blobs, parameters, quietly, same_clusters
from untidy import KINDS, MIXES, recovered, triangle

from pyem import GaussianMixture
from pyem.errors import FitWarning
from pyem.files import models

EVERY = KINDS | MIXES
X, Y = triangle(np.random.default_rng(0))


def fit(X, k, name="full", seed=0, weights=None, **more):
    model = GaussianMixture(k, covariance_type=name, random_state=seed, **more)
    return quietly(model.fit, X, sample_weight=weights)


def said(X, k, **more):
    with warnings.catch_warnings(record=True, action="always") as caught:
        GaussianMixture(k, random_state=0, **more).fit(X)
    return "\n".join(str(warning.message) for warning in caught)


def is_recovered(kind, seed, n=600, name="full", weigh=None, missing=0):
    rng = np.random.default_rng(seed)
    X, y = EVERY[kind](rng, n)
    weights = weigh and weigh(rng, len(X))
    absent = (rng.random(X.shape) < missing) & (y >= 0)[:, None]
    X = np.where(absent, np.nan, X)
    return recovered(y, fit(X, len(set(y)), name, seed, weights).predict(X))


@pytest.mark.parametrize("kind", EVERY)
def test_groups_are_recovered(kind):
    assert all(is_recovered(kind, seed) for seed in range(3))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "weigh",
    [
        pytest.param(lambda rng, n: rng.integers(1, 6, n), id="counts"),
        pytest.param(lambda rng, n: rng.uniform(100, 900, n), id="populations"),
        pytest.param(lambda rng, n: rng.dirichlet(np.full(n, 5)), id="shares"),
    ],
)
def test_groups_are_recovered_with_weights(kind, weigh):
    assert is_recovered(kind, 3, weigh=weigh)


@pytest.mark.parametrize("kind", KINDS)
def test_groups_are_recovered_through_missing_cells(kind):
    assert is_recovered(kind, 4, missing=0.03)


@pytest.mark.parametrize("kind", list(KINDS)[4:])
def test_groups_are_recovered_from_a_sample_of_large_data(kind):
    assert is_recovered(kind, 5, n=60_000)


@pytest.mark.parametrize("name", sorted(set(TYPES) - {"full"}))
@pytest.mark.parametrize("kind", KINDS)
def test_groups_are_recovered_by_every_type_that_suits_them(kind, name):
    unsuited = {"a needle": "tied", "loud noise": "spherical"}.get(kind, "none")
    assert is_recovered(kind, 6, name=name) != (unsuited in name)


@pytest.mark.parametrize("n, seeds", [(10_000, 5), (100_000, 20), (1_000_000, 3)])
def test_a_few_distant_rows_are_found_whatever_the_sample_holds(n, seeds):
    rng = np.random.default_rng(1)
    X = rng.permutation(np.r_[triangle(rng, n)[0], rng.normal((4, 37), 1, (20, 2))])
    for seed in range(seeds):
        assert fit(X, 4, seed=seed).weights_.min() * len(X) == pytest.approx(20)


def test_each_outlier_gets_a_spare_component():
    X = triangle(np.random.default_rng(2), 50_000)[0]
    X[[17, 31_000]] = (-60, 3), (9, 80)
    assert np.sort(fit(X, 5).weights_)[:2] * len(X) == pytest.approx([1, 1])


def test_clusters_beside_an_outlier_keep_their_ml_estimates():
    tidy = blobs(300, k=3, gap=20)
    model = fit(np.r_[tidy, [[500, -900]]], 4)
    assert model.collapsed_ == [3]
    assert_close(
        model.covariances_[:3], [np.cov(b.T, ddof=0) for b in np.split(tidy, 3)]
    )


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("k", [1, 3, 4])
@pytest.mark.parametrize("n", [150, 40_000])
@pytest.mark.parametrize("outliers", [[[5e3, -9e3]], [[1e9, 2]], [[9999, 9999]] * 3])
def test_outliers_are_named_and_the_advice_works(name, k, n, outliers):
    tidy = triangle(np.random.default_rng(3), n)[0]
    X = np.insert(tidy, 77, outliers, axis=0)
    text = said(X, k, covariance_type=name)
    named = list(map(int, re.findall(r"row (\d+)", text)))
    assert named == list(range(77, 77 + len(outliers)))
    assert "remove them" in text
    assert said(np.delete(X, named, axis=0), min(k, 3), covariance_type=name) == ""


def test_an_outlier_is_named_after_a_given_start():
    assert "row 600 " in said(np.r_[X, [[4, 300]]], 3, means_init=X[:3])


def test_with_no_component_to_spare_no_row_is_left_out():
    untidy = np.r_[X, [[250, -999]]]
    assert_close(fit(untidy, 1).covariances_, [np.cov(untidy.T, ddof=0)])
    model = fit(untidy, 3)
    assert_close([model.weights_ @ model.means_], [untidy.mean(axis=0)])


def test_heavy_tails_are_not_called_outliers():
    assert said(np.random.default_rng(0).lognormal(size=(5000, 3)), 2) == ""


def test_the_advice_to_raise_max_iter_works():
    overlapping = blobs(500, k=3, gap=1)
    assert said(overlapping, 3, max_iter=5).endswith("Raise max_iter")
    assert said(overlapping, 3, max_iter=500) == ""


@pytest.mark.parametrize("kind", EVERY)
def test_a_warm_start_on_the_same_data_stays_where_it_is(kind):
    X, y = EVERY[kind](np.random.default_rng(7), 600)
    model = fit(X, len(set(y)), warm_start=True)
    before, value, collapsed = (
        parameters(model),
        model.log_likelihood_,
        model.collapsed_,
    )
    for again in models.loads(models.dumps(model).encode(), "saved"), model:
        quietly(again.fit, X)
        assert again.log_likelihood_ == pytest.approx(value, abs=1e-3)
        assert again.collapsed_ == collapsed
        assert_close(parameters(again), before, 1e-4)


def test_a_warm_start_follows_new_data_in_collapsed_components():
    model = fit(np.c_[X, Y == 0], 3, warm_start=True)
    before = model.covariances_[:, 0, 0]
    quietly(model.fit, np.c_[1.2 * X, Y == 0])
    assert model.collapsed_ == [0, 1, 2]
    assert_close([model.covariances_[:, 0, 0]], [1.44 * before], 1e-3)


@pytest.mark.parametrize("name", TYPES)
def test_a_new_value_in_a_constant_column_changes_no_posterior(name):
    model, expected = fit(np.c_[X, np.full(600, 1.7e9)], 3, name), fit(X, 3, name)
    later = np.c_[X, np.full(600, 1.7e9 + 30 * 86_400)]
    assert_close([model.predict_proba(later)], [expected.predict_proba(X)], 1e-6)
    assert (model.predict(later) == expected.predict(X)).all()
    assert model.score(later) < -1e6  # Yet it is news.


@pytest.mark.parametrize("kind", ["flags", "a flag that marks a group", "an outlier"])
def test_components_are_numbered_alike_under_every_seed(kind):
    X, y = KINDS[kind](np.random.default_rng(8), 600)
    X = X[:, ::-1]  # Any flag comes first, where means differ only by rounding.
    first, *others = (fit(X, len(set(y)), seed=seed).predict(X) for seed in range(6))
    assert all((labels == first).all() for labels in others)


def test_given_means_keep_their_order():
    model = fit(blobs(), 2, means_init=[[9, 9], [1, 1]])
    assert model.means_[0, 0] > model.means_[1, 0]


def test_random_starts_find_four_blobs():
    for seed in range(15):
        rng, y = np.random.default_rng(seed), np.arange(400) % 4
        square = 9 * np.c_[y % 2, y // 2] + rng.normal(size=(400, 2))
        for points in square, 9 * y[:, None] + rng.normal(size=(400, 2)):
            model = fit(points, 4, seed=seed, init_params="random")
            assert same_clusters(model.predict(points), y)


@pytest.mark.parametrize("name", ["diag", "tied-spherical"])
def test_memory_is_linear_in_the_columns_without_correlations(name):
    X = blobs(100, 30_000, gap=1)
    X[:, ::3] = 0
    tracemalloc.start()
    model = fit(X, 2, name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * X.nbytes
    assert same_clusters(model.predict(X), np.arange(100) // 50)


@pytest.mark.parametrize("kind", ["flags", "a spike of zeros", "a small group"])
def test_units_and_origins_change_no_cluster(kind):
    rng = np.random.default_rng(9)
    X, y = KINDS[kind](rng, 600)
    scales = 10 ** rng.uniform(-8, 8, X.shape[1])
    moved = (X + 1e4) * scales
    plain, other = fit(X, len(set(y))), fit(moved, len(set(y)))
    assert_close([other.predict_proba(moved)], [plain.predict_proba(X)], 1e-4)
    assert other.log_likelihood_ + len(X) * np.log(scales).sum() == pytest.approx(
        plain.log_likelihood_, abs=1e-2
    )


@pytest.mark.parametrize(
    "rows, groups",
    [
        ([0] * 9 + [10] * 6, [0] * 9 + [1] * 6),
        ([0, 1, 2] * 50, [0, 1, 2] * 50),
        ([[1, 2], [1, 4], [1, 0], [10, 2], [10, 4], [10, 0]], [0, 0, 0, 1, 1, 1]),
        ([0, 0.1, 0.3, 0.2, 100], [0, 0, 0, 0, 1]),
        ([[0, 0], [5, 1], [2, 9]], [0, 1, 2]),
    ],
)
@pytest.mark.parametrize("name", TYPES)
def test_toy_data_gets_the_groups_that_anyone_would_see(rows, groups, name):
    for seed in range(3):
        assert same_clusters(
            fit(rows, len(set(groups)), name, seed).predict(rows), groups
        )


def test_a_collapse_gives_no_advice_that_could_fail():
    with pytest.warns(FitWarning, match=r"^component 0: collapsed [^.]*$"):
        GaussianMixture(3, random_state=0).fit(
            KINDS["a spike of zeros"](np.random.default_rng(0), 600)[0]
        )


@pytest.mark.parametrize("zeros", [100, 300, 2000])
@pytest.mark.parametrize(
    "start",
    [
        {},
        {
            "means_init": [0, 50],
            "covariances_init": [1e-4, 2500],
            "weights_init": [0.5, 0.5],
        },
    ],
    ids=["searched", "given"],
)
def test_a_spike_takes_no_rows_from_the_amounts_beside_it(zeros, start):
    x = np.r_[np.zeros(zeros), np.random.default_rng(0).exponential(50, 500)]
    assert (fit(x, 2, **start).predict(x) == (x > 0)).sum() >= len(x) - 10


@pytest.mark.parametrize("n", [2000, 300_000])
def test_a_rare_flag_keeps_its_own_variance(n):
    X = np.c_[blobs(n, 1, gap=3.5), np.random.default_rng(0).random(n) < 20 / n]
    one, two = fit(X, 1, "tied"), fit(X, 2, "tied")
    assert two.collapsed_ == []
    assert two.covariances_[1, 1] == pytest.approx(X[:, 1].var(), rel=0.01)
    assert two.bic(X) < one.bic(X)


def test_a_redundant_column_stands_in_for_a_missing_one():
    celsius = blobs(600, 1, gap=15)[:, 0]
    X = np.c_[celsius, 1.8 * celsius + 32, blobs(600, 1, gap=0)]
    model = fit(X, 2)
    assert model.redundant_columns_ == [1]
    assert_close(model.predict_proba([[np.nan, 59, 0]]), [[0, 1]], 1e-9)
    X[:300, 0] = np.nan
    assert same_clusters(fit(X, 2).predict(X), np.arange(600) // 300)


@pytest.mark.parametrize("units", [1e-3, 1e3])
def test_bic_compares_types_on_data_with_a_sum_column(units):
    Z = units * np.c_[X, X.sum(axis=1)]
    assert fit(Z, 3, "tied").bic(Z) < fit(Z, 3, "tied-diag").bic(Z)


def test_an_outlier_is_named_among_few_rows_or_heavy_ones():
    assert "row 10 " in said(
        [1.2, 2.3, 1.9, 2.8, 2.2, 1.5, 2.6, 2.1, 1.7, 2.4, 9999], 1
    )
    with pytest.warns(FitWarning, match="row 600 "):
        GaussianMixture(3, covariance_type="tied").fit(
            np.r_[X, [[9999, 0]]], sample_weight=300
        )
