"""Where the noise component lies, and which rows it takes."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from ..gaussians import Mixture
from ..rows import Array
from ..rows.chunks import Chunk, Rows

REACH = (
    3  # A value this many widths beyond all the others is wild, and outside the box.
)
MOST_NAMED = 1000  # rows


def bounding_box(rows: Rows, census: Array) -> Array:
    """Each column's least and greatest value, but for wild ones.

    It starts as the middle nine tenths of the census, and grows by what it can reach.
    """
    ordered = np.sort(census.T)
    counts = np.maximum((ordered == ordered).sum(axis=1), 1)
    trim = np.where(counts > 4, 1 + counts // 20, 0)
    box = ordered[np.arange(rows.d), [trim, counts - 1 - trim]]
    for where in Rows(census), rows:
        for _ in range(8):  # Each round can make it seven times as wide.
            before, box = box, reached(box, where)
            if np.array_equal(before, box):
                break
    return box


def reached(box: Array, rows: Rows) -> Array:
    """The extent of the values that are within reach of the box."""
    width = np.where(box[1] > box[0], box[1] - box[0], np.inf)
    fences = np.nan_to_num(box) + np.outer([-REACH, REACH], width)
    return rows.fold(partial(_extent, fences), combine=wider)


def _extent(fences: Array, chunk: Chunk) -> Array:
    inside = (fences[0] <= chunk.X) & (fences[1] >= chunk.X)
    if chunk.weights is not None:
        inside &= chunk.weights[:, None] > 0
    ends = (np.min, np.inf), (np.max, -np.inf)
    return np.array(
        [end(chunk.X, 0, initial=far, where=inside) for end, far in ends], float
    )


def wider(a: Array, b: Array) -> Array:
    return np.array((np.minimum(a[0], b[0]), np.maximum(a[1], b[1])))


def charge(mixture: Mixture, rows: Rows) -> float:
    """What the box's 2d sides, which the data chose, would add to BIC.

    m rows fix each to one part in m. Uncharged, noise would skim the tails of clean
    clusters in many columns.
    """
    return 4 * mixture.d * math.log(max(mixture.noise_weight * rows.observations, 1))


class Taken(NamedTuple):
    """The rows that noise takes."""

    total: int
    first: list[int]
    wild: list[int]  # the first of those outside the box
    wild_weight: float  # of them all

    def joined(self, other: "Taken") -> "Taken":
        first, wild = self.first + other.first, self.wild + other.wild
        return Taken(
            self.total + other.total,
            first[:MOST_NAMED],
            wild[:MOST_NAMED],
            self.wild_weight + other.wild_weight,
        )


def taken(mixture: Mixture, rows: Rows) -> Taken:
    if mixture.box is None:
        return Taken(0, [], [], 0)
    low, high = mixture.box

    def find(chunk: Chunk) -> Taken:
        labels = np.empty(len(chunk.X), np.int64)
        mixture.run(chunk, labels=labels)
        own = np.flatnonzero((labels < 0) & (chunk.row_weights() > 0))
        wild = own[((chunk.X[own] < low) | (chunk.X[own] > high)).any(axis=1)]
        first, outside = ((chunk.start + r[:MOST_NAMED]).tolist() for r in (own, wild))
        return Taken(len(own), first, outside, float(chunk.row_weights()[wild].sum()))

    return rows.fold(find, mixture.cost, Taken.joined)
