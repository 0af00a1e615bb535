"""The estimators as programs use them."""

import inspect
import os
import pickle
import signal
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import sklearn
import sklearn.exceptions
import sklearn.mixture
from sklearn.datasets import load_digits, load_iris
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from support import (
    TYPES,
    assert_close,
    assert_identical,
    blobs,
    make_case,
    parameters,
    python,
    quietly,
)

from pyem import (
    GaussianMixture,
    MixtureClassifier,
    Perceptron,
    datasets,
    reference,
    select,
)
from pyem.errors import ConvergenceWarning
from pyem.fitting import search
from pyem.rows import chunks

IRIS, SPECIES = load_iris(return_X_y=True)
RING = datasets.labeled()[:, :2], datasets.labeled()[:, 2]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [
        GaussianMixture(),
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
    assert failed.keys() == {"check_fit1d"}, failed  # A 1-D array is one column here.


def test_has_everything_that_scikit_learns_has():
    X = pd.DataFrame(blobs(), columns=["a", "b"])
    ours, theirs = GaussianMixture(2).fit(X), sklearn.mixture.GaussianMixture(2).fit(X)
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


def test_imports_are_light():
    code = (
        "import sys, pyem; pyem.GaussianMixture(2).fit([0, 1, 5.5, 7]); pyem.save;"
        "heavy = {'sklearn', 'matplotlib', 'scipy', 'pandas', 'dask', 'tqdm'};"
        "print(heavy & {*sys.modules})"
    )
    assert python("-c", code).stdout == "set()\n"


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


def test_a_loop_of_single_warm_steps_converges_when_one_fit_would():
    options = {"tol": 1e-3, "accelerate": False, "n_init": 1, "random_state": 0}
    X, calls = blobs(gap=1), 1
    model = GaussianMixture(3, warm_start=True, max_iter=1, **options)
    while not quietly(model.fit, X).converged_ and calls < 1000:
        calls += 1
    assert calls == GaussianMixture(3, **options).fit(X).n_iter_


def test_weights_that_sum_to_one_do_not_erase_the_bic_penalty():
    X, model = blobs(), GaussianMixture(2).fit(blobs())
    assert model.bic(X, np.full(200, 1 / 200)) == pytest.approx(model.bic(X))


def test_history_starts_at_the_start_and_each_likelihood_is_its_parameters():
    case = make_case("tied-diag", 100, 3, 2)
    model = case.fit(6, accelerate=True)
    assert_identical(model.history_[0][:3], case[3:])
    assert_identical(model.history_[-1][:3], parameters(model))
    for *parts, log_likelihood, _ in model.history_:
        logs = GaussianMixture.from_parameters(*parts, case.name).score_samples(case.X)
        assert log_likelihood == pytest.approx(logs @ case.row_weights, rel=1e-12)


def test_history_is_bounded(monkeypatch):
    monkeypatch.setattr(search, "HISTORY_BYTES", 10_000)
    history = make_case("diag", 50, 2, 2).fit(101).history_
    kept = [i for i, step in enumerate(history) if step.means is not None]
    assert kept == [*range(0, 101, 16), 101]
    assert np.isfinite([step.log_likelihood for step in history]).all()


def test_warm_start_goes_on_from_the_last_fit():
    case = make_case("full", 100, 3, 2)
    model = case.fit(2, warm_start=True).fit(case.X, sample_weight=case.row_weights)
    assert_identical(parameters(model), parameters(case.fit(4)))


def test_running_out_of_iterations_is_not_convergence():
    with pytest.warns(sklearn.exceptions.ConvergenceWarning, match="in 3 iterations"):
        model = GaussianMixture(7, max_iter=3, random_state=0).fit(datasets.annulus())
    assert (model.converged_, model.n_iter_) == (False, 3)


@pytest.mark.parametrize("k", [3, 6])
def test_spare_components_do_not_keep_a_fit_from_converging(k):
    x = np.random.default_rng(0).normal(size=5000)
    assert GaussianMixture(k, random_state=0).fit(x).converged_


def test_verbose_shows_a_bar(capsys):
    GaussianMixture(2, verbose=1).fit(blobs())
    out, err = capsys.readouterr()
    assert out == ""
    assert "steps" in err


@pytest.mark.parametrize("name", ["diag", "tied", "full"])
def test_threads_change_no_bit(name):
    X = blobs(150_001, 6, 4, gap=1.5)

    def fit(n_jobs):
        model = GaussianMixture(4, covariance_type=name, random_state=1, n_jobs=n_jobs)
        return *parameters(model.fit(X)), model.score(X), model.predict_proba(X)

    with ThreadPoolExecutor(3) as pool:
        for result in pool.map(fit, [2, 5, -1]):
            assert_identical(result, fit(1))


def test_default_threads_respect_affinity_and_omp(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(6), raising=False)
    for value, expected in ("", 6), ("2", 2), ("4,2", 4), ("64", 6), ("many", 6):
        monkeypatch.setenv("OMP_NUM_THREADS", value)
        assert chunks.thread_count(None) == expected


def test_ctrl_c_stops_an_endless_fit_and_its_threads():
    X, before = blobs(500_000), threading.active_count()
    model = GaussianMixture(2, n_jobs=2).fit(X)
    expected = parameters(model)
    timer = threading.Timer(0.3, signal.raise_signal, [signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        model.set_params(tol=0, max_iter=10**9).fit(X)
    timer.join()
    assert_identical(parameters(model), expected)
    assert threading.active_count() <= before + 1  # One may be ending its last chunk.


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int32])
def test_no_copy_of_the_input_and_no_n_by_k_array(dtype):
    X = (64 * blobs(2_000_000, 4, 8)).astype(dtype)
    tracemalloc.start()
    model = GaussianMixture(8, random_state=0, n_jobs=2).fit(X)
    model.score(X)
    working = tracemalloc.get_traced_memory()[1]
    labels = model.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert working < 8e6
    assert peak < labels.nbytes + 8e6


@pytest.mark.parametrize(
    "params, cause",
    [
        ({"n_components": 0}, "n_components"),
        ({"n_components": 2.5}, "n_components"),
        ({"n_components": 10**9}, "limit"),
        ({"covariance_type": "round"}, "covariance_type must be one of"),
        ({"tol": -1}, "tol"),
        ({"reg_covar": np.nan}, "reg_covar"),
        ({"max_iter": -1}, "max_iter"),
        ({"n_init": 0}, "n_init"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"init_params": "best"}, "init_params"),
        ({"prior": "flat"}, "prior"),
        ({"random_state": "x"}, "random_state"),
        ({"fixed": ["sigmas"]}, "fixed must be one of"),
        ({"fixed": "means"}, "needs means_init"),
        ({"weights_init": [0.5, 0.6]}, "sum to 1"),
        ({"means_init": [[0, 0]]}, r"shape \(2, 2\)"),
        ({"covariances_init": [[[1, 2], [2, 1]]] * 2}, "positive definite"),
        ({"precisions_init": [[[1, 0.5], [0, 1]]] * 2}, "symmetric"),
        ({"warm_start": True, "n_components": 3}, "warm_start"),
        ({"X": [[1, 2], [np.inf, 0], [3, 1]]}, "row 1, column 0: inf"),
        ({"X": np.empty((0, 2))}, "empty"),
        ({"X": np.zeros((4, 2, 2))}, "shape"),
        ({"X": [["a", "b"]]}, "numbers"),
        ({"X": pd.DataFrame({"a": [1], "t": [pd.Timestamp(0)]})}, "column 't'"),
        ({"X": blobs() * 1e200}, "out of range"),
        ({"X": blobs() * 1e-200}, "out of range"),
        ({"X": np.zeros((3, 100_000))}, "limit"),
        ({"sample_weight": [1, 2]}, "sample_weight needs the shape"),
        ({"sample_weight": np.arange(200) - 1}, "sample_weight, row 0"),
    ],
)
def test_a_bad_fit_names_its_cause_and_changes_nothing(params, cause):
    model, params = GaussianMixture(2).fit(blobs()), dict(params)
    before = *parameters(model), model.predict_proba(blobs()), model.log_likelihood_
    X, weights = params.pop("X", blobs()), params.pop("sample_weight", None)
    with pytest.raises(ValueError, match=cause):
        model.set_params(**params).fit(X, sample_weight=weights)
    model.n_jobs = None
    after = *parameters(model), model.predict_proba(blobs()), model.log_likelihood_
    assert_identical(after, before)


def test_an_infinite_cell_is_found_anywhere_in_large_data():
    X = pd.DataFrame(blobs(300_000), columns=["a", "b"])
    X.loc[234_567, "b"] = -np.inf
    with pytest.raises(ValueError, match="row 234567, column 'b': -inf"):
        GaussianMixture(2).fit(X)


def test_select_finds_the_model_that_made_the_data():
    selection = select(blobs(600, k=3), range(1, 6), random_state=0)
    assert selection.table[0][:2] == (3, "tied-spherical")
    assert selection.table[0].bic == pytest.approx(selection.best.bic(blobs(600, k=3)))
    assert {row.covariance_type for row in selection.table} == set(TYPES)


def test_select_finds_the_best_bic_on_old_faithful():
    # Of the best likelihoods known, three tied components have the lowest BIC.
    best = select(datasets.faithful(), range(1, 5), random_state=0).table[0]
    assert best[:2] == (3, "tied")
    assert best.bic == pytest.approx(2 * 1126.31593 + 11 * np.log(272), abs=1e-3)
    by_aic = select(
        datasets.faithful(), range(1, 4), "full", criterion="aic", random_state=0
    )
    assert by_aic.table[0].aic == min(row.aic for row in by_aic.table)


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
