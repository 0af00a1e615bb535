"""The bootstrap and the likelihood-ratio test."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from support import assert_identical, blobs, quietly

import pyem
from pyem import GaussianMixture, bootstrap, likelihood_ratio_test
from pyem.covariance import STRUCTURES
from pyem.errors import FitWarning
from pyem.fitting.matching import assignment, matcher

X = pyem.datasets.faithful()


@given(st.integers(1, 12), st.integers(0, 2**32), st.sampled_from([3, 1000]))
def test_assignment_costs_what_scipys_does(k, seed, values):
    costs = np.random.default_rng(seed).integers(values, size=(k, k)).astype(float)
    columns = assignment(costs)
    assert sorted(columns) == list(range(k))
    assert costs[range(k), columns].sum() == costs[linear_sum_assignment(costs)].sum()


def test_components_with_one_mean_are_told_apart():
    tilts = [[[1, r], [r, 1]] for r in (-0.8, 0, 0.8)]
    model = GaussianMixture.from_parameters(
        [0.2, 0.3, 0.5], np.zeros((3, 2)), tilts
    ).as_mixture()
    assert matcher(model)(model.reordered([2, 0, 1])) == [1, 2, 0]


@pytest.mark.parametrize(
    "options", [{}, {"reg_covar": 1e-12}], ids=["in C", "in Python"]
)
def test_old_faithfuls_errors_are_mclusts(options):
    model = GaussianMixture(2, random_state=0, **options).fit(X)
    found = bootstrap(model, X, 1000, random_state=0)
    np.testing.assert_allclose(found.standard_errors.weights, 0.029, 0.08)
    np.testing.assert_allclose(
        found.standard_errors.means, [[0.029, 0.60], [0.033, 0.46]], 0.08
    )
    for (low, high), fitted in zip(
        found.interval(), (model.weights_, model.means_, model.covariances_)
    ):
        assert (low < fitted).all() and (fitted < high).all()
    low, high = found.interval(0.6827).means
    np.testing.assert_allclose((high - low) / 2, found.standard_errors.means, 0.1)


@pytest.mark.parametrize("name", STRUCTURES)
def test_far_groups_have_the_textbook_errors(name):
    points = blobs(400, gap=20)
    model = GaussianMixture(2, covariance_type=name, random_state=0).fit(points)
    errors = bootstrap(model, points, 300, random_state=0).standard_errors
    np.testing.assert_allclose(errors.weights, (0.25 / 400) ** 0.5, 0.15)
    np.testing.assert_allclose(
        errors.means, points.reshape(2, 200, 2).std(axis=1) / 200**0.5, 0.15
    )
    assert errors.covariances.shape == model.covariances_.shape


def test_counts_are_resampled_as_rows():
    values, counts = np.unique(X[:, 1], return_counts=True)
    model = GaussianMixture(2, random_state=0).fit(X[:, 1])
    rows = bootstrap(model, X[:, 1], 600, random_state=0).standard_errors
    counted = bootstrap(
        model, values, 600, sample_weight=counts, random_state=0
    ).standard_errors
    np.testing.assert_allclose(counted.means, rows.means, 0.15)


@pytest.mark.parametrize("kind", ["missing", "constant", "spike", "noise"])
def test_untidy_data_and_any_threads(kind):
    points = {
        "missing": np.where(np.arange(544).reshape(-1, 2) % 11, X, np.nan),
        "constant": np.c_[X, np.ones(272)],
        "spike": np.r_[np.zeros((100, 2)), X[X[:, 0] > 3]],
        "noise": np.r_[X, [[3, 7000]]],
    }[kind]
    model = quietly(
        GaussianMixture(2, noise=kind == "noise", random_state=0).fit, points
    )
    one, two = (
        bootstrap(model.set_params(n_jobs=n), points, 40, random_state=0)
        for n in (1, 2)
    )
    assert_identical(one.estimates, two.estimates)
    np.testing.assert_allclose(one.standard_errors.means[1, :2], [0.033, 0.46], 0.4)


def test_the_statistic_is_the_gain_in_likelihood():
    found = likelihood_ratio_test(X, 1, 99, random_state=0)
    assert found.statistic == pytest.approx(2 * (1289.797 - 1130.264), abs=0.05)
    assert found.p_value == 0.01


@pytest.mark.parametrize("d", [1, 2])
def test_one_gaussian_is_rejected_one_time_in_twenty(d):
    samples = np.random.default_rng(d).normal(size=(200, 80, d))
    p = np.array(
        [
            likelihood_ratio_test(x, 1, 19, random_state=i).p_value
            for i, x in enumerate(samples)
        ]
    )
    assert 3 <= (p <= 0.05).sum() <= 19  # 99.5% of a binomial
    assert 0.45 < p.mean() < 0.6


def test_the_command_prints_errors(cli):
    np.savetxt("x.txt", X)
    command = "fit", "x.txt", "-k", 2, "--covariance", "full", "--bootstrap", 500
    assert "Standard errors of the weights and means, from 500" in cli(*command)[1]
    errors = json.loads(cli(*command, "--json")[1])["standard_errors"]
    np.testing.assert_allclose(errors["weights"], 0.029, 0.1)


def test_bad_requests_are_named():
    model = GaussianMixture(2).fit(X)
    for call, message in (
        (lambda: bootstrap(model, X, 1), "n_resamples"),
        (lambda: bootstrap(model, X, 10**9), "over the limit"),
        (lambda: bootstrap(model, X[:, 0]), "expecting 2"),
        (lambda: bootstrap(GaussianMixture(2), X), "not fitted"),
        (lambda: bootstrap(model, X, 5).interval(95), "such as 0.95"),
        (lambda: likelihood_ratio_test(X, 0), "n_components"),
    ):
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("name", ["tied", "full", "EEV"])
@pytest.mark.parametrize("value", [999, 1e6, 1e9])
def test_an_outlier_is_named_and_earns_a_component(name, value):
    untidy = np.r_[X, [[value, value]]]
    with pytest.warns(FitWarning, match="row 272"):
        found = likelihood_ratio_test(
            untidy, 1, 19, covariance_type=name, random_state=0
        )
    assert found.statistic > 2500 and found.p_value == 0.05


def test_other_rows_than_the_fits_are_remarked_on():
    with pytest.warns(FitWarning, match="fitted to 272 rows, and X has 100"):
        bootstrap(GaussianMixture(2).fit(X), X[:100], 5)


def test_a_models_small_max_iter_does_not_shrink_its_errors():
    rows = blobs(2000, 1, gap=2)
    model = GaussianMixture(2, random_state=0).fit(rows)
    expected = bootstrap(model, rows, 40, random_state=0).standard_errors
    found = bootstrap(model.set_params(max_iter=2), rows, 40, random_state=0)
    assert_identical(found.standard_errors, expected)


def test_two_rows_can_be_resampled():
    rows = np.array([[0.0, 1], [2, 5]])
    model = quietly(GaussianMixture(2, covariance_type="VEI", noise=True).fit, rows)
    assert np.isfinite(bootstrap(model, rows, 20).standard_errors.means).all()


def test_threads_change_no_bit_with_a_prior_and_missing_cells():
    rows = blobs(3000, 4)
    rows[np.random.default_rng(0).random(rows.shape) < 0.1] = np.nan
    model = GaussianMixture(2, prior="conjugate", random_state=0).fit(rows)
    results = [
        bootstrap(model.set_params(n_jobs=n_jobs), rows, 32, random_state=0)
        for n_jobs in (1, 3)
    ]
    assert_identical(*(result.standard_errors for result in results))
