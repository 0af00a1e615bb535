"""What commit 4f61874 saved still opens, answers as it did, and can go on learning."""

import pickle

import numpy as np
import pytest
from support import ROOT, assert_close, assert_identical

import pyem

FIXTURES = ROOT / "tests" / "saved_by_4f61874"
ANSWERS = dict(np.load(FIXTURES / "answers.npz"))
NAMES = sorted(path.stem for path in FIXTURES.glob("*.json"))
X = pyem.datasets.faithful()


@pytest.fixture(params=["JSON", "pickle"])
def models(request):
    if request.param == "pickle":
        return pickle.loads((FIXTURES / "models.pickle").read_bytes())
    return {name: pyem.load(FIXTURES / f"{name}.json") for name in NAMES}


@pytest.mark.parametrize("name", NAMES)
def test_a_model_predicts_as_it_did(models, name):
    asked = [key for key in ANSWERS if key.startswith(f"{name}.")]
    assert len(asked) >= 2
    for key in asked:
        answer = getattr(models[name], key.split(".")[1])(X[:20])
        if key.endswith("predict"):
            assert answer.tolist() == ANSWERS[key].tolist()
        else:
            assert_close([answer], [ANSWERS[key]], 1e-13)


def test_streams_go_on_where_they_stopped(models):
    mixture = models["stream"].partial_fit(X[200:])
    assert mixture.n_samples_seen_ == len(X)
    assert_close([mixture.means_], [ANSWERS["stream_means"]], 1e-13)
    labels = np.where(X[200:, 0] > 3, "long", "short")
    perceptron = models["perceptron_stream"].partial_fit(X[200:], labels)
    assert_close([perceptron.coef_], [ANSWERS["perceptron_weights"]], 1e-13)


def test_models_keep_what_predictions_do_not_show(models):
    assert list(models["table"].feature_names_in_) == ["eruptions", "waiting"]
    assert models["table"].column_positions_ == ([0, 1], 2)
    assert models["table"].log_likelihood_ == pytest.approx(-1130.263960, abs=1e-6)
    variational = models["variational"]
    assert_identical([variational.mean_precision_], [ANSWERS["mean_precision"]])
    assert_close([variational.covariance_prior_], [np.cov(X.T)])


def test_pickled_results_are_whole():
    results = pickle.loads((FIXTURES / "results.pickle").read_bytes())
    assert_identical([np.asarray(results["table"])], [X])
    selection, test = results["selection"], results["ratio_test"]
    background = np.random.default_rng(0).uniform((0, 20), (7, 120), (60, 2))
    assert selection.summary().rows == ANSWERS["selection_table"].tolist()
    assert (selection.best.predict(background) == ANSWERS["selection_labels"]).all()
    errors = results["bootstrap"].standard_errors.means
    assert_close([errors], [ANSWERS["bootstrap_errors"]], 1e-13)
    assert [test.statistic, test.p_value] == ANSWERS["ratio_test"].tolist()
