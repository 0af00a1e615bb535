import json
import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, assert_close, assert_identical, blobs, cases, quietly

import pyem
from pyem import GaussianMixture, MixtureClassifier, Perceptron, datasets
from pyem.files import models as store
from pyem.files import writing as files

FIXTURES = ROOT / "tests" / "version1"


def round_trip(model):
    return store.loads(store.dumps(model).encode(), "model.json")


def answers(model, X):
    names = "predict", "predict_proba", "score_samples", "decision_function"
    return [getattr(model, name)(X) for name in names if hasattr(model, name)]


@given(
    cases(missing=(0.0, 0.2)),
    st.lists(st.text(), min_size=10, max_size=10),
    st.integers(0, 30),
)
def test_a_mixture_comes_back_bit_for_bit(case, names, steps):
    X = pd.DataFrame(case.X, columns=names[: case.X.shape[1]])
    model = case._replace(X=X).fit(steps, accelerate=True)
    copy = round_trip(model)
    assert_identical(answers(copy, X), answers(model, X))
    assert (copy.bic(X), copy.collapsed_) == (model.bic(X), model.collapsed_)
    assert store.dumps(copy) == store.dumps(model)


@given(
    st.sampled_from(
        [
            Perceptron(max_iter=5),
            MixtureClassifier(2),
            MixtureClassifier(rule="perceptron"),
        ]
    ),
    st.one_of(
        *(
            st.lists(labels, min_size=2, max_size=3, unique=True)
            for labels in (
                st.text('a=<é"1', min_size=1),
                st.integers(-9, 2**62),
                st.booleans(),
            )
        )
    ),
)
def test_a_classifier_comes_back_bit_for_bit(model, labels):
    X = blobs(60, gap=2)
    quietly(model.set_params(random_state=0).fit, X, np.resize(labels, 60))
    copy = round_trip(model)
    assert_identical(answers(copy, X), answers(model, X))
    assert copy.get_params() == model.get_params()


def test_version_1_files_still_load():
    mixture = pyem.load(FIXTURES / "mixture.json")
    assert mixture.score(datasets.faithful()) * 272 == pytest.approx(
        -1130.263960, abs=1e-6
    )
    assert list(mixture.feature_names_in_) == ["eruptions", "waiting"]
    nand = pyem.load(FIXTURES / "perceptron.json")
    assert nand.predict([[0, 0], [0, 1], [1, 0], [1, 1]]).tolist() == ["on"] * 3 + [
        "off"
    ]
    ring = pyem.load(FIXTURES / "classifier.json")
    assert ring.predict([[0, 0], [1.5, 0], [0, -1.5]]).tolist() == [-1, 1, 1]
    assert_close(ring.mixtures_[0].means_, [datasets.one_gauss().mean(axis=0)])


@pytest.mark.parametrize(
    "name, change, cause",
    [
        ("mixture", {"version": 2}, "version 2.*upgrade"),
        ("mixture", {"format": "other"}, "not a model file"),
        ("mixture", {"estimator": "os.system"}, "estimator cannot be"),
        ("mixture", {"weights": [0.5, 0.6]}, "sum to 1"),
        ("mixture", {"weights": ["0.5", "0.5"]}, "must be numbers"),
        ("mixture", {"means": [[1, 2]]}, "means should have the shape"),
        ("mixture", {"means": [[1, 2], [3, float("nan")]]}, "finite"),
        ("mixture", {"covariances": [[[1, 2], [2, 1]]] * 2}, "positive definite"),
        ("mixture", {"columns": ["one"]}, "2 names"),
        ("mixture", {"positions": {"columns": [1, 1], "of": 2}}, "2 different"),
        ("mixture", {"positions": {"columns": [1, 3], "of": 2}}, "from 1 to 2"),
        ("mixture", {"params": {"__class__": 1}}, "Invalid parameter"),
        ("mixture", {"params": {"n_components": 5}}, "params"),
        ("mixture", {"report": {"means": 1}}, "report"),
        ("perceptron", {"classes": ["a", "b", "c"]}, "coef"),
        ("perceptron", {"classes": ["a", "a"]}, "all different"),
        ("classifier", {"mixtures": []}, "each class needs a mixture"),
        ("classifier", {"classes": [5, 6]}, "does not match"),
        ("classifier", {"perceptron": None}, "rule"),
    ],
)
def test_an_inconsistent_file_names_its_fault(name, change, cause):
    document = json.loads((FIXTURES / f"{name}.json").read_text()) | change
    with pytest.raises(ValueError, match=f"m.json.*{cause}"):
        store.loads(json.dumps(document).encode(), "m.json")


@pytest.mark.parametrize("name", ["mixture", "perceptron", "classifier"])
def test_any_damage_gives_a_message_or_a_working_model(name):
    text = (FIXTURES / f"{name}.json").read_bytes()
    document = json.loads(text)
    damaged = [text[:50], b"\xff\x00", b"[" * 10**5, b"[]"]
    for key in document:
        damaged.append(json.dumps({k: v for k, v in document.items() if k != key}))
        for value in None, True, -1, 10**400, "x", [], [[]], [None], {}, [{}]:
            damaged.append(json.dumps(document | {key: value}))
    for content in damaged:
        try:
            model = store.loads(content, "m.json")
        except ValueError as error:
            assert str(error).startswith("m.json")
        else:
            assert len(model.predict([[0, 0]])) == 1


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "model.json"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), files.replacing(path) as file:
        file.write("half")
        raise KeyboardInterrupt
    with pytest.raises(ValueError, match="not fitted"):
        pyem.save(GaussianMixture(), path)
    assert (path.read_text(), os.listdir(tmp_path)) == ("old", ["model.json"])
