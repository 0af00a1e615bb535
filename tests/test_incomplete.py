"""Missing values, the prior, and data in a file or on a cluster."""

import os
import signal
import tracemalloc

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from distributed import Client, wait
from hypothesis import given
from scipy import stats
from support import (
    TYPES,
    assert_close,
    assert_identical,
    blobs,
    cases,
    make_case,
    matrices,
    parameters,
    quietly,
    same_clusters,
)

from pyem import GaussianMixture, datasets
from pyem.rows.dask import DaskRows

FAITHFUL = datasets.faithful()
BLANKED = np.where((FAITHFUL[:, :1] > 4) & [False, True], np.nan, FAITHFUL)


def test_missing_values_reach_the_closed_form():
    # The closed form: the first column's moments from all rows, and the regression of
    # the second on it from the complete ones.
    x, (a, b) = BLANKED[:, 0], BLANKED[~np.isnan(BLANKED[:, 1])].T
    slope, intercept = np.polyfit(a, b, 1)
    mean, noise = [x.mean(), intercept + slope * x.mean()], np.var(b - slope * a)
    covariance = x.var() * np.outer([1, slope], [1, slope]) + np.diag([0, noise])
    np.testing.assert_allclose(covariance[1], [16.302003, 240.502767], atol=1e-6)
    model = GaussianMixture().fit(BLANKED)
    assert_close(parameters(model), ([1], [mean], [covariance]), 1e-6)
    assert_close(model.impute([[5, np.nan]]), [[5, intercept + 5 * slope]], 1e-6)


def test_masks_and_pandas_na_mean_missing():
    expected = parameters(GaussianMixture(2, random_state=0).fit(BLANKED))
    masked = np.ma.array(np.nan_to_num(BLANKED, nan=1e9), mask=np.isnan(BLANKED))
    for X in masked, pd.DataFrame(BLANKED).convert_dtypes():
        assert_identical(
            parameters(GaussianMixture(2, random_state=0).fit(X)), expected
        )


@pytest.mark.parametrize("name", TYPES)
def test_default_fit_finds_clusters_through_holes(name):
    X = blobs(600, 5, 3)
    X[:, 1:][np.random.default_rng(0).random((600, 4)) < 0.3] = np.nan
    model = GaussianMixture(3, covariance_type=name, random_state=0).fit(X)
    assert same_clusters(model.predict(X), np.arange(600) // 200)
    assert_close(model.predict_proba(np.full((1, 5), np.nan)), [model.weights_])


def test_complete_rows_keep_their_bits_beside_incomplete_ones():
    case = make_case("full", 100, 4, 3)
    mixed = np.vstack((case.X, [np.nan, 1, 2, 3]))
    model = case.model()
    assert_identical([model.score_samples(mixed)[:-1]], [model.score_samples(case.X)])


@pytest.mark.parametrize("n", [200, 100_000])
def test_a_column_with_no_values_is_named(n):
    X = pd.DataFrame(blobs(n), columns=["a", "b"]).assign(c=np.nan)
    with pytest.raises(ValueError, match="column 'c' has no values"):
        GaussianMixture(2).fit(X)
    X.loc[100:104, "c"] = 1, 2.5, 4, 3.1, 9
    model = quietly(GaussianMixture(covariance_type="diag", max_iter=3).fit, X)
    assert 1 < model.means_[0, 2] < 9


def test_prior_reproduces_mclust():
    model = GaussianMixture(2, prior="conjugate", random_state=0).fit(FAITHFUL)
    order = model.weights_.argsort()
    np.testing.assert_allclose(model.weights_[order], [0.3560757, 0.6439243], atol=1e-7)
    means = [[2.0370341, 54.4852650], [4.2900519, 79.9728328]]
    np.testing.assert_allclose(model.means_[order], means, atol=2e-7)
    assert model.log_likelihood_ == pytest.approx(-1130.509264, abs=1e-6)


@given(cases())
def test_log_posterior_is_the_normal_inverse_wisharts(case):
    (k, d), weights = case.means.shape, case.row_weights.astype(int)
    centre = np.average(case.X, 0, weights)
    scale = np.atleast_2d(np.cov(case.X.T, fweights=weights)) / k ** (2 / d)
    gaps = []
    for step in case.fit(2, prior="conjugate").history_:
        full = matrices(step.covariances, case.name, k, d)
        distinct = full[:1] if case.name.startswith("tied") else full
        prior = sum(stats.invwishart(d + 2, scale).logpdf(C) for C in distinct)
        for mean, C in zip(step.means, full):
            prior += stats.multivariate_normal(centre, C / 0.01).logpdf(mean)
        gaps.append(step.log_posterior - step.log_likelihood - prior)
    assert np.ptp(gaps) < 1e-7


@pytest.mark.parametrize("name", TYPES)
def test_prior_fit_is_a_maximum_of_the_posterior(name):
    case = make_case(name, 40, 2, 2)
    best = case.fit(5000, prior="conjugate", tol=1e-14, accelerate=True)
    at_best = case._replace(
        weights=best.weights_, means=best.means_, covariances=best.covariances_
    )
    for part in "means", "covariances":
        for factor in 0.999, 1.001:
            near = at_best._replace(**{part: getattr(at_best, part) * factor})
            value = near.fit(0, prior="conjugate").history_[0].log_posterior
            assert value < best.history_[-1].log_posterior


@pytest.mark.parametrize("name", ["spherical", "full"])
def test_prior_stops_thirty_ring_points_from_collapsing(name):
    def collapses(prior):
        model = GaussianMixture(
            7, covariance_type=name, prior=prior, init_params="nearest", n_init=1
        )
        X = datasets.annulus()[:30]
        return sum(
            bool(quietly(model.set_params(random_state=s).fit, X).collapsed_)
            for s in range(20)
        )

    assert collapses("conjugate") == 0 < collapses(None)


def test_a_memory_map_is_fitted_exactly_and_in_place(tmp_path):
    X = blobs(1_000_000, 4, 3).astype(np.float32)
    np.save(tmp_path / "big.npy", X)
    tracemalloc.start()
    model = GaussianMixture(3, random_state=0).fit(np.load(tmp_path / "big.npy", "r"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 3
    assert_identical(
        parameters(model),
        parameters(GaussianMixture(3, random_state=0).fit(X.astype(float))),
    )


UNEVEN = (0, 7, 2000, 0, 1, 992)


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "dashboard_address": "127.0.0.1:0",
    }
    with Client(host="127.0.0.1", silence_logs=50, **options) as client:
        yield client


@pytest.mark.usefixtures("client")
class TestDask:
    @pytest.mark.parametrize("name", TYPES)
    def test_equals_memory_on_uneven_and_empty_chunks(self, name):
        case = make_case(name, 3000, 4, 3, missing=0.05)
        lazy = da.from_array(case.X, chunks=(UNEVEN, (3, 1)))
        weights = da.from_array(case.row_weights, chunks=700)
        local, spread = case.fit(3), case._replace(X=lazy, row_weights=weights).fit(3)
        assert_close(parameters(spread), parameters(local))
        assert spread.score(lazy) == pytest.approx(local.score(case.X), rel=1e-10)

    def test_predictions_stay_lazy(self):
        case = make_case("full", 3000, 4, 3)
        model, lazy = case.model(), da.from_array(case.X, chunks=(UNEVEN, -1))
        methods = model.predict, model.predict_proba, model.score_samples, model.impute
        with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
            results = [method(lazy) for method in methods]
        assert_close(dask.compute(*results), [method(case.X) for method in methods])

    def test_seeds_come_from_all_chunks_and_only_a_sample_travels(self, monkeypatch):
        X, sizes, fold = blobs(400_000, k=4), [], DaskRows.fold

        def measured(*args, **kwargs):
            result = fold(*args, **kwargs)
            sizes.append(dask.sizeof.sizeof(result))
            return result

        monkeypatch.setattr(DaskRows, "fold", measured)
        lazy = da.from_array(X, chunks=(50_000, -1))
        model = GaussianMixture(4, random_state=0).fit(lazy[lazy[:, 0] > -99])
        assert_close(
            parameters(model), parameters(GaussianMixture(4, random_state=0).fit(X))
        )
        assert 0 < sum(sizes) < X.nbytes / 10

    def test_an_error_gives_the_row_in_the_whole_array(self):
        X = blobs(3000)
        X[2500, 1] = np.inf
        with pytest.raises(ValueError, match="row 2500, column 1"):
            GaussianMixture(2).fit(da.from_array(X, chunks=(UNEVEN, -1)))

    def test_survives_a_worker_that_dies_in_mid_fit(self, client, monkeypatch):
        case = make_case("full", 3000, 4, 3)
        lazy = da.from_array(case.X, chunks=(300, -1)).map_blocks(np.copy).persist()
        wait(lazy)
        victim = max(held := client.has_what(), key=lambda worker: len(held[worker]))
        pid = client.run(os.getpid, workers=[victim])[victim]
        passes, fold = [], DaskRows.fold

        def fatal(*args, **kwargs):
            passes.append(None)
            if len(passes) == 4:
                os.kill(pid, signal.SIGTERM)
            return fold(*args, **kwargs)

        monkeypatch.setattr(DaskRows, "fold", fatal)
        assert_close(parameters(case._replace(X=lazy).fit(8)), parameters(case.fit(8)))
        assert victim not in client.nthreads()
