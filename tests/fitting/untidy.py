"""Untidy data whose groups are known. Each kind takes a generator and a size.

A group of -1 is outliers, for which there is a component to spare.
"""

import numpy as np


def triangle(rng, n=600, side=8):
    """Three unit Gaussians."""
    y = rng.permutation(n) % 3
    corners = side * np.array([[0, 0], [1, 0], [0.5, 0.87]])
    return corners[y] + rng.normal(size=(n, 2)), y


def wide(sizes, d, gap):
    def make(rng, n):
        y = np.repeat(np.arange(len(sizes)), sizes)
        return rng.normal(0, gap, (len(sizes), d))[y] + rng.normal(size=(len(y), d)), y

    return make


def zeros(rng, n):
    y = rng.choice(3, n, p=[0.45, 0.3, 0.25])
    return (np.array([0, 22, 50])[y] + 4 * (y > 0) * rng.normal(size=n))[:, None], y


def clipped(rng, n):
    y = rng.integers(4, size=max(n, 1000))
    X = rng.normal(-0.6, 1.2, (4, 36))[y] + rng.normal(size=(len(y), 36))
    return X.clip(0), y


def needle(rng, n):
    y = (np.arange(max(n, 2000)) % 19 == 0).astype(int)
    return rng.normal(np.outer(y, [0.8, -0.4]), np.where(y, 0.03, 1)[:, None]), y


def changed(make, *changes):
    def made(rng, n):
        X, y = make(rng, n)
        for change in changes:
            X, y = change(rng, X, y)
        return X, y

    return made


def with_columns(draw):
    return lambda rng, X, y: (np.c_[X, draw(rng, y)], y)


def with_rows(value, count):
    return lambda rng, X, y: (
        np.r_[X, np.full((count, X.shape[1]), value)],
        np.r_[y, [-1] * count],
    )


flags = with_columns(lambda rng, y: rng.random((len(y), 4)) < 0.25)
rare_flag = with_columns(lambda rng, y: rng.random(len(y)) < 0.01)
marker = with_columns(lambda rng, y: y == 1)
counts = with_columns(lambda rng, y: rng.poisson(0.8, (len(y), 2)))
loud_noise = with_columns(lambda rng, y: rng.normal(0, 1e6, len(y)))


def rounded(rng, X, y):
    return np.round(X / 2), y


def far(rng, X, y):
    return X + 1e7 * (y == 2)[:, None], y


KINDS = {
    "as many rows as columns": wide([18] * 4, 18, 3),
    "fewer rows than columns": wide([30] * 3, 70, 1.5),
    "a few more rows than columns": wide([45] * 3, 36, 1.1),
    "a small group": wide([250, 250, 12], 16, 3),
    "a spike of zeros": zeros,
    "clipped at zero": clipped,
    "a needle": needle,
    "an outlier": changed(triangle, with_rows(-700, 1)),
    "fill values": changed(triangle, with_rows(9999, 3)),
    "a rare flag": changed(triangle, rare_flag),
    "a flag that marks a group": changed(triangle, marker),
    "flags": changed(triangle, flags),
    "counts": changed(triangle, counts),
    "rounded": changed(triangle, rounded),
    "far apart": changed(triangle, far),
    "loud noise": changed(triangle, loud_noise),
}
MIXES = {
    "flags and counts": changed(triangle, flags, counts),
    "flags and an outlier": changed(triangle, flags, with_rows(1e9, 1)),
    "loud noise and an outlier": changed(triangle, loud_noise, with_rows(1e12, 1)),
    "flags and loud noise": changed(triangle, flags, loud_noise),
    "rounded and far apart": changed(triangle, rounded, far),
    "rounded and loud noise": changed(triangle, rounded, loud_noise),
    "zeros, rounded": changed(zeros, rounded),
    "zeros and far apart": changed(zeros, far),
    "zeros and a fill value": changed(zeros, with_rows(9999, 1)),
    "wide and rounded": changed(wide([30] * 3, 50, 2), rounded),
    "wide and an outlier": changed(wide([30] * 3, 50, 1.5), with_rows(500, 1)),
}


def recovered(y, labels):
    """Each group has its own component, with an F1 score of 0.9, and no outlier."""
    for group in range(y.max() + 1):
        members = y == group
        home = labels == np.bincount(labels[members]).argmax()
        f1 = 2 * (members & home).sum() / (members.sum() + home.sum())
        if f1 < 0.9 or (y[home] < 0).any():
            return False
    return True
