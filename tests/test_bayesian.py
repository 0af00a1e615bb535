"""Variational Bayes, against scikit-learn and against its own invariances."""

import pickle

import dask.array as da
import numpy as np
import pytest
import scipy.special
import sklearn.mixture
from hypothesis import given
from hypothesis import strategies as st
from support import (
    assert_close,
    assert_identical,
    assert_never_falls,
    blobs,
    cases,
    parameters,
    same_clusters,
)

import pyem
from pyem import BayesianGaussianMixture
from pyem.bayesian import TYPES, WEIGHT_PRIORS
from pyem.errors import FitWarning
from pyem.gaussians.variational import digamma

X = pyem.datasets.faithful()
POSTERIOR = (
    "weight_concentration_",
    "mean_precision_",
    "means_",
    "degrees_of_freedom_",
    "covariances_",
    "precisions_cholesky_",
)


def test_digamma():
    x = np.geomspace(1e-9, 1e12, 500)
    np.testing.assert_allclose(digamma(x), scipy.special.digamma(x), 1e-13, 1e-13)


@pytest.mark.filterwarnings("ignore:Best performing")
@given(
    cases(TYPES),
    st.sampled_from(WEIGHT_PRIORS),
    st.sampled_from([0, 1e-3]),
    st.booleans(),
)
def test_takes_scikit_learns_steps(case, kind, ridge, own_priors):
    points, (k, d) = (
        np.r_[case.X, blobs(30, case.X.shape[1], gap=1)],
        (3, case.X.shape[1]),
    )
    options = {
        "n_components": k,
        "covariance_type": case.name,
        "weight_concentration_prior_type": kind,
        "reg_covar": ridge,
    }
    options |= {"tol": 0, "warm_start": True, "random_state": 0, "n_init": 1}
    if own_priors:
        shape = {"diag": np.full(d, 2.0), "spherical": 2.0}.get(
            case.name, 1 + np.eye(d)
        )
        options |= {
            "weight_concentration_prior": 3.0,
            "mean_precision_prior": 0.1,
            "mean_prior": np.ones(d),
        }
        options |= {"degrees_of_freedom_prior": d + 1.5, "covariance_prior": shape}
    ours = BayesianGaussianMixture(max_iter=0, accelerate=False, **options).fit(points)
    if not own_priors:  # These three defaults are pyem's own.
        options["degrees_of_freedom_prior"] = ours.degrees_of_freedom_prior_
        options["covariance_prior"] = ours.covariance_prior_
        options["mean_precision_prior"] = ours.mean_precision_prior_
    theirs = sklearn.mixture.BayesianGaussianMixture(max_iter=1, **options).fit(points)
    theirs._set_parameters([getattr(ours, name) for name in POSTERIOR])
    for model in ours, theirs:
        model.set_params(max_iter=5).fit(points)
    for name in (
        *POSTERIOR,
        "weights_",
        "precisions_",
        "mean_prior_",
        "covariance_prior_",
    ):
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name)), name
        assert_close(
            [np.array(getattr(ours, name))], [np.array(getattr(theirs, name))], 1e-8
        )
    np.testing.assert_allclose(
        ours.lower_bounds_, np.ravel(theirs.lower_bounds_), 1e-8, 1e-8
    )
    for method in "score_samples", "predict_proba":
        assert_close(
            [getattr(ours, method)(points)], [getattr(theirs, method)(points)], 1e-8
        )
    assert ours.score(points) == pytest.approx(theirs.score(points), 1e-8)


@given(cases(TYPES, missing=(0.0, 0.1)), st.sampled_from(WEIGHT_PRIORS))
def test_the_bound_never_falls(case, kind):
    points = np.r_[case.X, blobs(40, case.X.shape[1], gap=1)]
    model = BayesianGaussianMixture(
        4,
        covariance_type=case.name,
        weight_concentration_prior_type=kind,
        n_init=1,
        tol=0,
        max_iter=15,
        random_state=0,
    )
    assert_never_falls(model.fit(points).lower_bounds_)


@pytest.mark.parametrize("seed", range(3))
def test_it_empties_spare_components_in_any_units(seed):
    plain = BayesianGaussianMixture(8, random_state=seed).fit(X)
    assert (plain.weights_ > 0.01).sum() == 2
    moved = BayesianGaussianMixture(8, random_state=seed).fit(
        X * [1e-9, 1e6] + [0, 1e9]
    )
    np.testing.assert_allclose(moved.weights_, plain.weights_, atol=1e-5)


def test_redundant_columns_leave_the_clusters():
    points = np.r_[blobs(900, k=1), blobs(100, k=1, seed=1) + 7]
    more = np.c_[points, np.full(1000, 3.0), points.sum(axis=1)]
    with pytest.warns(FitWarning, match="column 2, column 3: constant"):
        model = BayesianGaussianMixture(4, random_state=0).fit(more)
    assert same_clusters(model.predict(more), np.arange(1000) < 900)
    assert model.redundant_columns_ == [2, 3]
    assert_close([model.mean_prior_], [more.mean(axis=0)])


def test_weights_are_repeats_and_dask_agrees():
    counts = np.arange(len(X)) % 3
    fits = [
        BayesianGaussianMixture(2, random_state=0, tol=1e-10).fit(
            rows, sample_weight=weights
        )
        for rows, weights in [
            (X, counts),
            (X.repeat(counts, 0), None),
            (da.from_array(X, (100, 2)), counts),
        ]
    ]
    for other in fits[1:]:
        assert_close(parameters(other), parameters(fits[0]), 1e-6)


@pytest.mark.parametrize("name", TYPES)
def test_it_is_saved_whole(name, tmp_path, cli):
    model = BayesianGaussianMixture(3, covariance_type=name, random_state=0).fit(X)
    pyem.save(model, "m.json")
    for again in pyem.load("m.json"), pickle.loads(pickle.dumps(model)):
        assert again.get_params() == model.get_params()
        assert_identical(
            [again.score_samples(X), again.mean_precision_],
            [model.score_samples(X), model.mean_precision_],
        )
    np.savetxt("x.txt", X)
    assert cli("predict", "m.json", "x.txt")[1].count("\n") == len(X) + 1
    assert cli("sample", "m.json")[0] == 0


@pytest.mark.parametrize(
    "name, value",
    [
        ("covariance_type", "VVE"),
        ("weight_concentration_prior", 0),
        ("weight_concentration_prior_type", "x"),
        ("mean_precision_prior", -1),
        ("mean_prior", [1, 2, 3]),
        ("degrees_of_freedom_prior", 1),
        ("covariance_prior", [[1, 2], [2, 1]]),
    ],
)
def test_a_bad_prior_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        BayesianGaussianMixture(2, **{name: value}).fit(X)


@pytest.mark.parametrize("name", ["full", "diag", "tied"])
@pytest.mark.parametrize("value", [300, 9999, 1e6])
def test_an_outlier_is_named_and_merges_no_clusters(name, value):
    X = pyem.datasets.faithful()
    model = pyem.BayesianGaussianMixture(3, covariance_type=name, random_state=0)
    with pytest.warns(FitWarning, match="row 272"):
        model.fit(np.r_[X, [[value, value]]])
    assert model.weights_[:2] == pytest.approx([175 / 273, 97 / 273], abs=0.01)


@pytest.mark.parametrize("name", TYPES)
def test_sixteen_groups_on_a_grid_stay_apart(name):
    groups = np.arange(800) % 16
    noise = np.random.default_rng(0).normal(size=(800, 2))
    points = 10 * np.c_[groups % 4, groups // 4] + noise
    model = BayesianGaussianMixture(25, covariance_type=name, random_state=0)
    assert same_clusters(model.fit_predict(points), groups)


@pytest.mark.parametrize("name", ["full", "tied"])
@pytest.mark.parametrize("d", [16, 30])
def test_four_groups_in_many_columns_are_neither_merged_nor_splintered(name, d):
    rng, groups = np.random.default_rng(d), np.arange(600) % 4
    points = rng.normal(0, 5, (4, d))[groups] + rng.normal(size=(600, d))
    model = BayesianGaussianMixture(20, covariance_type=name, random_state=0)
    assert same_clusters(model.fit_predict(points), groups)


def test_weights_that_sum_to_one_are_as_none():
    model = BayesianGaussianMixture(5, random_state=0)
    expected = parameters(model.fit(X))
    assert_close(parameters(model.fit(X, sample_weight=1 / 272)), expected, 1e-6)


def test_a_tied_covariance_is_not_stretched_by_an_outlier():
    model = BayesianGaussianMixture(5, covariance_type="tied", random_state=0)
    with pytest.warns(FitWarning, match="row 272"):
        model.fit(np.r_[X, [[1e9, 1e9]]])
    assert model.weights_[:2] == pytest.approx([175 / 273, 97 / 273], abs=0.01)


def test_a_users_covariance_prior_brings_scikit_learns_other_defaults():
    options = {"n_components": 2, "covariance_prior": np.cov(X.T), "random_state": 0}
    ours = BayesianGaussianMixture(**options).fit(X)
    theirs = sklearn.mixture.BayesianGaussianMixture(**options).fit(X)
    for name in "mean_precision", "mean", "degrees_of_freedom", "weight_concentration":
        expected = getattr(theirs, f"{name}_prior_")
        assert getattr(ours, f"{name}_prior_") == pytest.approx(expected)


@pytest.mark.parametrize("name", ["full", "diag"])
@pytest.mark.parametrize("n, d", [(300, 50), (90, 20)])
def test_groups_in_a_wide_table_are_not_pruned_away(name, n, d):
    rng, groups = np.random.default_rng(0), np.arange(n) % 3
    points = 6 * np.eye(d)[groups] + rng.normal(size=(n, d))
    model = BayesianGaussianMixture(3, covariance_type=name, random_state=0)
    assert same_clusters(model.fit_predict(points), groups)
