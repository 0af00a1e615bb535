"""Inputs at the edge of what float64 or the options allow. Those in cases/ are synthetic."""

from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from scipy.stats import multivariate_normal
from support import assert_close, assert_never_falls, parameters, quietly

import pyem
from pyem import BayesianGaussianMixture, GaussianMixture, bootstrap, select

X = pyem.datasets.faithful()
WITH_EMPTY_ROWS = np.r_[X, np.full((2000, 2), np.nan)]


def case(name):
    path = Path(__file__).parent / "cases" / f"{name}.csv"
    return np.loadtxt(path, delimiter=",", skiprows=1)


@pytest.mark.parametrize("kind", [GaussianMixture, BayesianGaussianMixture])
@pytest.mark.parametrize("rows", [np.asarray, lambda X: da.from_array(X, (900, 2))])
def test_empty_rows_change_no_fit(kind, rows):
    expected = parameters(kind(2, random_state=0).fit(X))
    assert_close(
        parameters(kind(2, random_state=0).fit(rows(WITH_EMPTY_ROWS))), expected
    )


def test_empty_rows_change_no_criterion():
    model = GaussianMixture(2, random_state=0).fit(WITH_EMPTY_ROWS)
    assert model.bic(WITH_EMPTY_ROWS) == pytest.approx(model.bic(X))
    assert model.n_samples_seen_ == 272
    row = select(WITH_EMPTY_ROWS, 2, "full").table[0]
    assert row.bic == pytest.approx(model.bic(X))


def test_select_takes_a_spike_a_flag_and_a_sum_together():
    chosen = quietly(select, case("spike_flag_sum"), range(1, 4), random_state=0)
    assert np.isfinite(chosen.best.log_likelihood_)


def test_the_posterior_rises_with_noise_and_an_outlying_cell():
    model = GaussianMixture(covariance_type="EVV", noise=True, prior="conjugate")
    quietly(model.set_params(random_state=0).fit, case("outlying_cell"))
    assert_never_falls([step.log_posterior for step in model.history_])
    assert model.noise_weight_ < 0.5


def test_rounding_in_rotated_axes_is_not_taken_for_a_fall():
    rows = case("twelve_rows")
    model = GaussianMixture(2, covariance_type="EEV", noise=True, random_state=0)
    errors = bootstrap(
        quietly(model.fit, rows), rows, 60, random_state=0
    ).standard_errors
    assert np.isfinite(errors.weights).all()


def test_a_model_that_is_all_noise_can_be_saved(tmp_path):
    model = GaussianMixture.from_parameters([0], [0], [1], "spherical", [[0], [1]])
    pyem.save(model, tmp_path / "m.json")
    assert pyem.load(tmp_path / "m.json").noise_weight_ == 1


@pytest.mark.parametrize("name", ["full", "VVE"])
def test_no_iterations_give_the_start(name):
    model = GaussianMixture(2, covariance_type=name, max_iter=0, random_state=0).fit(X)
    assert model.n_iter_ == 0
    assert model.score(X) * len(X) == pytest.approx(model.history_[0].log_likelihood)


@pytest.mark.parametrize("name", ["VEE", "VVE", "EVV"])
def test_columns_at_both_limits_of_size_are_fitted(name):
    model = GaussianMixture(2, covariance_type=name, random_state=0)
    expected = model.fit_predict(X)
    assert (model.fit_predict(X * [1e110, 1e-110]) == expected).mean() > 0.99


def test_the_likelihood_with_labels_noise_and_a_constant_column_is_the_formula():
    background = np.random.default_rng(0).uniform((0, 20), (7, 120), (60, 2))
    rows = np.c_[np.r_[X, background], np.full(332, 3.0)]
    model = GaussianMixture(2, noise=True, random_state=0)
    quietly(model.fit, rows, labels=np.r_[0, 1, np.full(330, -1)])
    expected = model.score_samples(rows[2:]).sum()
    for row, weight, mean, covariance in zip(rows, *parameters(model)):
        expected += np.log(weight) + multivariate_normal(mean, covariance).logpdf(row)
    assert model.log_likelihood_ == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("name", ["VEI", "VEE", "VEV"])
def test_shapes_stay_equal_with_a_constant_column(name):
    model = GaussianMixture(2, covariance_type=name, random_state=0)
    covariances = quietly(model.fit, np.c_[X, np.full(272, 3.0)]).covariances_
    variances = covariances if name == "VEI" else np.linalg.eigvalsh(covariances)
    ratios = variances[0] / variances[1]
    np.testing.assert_allclose(ratios, ratios[0], rtol=1e-6)
