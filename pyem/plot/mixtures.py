"""Converting the many forms of a mixture to the one that the plots draw.

A user may pass a fitted estimator, a list of `reference.Gaussian`, or a student's own
(means, sigmas, priors). `drawn` turns any of them into a `Drawn`, and `drawn_run` does
the same for every iteration of a run. The rest of this package then needs to know
nothing about covariance types or where a mixture came from.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import reference
from ..display import brief
from ..rows import Array
from ..rows.arrays import as_dense, as_numbers, as_parameter
from ..rows.chunks import Rows

# `backend` computes posteriors and likelihoods for mixtures given as lists. It is the C
# kernel if that has been built, and else the plain Python with the same interface.
try:
    from .. import fast
except ImportError:
    backend: Any = reference
else:
    backend = fast


@dataclass(frozen=True)
class Drawn:
    """A mixture of k Gaussians in d dimensions, with just what the plots need of it."""

    weights: Array  # of shape (k,)
    means: Array  # of shape (k, d)
    # Takes the numbers of c columns, and returns the covariance matrices of just those
    # columns. The shape is (k, c, c), or (1, c, c) if the components share one matrix.
    matrices: Callable[[Array], Array]
    # Takes (n, d) points, and returns the Gaussians' posteriors, of shape (n, k).
    posteriors: Callable[[Array], Array]
    # Takes (n, d) points, and returns their total log-likelihood.
    log_likelihood: Callable[[Any], float]
    # The lower and upper corners of any uniform noise, with the shape (2, d). The noise
    # has whatever weight and posterior the Gaussians leave.
    box: Array | None = None

    @property
    def k(self) -> int:
        return len(self.means)

    @property
    def d(self) -> int:
        return self.means.shape[1]

    def outlines(self, columns: tuple[int, ...]) -> Array:
        """Return each component's outline in one or two columns, with shape (k, 3, 2).

        An outline is an affine map, which takes a point (x, y) of a standard shape to
        [x, y, 1] @ outline. In two columns it maps `drawing.CIRCLE` to the ellipse at 1
        sigma. In one, it maps `drawing.BELL` to the component's density times its
        weight.
        """
        picked = np.array(columns)
        maps = np.zeros((self.k, 3, 2))
        roots = np.linalg.cholesky(self.matrices(picked))
        maps[:, : len(picked), : len(picked)] = roots.mT
        maps[:, 2, : len(picked)] = self.means[:, picked]
        if len(picked) == 1:
            maps[:, 1, 1] = self.weights / (maps[:, 0, 0] * np.sqrt(2 * np.pi))
        return maps


def drawn(model: Any) -> Drawn:
    """Convert a fitted estimator, a list of Gaussians, or (means, sigmas, priors).

    In the last form the means have the shape (k, d), and the others (k,). A `Drawn` is
    returned as it is. Raises ValueError for anything else.
    """
    if isinstance(model, Drawn):
        return model
    if hasattr(model, "as_mixture"):
        return of_mixture(model.as_mixture())
    try:
        parts = zip(*model) if hasattr(model[0], "prior") else model
        means, sigmas, priors = (as_numbers(part, "it") for part in parts)
        k = len(means)
        means = as_parameter(means, "the means", (k, means.size // k))
        sigmas = as_parameter(sigmas, "the sigmas", (k,))
        priors = as_parameter(priors, "the priors", (k,))
        if sigmas.min() <= 0 or priors.min() < 0 or not priors.any():
            raise ValueError("the sigmas must be above 0, and the priors not below")
    except (TypeError, ValueError, LookupError, ZeroDivisionError) as error:
        raise ValueError(
            "a mixture to plot is a fitted model, a list of Gaussians "
            f"or (means, sigmas, priors), but this is {brief(model)}: {error}"
        ) from None
    return _of_spherical(means, sigmas, priors)


def drawn_run(run: Any) -> list[Drawn]:
    """Return the mixture at each iteration of a run, starting with the first.

    `run` is a fitted GaussianMixture, an `em.Run`, a `Collapse`, or a list of what
    `drawn` takes. Raises ValueError if it has no steps, or if they differ in shape.
    """
    if hasattr(run, "as_mixture"):
        from ..files.histories import trace_of

        return [of_mixture(entry.mixture) for entry in trace_of(run)]
    try:
        steps = getattr(run, "history", run)
        mixtures = [drawn(getattr(step, "parameters", step)) for step in steps]
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"a run is a list with a mixture for each step; {error}"
        ) from None
    if len({m.means.shape for m in mixtures}) != 1:
        raise ValueError("a run needs one or more steps, all with means of one shape")
    return mixtures


def of_mixture(m: Any) -> Drawn:
    """Convert a `gaussians.Mixture`, the type that holds an estimator's parameters."""
    from ..gaussians import passes  # It needs the kernel, which plots of lists do not.

    return Drawn(
        m.weights,
        m.means,
        lambda columns: m.structure.matrices(
            m.structure.marginal(m.covariances, columns), len(columns)
        ),
        lambda points: passes.responsibilities(m, Rows(points))[:, : m.k],
        lambda X: passes.log_likelihood(m, Rows(as_dense(X))),
        m.box,
    )


def _of_spherical(means: Array, sigmas: Array, priors: Array) -> Drawn:
    """Convert spherical Gaussians with (k, d) means, and (k,) sigmas and priors."""
    gaussians = list(
        map(reference.Gaussian, means.tolist(), sigmas.tolist(), priors.tolist())
    )

    def posteriors(points: Array) -> Array:
        # A point with a missing value gets the priors.
        result = np.tile(priors, (len(points), 1))
        complete = np.isfinite(points).all(axis=1)
        if complete.any():
            result[complete] = backend.e_step(points[complete], gaussians)
        return result

    return Drawn(
        priors,
        means,
        lambda columns: sigmas[:, None, None] ** 2 * np.eye(len(columns)),
        posteriors,
        lambda X: backend.log_likelihood(as_dense(X), gaussians),
    )
