"""GaussianMixture's fitted arrays, which programs read and also assign."""

from collections.abc import Collection
from typing import Any, ClassVar

import numpy as np

from ..covariance import form_named
from ..gaussians import Mixture
from ..rows import Array
from ..rows.arrays import as_matrix, as_numbers, as_parameter
from ..rows.chunks import Rows
from . import documents
from .documents import Document
from .protocol import Estimator


def checked_weights(values: Any, name: str, k: int, noise: bool = False) -> Array:
    weights = as_parameter(values, name, (k,))
    if weights.min() < 0 or not (0 if noise else 1 - 1e-6) < weights.sum() < 1 + 1e-6:
        raise ValueError(
            f"{name} must not be negative, and must sum to {'at most ' * noise}1"
        )
    return weights


def _checked_box(values: Any, d: int) -> Array | None:
    box = None if values is None else as_parameter(values, "noise_box", (2, d))
    if box is not None and not (box[0] < box[1]).all():
        raise ValueError("noise_box must have each column's low, and then its high")
    return box


def _checked_means(values: Array, k: int) -> Array:
    means = as_matrix(values[None] if values.ndim == k == 1 else values, "means")
    return as_parameter(means, "means", (k, means.shape[1]))


def informative(
    mixture: Mixture, rows: Rows, redundant: Collection[int]
) -> tuple[Mixture, Rows]:
    """Without the constant columns, where a new value would drown all the others.

    A sum that the covariances describe stays, since it can stand in for a missing cell.
    But not with noise, which knows nothing of sums.
    """
    form, covariances = mixture.form, mixture.covariances
    ignored = list(redundant)
    if ignored and mixture.box is None:
        ignored = form.uncorrelated(covariances, ignored)
    if not ignored:
        return mixture, rows
    kept = np.setdiff1d(np.arange(mixture.d), ignored)
    return mixture.marginal(kept), rows.only(kept)


class _Part:
    """An attribute that reads the model's Mixture.

    Assignments wait until the model is next used, since they come one at a time and
    need only agree at the end. Till then the other attributes keep their old values.
    Of the three forms of covariance, the last one assigned wins.
    """

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name.removesuffix("_")

    def __get__(self, model: "Parameters", owner: type | None = None) -> Array:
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
        form, covariances = mixture.form, mixture.covariances
        if self.name == "precisions":
            covariances = form.inverse(covariances)
        elif self.name == "precisions_cholesky":
            covariances = form.precisions_cholesky(covariances)
        # A change in place would not reach the Cholesky factors, so it is refused.
        view = form.public(covariances).view()
        view.flags.writeable = False
        return view

    def __set__(self, model: "Parameters", value: Any) -> None:
        assigned = dict(vars(model).get("_assigned", {}))
        assigned.pop(self.name, None)
        vars(model)["_assigned"] = assigned | {self.name: as_numbers(value, self.name)}


class Parameters(Estimator):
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
        """The fitted parameters, as the rest of pyem takes them."""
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

    def like_params(self, purpose: str) -> Mixture:
        """The fitted parameters, if `set_params` has not left them behind."""
        last = self.as_mixture()
        wanted = form_named(self.covariance_type), self.n_components, not self.noise
        if (last.form, last.k, last.box is None) != wanted:
            raise ValueError(
                f"{purpose} needs the last fit's n_components, "
                "covariance_type and noise"
            )
        return last

    def _hold(self, mixture: Mixture) -> None:
        # Private copies: `means_` may be changed in place, and the history must not be.
        self._built = mixture.replace()
        self.n_features_in_ = mixture.d
        vars(self).pop("_assigned", None)

    def _fields(self, params: Document) -> Document:
        m = self.as_mixture()
        params |= {"n_components": m.k, "covariance_type": m.form.name}
        if "noise" in params:
            params["noise"] = m.box is not None
        parts = {
            "weights": m.weights,
            "means": m.means,
            "covariances": self.covariances_,
        }
        noise = {} if m.box is None else {"noise_box": m.box}
        return {"covariance_type": m.form.name, **parts, **noise}

    def _restore(self, document: Document) -> None:
        names = "weights", "means", "covariances"
        weights, means, covariances = (documents.numbers(document, n) for n in names)
        form, k = form_named(document["covariance_type"]), weights.size
        means = _checked_means(means, k)
        covariances = form.checked(covariances, "covariances", *means.shape)
        box = (
            documents.numbers(document, "noise_box")
            if "noise_box" in document
            else None
        )
        weights, box = (
            as_parameter(weights, "weights", (k,)),
            _checked_box(box, means.shape[1]),
        )
        self._hold(Mixture(form, weights, means, covariances, box=box))

    def _check_params(self) -> None:
        m = self._built
        checked_weights(m.weights, "weights", m.k, m.box is not None)
        claimed = self.n_components, self.covariance_type, self.noise
        if claimed != (m.k, m.form.name, m.box is not None):
            raise ValueError("its params do not match its components")

    def _assemble(self, assigned: dict[str, Array]) -> Mixture:
        form = form_named(self.covariance_type)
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
            else self._built.form.public(self._built.covariances)
        )
        if name == "precisions_cholesky":
            factors = as_parameter(values, name, form.shape(k, d))
            values = form.from_precisions_cholesky(factors)
        covariances = form.checked(values, name, k, d)
        if name == "precisions":
            covariances = form.inverse(covariances)
        old = vars(self).get("_built")
        box = _checked_box(assigned.get("noise_box", old and old.box), d)
        weights = checked_weights(self.weights_, "weights", k, box is not None)
        return Mixture(form, weights, means, covariances, box=box)
