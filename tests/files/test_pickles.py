"""Pickles, and what release 0.1.0 saved. tests/version1/make.py wrote the fixtures."""

import copy
import pickle
import pickletools

import numpy as np
import pandas as pd
import pytest
from support import ROOT, TYPES, assert_close, assert_identical, blobs, quietly

import pyem
from pyem import GaussianMixture, MixtureClassifier, Perceptron

FIXTURES = ROOT / "tests" / "version1"
ANSWERS = dict(np.load(FIXTURES / "answers.npz"))
X = pyem.datasets.faithful()
UNTIDY = np.c_[X, X.sum(axis=1), np.full(len(X), 7.0), X[:, 0] > 3]


@pytest.fixture(params=["as saved", "pickled again"])
def released(request):
    models = pickle.loads((FIXTURES / "models.pickle").read_bytes())
    return models if request.param == "as saved" else pickle.loads(pickle.dumps(models))


def assert_answers(model, name):
    asked = [key for key in ANSWERS if key.startswith(f"{name}.")]
    assert len(asked) >= 2
    for key in asked:
        answer = getattr(model, key.split(".")[1])(
            (UNTIDY if name == "untidy" else X)[:20]
        )
        if key.endswith("predict"):
            assert_identical([answer], [ANSWERS[key]])
        else:
            assert_close([answer], [ANSWERS[key]], 1e-7 if name == "untidy" else 1e-13)


@pytest.mark.parametrize("name", [*TYPES, "untidy", "bayes", "rule", "perceptron"])
def test_released_pickles_predict_as_they_did(released, name):
    assert_answers(released[name], name)


def test_a_released_file_with_redundant_columns_predicts_as_it_did():
    assert_answers(pyem.load(FIXTURES / "untidy.json"), "untidy")


def test_released_pickles_are_whole(released):
    full = released["full"]
    assert list(full.feature_names_in_) == ["eruptions", "waiting"]
    assert full.history_[-1].log_likelihood == pytest.approx(-1130.263960, abs=1e-6)
    assert full.set_params(warm_start=True).fit(X).n_iter_ == 1
    assert released["bayes"].mixtures_[0].history_
    assert released["unfitted"].get_params() == GaussianMixture(3, tol=0.5).get_params()
    assert released["assigned"].covariances_.tolist() == [1, 0.25]
    assert_close([released["drawn"].sample(3)[0]], [ANSWERS["next_draw"]])
    assert released["selection"].summary().rows[1][:2] == ["3", "tied"]


@pytest.mark.parametrize(
    "model",
    [
        GaussianMixture(2),
        Perceptron(),
        MixtureClassifier(range(1, 3), rule="perceptron"),
    ],
    ids=repr,
)
def test_a_pickle_names_no_inner_class_and_loses_nothing(model):
    days = np.repeat(np.array(["2020-01-01", "2020-01-02"], "M8[D]"), 100)
    frame = pd.DataFrame(blobs(), columns=["a", "b"])
    quietly(model.set_params(random_state=np.random.default_rng(0)).fit, frame, days)
    model.note = "mine"
    content = pickle.dumps(model)
    texts = {
        text for _, text, _ in pickletools.genops(content) if isinstance(text, str)
    }
    homes = {"pyem.mixture", "pyem.classifier", "pyem.perceptron", "pyem.fitting"}
    assert {text for text in texts if text.startswith("pyem.")} <= homes
    for other in pickle.loads(content), copy.deepcopy(model):
        assert vars(other).keys() == vars(model).keys()
        assert_identical([other.predict(frame)], [model.predict(frame)])
        assert other.random_state.random() == copy.deepcopy(model.random_state).random()


def test_a_pickle_of_a_later_format_is_refused():
    state = GaussianMixture().fit(X).__getstate__() | {"version": 99}
    with pytest.raises(ValueError, match=r"version 99.*upgrade"):
        GaussianMixture().__setstate__(state)
