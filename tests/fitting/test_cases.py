"""Inputs that other libraries get wrong. Each is fitted with default settings."""

import multiprocessing
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import optimize, stats
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture as Oracle
from support import (
    TYPES,
    assert_close,
    assert_never_falls,
    blobs,
    constrained,
    parameters,
    quietly,
    same_clusters,
)

from pyem import GaussianMixture, datasets, select
from pyem.errors import FitWarning
from pyem.fitting.subsample import Subsample
from pyem.rows.chunks import Rows

FAITHFUL = datasets.faithful()


def fit(X, k=2, name="full", **more):
    return GaussianMixture(k, covariance_type=name, **{"random_state": 0} | more).fit(X)


def from_truth(X, name, weights, means, precisions):
    """scikit-learn's log-likelihood, started at the truth and run to the end."""
    oracle = Oracle(2, covariance_type=name, tol=1e-13, reg_covar=0, max_iter=10**5)
    oracle.set_params(
        weights_init=weights, means_init=means, precisions_init=precisions
    )
    return oracle.fit(X).score(X) * len(X)


SECOND_HALF = np.arange(200)[:, None] >= 100


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize(
    "move, scale",
    [
        pytest.param(lambda X: X, 1, id="plain"),
        pytest.param(lambda X: X + 1_700_000_000, 1, id="timestamps"),
        pytest.param(lambda X: np.float32(X + 10_000), 1, id="float32"),
        pytest.param(lambda X: X * 1e-5, 1e-5, id="small"),
        pytest.param(lambda X: X * 1e-100, 1e-100, id="tiny"),
        pytest.param(lambda X: X * 1e100, 1e100, id="huge"),
        pytest.param(lambda X: X + 1e7 * SECOND_HALF, 1, id="far apart"),
        pytest.param(lambda X: X + 1e10 * SECOND_HALF, 1, id="very far apart"),
    ],
)
def test_separate_clusters_get_their_own_sample_covariances(name, move, scale):
    X = blobs(gap=16)
    halves = np.array([np.cov(half.T, ddof=0) for half in np.split(X, 2)])
    model = fit(move(X), name=name)
    order = model.means_[:, 0].argsort()
    found = model.covariances_ if name.startswith("tied") else model.covariances_[order]
    assert_close([found / scale**2], [constrained(halves, [1, 1], name)], 1e-9)
    expected = fit(X, name=name).log_likelihood_ - X.size * np.log(scale)
    assert model.log_likelihood_ == pytest.approx(expected, rel=1e-10)


def test_likelihood_never_falls_on_data_as_small_as_a_ridge():
    X = np.random.default_rng(3).normal(size=(200, 2)) * np.where(
        SECOND_HALF, 1e-3, 2e-3
    )
    model = fit(X, name="spherical")
    assert_never_falls([step.log_likelihood for step in model.history_])
    expected = fit(1000 * X, name="spherical").log_likelihood_ + X.size * np.log(1000)
    assert model.log_likelihood_ == pytest.approx(expected, abs=1e-6)


def test_overlapping_components_are_followed_to_the_optimum():
    def quantiles(n):
        return stats.norm.ppf((np.arange(n) + 0.5) / n)

    def misfit(p):
        left, right = stats.norm.pdf(x, p[1], p[2]), stats.norm.pdf(x, p[3], p[4])
        return -np.log(p[0] * left + (1 - p[0]) * right).sum()

    x = np.append(quantiles(1600), 2 + quantiles(400))
    options = {"xatol": 1e-7, "fatol": 1e-10, "maxiter": 10**4}
    best = optimize.minimize(
        misfit, [0.8, 0, 1, 2, 1], method="Nelder-Mead", options=options
    )
    model = fit(x)
    assert model.log_likelihood_ == pytest.approx(-best.fun, abs=1e-4)
    assert model.weights_.max() == pytest.approx(best.x[0], abs=2e-4)


@pytest.mark.parametrize("seed", range(5))
def test_a_needle_inside_a_cloud_is_found(seed):
    rng = np.random.default_rng(seed)
    X = np.vstack((rng.normal(size=(1500, 2)), rng.normal(0.5, 0.07, (75, 2))))
    expected = from_truth(X, "spherical", [0.95, 0.05], [[0, 0], [0.5, 0.5]], [1, 200])
    assert fit(X, name="spherical").log_likelihood_ == pytest.approx(expected, abs=1e-4)


def test_a_column_in_large_units_does_not_hide_stripes():
    X = (
        np.random.default_rng(0).normal(size=(200, 2)) * (1000, 1)
        + (0, 10) * SECOND_HALF
    )
    precisions = [np.diag([1e-6, 1])] * 2
    expected = from_truth(X, "full", [0.5, 0.5], [[0, 0], [0, 10]], precisions)
    assert fit(X).log_likelihood_ == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("accelerate", [False, True])
@pytest.mark.parametrize("tol", [None, 1e-3])
def test_a_plateau_is_not_taken_for_convergence(tol, accelerate):
    Z = (FAITHFUL - FAITHFUL.mean(axis=0)) / FAITHFUL.std(axis=0)
    start = {"means_init": [[-1, 1], [1, -1]], "covariances_init": [np.eye(2)] * 2}
    model = fit(Z, weights_init=[0.5, 0.5], tol=tol, accelerate=accelerate, **start)
    assert model.log_likelihood_ == pytest.approx(-385.4607, abs=1e-4)


@pytest.mark.parametrize("step", [1, 0.1, 5])
@pytest.mark.parametrize("n", [300, 5000])
def test_rounding_is_not_taken_for_clusters(step, n):
    x = np.round(np.random.default_rng(0).normal(10, 1.5, n)) * step
    assert select(x, range(1, 11), random_state=0).best.n_components == 1


@pytest.mark.parametrize("name", ["tied", "full"])
def test_an_informative_column_of_whole_numbers_is_no_collapse(name):
    y, noise = np.arange(600) // 200, np.random.default_rng(1).normal(0, 0.3, 600)
    X = np.c_[blobs(600, 3, 3, gap=6), np.round(2 * y + noise)]
    assert same_clusters(
        select(X, range(1, 6), name, random_state=0).best.predict(X), y
    )


@pytest.mark.parametrize("name", ["diag", "full"])
@pytest.mark.parametrize("n", [600, 60_000])
def test_a_rare_flag_does_not_decide_the_clusters(name, n):
    X = np.c_[blobs(n, 3, 3, gap=4), np.arange(n) == 7]
    with pytest.warns(FitWarning, match="collapsed"):
        labels = fit(X, 3, name).predict(X)
    assert adjusted_rand_score(labels, np.arange(n) * 3 // n) > 0.99


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("fill", [1e9, 1e20, 1e100])
def test_a_fill_value_does_not_crash_a_fit(name, fill):
    X = blobs(600, 3, 3)
    X[0] = fill
    assert np.isfinite(quietly(fit, X, 3, name).score(X))


@pytest.mark.parametrize("n", [10, 50_000])
def test_too_few_distinct_points_are_counted(n):
    with pytest.raises(ValueError, match="3 components to 2 distinct points"):
        fit(np.tile([[1.0, 2], [3, 4]], (n, 1)), 3)


@pytest.mark.parametrize("name", ["diag", "tied-diag", "tied", "full"])
def test_a_constant_column_is_named_and_changes_nothing(name):
    plain, likelihoods = fit(FAITHFUL, name=name), []
    for constant in 0, 0.1, 1e12:
        X = np.insert(FAITHFUL, 1, constant, axis=1)
        with pytest.warns(FitWarning, match="column 1: constant"):
            model = fit(X, name=name)
        assert_close([model.predict_proba(X)], [plain.predict_proba(FAITHFUL)])
        likelihoods.append(model.log_likelihood_)
    assert np.ptp(likelihoods) < 1e-9


@pytest.mark.parametrize("name", ["tied", "full"])
@pytest.mark.parametrize("scale, dtype", [(1, "f8"), (1e9, "f8"), (1, "f4")])
def test_a_sum_of_columns_is_named_and_changes_nothing(name, scale, dtype):
    X = (np.c_[FAITHFUL, FAITHFUL.sum(axis=1)] * scale).astype(dtype)
    with pytest.warns(FitWarning, match="column 2: .* linear function"):
        model = fit(X, name=name)
    assert (model.redundant_columns_, model.collapsed_) == ([2], [])
    expected = fit(X[:, :2], name=name).predict_proba(X[:, :2])
    assert_close([model.predict_proba(X)], [expected], 1e-6)


def test_repeats_of_a_few_rows_do_not_make_columns_redundant():
    X = blobs(12, 30).repeat(9, axis=0)
    assert quietly(fit, X).redundant_columns_ == []


def test_a_column_that_is_nearly_always_constant_is_kept():
    X = np.c_[blobs(50_000), np.zeros(50_000)]
    X[12_345, 2] = 1
    model = fit(X, 1)
    assert model.redundant_columns_ == []
    assert_close(model.covariances_, [np.cov(X.T, ddof=0)])


def test_a_collapse_is_reported_by_number():
    X = np.vstack((blobs(), np.full((9, 2), 1000)))
    with pytest.warns(FitWarning, match="component 2: collapsed"):
        model = fit(X, 3, means_init=[[0, 0], [10, 10], [999, 999]])
    assert model.collapsed_ == [2]
    assert np.isfinite(model.score(X))


def test_a_small_distant_cluster_is_found_in_large_data():
    X = blobs(400_000)
    X[1000:1012] += (300, -300)
    assert np.sort(fit(X, 3).weights_)[0] == pytest.approx(12 / len(X))


@pytest.mark.parametrize("name", TYPES)
def test_far_points_get_probabilities_or_an_error(name):
    unit = constrained(np.array([np.eye(2)] * 2), [1, 1], name)
    model = GaussianMixture.from_parameters([0.5, 0.5], [[-1, 0], [1, 0]], unit, name)
    assert model.predict_proba([[0, 1e9]]).tolist() == [[0.5, 0.5]]
    with pytest.raises(ValueError, match="row 1 is out of range"):
        model.predict_proba([[0, 0], [1e160, 0]])


def test_the_rest_of_a_start_follows_from_the_given_means():
    X, means = blobs()[:150], np.array([[10.0, 10], [0, 0]])
    start = fit(X, name="diag", means_init=means, max_iter=0)
    variances = [((X[100:] - 10) ** 2).mean(axis=0), (X[:100] ** 2).mean(axis=0)]
    assert_close(parameters(start), ([1 / 3, 2 / 3], means, variances))


def test_samples_are_independent_and_follow_the_model():
    model = fit(FAITHFUL)
    X, labels = model.sample(100_000)
    assert abs(np.corrcoef(labels[1:], labels[:-1])[0, 1]) < 0.02
    assert not np.array_equal(model.sample(5)[0], model.sample(5)[0])
    np.testing.assert_array_equal(fit(FAITHFUL).sample(100_000)[0], X)
    np.testing.assert_array_equal(model.sample(5, 1)[0], model.sample(5, 1)[0])
    for j in 0, 1:
        assert (labels == j).mean() == pytest.approx(model.weights_[j], abs=0.01)
        white = (X[labels == j] - model.means_[j]) @ model.precisions_cholesky_[j]
        np.testing.assert_allclose(white.T @ white / len(white), np.eye(2), atol=0.03)


def _threaded_fit():
    return fit(blobs(400_000), n_jobs=2).log_likelihood_


@pytest.mark.skipif(
    "fork" not in multiprocessing.get_all_start_methods(), reason="no fork"
)
def test_a_forked_child_can_fit():
    expected = _threaded_fit()
    with (
        warnings.catch_warnings(action="ignore", category=DeprecationWarning),
        multiprocessing.get_context("fork").Pool(1) as pool,
    ):
        assert pool.apply_async(_threaded_fit).get(120) == expected


# The best log-likelihoods known, from many starts and from mclust 6.0.0, for k = 2 and
# then 3, in the order tied-spherical, spherical, tied-diag, diag, tied, full.
BEST_KNOWN = {
    "faithful": "-1709.68137 -1709.52928 -1157.68001 -1147.80635 -1140.18676 "
    "-1130.26396 -1663.5396 -1637.43442 -1133.4554 -1127.00752 -1126.31593 -1114.43987",
    "iris": "-536.65247 -478.5591 -488.91482 -386.18535 -296.44757 -214.3547 "
    "-401.80218 -384.3141 -361.42552 -306.86046 -256.35404 -180.18548",
}


@pytest.mark.parametrize("seed", range(4))
def test_default_fit_reaches_the_best_known_optima(seed):
    names = ["tied-spherical", "spherical", "tied-diag", "diag", "tied", "full"]
    problems = [
        (FAITHFUL[:, 1], 2, "tied", -1034.00176),
        (FAITHFUL[:, 1], 2, "full", -1034.00175),
    ]
    for X, text in zip((FAITHFUL, load_iris().data), BEST_KNOWN.values()):
        for i, best in enumerate(map(float, text.split())):
            problems.append((X, 2 + i // 6, names[i % 6], best))
    reached = [
        fit(X, k, name, random_state=seed).log_likelihood_ > best - 0.05
        for X, k, name, best in problems
    ]
    assert len(reached) == 26
    assert all(reached)


@pytest.mark.parametrize(
    "method", ["kmeans", "k-means++", "random", "random_from_data", "nearest"]
)
def test_every_kind_of_start_finds_plain_clusters(method):
    labels = fit(blobs(), name="diag", init_params=method).predict(blobs())
    assert same_clusters(labels, SECOND_HALF.ravel())


@given(arrays(float, (40, 3), elements=st.sampled_from([0, 1, 2.5, 7, np.nan])))
def test_a_subsample_is_the_distinct_rows_in_order_with_their_counts(X):
    sample = Subsample.take(Rows(X), 100, 1, seed=0)
    rows, counts = np.unique(np.nan_to_num(X, nan=9), axis=0, return_counts=True)
    assert np.nan_to_num(sample.X, nan=9).tolist() == rows.tolist()
    assert sample.weights / sample.weights.sum() == pytest.approx(counts / 40)
