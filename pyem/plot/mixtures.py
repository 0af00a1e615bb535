"""What the plots take for a mixture: an estimator's, or a student's own lists."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import reference
from ..display import brief
from ..rows import Array
from ..rows.arrays import as_dense, as_numbers, as_parameter
from ..rows.chunks import Rows

try:
    from .. import fast
except ImportError:  # In a bare clone, lists are drawn all the same.
    twin: Any = reference
else:
    twin = fast


@dataclass(frozen=True)
class Drawn:
    weights: Array
    means: Array
    matrices: Callable[[Array], Array]  # the covariances, of just these columns
    posteriors: Callable[[Array], Array]
    log_likelihood: Callable[[Any], float]
    box: Array | None = None  # of any noise, which has the posterior that they leave

    @property
    def k(self) -> int:
        return len(self.means)

    @property
    def d(self) -> int:
        return self.means.shape[1]

    def outlines(self, columns: tuple[int, ...]) -> Array:
        """A 3 x 2 matrix for each component, which maps a unit shape's [*point, 1].

        In two columns that is the 1-sigma ellipse, from CIRCLE. In one it is the
        weighted density, from BELL.
        """
        picked, maps = np.array(columns), np.zeros((self.k, 3, 2))
        roots = np.linalg.cholesky(self.matrices(picked))
        maps[:, : len(picked), : len(picked)] = roots.mT
        maps[:, 2, : len(picked)] = self.means[:, picked]
        if len(picked) == 1:
            maps[:, 1, 1] = self.weights / (maps[:, 0, 0] * np.sqrt(2 * np.pi))
        return maps


def drawn(model: Any) -> Drawn:
    """From a fitted estimator, a list of Gaussians, or (means, sigmas, priors)."""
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
    return _circles(means, sigmas, priors)


def drawn_run(run: Any) -> list[Drawn]:
    """From a fitted GaussianMixture, an `em.Run`, or a list of what `drawn` takes."""
    if hasattr(run, "as_mixture"):
        from ..files.histories import trace_of

        return [of_mixture(moment.mixture) for moment in trace_of(run)]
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
    return Drawn(
        m.weights,
        m.means,
        lambda columns: m.form.matrices(
            m.form.marginal(m.covariances, columns), len(columns)
        ),
        lambda points: m.each("posteriors", Rows(points))[:, : m.k],
        lambda X: m.log_likelihood(Rows(as_dense(X))),
        m.box,
    )


def _circles(means: Array, sigmas: Array, priors: Array) -> Drawn:
    gaussians = list(
        map(reference.Gaussian, means.tolist(), sigmas.tolist(), priors.tolist())
    )

    def posteriors(points: Array) -> Array:
        shares, whole = (
            np.tile(priors, (len(points), 1)),
            np.isfinite(points).all(axis=1),
        )
        if whole.any():
            shares[whole] = twin.e_step(points[whole], gaussians)
        return shares

    return Drawn(
        priors,
        means,
        lambda columns: sigmas[:, None, None] ** 2 * np.eye(len(columns)),
        posteriors,
        lambda X: twin.log_likelihood(as_dense(X), gaussians),
    )
