"""The conjugate prior."""

import numpy as np
import pytest
from hypothesis import given
from scipy import stats
from support import (
    TYPES,
    assert_close,
    blobs,
    cases,
    make_case,
    matrices,
    parameters,
    quietly,
    same_clusters,
)

from pyem import GaussianMixture, datasets

FAITHFUL = datasets.faithful()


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


@pytest.mark.parametrize("name", TYPES)
def test_weights_that_are_shares_do_not_strengthen_the_prior(name):
    model = GaussianMixture(2, covariance_type=name, prior="conjugate", random_state=0)
    expected = parameters(model.fit(FAITHFUL))
    assert_close(parameters(model.fit(FAITHFUL, sample_weight=1 / 272)), expected, 1e-6)


@pytest.mark.parametrize("name", ["full", "tied"])
@pytest.mark.parametrize("options", [{"noise": True}, {"n_components": 3}], ids=str)
def test_an_outlier_does_not_swell_the_prior(name, options):
    options = {"n_components": 2, "covariance_type": name, "random_state": 0} | options
    X = FAITHFUL.copy()
    X[5, 1] = 9999
    clean = GaussianMixture(2, covariance_type=name, prior="conjugate")
    clean.fit(np.delete(X, 5, axis=0))
    model = quietly(GaussianMixture(prior="conjugate", **options).fit, X)
    assert same_clusters(model.predict(X), np.where(X[:, 1] < 999, clean.predict(X), 9))
    clusters = model.weights_ > 0.1
    widths = matrices(model.covariances_, name, model.n_components, 2)[clusters]
    np.testing.assert_allclose(widths, matrices(clean.covariances_, name, 2, 2), 0.1)


@pytest.mark.parametrize("name", ["full", "tied-spherical"])
def test_a_far_group_does_not_merge_the_near_ones(name):
    X = blobs(300, k=3, gap=10)
    X[200:] += 1e6
    model = GaussianMixture(3, covariance_type=name, prior="conjugate", random_state=0)
    assert same_clusters(model.fit_predict(X), np.arange(300) // 100)
