"""The perceptron as an estimator."""

from itertools import product

import numpy as np
import pytest
import sklearn.linear_model
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.model_selection import StratifiedKFold, cross_val_score
from support import (
    assert_close,
    blobs,
    quietly,
)

import pyem
from pyem import (
    Perceptron,
    _kernel,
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


def overlapping(n, d, seed):
    rng, y = np.random.default_rng(seed), np.arange(n) % 2
    return rng.normal(size=(n, d)) + 3 / d**0.5 * y[:, None], y


@pytest.mark.parametrize("max_iter", [None, 7])
def test_origins_and_units_change_no_net_input(max_iter):
    X, y = overlapping(500, 3, 0)
    moved = (X + (1000, -1e6, 0)) * (1, 1e-7, 1e9)
    plain, other = (
        quietly(Perceptron(max_iter=max_iter).fit, Z, y) for Z in (X, moved)
    )
    assert_close([other.decision_function(moved)], [plain.decision_function(X)], 1e-7)


@pytest.mark.parametrize("d", [1, 2, 20])
def test_overlapping_classes_are_told_apart_nearly_as_well_as_can_be(d):
    (X, y), fresh = overlapping(2000, d, 0), overlapping(20_000, d, 1)
    score = quietly(Perceptron().fit, X, y).score(*fresh)
    assert score > 0.9332 - 0.01  # Bayes' rule gets Phi(1.5).
    assert score >= sklearn.linear_model.Perceptron().fit(X, y).score(*fresh)


@pytest.mark.parametrize(
    "load, expected",
    [(load_digits, 0.95), (load_wine, 0.98), (load_breast_cancer, 0.97)],
)
@pytest.mark.filterwarnings("ignore::pyem.errors.ConvergenceWarning")
def test_real_data_gets_an_averaged_perceptrons_accuracy(load, expected):
    folds = StratifiedKFold(shuffle=True, random_state=0)
    scores = cross_val_score(Perceptron(), *load(return_X_y=True), cv=folds)
    assert round(scores.mean(), 2) >= expected


def test_every_threshold_function_of_three_bits_is_learnt():
    X = np.array(list(product((0, 1), repeat=3)))
    tables = {tuple(X @ w > t + 0.5) for *w, t in product(range(-3, 4), repeat=4)}
    assert len(tables) == 104  # Muroga's count
    for y in tables - {(False,) * 8, (True,) * 8}:
        assert Perceptron().fit(X, y).score(X, y) == 1


def test_nearly_equal_columns_are_separated_by_their_difference():
    t, s = np.random.default_rng(0).normal(size=(2, 200))
    X = np.c_[t, t + 1e-4 * s]
    assert Perceptron().fit(X, s > 0).score(X, s > 0) == 1


def test_the_average_is_over_every_step():
    X, y = overlapping(30, 2, 0)
    X, y = np.c_[X, -np.ones(30)], 2 * y - 1
    units = [np.zeros(3)]
    for x, label in [*zip(X, y)] * 4:
        guess = 1 if units[-1] @ x > 0 else -1
        units.append(units[-1] + (label - guess) * x)
    run = _kernel.train_perceptron(X[:, :2].copy(), y.astype(np.int8), 4)
    assert_close(
        [run.average], [np.mean(units[1 : 1 + 30 * len(run.mistakes)], axis=0)]
    )


@pytest.mark.parametrize("side", [0, 1])
def test_an_outlying_cell_flattens_no_column(side):
    X, y = blobs(600, 1, gap=9), np.arange(600) // 300
    X = np.c_[X, blobs(600, 1, gap=0, seed=1)]
    X[300 * side, 0] = 999_999
    assert (quietly(Perceptron().fit, X, y).predict(X) != y).sum() == 1 - side


def test_a_column_that_varies_only_by_rounding_gets_no_weight():
    ones = np.random.default_rng(0).dirichlet([1] * 5, 200).sum(axis=1)
    assert np.ptp(ones) > 0
    assert (
        Perceptron().fit(np.c_[blobs(), ones], np.arange(200) // 100).coef_[0, 2] == 0
    )


def shuffled_blobs(n=2000, k=2):
    order = np.random.default_rng(0).permutation(n)
    return blobs(n, 3, k, gap=1.2)[order], (order * k // n)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "options", [{}, {"fit_intercept": False}, {"class_weight": {0: 3, 1: 1}}], ids=str
)
def test_an_epoch_in_order_is_scikit_learns_with_twice_the_step(options):
    """The handout corrects by label - guess, which is 2."""
    X, y = shuffled_blobs(300)
    y[0], weights = 1, np.random.default_rng(0).uniform(0.1, 2, 300)
    ours = Perceptron(max_iter=1, shuffle=False, eta0=0.25, **options)
    theirs = sklearn.linear_model.Perceptron(shuffle=False, eta0=0.5, **options)
    for part in np.split(np.arange(300), 3):
        for model in ours, theirs:
            model.partial_fit(
                X[part], y[part], classes=[0, 1], sample_weight=weights[part]
            )
    np.testing.assert_allclose(ours.coef_, theirs.coef_, 1e-10)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, 1e-10)


def test_it_has_scikit_learns_parameters_but_the_penalties():
    lacking = (
        sklearn.linear_model.Perceptron().get_params().keys()
        - Perceptron().get_params()
    )
    assert lacking == {"penalty", "alpha", "l1_ratio"}


def test_weights_move_the_boundary_and_zeros_remove_rows():
    X, y = shuffled_blobs()
    plain, heavy = Perceptron().train(X, y), Perceptron().train(X, y, 1 + 9 * y)
    assert heavy.predict(X).mean() > plain.predict(X).mean() + 0.1
    by_class = Perceptron(class_weight={1: 10}).train(X, y)
    assert by_class.coef_.tolist() == heavy.coef_.tolist()
    with pytest.raises(
        ValueError, match=r"names \['1'\], but the classes are \[0, 1\]"
    ):
        Perceptron(class_weight={"1": 10}).train(X, y)
    few = (y == 0) | (np.arange(2000) < 200)
    balanced = Perceptron(class_weight="balanced").train(X[few], y[few])
    assert balanced.predict(X).mean() == pytest.approx(0.5, abs=0.07)
    masked = Perceptron().train(X, y, few * 1.0)
    assert masked.coef_.tolist() == Perceptron().train(X[few], y[few]).coef_.tolist()


@pytest.mark.parametrize("size", [1, 50])
def test_a_stream_in_any_units_does_as_well_as_a_fit_and_can_be_saved(size, tmp_path):
    X, y = shuffled_blobs()
    X = X * [1e-6, 1, 1e6] + [0, 1e6, 0]
    model = Perceptron(class_weight={0: 1, 1: 1})
    for i in range(0, 2000, size):
        pyem.save(model, tmp_path / "m.json") if i + size == 2000 else None
        model.partial_fit(X[i : i + size], y[i : i + size], classes=[0, 1])
    assert model.score(X, y) > Perceptron().train(X, y).score(X, y) - 0.01
    again = pyem.load(tmp_path / "m.json").partial_fit(X[-size:], y[-size:])
    assert again.coef_.tolist() == model.coef_.tolist()
    with pytest.raises(ValueError, match="7 is not one of"):
        model.partial_fit(X[:1], [7])


@pytest.mark.parametrize("options", [{"tol": 0.01}, {"early_stopping": True}], ids=str)
def test_it_stops_when_it_gains_no_more(options):
    X, y = shuffled_blobs()
    model = Perceptron(max_iter=1000, n_iter_no_change=3, **options).fit(X, y)
    assert 4 <= model.n_iter_ < 20 and model.score(X, y) > 0.83


def test_a_warm_start_goes_on_and_threads_change_nothing():
    X = blobs(200, gap=8)
    model = Perceptron(warm_start=True, eta0=3).fit(X, np.arange(200) < 100)
    before = model.coef_
    assert model.fit(X, np.arange(200) < 100).mistakes_ == [0]
    np.testing.assert_allclose(model.coef_, before)
    one, two = (Perceptron(n_jobs=n).train(*shuffled_blobs(30_000, 3)) for n in (1, 2))
    assert one.coef_.tolist() == two.coef_.tolist()
