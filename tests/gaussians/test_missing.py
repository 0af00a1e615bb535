"""Missing values."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow
import pytest
from support import (
    TYPES,
    assert_close,
    assert_identical,
    blobs,
    make_case,
    parameters,
    quietly,
    same_clusters,
)

from pyem import GaussianMixture, datasets

FAITHFUL = datasets.faithful()
BLANKED = np.where((FAITHFUL[:, :1] > 4) & [False, True], np.nan, FAITHFUL)


def test_missing_values_reach_the_closed_form():
    # The closed form: the first column's moments from all rows, and the regression of
    # the second on it from the complete ones.
    x, (a, b) = BLANKED[:, 0], BLANKED[~np.isnan(BLANKED[:, 1])].T
    slope, intercept = np.polyfit(a, b, 1)
    mean, noise = [x.mean(), intercept + slope * x.mean()], np.var(b - slope * a)
    covariance = x.var() * np.outer([1, slope], [1, slope]) + np.diag([0, noise])
    np.testing.assert_allclose(covariance[1], [16.302003, 240.502767], atol=1e-6)
    model = GaussianMixture().fit(BLANKED)
    assert_close(parameters(model), ([1], [mean], [covariance]), 1e-6)
    assert_close(model.impute([[5, np.nan]]), [[5, intercept + 5 * slope]], 1e-6)


def test_masks_and_pandas_na_mean_missing():
    expected = parameters(GaussianMixture(2, random_state=0).fit(BLANKED))
    masked = np.ma.array(np.nan_to_num(BLANKED, nan=1e9), mask=np.isnan(BLANKED))
    for X in masked, pd.DataFrame(BLANKED).convert_dtypes():
        assert_identical(
            parameters(GaussianMixture(2, random_state=0).fit(X)), expected
        )


@pytest.mark.parametrize("name", TYPES)
def test_default_fit_finds_clusters_through_missing_cells(name):
    X = blobs(600, 5, 3)
    X[:, 1:][np.random.default_rng(0).random((600, 4)) < 0.3] = np.nan
    model = GaussianMixture(3, covariance_type=name, random_state=0).fit(X)
    assert same_clusters(model.predict(X), np.arange(600) // 200)
    assert_close(model.predict_proba(np.full((1, 5), np.nan)), [model.weights_])


def test_complete_rows_keep_their_bits_beside_incomplete_ones():
    case = make_case("full", 100, 4, 3)
    mixed = np.vstack((case.X, [np.nan, 1, 2, 3]))
    model = case.model()
    assert_identical([model.score_samples(mixed)[:-1]], [model.score_samples(case.X)])


@pytest.mark.parametrize("n", [200, 100_000])
def test_a_column_with_no_values_is_named(n):
    X = pd.DataFrame(blobs(n), columns=["a", "b"]).assign(c=np.nan)
    with pytest.raises(ValueError, match="column 'c' has no values"):
        GaussianMixture(2).fit(X)
    X.loc[100:104, "c"] = 1, 2.5, 4, 3.1, 9
    model = quietly(GaussianMixture(covariance_type="diag", max_iter=3).fit, X)
    assert 1 < model.means_[0, 2] < 9


def test_impute_gives_a_frame_for_a_frame():
    frame = pd.DataFrame(BLANKED, columns=["a", "b"], index=np.arange(272) * 3)
    model = GaussianMixture().fit(frame)
    expected = pd.DataFrame(model.impute(BLANKED), frame.index, frame.columns)
    pd.testing.assert_frame_equal(model.impute(frame), expected)
    pd.testing.assert_frame_equal(
        model.impute(dd.from_pandas(frame, 3)).compute(), expected
    )
    table = pyarrow.table(frame.to_dict("list"))
    assert model.impute(table).to_pydict() == expected.to_dict("list")
    series = GaussianMixture().fit(frame.b).impute(frame.b)
    pd.testing.assert_series_equal(series, frame.b.fillna(frame.b.mean()))
