"""The perceptron as an estimator."""

import numpy as np
import pytest
from support import (
    blobs,
)

from pyem import (
    Perceptron,
    reference,
)
from pyem.errors import ConvergenceWarning


class TestPerceptron:
    def test_learns_nand(self):
        X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], ["on", "on", "on", "off"]
        model = Perceptron().fit(X, y)
        assert model.predict(X).tolist() == y
        assert model.mistakes_[-1] == 0 not in model.mistakes_[:-1]

    @pytest.mark.parametrize(
        "offset, scale", [(0, 1), (1e9, 1), (0, 1e-6), (0, (1e6, 1))]
    )
    def test_separates_what_is_separable_in_any_units(self, offset, scale):
        X = np.random.default_rng(0).normal(size=(200, 2))
        y = X @ (1, 2) > 0.5
        assert Perceptron().fit(X * scale + offset, y).score(X * scale + offset, y) == 1

    def test_keeps_the_references_best_epoch(self):
        X, y = blobs(gap=1.5)[::-1], np.repeat([1, -1], 100)
        order = np.random.default_rng(0).permutation(200)
        X, y = X[order], y[order]
        with pytest.warns(ConvergenceWarning, match="best epoch"):
            model = Perceptron(max_iter=30, shuffle=False).fit(X, y)
        run = reference.train_perceptron(X.tolist(), y.tolist(), 30)
        best = reference.train_perceptron(
            X.tolist(), y.tolist(), np.argmin(run.errors) + 1
        )
        assert (model.mistakes_, model.errors_) == (run.mistakes, run.errors)
        assert [*model.coef_[0], -model.intercept_[0]] == [
            *best.weights,
            best.threshold,
        ]
        assert (model.predict(X) != y).sum() == min(run.errors)

    def test_takes_one_class_against_the_rest(self):
        y = np.repeat([0, 1, 2], 50)
        X = blobs(150, gap=0) + 12 * np.array([[0, 0], [1, 0], [0, 1]])[y]
        model = Perceptron().fit(X, y)
        assert ((model.decision_function(X) > 0) == np.eye(3)[y]).all()
