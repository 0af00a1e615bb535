"""Data in a file, or on a cluster."""

import os
import signal
import tracemalloc

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, wait
from support import (
    TYPES,
    assert_close,
    assert_identical,
    blobs,
    make_case,
    parameters,
    quietly,
)

from pyem import GaussianMixture
from pyem.rows.dask import DaskRows

UNEVEN = (0, 7, 2000, 0, 1, 992)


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


def test_dask_weights_may_have_unknown_chunk_sizes():
    X, weights = blobs(3000), np.arange(3000) % 5
    lazy, lazy_weights = da.from_array(X, 700), da.from_array(weights, 700)
    keep = lazy[:, 0] > 0
    model = GaussianMixture().fit(lazy[keep], sample_weight=lazy_weights[keep])
    assert_close(model.means_, [np.average(X, 0, weights * (X[:, 0] > 0))])


def test_a_masked_dask_weight_is_an_error():
    weights = da.ma.masked_equal(da.arange(200, chunks=70), 150)
    with pytest.raises(ValueError, match="sample_weight, row 150"):
        GaussianMixture().fit(da.from_array(blobs(), 70), sample_weight=weights)


def test_a_dask_data_frame_stays_in_its_partitions(monkeypatch):
    frame = pd.DataFrame(blobs(3000), columns=["a", "b"]).assign(w=2)
    lazy = dd.from_pandas(frame, npartitions=4)
    monkeypatch.setattr(dd.DataFrame, "compute", lambda *_, **__: pytest.fail("loaded"))
    model = GaussianMixture(2, random_state=0).fit(
        lazy[["a", "b"]], sample_weight=lazy.w
    )
    local = GaussianMixture(2, random_state=0).fit(
        frame[["a", "b"]], sample_weight=frame.w
    )
    assert_close(parameters(model), parameters(local))
    assert model.predict(lazy[["a", "b"]]).numblocks == (4,)
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(lazy[["b", "a"]])
    with pytest.raises(ValueError, match="column 't' must hold numbers"):
        model.fit(lazy.assign(t="text"))


@pytest.mark.parametrize("method", ["predict_proba", "score_samples", "impute"])
def test_a_lazy_result_is_of_the_model_as_it_was(method):
    case = make_case("full", 300, 3, 2, missing=0.2)
    call = getattr(model := case.model(), method)
    expected, lazy = call(case.X), call(da.from_array(case.X, (100, -1)))
    model.means_[0] += 5
    assert_close([lazy.compute()], [expected])


def test_untidy_data_on_dask_gets_the_fit_that_it_gets_in_memory():
    X = np.c_[blobs(30_000, k=3), np.arange(30_000) < 10_000, np.ones(30_000)]
    X[12_345, 0] = 1e6
    lazy, local = (
        quietly(GaussianMixture(4, random_state=0).fit, Z)
        for Z in (da.from_array(X, (7000, -1)), X)
    )
    assert_close(parameters(lazy), parameters(local), 1e-8)
    assert local.weights_.min() == pytest.approx(1 / 30_000)
