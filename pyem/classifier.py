"""Part II of the handout for any labelled data: a mixture for each class."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np

from ._kernel import Array
from .covariance import FORMS
from .errors import Concerns, warn
from .estimator.protocol import Classifier, as_rows, classes_of
from .gaussians import Mixture
from .mixture import GaussianMixture
from .perceptron import Perceptron
from .rows import arrays
from .rows.chunks import Chunk, Rows
from .selection import choose

RIDGE = 0.01  # of the variance within classes


class MixtureClassifier(Classifier):
    """Fits a GaussianMixture to each class, and classifies by their densities.

    If a class has no width in some direction, its density there would be arbitrary.
    Then every class is refitted with 1% of each column's variance added.

    Parameters
    ----------
    n_components : int, a dict or list with one for each class, or a range
        From a range, each class takes the number with the best BIC.
    rule : "bayes" or "perceptron"
        The likeliest class, or a perceptron's verdict on the densities p(x|j). These
        are divided by their sum, so that the data's units do not matter.
    covariance_type, prior, random_state, n_jobs
        As for GaussianMixture.

    Attributes
    ----------
    mixtures_, class_priors_ : one for each of `classes_`
    perceptron_ : Perceptron or None
    """

    def __init__(
        self,
        n_components: Any = 1,
        *,
        covariance_type: str = "full",
        rule: str = "bayes",
        prior: str | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.rule = rule
        self.prior = prior
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        arrays.one_of(self.rule, "rule", ("bayes", "perceptron"))
        names, matrix = arrays.column_names(X), arrays.as_matrix(X)
        rows = as_rows(matrix, sample_weight, self.n_jobs)
        rows.names = names or rows.names
        rows.each(lambda chunk: chunk.refuse(np.isinf(chunk.X)))
        classes, labels = classes_of(y, rows.n)
        weights = np.ones(rows.n) if rows.weights is None else rows.weights
        if not weights.all():
            classes, _ = classes_of(labels[weights > 0], int(np.count_nonzero(weights)))
        members = {label: labels == label for label in classes.tolist()}

        mixtures, concerns = self._fit_each(rows, members, 0.0)
        if any(m.collapsed_ or m.redundant_columns_ for m in mixtures):
            mixtures, concerns = self._fit_each(rows, members, _ridge(mixtures))
        priors = np.array([weights[member].sum() for member in members.values()])
        perceptron = None
        if self.rule == "perceptron":
            perceptron = Perceptron(max_iter=100, random_state=self.random_state)
            shares = _joined(mixtures, None).each("posteriors", rows)
            # The perceptron takes weights as repeats, in up to 10 times the rows.
            scale = np.clip(weights.sum(), rows.n, 10 * rows.n) / weights.sum()
            repeats = np.ceil(weights * scale).astype(int)
            perceptron._fit(shares.repeat(repeats, axis=0), labels.repeat(repeats))

        self.classes_, self.class_priors_ = classes, priors / priors.sum()
        self.mixtures_, self.perceptron_ = mixtures, perceptron
        self._remember_columns(rows.d, names)
        for concern in concerns:
            warn(*concern)
        return self

    def predict(self, X: Any) -> Array:
        self._require_fitted()
        if self.perceptron_ is None:
            return self.classes_[self._class_probabilities(X).argmax(axis=1)]
        shares = _joined(self.mixtures_, None).each("posteriors", self._new_rows(X))
        return self.perceptron_.predict(shares)

    @property
    def predict_proba(self) -> Callable[[Any], Array]:
        """P(class | row). Only Bayes' rule has it."""
        if self.rule != "bayes":
            raise AttributeError('predict_proba needs rule="bayes"')

        def predict_proba(X: Any) -> Array:  # scikit-learn goes by the method's name.
            return self._class_probabilities(X)

        return predict_proba

    def score_samples(self, X: Any) -> Array:
        """Each row's log-density, over all classes."""
        return self._joined().each("log_density", self._new_rows(X))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _joined(self) -> Mixture:
        self._require_fitted()
        return _joined(self.mixtures_, self.class_priors_)

    def _new_rows(self, X: Any) -> Rows:
        return self._rows_like_fit(
            np.asarray(X) if arrays.is_dask(X) else X, self.n_jobs
        )

    def _class_probabilities(self, X: Any) -> Array:
        joined = self._joined()
        firsts = np.cumsum([0] + [len(m.weights_) for m in self.mixtures_[:-1]])

        def add_up(chunk: Chunk, out: Array) -> None:
            posteriors = np.empty((len(chunk.X), joined.k))
            joined.run(chunk, posteriors=posteriors)
            np.add.reduceat(posteriors, firsts, axis=1, out=out)

        return self._new_rows(X).rowwise(add_up, joined.cost, (len(firsts),))

    def _fit_each(
        self, rows: Rows, members: dict[Any, Array], ridge: Any
    ) -> tuple[list[GaussianMixture], Concerns]:
        mixtures, concerns = [], []
        options = {"reg_covar": ridge, "prior": self.prior, "n_jobs": self.n_jobs}
        options["random_state"] = self.random_state
        for (label, member), k in zip(members.items(), self._sizes(list(members))):
            weights = None if rows.weights is None else rows.weights[member]
            own = Rows(rows.X[member], weights, rows.names, self.n_jobs)
            try:
                if isinstance(k, range):
                    chosen, found = choose(own, k, self.covariance_type, "bic", options)
                    mixture = chosen.best
                else:
                    mixture = GaussianMixture(
                        k, covariance_type=self.covariance_type, **options
                    )
                    found = mixture._fit(own).concerns
            except ValueError as error:
                raise ValueError(f"class {label!r}: {error}") from None
            concerns += [(f"class {label!r}: {text}", kind) for text, kind in found]
            mixtures.append(mixture)
        return mixtures, concerns

    def _sizes(self, classes: list[Any]) -> list[Any]:
        sizes = self.n_components
        if isinstance(sizes, Mapping):
            sizes = [sizes[label] for label in classes if label in sizes]
        elif isinstance(sizes, range) or np.ndim(sizes) == 0:
            sizes = [sizes] * len(classes)
        if len(sizes) != len(classes):
            raise ValueError(f"n_components needs a number for each class of {classes}")
        return list(sizes)


def _joined(models: list[GaussianMixture], priors: Array | None) -> Mixture:
    """Every class's components in one mixture: by their priors, or all alike."""
    parts = [model._mixture for model in models]
    form = FORMS[parts[0].form.untied]
    weights = np.concatenate([part.weights for part in parts])
    sizes = [part.k for part in parts]
    weights = (
        np.ones(len(weights)) if priors is None else weights * priors.repeat(sizes)
    )
    covariances, scales = (
        np.concatenate(
            [np.broadcast_to(getattr(p, name), form.shape(p.k, p.d)) for p in parts]
        )
        for name in ("covariances", "scales")
    )
    means = np.concatenate([part.means for part in parts])
    return Mixture(form, weights, means, covariances, scales)


def _ridge(models: list[GaussianMixture]) -> Array:
    """A share of each column's variance within the classes, or else between them."""
    joined = _joined(models, None)
    within = joined.form.diagonal(joined.covariances).mean(axis=0)
    total = within + joined.means.var(axis=0)
    return RIDGE * np.maximum(within, RIDGE * total)
