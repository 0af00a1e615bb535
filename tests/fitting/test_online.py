"""`partial_fit` on a mixture."""

import pickle

import numpy as np
import pytest
from sklearn.datasets import load_iris
from support import assert_close, assert_identical, blobs, parameters, quietly

import pyem
from pyem import GaussianMixture
from pyem.covariance import STRUCTURES
from pyem.errors import FitWarning


def shuffled(X):
    return np.random.default_rng(0).permutation(X)


def streamed(model, X, batches=100):
    for batch in np.array_split(X, batches):
        quietly(model.partial_fit, batch)
    return model


TIDY = shuffled(blobs(30_000, 3, 3, gap=2.5))


@pytest.mark.parametrize("name", STRUCTURES)
def test_one_pass_ends_near_the_batch_fit(name):
    model = GaussianMixture(3, covariance_type=name, random_state=0)
    stream = streamed(model, TIDY).score(TIDY)
    assert model.n_samples_seen_ == len(TIDY)
    assert -1e-5 < model.fit(TIDY).score(TIDY) - stream < 0.002


@pytest.mark.parametrize(
    "kind", ["missing", "constant", "sum", "late", "noise", "ridge", "far"]
)
def test_untidy_streams(kind):
    rng, X = np.random.default_rng(0), TIDY
    X = {
        "missing": np.where(rng.random(X.shape) < 0.1, np.nan, X),
        "constant": np.c_[X, np.ones(len(X))],
        "sum": np.c_[X, X.sum(axis=1)],
        "late": np.c_[X, rng.normal(size=len(X)) * (np.arange(len(X)) >= 600)],
        "noise": np.where(
            rng.random((len(X), 1)) < 0.2, rng.uniform(-9, 14, X.shape), X
        ),
        "far": X + 1.7e9,
    }.get(kind, X)
    options = {
        "noise": kind == "noise",
        "reg_covar": 0.2 * (kind == "ridge"),
        "random_state": 0,
    }
    stream, batch = (
        streamed(GaussianMixture(3, **options), X),
        quietly(GaussianMixture(3, **options).fit, X),
    )
    assert stream.redundant_columns_ == batch.redundant_columns_
    # The thin noise in a redundant column is no estimate, so leave that out.
    kept = [a for a in range(X.shape[1]) if a not in batch.redundant_columns_]
    scores = [model.marginal(kept).score(X[:, kept]) for model in (batch, stream)]
    assert abs(scores[0] - scores[1]) < 0.002


def test_a_spike_stays_a_spike():
    X = shuffled(np.r_[np.zeros(4000), blobs(6000, 1, 1)[:, 0] + 20])
    model = quietly(GaussianMixture(2, random_state=0).partial_fit, X[:200])
    width = model.covariances_[0].item()
    streamed(model, X[200:])
    assert model.collapsed_ == [0] and 0 < model.covariances_[0].item() < width
    assert model.weights_[0] == pytest.approx(0.4, abs=0.01)


@pytest.mark.parametrize("name", ["full", "diag"])
@pytest.mark.parametrize("scale", [0.1, 100])
def test_single_rows_repair_a_collapsed_start(name, scale):
    X = scale * blobs(3000, 4, 1)
    model = streamed(GaussianMixture(covariance_type=name), X, len(X))
    assert model.collapsed_ == []
    assert (
        GaussianMixture(covariance_type=name).fit(X).score(X) - model.score(X) < 0.005
    )


def test_one_component_has_the_weighted_moments():
    first, second = blobs(60, k=1), 1e4 + 3 * blobs(40, k=1, seed=1)
    with pytest.warns(FitWarning, match="seems sorted"):
        model = GaussianMixture().partial_fit(first).partial_fit(second)
    X, weights = np.r_[first, second], np.repeat([1, 2], [60, 40])
    expected = np.average(X, 0, weights), np.cov(X.T, aweights=weights, ddof=0)
    assert_close([model.means_[0], model.covariances_[0]], expected)


@pytest.mark.parametrize("name", ["full", "VVE"])
def test_a_saved_model_goes_on_where_it_stopped(name, tmp_path):
    model = streamed(
        GaussianMixture(3, covariance_type=name, random_state=0), TIDY[:3000], 10
    )
    pyem.save(model, tmp_path / "m.json")
    copies = pyem.load(tmp_path / "m.json"), pickle.loads(pickle.dumps(model))
    streamed(model, TIDY[3000:3020], 20)  # a row at a time
    for again in copies:
        assert_identical(
            parameters(streamed(again, TIDY[3000:3020], 20)), parameters(model)
        )


def test_a_bad_batch_loses_nothing():
    model = GaussianMixture(3, random_state=0).partial_fit(TIDY[:300])
    before = [part.copy() for part in parameters(model)]
    for batch, message in ([[1, 2, np.inf]], "not a finite"), ([[1, 2]], "expecting 3"):
        with pytest.raises(ValueError, match=message):
            model.partial_fit(batch)
    assert_identical(parameters(model), before)
    assert model.n_samples_seen_ == 300
    with pytest.raises(ValueError, match="prior"):
        GaussianMixture(prior="conjugate").partial_fit(TIDY)


def test_a_drift_is_followed_two_thirds_of_the_way():
    model = streamed(GaussianMixture(), np.linspace(0, 1, 10_000))
    assert model.means_.item() == pytest.approx(2 / 3, abs=0.01)


def test_an_outlier_in_a_batch_is_named():
    X = pyem.datasets.faithful()
    with pytest.warns(FitWarning, match="row 272"):
        GaussianMixture(2).fit(X).partial_fit(np.r_[X, [[3, 99999]]])


@pytest.mark.parametrize("seed", range(5))
def test_small_batches_in_ten_columns_starve_no_component(seed):
    rng = np.random.default_rng(seed)
    X = 7.8 * np.eye(10)[rng.integers(3, size=3200)] + rng.normal(size=(3200, 10))
    model = GaussianMixture(3, random_state=seed)
    stream = streamed(model, X).score(X)
    assert model.fit(X).score(X) - stream < 0.05


def test_one_row_hardly_moves_a_model_that_was_not_fitted():
    X = pyem.datasets.faithful()
    fitted = GaussianMixture(2, random_state=0).fit(X)
    by_hand = GaussianMixture.from_parameters(*parameters(fitted))
    for model, row in (by_hand, X[:1]), (fitted.marginal([0]), X[:1, :1]):
        weights = model.partial_fit(row).weights_
        assert weights == pytest.approx(fitted.weights_, abs=0.005)
    assert fitted.condition({0: 3}).n_samples_seen_ == 272


@pytest.mark.parametrize("others", [0, 4, 200])
def test_an_outlier_is_left_out_of_a_batch_of_any_size(others):
    X = pyem.datasets.faithful()
    expected, model = (GaussianMixture(2, random_state=0).fit(X) for _ in range(2))
    if others:
        expected.partial_fit(X[:others])
    with pytest.warns(FitWarning, match=f"row {others} of this batch"):
        model.partial_fit(np.r_[X[:others], [[9999, 9999]]])
    assert_close(parameters(model), parameters(expected))


def test_an_outlier_in_the_noise_does_not_break_a_sum():
    X = np.c_[TIDY[:900], TIDY[:900].sum(axis=1)]
    X[800, 0] = 1e9
    model = streamed(GaussianMixture(3, noise=True, random_state=0), X, 3)
    assert model.redundant_columns_ == [3]


def test_only_a_sorted_stream_is_said_to_be():
    X = load_iris().data
    with pytest.warns(FitWarning, match="seems sorted"):
        quietly(GaussianMixture(3).partial_fit, X[:50]).partial_fit(X[60:70])
    model = quietly(GaussianMixture(3, random_state=0).partial_fit, shuffled(X)[:50])
    for batch in np.split(shuffled(X)[50:], 20):
        model.partial_fit(batch)  # Any warning would be an error.
    assert model.n_samples_seen_ == 150


def test_a_run_of_fill_values_is_left_out():
    model = GaussianMixture(3, random_state=0).partial_fit(TIDY[:500])
    batch = TIDY[500:600].copy()
    batch[:80, 2] = -9999
    with pytest.warns(FitWarning, match="left out"):
        assert model.partial_fit(batch).n_samples_seen_ == 520


def test_large_weights_do_not_make_a_stream_seem_sorted():
    model = GaussianMixture(3, random_state=0).partial_fit(TIDY[:500], None, 1000)
    for batch in np.split(TIDY[500:1500], 200):
        model.partial_fit(batch, sample_weight=1000)  # Any warning would be an error.
    assert model.n_samples_seen_ == 1_500_000
