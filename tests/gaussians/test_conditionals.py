"""`marginal` and `condition`."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import blobs, quietly

import pyem
from pyem import GaussianMixture
from pyem.covariance import STRUCTURES

FRAME = pd.DataFrame(pyem.datasets.faithful(), columns=["eruption", "wait"])


@given(
    st.sampled_from(list(STRUCTURES)),
    st.booleans(),
    st.permutations(range(5)),
    st.integers(1, 4),
    st.integers(0, 2**32),
)
def test_the_joint_is_the_marginal_times_the_conditional(
    name, noise, columns, count, seed
):
    X = blobs(90, 5, 3, gap=2, seed=seed) @ np.random.default_rng(seed).normal(
        1, 1, (5, 5)
    )
    model = GaussianMixture(
        3,
        covariance_type=name,
        noise=noise,
        n_init=1,
        max_iter=2,
        tol=0,
        random_state=0,
    )
    quietly(model.fit, X)
    known, rest = columns[:count], sorted(columns[count:])
    # In a very thin matrix, the joint density itself has fewer digits.
    tolerance = 1e-10 + model.as_mixture().rounding_error()
    for x in X[::30]:
        marginal = model.marginal(known).score_samples([x[known]])
        conditional = model.condition(dict(zip(known, x[known]))).score_samples(
            [x[rest]]
        )
        np.testing.assert_allclose(
            marginal + conditional, model.score_samples([x]), 0, tolerance
        )


def test_names_and_the_mean_that_impute_gives():
    model = GaussianMixture(2, random_state=0).fit(FRAME)
    wait = model.condition({"eruption": 3.0})
    assert wait.feature_names_in_.tolist() == ["wait"]
    assert wait.weights_ @ wait.means_ == pytest.approx(
        model.impute([[3.0, np.nan]])[0, 1]
    )
    assert model.marginal(["wait", 0]).means_.tolist() == model.means_[:, ::-1].tolist()


@pytest.mark.parametrize(
    "values, message",
    [
        ({"height": 1}, "'height' is no column.*'wait'"),
        ({2: 1}, "0 to 1"),
        ({0: 1, "eruption": 1}, "each once"),
        ({}, "one or more"),
        ({0: np.nan}, "finite"),
        ({0: 1, 1: 2}, "leave at least one"),
        ([1], "a dict"),
    ],
)
def test_bad_values_are_named(values, message):
    with pytest.raises(ValueError, match=message):
        GaussianMixture(2).fit(FRAME).condition(values)
