"""A few labels, and many rows with none."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.datasets import load_iris
from support import assert_close, assert_never_falls, blobs, parameters, quietly

from pyem import GaussianMixture, MixtureClassifier
from pyem.covariance import STRUCTURES

IRIS, SPECIES = load_iris(return_X_y=True)
FEW = np.where(np.arange(150) % 50 < 5, SPECIES, -1)


@pytest.mark.usefixtures("instruction_set")
class TestSteps:
    @given(
        st.sampled_from(list(STRUCTURES)),
        st.integers(1, 5),
        st.floats(0.05, 1),
        st.integers(0, 2**32),
    )
    def test_the_likelihood_is_the_labelled_one_and_never_falls(
        self, name, d, share, seed
    ):
        X, rng = blobs(150, d, 3, gap=1.5, seed=seed), np.random.default_rng(seed)
        labels = np.where(rng.random(150) < share, rng.integers(3, size=150), -1)
        model = GaussianMixture(
            3, covariance_type=name, means_init=X[::50], tol=0, max_iter=5
        )
        m = quietly(model.fit, X, labels=labels).as_mixture()
        covariances = np.broadcast_to(m.structure.matrices(m.covariances, d), (3, d, d))
        logs = np.log(m.weights) + np.transpose(
            [multivariate_normal(*part).logpdf(X) for part in zip(m.means, covariances)]
        )
        expected = np.where(
            labels < 0, logsumexp(logs, 1), logs[range(150), labels]
        ).sum()
        assert model.log_likelihood_ == pytest.approx(expected, 1e-10)
        assert_never_falls([step.log_likelihood for step in model.history_])


def test_with_every_label_it_is_each_class_alone():
    model = GaussianMixture(3).fit(IRIS, labels=2 - SPECIES)
    groups = IRIS.reshape(3, 50, 4)[::-1]
    expected = (
        np.full(3, 1 / 3),
        groups.mean(axis=1),
        np.array([np.cov(g.T, ddof=0) for g in groups]),
    )
    assert_close(parameters(model), expected)


@pytest.mark.parametrize(
    "name, value", [("VVV", -188.4827), ("EEE", -256.3628), ("VEV", -197.4098)]
)
def test_iris_is_as_likely_as_in_mclust(name, value):
    """The values are MclustSSC's. Its one start ends lower in the first and last."""
    model = GaussianMixture(3, covariance_type=name, random_state=0).fit(
        IRIS, labels=FEW
    )
    assert model.log_likelihood_ > value - 1e-3
    assert name != "EEE" or model.log_likelihood_ < value + 1e-3


@pytest.mark.parametrize("wrap", [np.asarray, da.from_array], ids=["array", "dask"])
def test_one_label_each_numbers_a_large_table_and_the_rest_is_found(wrap):
    X, labels = blobs(40_000, 3, 4, gap=5), np.full(40_000, -1)
    labels[[5, 25_000]] = 3, 0
    found = GaussianMixture(4, random_state=0).fit(wrap(X), labels=labels).predict(X)
    shares = [np.bincount(part, minlength=4) / 10_000 for part in np.split(found, 4)]
    assert shares[0][3] > 0.99 and shares[2][0] > 0.99
    assert np.max(shares, axis=0).min() > 0.99


def test_a_labelled_row_is_never_noise():
    X = np.r_[blobs(200), [[5, 5]], [[30, -30]]]
    labels = np.r_[np.full(200, -1), 1, -1]
    model = GaussianMixture(2, noise=True, random_state=0).fit(X, labels=labels)
    assert model.weights_[1] * 202 > 100.5 and model.predict(X[-1:]) == -1


def test_the_classifier_reaches_the_same_fit_and_keeps_minus_one():
    y = np.where(FEW < 0, np.nan, FEW - 1)
    classifier = MixtureClassifier(random_state=0).fit(IRIS, y)
    joint = GaussianMixture(3, random_state=0).fit(IRIS, labels=FEW)
    assert classifier.classes_.tolist() == [-1, 0, 1]
    m = classifier.as_mixture()
    assert_close([m.weights, m.means, m.covariances], parameters(joint), 1e-4)
    assert classifier.score(IRIS, y) == 1


@pytest.mark.parametrize(
    "options", [{}, {"rule": "perceptron"}, {"covariance_type": "tied"}], ids=str
)
def test_unlabelled_rows_shape_classes_of_several_components(options):
    X, truth = blobs(2000, 2, 4, gap=5), np.repeat([0, 1, 0, 1], 500)
    y = np.where(np.arange(2000) % 500 < 2, truth, None)
    classifier = MixtureClassifier(2, random_state=0, **options).fit(X, y)
    assert classifier.score(X, truth) > 0.99
    np.testing.assert_allclose(classifier.as_mixture().weights, 0.25, atol=0.01)


@pytest.mark.parametrize("columns", [2, 4])
def test_the_command_takes_empty_cells(cli, columns):
    table = pd.DataFrame(IRIS[:, -columns:], columns=list("abcd")[:columns])
    table["kind"] = np.array(["setosa", "versicolor", "virginica", ""])[FEW]
    table.to_csv("iris.csv", index=False)
    status, out, _ = cli(
        "fit", "iris.csv", "--label", "kind", "--plot", "p.png", "--out", "m.json"
    )
    assert status == 0 and "150 rows" in out and "of the 15 with labels" in out


@pytest.mark.parametrize(
    "labels, message",
    [
        (SPECIES + 1, "row 100: 3 is not a component"),
        (FEW[1:], "shape"),
        (["a"] * 150, "numbers"),
    ],
)
def test_bad_labels_are_named(labels, message):
    with pytest.raises(ValueError, match=message):
        GaussianMixture(3).fit(IRIS, labels=labels)
