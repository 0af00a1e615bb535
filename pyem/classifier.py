"""MixtureClassifier: a Gaussian mixture for each class, and a rule that compares them.

This is Part II of the course's assignment, for any labelled data. Bayes' rule picks the
class c with the largest P(c) p(x|c), where p(x|c) is that class's mixture. Or, as in the
assignment, a perceptron learns to pick from the densities of all the components.
"""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np

from .covariance import STRUCTURES, structure_named
from .display import Summary
from .errors import PendingWarning, warn
from .estimator import documents, summaries
from .estimator.documents import Document
from .estimator.labels import Classifier, classes_of, known_labels
from .estimator.parameters import checked_weights, informative
from .estimator.protocol import as_rows
from .fitting import unlabelled
from .fitting.columns import ColumnStatistics
from .fitting.fit import measure_columns, pose, solve
from .gaussians import Mixture, passes
from .mixture import GaussianMixture
from .perceptron import Perceptron
from .rows import Array, arrays, cost
from .rows.chunks import Chunk, Rows
from .selection import choose, grid_of

Members = dict[Any, tuple[Array, Rows]]  # by class: its rows' numbers, and those rows


class MixtureClassifier(Classifier):
    """Fits a GaussianMixture to each class, and classifies by their densities.

    Where a class has too few rows or tied values, its covariance is shrunk towards the
    variances within all the classes. Rows whose label is NaN or None take part too,
    unless cross-validation shows that they do harm.

    Parameters
    ----------
    n_components : int, a dict or list with one for each class, or a range
        From a range, each class takes the number with the best BIC.
    rule : "bayes" or "perceptron"
        The likeliest class, or a perceptron's choice from the densities p(x|j). These
        are divided by their sum, so that the data's units do not matter.
    covariance_type, prior, random_state, n_jobs
        As for GaussianMixture.

    Attributes
    ----------
    mixtures_, class_priors_ : one for each of `classes_`
    perceptron_ : Perceptron or None
    """

    KIND = "MixtureClassifier"
    FIELDS = "classes_", "class_priors_", "mixtures_", "perceptron_"
    REPORTS: ClassVar[dict[str, Any]] = {}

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
        """Fit to X (n, d) and its labels y (n,), and return the model."""
        arrays.one_of(self.rule, "rule", ("bayes", "perceptron"))
        names, matrix = arrays.column_names(X), arrays.as_matrix(X)
        rows = as_rows(matrix, sample_weight, self.n_jobs).without_empty()
        rows.names = names or rows.names
        rows.for_each(lambda chunk: chunk.refuse(np.isinf(chunk.X)))
        labels, known = known_labels(y, rows.n)
        weights = np.ones(rows.n) if rows.weights is None else rows.weights
        counted = np.flatnonzero(known & (weights > 0))
        labels = labels[weights[known] > 0]
        classes = classes_of(labels)
        places = np.searchsorted(classes, labels)
        ends = np.cumsum(np.bincount(places))
        groups = np.split(counted[np.argsort(places, kind="stable")], ends[:-1])
        members = {
            label: (own, rows.some(own)) for label, own in zip(classes.tolist(), groups)
        }
        columns = measure_columns(self._model(1).settings(rows.d), rows)
        if weights[~known].any():
            members = self._with_unlabelled(columns, rows, members)

        mixtures, pending = self._fit_each(columns, members)
        priors = np.array([own.total_weight for _, own in members.values()])
        perceptron = None
        if self.rule == "perceptron":
            perceptron = self._trained_perceptron(mixtures, rows.some(counted), labels)

        self.classes_, self.class_priors_ = classes, priors / priors.sum()
        self.mixtures_, self.perceptron_ = mixtures, perceptron
        self._remember_columns(rows.d, X)
        for warning in pending:
            warn(*warning)
        return self

    def predict(self, X: Any) -> Array:
        """Return each row's class, (n,)."""
        self._require_fitted()
        unit, firsts = self.perceptron_, self._firsts()

        def decide(responsibilities: Array) -> Array:
            if unit is None:
                return np.add.reduceat(responsibilities, firsts, axis=1).argmax(axis=1)
            return np.searchsorted(self.classes_, unit.predict(responsibilities))

        priors = None if unit else self.class_priors_
        return self.classes_[
            self._from_responsibilities(X, priors, decide, (), np.intp)
        ]

    @property
    def predict_proba(self) -> Callable[[Any], Array]:
        """A method that returns P(class | row), (n, classes). Only Bayes' rule has it."""
        if self.rule != "bayes":
            raise AttributeError('predict_proba needs rule="bayes"')

        def predict_proba(X: Any) -> Array:  # scikit-learn goes by the method's name.
            self._require_fitted()
            firsts = self._firsts()

            def add_up(responsibilities: Array) -> Array:
                return np.add.reduceat(responsibilities, firsts, axis=1)

            return self._from_responsibilities(
                X, self.class_priors_, add_up, (len(firsts),)
            )

        return predict_proba

    def score_samples(self, X: Any) -> Array:
        """Return each row's log-density over all classes, (n,)."""
        return passes.log_densities(self.as_mixture(), self._new_rows(X))

    def as_mixture(self) -> Mixture:
        """Return one mixture of every class's components, in the order of `classes_`."""
        self._require_fitted()
        return _joined(self.mixtures_, self.class_priors_)

    def summary(self) -> Summary:
        """Return each class's components as a small table, to print."""
        names, rows = self.column_names(), []
        for name, prior, model in zip(
            self.classes_, self.class_priors_, self.mixtures_
        ):
            header, *own = summaries.components(model.as_mixture(), names)
            rows += [[str(name), f"{prior:.1%}", *row] for row in own]
        title = f"A mixture for each of {len(self.classes_)} classes."
        rows.insert(0, ["class", "share", *header])
        return Summary(title, rows, summaries.footnote(len(names)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _firsts(self) -> Array:
        """Return the number of each class's first component in `as_mixture`."""
        return np.cumsum([0] + [len(m.weights_) for m in self.mixtures_[:-1]])

    def _new_rows(self, X: Any) -> Rows:
        return self._rows_like_fit(
            np.asarray(X) if arrays.is_dask(X) else X, self.n_jobs
        )

    def _from_responsibilities(
        self,
        X: Any,
        priors: Array | None,
        function: Callable[[Array], Array],
        shape: tuple[int, ...],
        dtype: type = np.float64,
    ) -> Array:
        """Return a `function` of each row's responsibilities, (n, *shape).

        Those are under the classes' `priors`, or with every component alike if that is
        None. They exist only a chunk at a time.
        """
        joined, rows = _informative(self.mixtures_, priors, self._new_rows(X))

        def write(chunk: Chunk, out: Array) -> None:
            responsibilities = np.empty((len(chunk.X), joined.k))
            passes.run(joined, chunk, responsibilities=responsibilities)
            out[:] = function(responsibilities)

        return rows.rowwise(
            write, joined.row_cost + cost.of_numpy(joined.k), shape, dtype
        )

    def _model(self, k: int, structure: str | None = None) -> GaussianMixture:
        """Return an unfitted mixture of k components, with this classifier's options."""
        return GaussianMixture(
            k,
            covariance_type=structure or structure_named(self.covariance_type).name,
            **self._options(),
        )

    def _options(self) -> dict[str, Any]:
        return {
            name: getattr(self, name) for name in ("prior", "random_state", "n_jobs")
        }

    def _trained_perceptron(
        self, mixtures: list[GaussianMixture], rows: Rows, labels: Array
    ) -> Perceptron:
        """Return a perceptron that is trained on the components' densities of the rows."""
        inputs = passes.responsibilities(*_informative(mixtures, None, rows))
        # Weights become repeats, but never make over ten times the rows.
        weights = np.ones(rows.n) if rows.weights is None else rows.weights
        total = np.clip(weights.sum(), rows.n, 10 * rows.n)
        repeats = np.ceil(weights * total / weights.sum()).astype(int)
        perceptron = Perceptron(max_iter=100, random_state=self.random_state)
        return perceptron.train(inputs.repeat(repeats, axis=0), labels.repeat(repeats))

    def _fit_each(
        self, columns: ColumnStatistics, members: Members
    ) -> tuple[list[GaussianMixture], list[PendingWarning]]:
        """Return a mixture fitted to each class, and the warnings that they give."""
        mixtures, pending = [], []
        parts = columns.by_class([rows for _, rows in members.values()])
        for (label, (numbers, rows)), k in zip(
            members.items(), self._sizes(list(members))
        ):
            try:
                own = next(parts)
                if isinstance(k, range):
                    grid = grid_of(k, self.covariance_type, rows.d)
                    chosen, fit = choose(own, grid, "bic", False, self._options())
                    mixtures.append(chosen.best)
                else:
                    model = self._model(k)
                    fit = solve(pose(model.settings(rows.d), own))
                    mixtures.append(model.adopt(fit))
            except ValueError as error:
                raise ValueError(f"class {label!r}: {error}") from None
            found = fit.problems(numbers, "remove them")
            pending += [(f"class {label!r}: {text}", kind) for text, kind in found]
        return mixtures, pending

    def _with_unlabelled(
        self, columns: ColumnStatistics, rows: Rows, members: Members
    ) -> Members:
        """Return the classes with each unlabelled row shared among them, if that helps."""
        sizes = self._sizes(list(members))
        if any(isinstance(k, range) for k in sizes):
            sizes = [m.n_components for m in self._fit_each(columns, members)[0]]
        sizes = [arrays.whole_number(k, "n_components", 1) for k in sizes]
        classes = np.full(rows.n, -1)
        for c, (numbers, _) in enumerate(members.values()):
            classes[numbers] = c
        # What a type makes equal, it makes equal only within a class.
        model = self._model(sum(sizes), structure_named(self.covariance_type).untied)
        fractions = unlabelled.fractions(
            model.settings(rows.d), columns, classes, sizes
        )
        shared = {}
        for label, own in zip(members, fractions.T):
            numbers = np.flatnonzero(own > 1e-9)
            shared[label] = numbers, rows.some(numbers, own[numbers])
        return shared

    def _sizes(self, classes: list[Any]) -> list[Any]:
        """Return `n_components` for each class: a number, or a range to choose from."""
        sizes = self.n_components
        if isinstance(sizes, Mapping):
            sizes = [sizes[label] for label in classes if label in sizes]
        elif isinstance(sizes, range) or np.ndim(sizes) == 0:
            sizes = [sizes] * len(classes)
        if len(sizes) != len(classes):
            raise ValueError(f"n_components needs a number for each class of {classes}")
        return list(sizes)

    def _fields(self, params: Document) -> Document:
        if isinstance(params["n_components"], Mapping | range):  # JSON has neither.
            params["n_components"] = [len(m.weights_) for m in self.mixtures_]
        return super()._fields(params)

    def _restore(self, document: Document) -> None:
        """Check the parts of a saved document against each other, and take them."""
        classes = self.classes_ = documents.classes(document["classes"])
        priors = documents.numbers(document, "class_priors")
        self.class_priors_ = checked_weights(priors, "class_priors", len(classes))
        self.mixtures_ = list(map(GaussianMixture.from_document, document["mixtures"]))
        kinds = {(m.n_features_in_, m.as_mixture().structure) for m in self.mixtures_}
        if len(self.mixtures_) != len(classes) or len(kinds) != 1:
            raise ValueError(
                "each class needs a mixture, all of one type and dimension"
            )
        self.n_features_in_, self.perceptron_ = self.mixtures_[0].n_features_in_, None
        if document["perceptron"] is not None:
            unit = self.perceptron_ = Perceptron.from_document(document["perceptron"])
            inputs = sum(len(m.weights_) for m in self.mixtures_)
            if (
                unit.n_features_in_ != inputs
                or unit.classes_.tolist() != classes.tolist()
            ):
                raise ValueError("the perceptron does not match the mixtures")

    def _check_params(self) -> None:
        if (self.rule == "perceptron") != (self.perceptron_ is not None):
            raise ValueError(
                'a perceptron goes with rule "perceptron", and only with it'
            )


def _informative(
    models: list[GaussianMixture], priors: Array | None, rows: Rows
) -> tuple[Mixture, Rows]:
    """Return `_joined` of the models, and the rows, both without constant columns."""
    redundant = getattr(models[0], "redundant_columns_", ())
    return informative(_joined(models, priors), rows, redundant)


def _joined(models: list[GaussianMixture], priors: Array | None) -> Mixture:
    """Return every class's components as one mixture, whose covariances are not tied.

    They are weighted by the classes' `priors`. If that is None, every weight is 1.
    """
    parts = [model.as_mixture() for model in models]
    weights = np.concatenate([part.weights for part in parts])
    sizes = [part.k for part in parts]
    weights = (
        np.ones(len(weights)) if priors is None else weights * priors.repeat(sizes)
    )
    repeats = np.repeat(*zip(*((p.k // len(p.scales), len(p.scales)) for p in parts)))
    covariances, scales, conditional_variances = (
        np.concatenate([getattr(part, name) for part in parts]).repeat(repeats, axis=0)
        for name in ("covariances", "scales", "conditional_variances")
    )
    means = np.concatenate([part.means for part in parts])
    structure = STRUCTURES[parts[0].structure.untied]
    return Mixture(
        structure,
        weights,
        means,
        covariances,
        scales,
        conditional_variances=conditional_variances,
    )
