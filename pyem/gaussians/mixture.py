"""The parameters of a Gaussian mixture, and the mixtures that follow from them.

    p(x) = SUM_j weight_j N(x; mean_j, covariance_j)  +  noise weight x uniform(x)

The last term is optional. It is uniform in a box, and has the weight that the Gaussians
leave. Whatever needs data is in `passes`.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .. import tuning
from .._kernel.passes import Components
from .._kernel.steps import Layout
from ..covariance import STRUCTURES, Structure
from ..rows import Array, cost
from ..rows.chunks import Chunk, Rows

_UNIT_PEAK = np.array([0.5 / np.pi])  # the variance at which a density's peak is 1


class Mixture:
    """k Gaussians in d columns, which have m distinct covariances: k, or 1 if tied.

    A batch of mixtures, such as the starts of a search, is also a Mixture. Each of its
    arrays but the box then has one more leading axis, and it can be indexed and
    iterated over. Only a single mixture can make a pass over data.

    Attributes
    ----------
    weights : (k,)
    means : (k, d)
    covariances : (m,), (m, d) or (m, d, d), as the `structure` has it
    scales, conditional_variances
        What `structure.factor` gives. They are computed here unless both are passed.
    collapsed : (k,)
        Not 0 for each component that the M-step could not estimate.
    box : (2, d) or None
        The lows and the highs of the noise component, if there is one.
    decomposition : array or None
        The covariances' volumes, shapes and axes, if the structure makes some of those
        equal and they are known to be. The next M-step's search begins from it.
    """

    def __init__(
        self,
        structure: Structure,
        weights: Array,
        means: Array,
        covariances: Array,
        scales: Array | None = None,
        collapsed: Array | None = None,  # Release 0.1.0's pickles pass up to here.
        conditional_variances: Array | None = None,
        box: Array | None = None,
        decomposition: Array | None = None,
    ) -> None:
        if scales is None or conditional_variances is None:
            scales, conditional_variances = structure.factor(covariances)
            _refuse_singular(conditional_variances)
        self.structure, self.box, self.decomposition = structure, box, decomposition
        self.weights, self.means, self.covariances = weights, means, covariances
        self.scales, self.conditional_variances = scales, conditional_variances
        self.collapsed = np.zeros(weights.shape) if collapsed is None else collapsed
        self.k, self.d = means.shape[-2:]

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the arrays alone, since the kernel's pointers cannot be."""
        parameters = self.structure, self.weights, self.means, self.covariances
        derived = self.scales, self.collapsed, self.conditional_variances
        return Mixture, (*parameters, *derived, self.box)

    @classmethod
    def nearest(
        cls,
        structure: Structure,
        weights: Array,
        means: Array,
        covariances: Array,
        box: Array | None = None,
        rounds: int = tuning.ROUNDS_TO_CONVERGE,
    ) -> Mixture:
        """Return the mixture of this structure that is nearest to these parameters.

        They change only if the structure needs equal volumes, shapes or axes, which are
        sought for up to `rounds`. If `means` is a batch, so is the result.
        """
        layout = structure.layout(*means.shape[-2:])
        packed = np.zeros((*means.shape[:-2], layout.size))
        mixture = cls.unpack(structure, layout, packed, box)
        mixture.weights[:] = weights
        mixture.means[:] = means
        mixture.covariances[:] = covariances
        layout.complete(packed, rounds)
        _refuse_singular(mixture.conditional_variances)
        return mixture

    @classmethod
    def around(cls, centres: Array) -> Mixture:
        """Return equal spheres about centres (k, d), so that passes can do k-means.

        A row's likeliest component is then its nearest centre, and its ln p(x|j) P(j)
        is -pi times its squared distance from centre j.
        """
        return cls(
            STRUCTURES["tied-spherical"],
            np.ones(len(centres)),
            np.ascontiguousarray(centres, np.float64),
            _UNIT_PEAK,
            scales=_UNIT_PEAK,
            conditional_variances=_UNIT_PEAK[:, None],
        )

    # What follows from the parameters

    @property
    def noise_weight(self) -> float:
        return 0.0 if self.box is None else max(0.0, 1 - sum(self.weights.tolist()))

    @property
    def collapsed_components(self) -> list[int]:
        return self.collapsed.nonzero()[0].tolist()

    @property
    def keeps_equalities(self) -> bool:
        """Whether any volumes, shapes or axes that should be equal are known to be."""
        if not self.layout.decomposition_size:
            return True
        # A decomposition begins with a volume, so one that is not known begins with 0.
        return self.decomposition is not None and bool(self.decomposition[..., 0].all())

    @cached_property
    def precisions(self) -> Array:
        """The inverse covariances, in the covariances' shape."""
        return self.structure.inverse(self.covariances)

    @property
    def row_cost(self) -> float:
        """The nanoseconds of the E-step and the M-step's sums, for one row."""
        return cost.of_row(self.structure, self.k, self.d)

    def is_valid(self) -> bool:
        """Return whether the weights and means are usable, as a user may edit them."""
        weights = self.weights.tolist()
        total = sum(weights) + np.add.reduce(self.means, None)
        return math.isfinite(total) and min(weights) >= 0

    def pooled_variances(self) -> Array:
        """Return the variances within components, averaged by weight, (..., d).

        A sphere's are (..., 1).
        """
        shares = self.structure.pool(self.weights, -1)
        shares = shares / shares.sum(axis=-1, keepdims=True)
        return (shares[..., None] * self.structure.diagonal(self.covariances)).sum(-2)

    def rounding_error(self) -> float:
        """Return how far float64 can leave a row's log-density from its true value."""
        variances, eps = self.structure.diagonal(self.covariances), np.finfo(float).eps
        sigmas = np.sqrt(self.conditional_variances)
        from_means = np.square(np.minimum(eps * abs(self.means) / sigmas, 1e100))
        ratios = np.minimum(variances / self.conditional_variances, 1e50)
        from_factoring = eps * ratios
        if self.structure.correlated and any(self.structure.equalities):
            # Rotating the axes mixes the columns, so each gets the widest one's error.
            widest = variances.max(axis=-1, keepdims=True)
            from_factoring = eps * np.minimum(widest / self.conditional_variances, 1e50)
        from_missing_cells = eps**2 * ratios**3
        errors = from_means + from_factoring + from_missing_cells
        return 8 * float(errors.sum(axis=1).max())

    # Other mixtures

    def replace(
        self, weights: Array | None = None, means: Array | None = None
    ) -> Mixture:
        """Return a mixture with these weights or means, and a copy of any not given.

        It shares the covariances, and has no component marked as collapsed.
        """
        return Mixture(
            self.structure,
            self.weights.copy() if weights is None else weights,
            self.means.copy() if means is None else means,
            self.covariances,
            self.scales,
            None,
            self.conditional_variances,
            self.box,
            self.decomposition,
        )

    def with_box(self, box: Array | None) -> Mixture:
        """Return a copy whose noise has this box, or that has no noise."""
        new = self.replace()
        new.box = box
        return new

    def reordered(self, order: list[int]) -> Mixture:
        """Return the mixture of the components with these numbers, in this order."""
        own = [0] if self.structure.tied else order
        return Mixture(
            self.structure,
            self.weights[order],
            self.means[order],
            self.covariances[own],
            scales=self.scales[own],
            conditional_variances=self.conditional_variances[own],
            box=self.box,
        )

    def marginal(self, columns: Array) -> Mixture:
        """Return the distribution of only the columns with these numbers."""
        means = np.ascontiguousarray(self.means[:, columns])
        covariances = self.structure.marginal(self.covariances, columns)
        box = None if self.box is None else np.ascontiguousarray(self.box[:, columns])
        return Mixture(self.structure, self.weights, means, covariances, box=box)

    def conditional(
        self, given: Array, values: Array, rest: Array, weights: Array
    ) -> Mixture:
        """Return the distribution of the `rest` of the columns, given some `values`.

        `given` has those values' column numbers. The new `weights` (k,) must be the
        components' responsibilities for the values.
        """
        slopes, covariances = self.structure.regression(self.covariances, given, rest)
        means = np.ascontiguousarray(self.means[:, rest])
        if slopes is not None:
            means += (slopes @ (values - self.means[:, given])[:, :, None])[:, :, 0]
        box = None if self.box is None else np.ascontiguousarray(self.box[:, rest])
        return Mixture(self.structure, weights, means, covariances, box=box)

    def sample(
        self, n: int, rng: np.random.Generator, n_jobs: int | None
    ) -> tuple[Array, Array]:
        """Return random rows (n, d), and the component of each (n,), or -1 for noise.

        Each chunk has its own stream of random numbers, so threads change nothing.
        """
        X, labels = np.empty((n, self.d)), np.empty(n, np.int64)
        edges = np.cumsum([*self.weights, self.noise_weight])
        seed = int(rng.integers(2**63))

        def draw(chunk: Chunk) -> None:
            own = np.random.default_rng((seed, chunk.start))
            places = edges[-1] * own.random(len(chunk.X))
            drawn = np.searchsorted(edges[:-1], places, "right")
            labels[chunk.place] = np.where(drawn < self.k, drawn, -1)
            for j in np.flatnonzero(np.bincount(drawn)):
                members = np.flatnonzero(drawn == j)
                shape = len(members), self.d
                if j == self.k and self.box is not None:
                    chunk.X[members] = own.uniform(self.box[0], self.box[1], shape)
                else:
                    scale = self.scales[0 if self.structure.tied else j]
                    offsets = self.structure.from_standard(
                        own.standard_normal(shape), scale
                    )
                    chunk.X[members] = offsets + self.means[j]

        Rows(X, n_jobs=n_jobs).for_each(draw, cost.of_drawing(self.k))
        return X, labels

    # Batches

    @classmethod
    def batch(cls, mixtures: Sequence[Mixture]) -> Mixture:
        """Return one batch of these mixtures, any of which may itself be a batch."""
        first = mixtures[0]
        packed = np.vstack([mixture.packed for mixture in mixtures])
        return cls.unpack(first.structure, first.layout, packed, first.box)

    def __getitem__(self, index: int | slice | list[int] | None) -> Mixture:
        """Return one mixture of a batch, or a smaller batch. None makes a batch of 1."""
        return self.unpack(self.structure, self.layout, self.packed[index], self.box)

    def __iter__(self) -> Iterator[Mixture]:
        """Yield the mixtures of a batch. This is quicker than indexing each."""
        parts = self.layout.unpack(self.packed)
        for weights, means, covariances, scales, _, variances, axes, collapsed in zip(
            *parts
        ):
            yield Mixture(
                self.structure,
                weights,
                means,
                covariances,
                scales,
                collapsed,
                variances,
                self.box,
                axes,
            )

    # As the kernel takes it

    @property
    def layout(self) -> Layout:
        return self.structure.layout(self.k, self.d)

    @cached_property
    def components(self) -> Components:
        """The mixture as a pass reads it."""
        return Components(self.weights, self.means, self.scales, self.box)

    @cached_property
    def packed(self) -> Array:
        """All its arrays end to end, (..., size), as the M-step and the loop read it."""
        batch, decomposition = self.weights.shape[:-1], self.decomposition
        if decomposition is None:
            decomposition = np.zeros((*batch, self.layout.decomposition_size))
        parts = (
            *(self.weights, self.means, self.covariances, self.scales, self.precisions),
            *(self.conditional_variances, decomposition, self.collapsed),
        )
        return np.concatenate([part.reshape(*batch, -1) for part in parts], axis=-1)

    @classmethod
    def unpack(
        cls, structure: Structure, layout: Layout, packed: Array, box: Array | None
    ) -> Mixture:
        """Return the mixture, or the batch, whose arrays are views of `packed`."""
        parts = layout.unpack(packed)
        mixture = cls(
            structure,
            parts.weights,
            parts.means,
            parts.covariances,
            parts.scales,
            parts.collapsed,
            parts.conditional_variances,
            box,
            parts.decomposition,
        )
        mixture.packed, mixture.precisions = packed, parts.precisions
        return mixture


def _refuse_singular(conditional_variances: Array) -> None:
    if np.count_nonzero(conditional_variances) < conditional_variances.size:
        raise ValueError("a covariance matrix is too near singular to factor")
