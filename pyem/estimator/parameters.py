"""A mixture's fitted arrays, which programs read and also assign.

Programs written for scikit-learn set `weights_`, `means_` and `covariances_` one at a
time, and expect the model to follow. But the kernel needs one consistent `Mixture`, with
its Cholesky factors. So a model keeps that in `_built`, and keeps assignments waiting in
`_assigned`. They are checked and built into a new Mixture when the model is next used.
"""

from collections.abc import Collection
from typing import Any, ClassVar

import numpy as np

from ..covariance import structure_named
from ..gaussians import Mixture
from ..rows import Array
from ..rows.arrays import as_matrix, as_numbers, as_parameter
from ..rows.chunks import Rows
from . import documents
from .documents import Document
from .protocol import Estimator


def checked_weights(values: Any, name: str, k: int, noise: bool = False) -> Array:
    """Return k weights that sum to 1, or with `noise` to at most 1."""
    weights = as_parameter(values, name, (k,))
    if weights.min() < 0 or not (0 if noise else 1 - 1e-6) <= weights.sum() < 1 + 1e-6:
        total = "at most 1" if noise else "1"
        raise ValueError(f"{name} must not be negative, and must sum to {total}")
    return weights


def _checked_box(values: Any, d: int) -> Array | None:
    """Return a noise box (2, d) whose lows are under its highs, or None for None."""
    box = None if values is None else as_parameter(values, "noise_box", (2, d))
    if box is not None and not (box[0] < box[1]).all():
        raise ValueError("noise_box must have each column's low, and then its high")
    return box


def _checked_means(values: Array, k: int) -> Array:
    """Return means (k, d). A 1-D array is one column, or for k = 1 the one mean."""
    means = as_matrix(values[None] if values.ndim == k == 1 else values, "means")
    return as_parameter(means, "means", (k, means.shape[1]))


def informative(
    mixture: Mixture, rows: Rows, redundant: Collection[int]
) -> tuple[Mixture, Rows]:
    """Return the mixture and the rows without those `redundant` columns that are constant.

    Such a column has a tiny variance, so a new value there would drown the evidence of
    all the others. A sum of columns stays, since it can stand in for a missing cell. But
    with noise it goes too, because the noise's box knows nothing of sums.
    """
    structure, covariances = mixture.structure, mixture.covariances
    ignored = list(redundant)
    if ignored and mixture.box is None:
        ignored = structure.uncorrelated(covariances, ignored)
    if not ignored:
        return mixture, rows
    kept = np.setdiff1d(np.arange(mixture.d), ignored)
    return mixture.marginal(kept), rows.only(kept)


class _Part:
    """An attribute that reads the model's Mixture.

    Assignments wait until the model is next used, since they come one at a time and
    need only agree at the end. Till then the other attributes keep their old values.
    Of the three ways to give the covariances, the last one assigned wins.
    """

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name.removesuffix("_")

    def __get__(self, model: Parameters, owner: type | None = None) -> Array:
        if model is None:
            return self
        assigned = vars(model).get("_assigned", {})
        if self.name in assigned:
            return assigned[self.name]
        mixture = vars(model).get("_built") or model.as_mixture()
        if self.name == "noise_box":
            return mixture.box  # type: ignore[return-value]
        if self.name in ("weights", "means"):
            return getattr(mixture, self.name)
        structure, covariances = mixture.structure, mixture.covariances
        if self.name == "precisions":
            covariances = structure.inverse(covariances)
        elif self.name == "precisions_cholesky":
            covariances = structure.precisions_cholesky(covariances)
        # A change in place would not reach the Cholesky factors, so it is refused.
        view = structure.public(covariances).view()
        view.flags.writeable = False
        return view

    def __set__(self, model: Parameters, value: Any) -> None:
        assigned = dict(vars(model).get("_assigned", {}))
        assigned.pop(self.name, None)
        vars(model)["_assigned"] = assigned | {self.name: as_numbers(value, self.name)}


class Parameters(Estimator):
    """An estimator whose fitted state is a Mixture."""

    FIELDS: ClassVar[tuple[str, ...]] = ("_built",)
    n_components: int
    covariance_type: str
    noise = False

    weights_ = _Part()
    means_ = _Part()
    covariances_ = _Part()
    precisions_ = _Part()
    precisions_cholesky_ = _Part()
    noise_box_ = _Part()

    @property
    def noise_weight_(self) -> float:
        return self.as_mixture().noise_weight

    def __sklearn_is_fitted__(self) -> bool:
        names = vars(self).get("_assigned", {}).keys()
        return "_built" in vars(self) or names - {"noise_box"} > {"weights", "means"}

    def as_mixture(self) -> Mixture:
        """Return the fitted parameters, with any that have been assigned since."""
        self._require_fitted()
        if "_assigned" in vars(self):
            changed = vars(self)["_assigned"].keys() - {"weights", "noise_box"}
            self._hold(self._assemble(vars(self)["_assigned"]))
            if changed and "redundant_columns_" in vars(self):  # They may matter now.
                self.redundant_columns_: list[int] = []
        mixture = self._built
        if not mixture.is_valid():  # After a change in place
            raise ValueError(
                "means_ and weights_ must be finite, and weights_ not negative"
            )
        return mixture

    def mixture_to_continue(self, purpose: str) -> Mixture:
        """Return the fitted parameters, as a start for more fitting.

        If `set_params` has since asked for another model, the error names `purpose`.
        """
        last = self.as_mixture()
        wanted = (
            structure_named(self.covariance_type),
            self.n_components,
            not self.noise,
        )
        if (last.structure, last.k, last.box is None) != wanted:
            raise ValueError(
                f"{purpose} needs the last fit's n_components, "
                "covariance_type and noise"
            )
        return last

    def _hold(self, mixture: Mixture) -> None:
        """Make this the fitted mixture.

        It is copied, since a user may edit `means_` in place, and `history_` must stay.
        """
        self._built = mixture.replace()
        self.n_features_in_ = mixture.d
        vars(self).pop("_assigned", None)

    def _fields(self, params: Document) -> Document:
        """Return the mixture's keys in a saved document, and make `params` agree."""
        m = self.as_mixture()
        params |= {"n_components": m.k, "covariance_type": m.structure.name}
        if "noise" in params:
            params["noise"] = m.box is not None
        parts = {
            "weights": m.weights,
            "means": m.means,
            "covariances": self.covariances_,
        }
        noise = {} if m.box is None else {"noise_box": m.box}
        return {"covariance_type": m.structure.name, **parts, **noise}

    def _restore(self, document: Document) -> None:
        """Check the mixture in a saved document, and make it the fitted one."""
        names = "weights", "means", "covariances"
        weights, means, covariances = (documents.numbers(document, n) for n in names)
        structure, k = structure_named(document["covariance_type"]), weights.size
        means = _checked_means(means, k)
        covariances = structure.checked(covariances, "covariances", *means.shape)
        box = None
        if "noise_box" in document:
            box = _checked_box(documents.numbers(document, "noise_box"), means.shape[1])
        weights = as_parameter(weights, "weights", (k,))
        self._hold(Mixture(structure, weights, means, covariances, box=box))

    def _check_params(self) -> None:
        m = self._built
        checked_weights(m.weights, "weights", m.k, m.box is not None)
        claimed = self.n_components, self.covariance_type, self.noise
        if claimed != (m.k, m.structure.name, m.box is not None):
            raise ValueError("its params do not match its components")

    def _assemble(self, assigned: dict[str, Array]) -> Mixture:
        """Return the mixture of the assigned arrays, with the old one's for the rest."""
        structure = structure_named(self.covariance_type)
        k = self.weights_.size
        means = _checked_means(self.means_, k)
        d = means.shape[1]
        others = [
            name for name in assigned if name not in ("weights", "means", "noise_box")
        ]
        name = others[-1] if others else "covariances"
        values = (
            assigned[name]
            if others
            else self._built.structure.public(self._built.covariances)
        )
        if name == "precisions_cholesky":
            factors = as_parameter(values, name, structure.shape(k, d))
            values = structure.from_precisions_cholesky(factors)
        covariances = structure.checked(values, name, k, d)
        if name == "precisions":
            covariances = structure.inverse(covariances)
        old = vars(self).get("_built")
        box = _checked_box(assigned.get("noise_box", old and old.box), d)
        weights = checked_weights(self.weights_, "weights", k, box is not None)
        return Mixture(structure, weights, means, covariances, box=box)
