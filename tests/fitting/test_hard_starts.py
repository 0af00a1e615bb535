"""Inputs on which most ways of starting EM end at a poor optimum.

Each needs one of the default fit's ways of choosing starts, which its docstring names.
"""

import numpy as np
from scipy.stats import special_ortho_group
from support import quietly, same_clusters

from pyem import GaussianMixture

SEEDS = range(8)


def reaches_the_optimum_near_the_truth(X, groups, seed):
    """Whether a default fit is as likely as EM started from the true groups."""
    members = [X[groups == j] for j in np.unique(groups)]
    from_truth = GaussianMixture(
        len(members),
        weights_init=[len(rows) / len(X) for rows in members],
        means_init=[rows.mean(axis=0) for rows in members],
        covariances_init=[np.cov(rows.T) for rows in members],
    ).fit(X)
    default = quietly(GaussianMixture(len(members), random_state=seed).fit, X)
    return default.log_likelihood_ > from_truth.log_likelihood_ - 0.5


def test_one_informative_column_among_fifteen_is_found():
    """It needs starts on the raw columns. Standardising hides the wide column."""
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        groups = rng.integers(4, size=1000)
        X = rng.normal(size=(1000, 15))
        X[:, 0] += 8 * groups
        labels = quietly(GaussianMixture(4, random_state=seed).fit_predict, X)
        assert same_clusters(labels, groups), seed


def test_each_of_twenty_five_clusters_gets_a_component():
    """It needs surplus centres that are then merged. Just 25 would miss a cluster."""
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        groups = rng.integers(25, size=5000)
        X = rng.normal(0, 5, (25, 6))[groups] + rng.normal(size=(5000, 6))
        assert reaches_the_optimum_near_the_truth(X, groups, seed), seed


def test_parallel_tilted_sheets_are_told_apart():
    """It needs varied starts. k-means cuts across the sheets, where they are wide."""
    reached = 0
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        groups = np.arange(900) % 3
        X = rng.normal(size=(900, 6)) * [1, 10, 10, 10, 10, 10]
        X[:, 0] += 7 * groups
        X = X @ special_ortho_group.rvs(6, random_state=seed)
        reached += reaches_the_optimum_near_the_truth(X, groups, seed)
    assert reached >= 7


def test_thirty_tight_rows_inside_a_wide_cloud_get_a_component():
    """It needs a start on the densest spot. Without one, most seeds miss them."""
    reached = 0
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        X = np.r_[rng.normal(size=(1500, 2)), rng.normal(0.5, 0.02, (30, 2))]
        reached += reaches_the_optimum_near_the_truth(X, np.arange(1530) >= 1500, seed)
    assert reached >= 7


def test_groups_hidden_by_large_common_factors_are_found():
    """It needs starts on whitened columns. In any others, the factors set every distance.

    Measurements of animals are like this, since all of them grow with size.
    """
    reached = 0
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        groups = np.arange(2000) % 4
        X = rng.normal(size=(2000, 10)) + 8 * np.eye(10)[groups]
        X += 30 * rng.normal(size=(2000, 3)) @ rng.normal(size=(3, 10))
        reached += reaches_the_optimum_near_the_truth(X, groups, seed)
    assert reached >= 7
