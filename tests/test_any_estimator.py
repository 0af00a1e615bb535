"""Any estimator, with any options, on any untidy table whose groups are plain to see."""

import pickle
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support import assert_identical, quietly

import pyem
from pyem.bayesian import TYPES as VARIATIONAL_TYPES
from pyem.covariance import STRUCTURES

FAULTS = (
    "rounded",
    "a far group",
    "a flag",
    "a constant",
    "a sum",
    "missing cells",
    "empty rows",
    "an outlier",
    "an offset",
    "tiny units",
    "counts for weights",
    "shares for weights",
)


class Table(NamedTuple):
    X: np.ndarray
    weights: np.ndarray | None
    groups: np.ndarray  # with -1 for a row that is in none
    k: int
    outliers: int


def untidy_table(k, d, faults, seed):
    """k unit Gaussians of 60 to 150 rows, 12 or more apart in each of d columns."""
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.repeat(np.arange(k), rng.integers(60, 150, k)))
    centres = 12 * rng.permuted(np.tile(np.arange(k)[:, None], d), axis=0)
    n = len(groups)
    X = centres[groups] + rng.normal(size=(n, d))
    if "rounded" in faults:
        X = X.round()
    if "a far group" in faults:
        X[groups == 0] += 1e4
    if "a sum" in faults:
        X = np.c_[X, X.sum(axis=1)]
    if (
        "missing cells" in faults
    ):  # The first column stays, so that every row has a group.
        X[:, 1:][rng.random((n, X.shape[1] - 1)) < 0.1] = np.nan
    if "a flag" in faults:
        X = np.c_[X, rng.random(n) < 0.3]
    if "a constant" in faults:
        X = np.c_[X, np.full(n, 7.0)]
    if "an outlier" in faults:  # It comes late, after a stream's first batch.
        X[-9, 0], groups[-9] = rng.choice([-1e6, 999_999_999]), -1
    if "empty rows" in faults:
        X[5::20], groups[5::20] = np.nan, -1
    X = (X + 1e6 * ("an offset" in faults)) * (1e-9 if "tiny units" in faults else 1)
    weights = None
    if "counts for weights" in faults:
        weights = rng.integers(1, 3, n).astype(float)
    if "shares for weights" in faults:
        weights = np.full(n, 1 / n) if weights is None else weights / weights.sum()
    outliers = int("an outlier" in faults and not np.isnan(X[-9, 0]))
    return Table(X, weights, groups, k, outliers)


def mixture(draw, table, seed):
    noise = draw(st.booleans())
    return pyem.GaussianMixture(
        table.k + (0 if noise else table.outliers),
        covariance_type=draw(st.sampled_from(list(STRUCTURES))),
        noise=noise,
        prior=draw(st.sampled_from([None, "conjugate"])),
        random_state=seed,
    ).fit(table.X, sample_weight=table.weights)


def variational(draw, table, seed):
    return pyem.BayesianGaussianMixture(
        table.k + table.outliers + draw(st.integers(0, 8)),
        covariance_type=draw(st.sampled_from(VARIATIONAL_TYPES)),
        random_state=seed,
    ).fit(table.X, sample_weight=table.weights)


def stream(draw, table, seed):
    model = pyem.GaussianMixture(
        table.k,
        covariance_type=draw(st.sampled_from(list(STRUCTURES))),
        noise=draw(st.booleans()),
        random_state=seed,
    )
    n, size = len(table.X), draw(st.sampled_from([1, 7, 32]))
    for batch in np.split(np.arange(n), range(20 * table.k, n, size)):
        weights = None if table.weights is None else table.weights[batch]
        model.partial_fit(table.X[batch], sample_weight=weights)
    return model


def selection(draw, table, seed):
    return pyem.select(
        table.X,
        range(1, table.k + 3),
        draw(st.sampled_from([None, "full", "diag"])),
        criterion=draw(st.sampled_from(["bic", "icl"])),
        noise=draw(st.sampled_from(["auto", False])),
        prior=draw(st.sampled_from([None, "conjugate"])),
        sample_weight=table.weights,
        random_state=seed,
    ).best


def classifier(draw, table, seed):
    labels = np.where(table.groups >= 0, table.groups, np.nan)
    labels[draw(st.sampled_from([12 * table.k, len(labels)])) :] = np.nan
    return pyem.MixtureClassifier(
        covariance_type=draw(st.sampled_from(list(STRUCTURES))),
        prior=draw(st.sampled_from([None, "conjugate"])),
        random_state=seed,
    ).fit(table.X, labels, table.weights)


def assert_groups_are_found(table, labels, may_split):
    """Each group has a label of its own, or several if it `may_split`, with an F1 of 0.9."""
    groups, labels = table.groups[table.groups >= 0], labels[table.groups >= 0]
    if may_split:  # Each label then stands for the group that it mostly holds.
        owners = {j: np.bincount(groups[labels == j]).argmax() for j in set(labels)}
        labels = np.array([owners[j] if j >= 0 else j for j in labels])
    for group in range(table.k):
        values, counts = np.unique(labels[groups == group], return_counts=True)
        home = values[counts.argmax()]
        assert home >= 0
        assert 2 * counts.max() >= 0.9 * (counts.sum() + (labels == home).sum())


@given(
    st.sampled_from([mixture, variational, stream, selection, classifier]),
    st.integers(2, 5),
    st.integers(1, 6),
    st.sets(st.sampled_from(FAULTS), max_size=4),
    st.integers(0, 9999),
    st.data(),
)
def test_plain_groups_are_found_and_the_model_can_be_saved(
    estimator, k, d, faults, seed, data
):
    table = untidy_table(k, d, faults, seed)
    model = quietly(estimator, data.draw, table, seed)
    labels = model.predict(table.X)
    # A sum tilts each group, and a flag flattens it. Gaussians that cannot take such a
    # shape then rightly share a group, if there are some to spare.
    structure = model.as_mixture().structure
    misfit = "a sum" in faults and not structure.correlated
    misfit |= "a flag" in faults and structure.untied == "spherical"
    assert_groups_are_found(
        table, labels, misfit and estimator in (variational, selection)
    )
    with tempfile.TemporaryDirectory() as folder:
        pyem.save(model, Path(folder, "model.json"))
        loaded = pyem.load(Path(folder, "model.json"))
    for again in loaded, pickle.loads(pickle.dumps(model)):
        assert_identical([again.predict(table.X)], [labels])
