"""A mixture for each class."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_digits, load_iris
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB
from support import (
    assert_close,
    blobs,
    quietly,
)

from pyem import (
    MixtureClassifier,
    Perceptron,
    datasets,
)
from pyem.errors import FitWarning

IRIS, SPECIES = load_iris(return_X_y=True)
RING = datasets.labeled()[:, :2], datasets.labeled()[:, 2]


class TestMixtureClassifier:
    def test_one_component_is_quadratic_discriminant_analysis(self):
        rows = slice(20, None)  # Classes of unequal size, so that the priors matter.
        model = MixtureClassifier().fit(IRIS[rows], SPECIES[rows])
        oracle = QuadraticDiscriminantAnalysis().fit(IRIS[rows], SPECIES[rows])
        assert_close([model.predict_proba(IRIS)], [oracle.predict_proba(IRIS)], 1e-9)

    @pytest.mark.parametrize("rule", ["bayes", "perceptron"])
    @pytest.mark.parametrize("units", [1, 1e6])
    def test_comes_near_the_rings_bayes_error(self, rule, units):
        X, y = RING
        model = MixtureClassifier(
            {1: 7, -1: 1}, covariance_type="spherical", rule=rule, random_state=0
        )
        fresh = datasets.labeled(seed=1)
        score = model.fit(X * units, y).score(fresh[:, :2] * units, fresh[:, 2])
        assert score > 1 - 2 * 0.022

    def test_a_range_chooses_for_each_class(self):
        model = MixtureClassifier(range(1, 5), random_state=0)
        model.fit(blobs(400, k=4), np.arange(400) >= 100)
        assert [m.n_components for m in model.mixtures_] == [1, 3]

    def test_columns_that_are_constant_in_a_class_do_no_harm(self):
        X, y = load_digits(return_X_y=True)
        assert MixtureClassifier().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9

    def test_an_error_names_the_class(self):
        with pytest.raises(ValueError, match=r"class 'b': .* 2 distinct points"):
            quietly(MixtureClassifier(3).fit, blobs(12), ["a"] * 10 + ["b"] * 2)


@pytest.mark.parametrize("name", ["full", "diag", "spherical", "tied"])
def test_a_class_of_one_outlier_harms_no_other(name):
    X, y = np.r_[blobs(600, k=3, gap=6), [[9999, 9999]]], np.arange(601) // 200
    assert MixtureClassifier(covariance_type=name).fit(X, y).score(X, y) == 1


def test_a_constant_column_changes_no_prediction():
    X, y = load_breast_cancer(return_X_y=True)
    expected = MixtureClassifier().fit(X, y).predict_proba(X)
    model = MixtureClassifier().fit(np.c_[X, np.ones(len(X))], y)
    for value in 1, 1e6:
        assert_close(
            [model.predict_proba(np.c_[X, np.full(len(X), value)])], [expected], 1e-8
        )


def test_classes_with_fewer_rows_than_columns_generalise():
    rng, y = np.random.default_rng(0), np.arange(1100) % 20
    X = rng.normal(size=(20, 40))[y] + rng.normal(size=(1100, 40))
    assert MixtureClassifier().fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.97


def test_an_outlier_is_named_by_its_place_in_the_whole_table():
    X = blobs(600, k=3)
    X[450] = 1e5
    with pytest.warns(FitWarning, match="class 2: row 450 "):
        MixtureClassifier().fit(X, np.arange(600) // 200)


@pytest.mark.parametrize("rule, classes", [("bayes", 1000), ("perceptron", 100)])
def test_predict_makes_no_array_of_rows_by_classes(rule, classes):
    X, y = blobs(5 * classes, k=classes, gap=30), np.arange(5 * classes) // 5
    model = MixtureClassifier(covariance_type="spherical", rule=rule, n_jobs=2).fit(
        X, y
    )
    many = np.resize(X, (100_000, 2))
    tracemalloc.start()
    labels = model.predict(many)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(many) * classes / 4
    assert (labels == np.resize(y, len(many))).mean() > 0.99


@pytest.mark.parametrize("missing", [np.nan, None, pd.NA, ""])
@pytest.mark.parametrize("kind", [list, pd.Series])
def test_a_missing_label_is_no_class(missing, kind):
    y = kind(["a", "a", "b", missing, "b", "nan"])
    assert MixtureClassifier().fit(blobs(6), y).classes_.tolist() == ["a", "b", "nan"]
    with pytest.raises(ValueError, match=r"missing label.* in row 3"):
        Perceptron().fit(blobs(6), y)


@pytest.mark.parametrize("seed", range(4))
def test_sparse_flags_do_as_well_as_naive_bayes(seed):
    rng, y = np.random.default_rng(seed), np.arange(6000) % 2
    X = rng.random((6000, 200)) < rng.uniform(0.002, 0.05, (2, 200))[y]
    ours, theirs = (
        model.fit(X[:2000], y[:2000]).score(X[2000:], y[2000:])
        for model in (MixtureClassifier(covariance_type="diag"), GaussianNB())
    )
    assert ours > theirs - 0.01


def test_unlabelled_rows_are_ignored_where_their_clusters_are_not_the_classes():
    rng = np.random.default_rng(0)
    classes, clusters = np.arange(1000) % 2, rng.integers(2, size=1000)
    X = rng.normal(size=(1000, 2)) + np.c_[4 * classes, 30 * clusters]
    y = np.where(np.arange(1000) < 30, classes, np.nan)
    model = MixtureClassifier(random_state=0).fit(X, y)
    alone = MixtureClassifier(random_state=0).fit(X[:30], y[:30])
    assert model.score(X, classes) >= alone.score(X, classes) > 0.9
