"""A mixture for each class."""

import numpy as np
import pytest
from sklearn.datasets import load_digits, load_iris
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from support import (
    assert_close,
    blobs,
    quietly,
)

from pyem import (
    MixtureClassifier,
    datasets,
)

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
