"""The estimators inside scikit-learn's programs."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pyarrow
import pytest
import sklearn
import sklearn.exceptions
import sklearn.mixture
from sklearn.base import is_classifier
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from support import (
    assert_close,
    assert_identical,
    blobs,
)

from pyem import (
    BayesianGaussianMixture,
    GaussianMixture,
    MixtureClassifier,
    Perceptron,
)

IRIS, SPECIES = load_iris(return_X_y=True)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [
        GaussianMixture(),
        BayesianGaussianMixture(),
        Perceptron(),
        MixtureClassifier(),
        MixtureClassifier(rule="perceptron"),
    ],
    ids=repr,
)
def test_passes_scikit_learns_checks(estimator):
    results = check_estimator(estimator, on_fail=None)
    failed = {
        r["check_name"]: r["exception"] for r in results if r["status"] == "failed"
    }
    expected = {"check_fit1d"}  # A 1-D array is one column here.
    if isinstance(estimator, Perceptron):  # As in theirs, a weight scales one step.
        expected.add("check_sample_weight_equivalence_on_dense_data")
    assert failed.keys() == expected, failed


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [GaussianMixture, BayesianGaussianMixture])
def test_has_everything_that_scikit_learns_has(kind):
    X = pd.DataFrame(blobs(), columns=["a", "b"])
    ours, theirs = (
        kind(2).fit(X),
        getattr(sklearn.mixture, kind.KIND)(n_components=2).fit(X),
    )
    assert {name for name in dir(theirs) if name[0] != "_"} <= set(dir(ours))
    assert inspect.signature(type(theirs)).parameters.keys() <= ours.get_params().keys()


def test_works_in_pipelines_searches_and_pickles():
    X = pd.DataFrame(blobs(300, k=3), columns=["a", "b"]).sample(frac=1, random_state=0)
    pipeline = make_pipeline(StandardScaler(), GaussianMixture(random_state=0))
    grid = GridSearchCV(pipeline, {"gaussianmixture__n_components": [1, 2, 3]}).fit(X)
    assert grid.best_params_ == {"gaussianmixture__n_components": 3}
    copy = pickle.loads(pickle.dumps(grid))
    assert_identical([copy.predict_proba(X)], [grid.predict_proba(X)])


def test_weights_are_routed_through_a_pipeline():
    X, weights = blobs(), np.arange(200.0)
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_pipeline(GaussianMixture()).fit(X, sample_weight=weights)[0]
    assert_close(model.means_, [np.average(X, 0, weights)])


def test_data_frames_must_keep_their_columns():
    X = pd.DataFrame(blobs(), columns=["a", "b"])
    model = GaussianMixture(2).fit(X)
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(X[["b", "a"]])
    assert not hasattr(model.fit(X.to_numpy()), "feature_names_in_")


@pytest.mark.parametrize("name", ["spherical", "diag", "tied", "full"])
def test_attributes_can_be_assigned_as_in_scikit_learn(name):
    theirs = sklearn.mixture.GaussianMixture(2, covariance_type=name).fit(IRIS)
    ours = GaussianMixture(2, covariance_type=name)
    ours.weights_, ours.means_ = theirs.weights_, theirs.means_
    ours.precisions_cholesky_ = theirs.precisions_cholesky_
    assert_close([ours.score_samples(IRIS)], [theirs.score_samples(IRIS)])
    ours.means_[0] += 1
    theirs.means_[0] += 1
    ours.weights_ = theirs.weights_ = np.array([0.9, 0.1])
    assert_close([ours.score_samples(IRIS)], [theirs.score_samples(IRIS)])


def test_components_can_be_reordered_and_dropped_by_assignment():
    model = GaussianMixture(3, random_state=0).fit(IRIS)
    expected = model.predict_proba(IRIS)[:, [2, 0]]
    for name in "weights_", "means_", "covariances_", "precisions_cholesky_":
        setattr(model, name, getattr(model, name)[[2, 0]])
    model.weights_ /= model.weights_.sum()
    rows = expected.sum(axis=1) > 1e-6
    expected = expected[rows] / expected[rows].sum(axis=1, keepdims=True)
    assert_close([model.predict_proba(IRIS[rows])], [expected])


def test_arrow_tables_must_keep_their_columns():
    table = pyarrow.table(dict(zip("ab", (blobs() * (1, 100)).T)))
    model = GaussianMixture(2).fit(table)
    assert list(model.feature_names_in_) == ["a", "b"]
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(table.select(["b", "a"]))


@pytest.mark.parametrize(
    "name, value",
    [("means_", np.nan), ("means_", np.inf), ("weights_", np.nan), ("weights_", -1)],
)
def test_a_bad_number_written_into_a_model_is_an_error(name, value):
    model = GaussianMixture(2).fit(blobs())
    getattr(model, name)[0] = value
    for method in model.score, model.predict, model.impute:
        with pytest.raises(ValueError, match="means_ and weights_ must be finite"):
            method(blobs())


@pytest.mark.parametrize("model", [Perceptron(), MixtureClassifier()], ids=repr)
def test_scikit_learn_knows_a_classifier(model):
    assert is_classifier(model)


def test_set_fit_request_routes_metadata_and_survives_a_clone():
    weights, labels = (
        1.0 + 9 * (SPECIES == 0),
        np.where(np.arange(150) % 50 < 5, 2 - SPECIES, -1),
    )
    scaled = StandardScaler().fit_transform(IRIS)
    with sklearn.config_context(enable_metadata_routing=True):
        model = GaussianMixture(3, random_state=0).set_fit_request(
            sample_weight="counts", labels=True
        )
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        pipeline = sklearn.clone(make_pipeline(scaler, model)).fit(
            IRIS, counts=weights, labels=labels
        )
        with pytest.raises(TypeError, match="no metadata named 'groups'"):
            model.set_fit_request(groups=True)
    direct = GaussianMixture(3, random_state=0).fit(
        scaled, sample_weight=weights, labels=labels
    )
    assert_close([pipeline[-1].means_], [direct.means_])
