"""The uniform component, for background and outliers."""

import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from scipy.integrate import quad
from support import (
    FAMILIES,
    TYPES,
    assert_close,
    assert_never_falls,
    blobs,
    cases,
    parameters,
    quietly,
    same_clusters,
)

import pyem
from pyem import GaussianMixture
from pyem.errors import FitWarning

CLEAN, GROUPS = blobs(400), np.arange(400) // 200
NOISY = np.r_[CLEAN, np.random.default_rng(1).uniform(-15, 25, (100, 2))]


def fitted(X, k=2, **options):
    return GaussianMixture(k, noise=True, random_state=0, **options).fit(X)


@pytest.mark.usefixtures("instruction_set")
class TestPass:
    @given(case=cases(missing=(0.0, 0.2)))
    def test_a_step_is_the_textbooks(self, case):
        case = case._replace(weights=0.8 * case.weights)
        model = case.fit(noise=True)
        low, high = model.noise_box_
        gaussian, posteriors, filled, _ = case.textbook()
        beyond = np.fmax(np.fmax(low - case.X, case.X - high), 0) / (high - low)
        each = (1 + len(low) * beyond) ** -2 / (high - low)
        uniform = 0.2 * np.where(np.isnan(case.X), 1, each).prod(axis=1)
        uniform[beyond.any(axis=1)] *= 1e-6
        noise = uniform / (uniform + np.exp(gaussian))
        weights, *rest = case._replace(
            row_weights=case.row_weights * (1 - noise)
        ).textbook()[3]
        share = np.average(noise, weights=case.row_weights)
        assert_close(parameters(model), (weights * (1 - share), *rest))
        assert model.noise_weight_ == pytest.approx(share, abs=1e-13)

        start = GaussianMixture.from_parameters(*case[3:], case.name, (low, high))
        expected = np.c_[posteriors * (1 - noise[:, None]), noise]
        assert_close([start.predict_proba(case.X)], [expected])
        assert_close([start.score_samples(case.X)], [np.log(uniform / noise)])
        middle = np.where(np.isnan(case.X), (low + high) / 2, case.X)
        assert_close(
            [start.impute(case.X)], [filled + noise[:, None] * (middle - filled)]
        )


@pytest.mark.parametrize("name", TYPES + FAMILIES)
@pytest.mark.parametrize("outliers", [[], [[1e9, 3]]], ids=["background", "and 1e9"])
def test_clusters_keep_their_widths_and_the_box_its_volume(name, outliers):
    X = np.r_[NOISY, np.reshape(outliers, (-1, 2))]
    model = fitted(X, covariance_type=name)
    m, labels = model.as_mixture(), model.predict(X)
    assert_never_falls([step.log_likelihood for step in model.history_])
    assert_close([model.noise_box_], [[NOISY.min(axis=0), NOISY.max(axis=0)]], 1e-2)
    assert abs(m.structure.diagonal(m.covariances) - 1).max() < 0.25
    assert model.noise_weight_ == pytest.approx(0.2, abs=0.02)
    assert (labels[:400] == GROUPS).mean() > 0.98 and (labels[400:] == -1).mean() > 0.9
    assert (labels[500:] == -1).all()


def test_the_density_integrates_to_1_and_ranks_far_points():
    model = fitted(NOISY[:, 0])
    (low,), (high,) = model.noise_box_
    inside = quad(lambda x: np.exp(model.score([x])), low, high, points=[0, 10])[0]
    assert inside == pytest.approx(1, abs=1e-6)
    far = [[0, 0], [4, -4], [30, 30], [100, 100], [1e4, 0], [1e4, 1e4], [1e100, 1e100]]
    for X in NOISY, CLEAN:
        assert (np.diff(fitted(X).score_samples(far)) < 0).all()


def test_one_outlier_in_a_large_table_is_taken():
    X = blobs(100_000)
    X[77_777, 1] = 1e5
    for model in fitted(X), quietly(pyem.select, X, range(1, 4), ["EII", "VVV"]).best:
        assert np.flatnonzero(model.predict(X) < 0).tolist() == [77_777]
        assert abs(model.means_ - [[0, 0], [10, 10]]).max() < 0.02
    with pytest.warns(FitWarning) as warned:
        GaussianMixture(2, random_state=0).fit(X)
    assert "noise=True" in str(warned[-1].message)


def test_samples_files_warm_starts_and_dask(tmp_path):
    model = fitted(NOISY)
    X, labels = model.sample(20_000)
    assert (labels == -1).mean() == pytest.approx(model.noise_weight_, abs=0.01)
    assert_close(
        [X[labels < 0].std(axis=0)], [np.ptp(model.noise_box_, axis=0) / 12**0.5], 0.03
    )
    pyem.save(model, tmp_path / "m.json")
    loaded = pyem.load(tmp_path / "m.json")
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert loaded.set_params(warm_start=True).fit(NOISY).n_iter_ < 4
    assert_close(parameters(fitted(da.from_array(NOISY, 170))), parameters(model), 1e-6)
    free = model.aic(NOISY) / 2 + model.log_likelihood_
    assert free == pytest.approx(11 + 2)  # as mclust counts


def test_redundant_columns_change_no_label():
    padded = np.c_[NOISY, NOISY.sum(axis=1), np.full(500, 3)]
    assert same_clusters(
        quietly(fitted, padded).predict(padded), fitted(NOISY).predict(NOISY)
    )


def test_fixed_weights_must_leave_some():
    with pytest.raises(ValueError, match="leave some for noise"):
        fitted(NOISY, weights_init=[0.5, 0.5], fixed="weights")
    model = fitted(NOISY, weights_init=[0.45, 0.45], fixed="weights")
    assert model.noise_weight_ == pytest.approx(0.1)
