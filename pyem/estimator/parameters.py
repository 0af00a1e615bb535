"""GaussianMixture's fitted arrays, which programs read and also assign."""

from typing import Any

from .._kernel import Array
from ..covariance import form_named
from ..gaussians import Mixture
from ..rows.arrays import as_matrix, as_numbers, as_parameter
from .protocol import Estimator


def checked_weights(values: Any, name: str, k: int) -> Array:
    weights = as_parameter(values, name, (k,))
    if weights.min() < 0 or abs(weights.sum() - 1) > 1e-6:
        raise ValueError(f"{name} must not be negative, and must sum to 1")
    return weights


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
        mixture = vars(model).get("_built") or model._mixture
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
    covariance_type: str

    weights_ = _Part()
    means_ = _Part()
    covariances_ = _Part()
    precisions_ = _Part()
    precisions_cholesky_ = _Part()

    def __sklearn_is_fitted__(self) -> bool:
        names = vars(self).get("_assigned", {}).keys()
        return "_built" in vars(self) or names > {"weights", "means"}

    @property
    def _mixture(self) -> Mixture:
        self._require_fitted()
        if "_assigned" in vars(self):
            self._adopt(self._assemble(vars(self)["_assigned"]))
        return self._built

    def _adopt(self, mixture: Mixture) -> None:
        # Private copies: `means_` may be changed in place, and the history must not be.
        weights, means = mixture.weights.copy(), mixture.means.copy()
        self._built = Mixture(
            mixture.form, weights, means, mixture.covariances, mixture.scales
        )
        self.n_features_in_ = mixture.d
        vars(self).pop("_assigned", None)

    def _assemble(self, assigned: dict[str, Array]) -> Mixture:
        form = form_named(self.covariance_type)
        k = self.weights_.size
        means = self.means_
        means = as_matrix(means[None] if means.ndim == k == 1 else means, "means")
        d = means.shape[1]
        others = [name for name in assigned if name not in ("weights", "means")]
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
        weights = checked_weights(self.weights_, "weights", k)
        return Mixture(form, weights, as_parameter(means, "means", (k, d)), covariances)
