"""GaussianMixture as programs use it."""

import numpy as np
import pandas as pd
import pytest
import sklearn
import sklearn.exceptions
import sklearn.mixture
from support import (
    assert_identical,
    blobs,
    make_case,
    parameters,
    python,
    quietly,
)

from pyem import (
    GaussianMixture,
    datasets,
    tuning,
)


def test_imports_are_light():
    code = (
        "import sys, pyem; pyem.GaussianMixture(2).fit([0, 1, 5.5, 7]); pyem.save;"
        "heavy = {'sklearn', 'matplotlib', 'scipy', 'pandas', 'dask', 'tqdm'};"
        "print(heavy & {*sys.modules})"
    )
    assert python("-c", code).stdout == "set()\n"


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
    monkeypatch.setattr(tuning, "HISTORY_BYTES", 10_000)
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
