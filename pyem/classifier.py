"""Part II of the handout for any labelled data: a mixture for each class."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from .covariance import FORMS, form_named
from .display import Summary
from .errors import Concern, warn
from .estimator import documents, summaries
from .estimator.documents import Document
from .estimator.labels import Classifier, classes_of, known_labels
from .estimator.parameters import checked_weights, informative
from .estimator.protocol import as_rows
from .fitting import fitter
from .fitting.known import ranges
from .fitting.survey import Survey
from .gaussians import Mixture
from .mixture import GaussianMixture
from .perceptron import Perceptron
from .rows import Array, arrays
from .rows.chunks import Chunk, Rows
from .selection import choose, grid_of

Members = dict[Any, tuple[Array, Rows]]  # each class's rows, after their numbers


class MixtureClassifier(Classifier):
    """Fits a GaussianMixture to each class, and classifies by their densities.

    Where a class has too few rows or tied values, its covariance is shrunk towards the
    variances within all the classes. Rows whose label is NaN or None take part too.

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
        arrays.one_of(self.rule, "rule", ("bayes", "perceptron"))
        names, matrix = arrays.column_names(X), arrays.as_matrix(X)
        rows = as_rows(matrix, sample_weight, self.n_jobs)
        rows.names = names or rows.names
        rows.each(lambda chunk: chunk.refuse(np.isinf(chunk.X)))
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
        survey = self._model(1).plan(rows.d).survey(rows)
        if weights[~known].any():
            members = self._with_unlabelled(survey, rows, members)

        mixtures, concerns = self._fit_each(survey, members)
        priors = np.array([own.total_weight for _, own in members.values()])
        perceptron = None
        if self.rule == "perceptron":
            perceptron = Perceptron(max_iter=100, random_state=self.random_state)
            joined, shown = _informative(mixtures, None, rows)
            shares = joined.each("posteriors", shown)[counted]
            # It takes weights as repeats, in up to 10 times the rows.
            weights, n = weights[counted], len(counted)
            repeats = np.ceil(
                weights * np.clip(weights.sum(), n, 10 * n) / weights.sum()
            ).astype(int)
            perceptron.train(shares.repeat(repeats, axis=0), labels.repeat(repeats))

        self.classes_, self.class_priors_ = classes, priors / priors.sum()
        self.mixtures_, self.perceptron_ = mixtures, perceptron
        self._remember_columns(rows.d, X)
        for concern in concerns:
            warn(*concern)
        return self

    def predict(self, X: Any) -> Array:
        self._require_fitted()
        unit, firsts = self.perceptron_, self._firsts()

        def decide(posteriors: Array) -> Array:
            if unit is None:
                return np.add.reduceat(posteriors, firsts, axis=1).argmax(axis=1)
            return np.searchsorted(self.classes_, unit.predict(posteriors))

        priors = None if unit else self.class_priors_
        return self.classes_[self._from_posteriors(X, priors, decide, (), np.intp)]

    @property
    def predict_proba(self) -> Callable[[Any], Array]:
        """P(class | row). Only Bayes' rule has it."""
        if self.rule != "bayes":
            raise AttributeError('predict_proba needs rule="bayes"')

        def predict_proba(X: Any) -> Array:  # scikit-learn goes by the method's name.
            self._require_fitted()
            firsts = self._firsts()

            def add_up(posteriors: Array) -> Array:
                return np.add.reduceat(posteriors, firsts, axis=1)

            return self._from_posteriors(X, self.class_priors_, add_up, (len(firsts),))

        return predict_proba

    def score_samples(self, X: Any) -> Array:
        """Each row's log-density, over all classes."""
        return self.as_mixture().each("log_density", self._new_rows(X))

    def as_mixture(self) -> Mixture:
        """Every class's components, in the order of `classes_`."""
        self._require_fitted()
        return _joined(self.mixtures_, self.class_priors_)

    def summary(self) -> Summary:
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
        return np.cumsum([0] + [len(m.weights_) for m in self.mixtures_[:-1]])

    def _new_rows(self, X: Any) -> Rows:
        return self._rows_like_fit(
            np.asarray(X) if arrays.is_dask(X) else X, self.n_jobs
        )

    def _from_posteriors(
        self,
        X: Any,
        priors: Array | None,
        function: Callable[[Array], Array],
        shape: tuple[int, ...],
        dtype: type = np.float64,
    ) -> Array:
        """A function of each row's posteriors, which exist a chunk at a time."""
        joined, rows = _informative(self.mixtures_, priors, self._new_rows(X))

        def write(chunk: Chunk, out: Array) -> None:
            posteriors = np.empty((len(chunk.X), joined.k))
            joined.run(chunk, posteriors=posteriors)
            out[:] = function(posteriors)

        return rows.rowwise(write, joined.cost + 2 * joined.k, shape, dtype)

    def _model(self, k: int, form: str | None = None) -> GaussianMixture:
        return GaussianMixture(
            k,
            covariance_type=form or form_named(self.covariance_type).name,
            **self._options(),
        )

    def _options(self) -> dict[str, Any]:
        return {
            name: getattr(self, name) for name in ("prior", "random_state", "n_jobs")
        }

    def _fit_each(
        self, survey: Survey, members: Members
    ) -> tuple[list[GaussianMixture], list[Concern]]:
        mixtures, concerns = [], []
        parts = survey.by_group([rows for _, rows in members.values()])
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
                    fit = fitter.fit(model.plan(rows.d), own)
                    mixtures.append(model.adopt(fit))
            except ValueError as error:
                raise ValueError(f"class {label!r}: {error}") from None
            found = fit.problems(numbers, "remove them")
            concerns += [(f"class {label!r}: {text}", kind) for text, kind in found]
        return mixtures, concerns

    def _with_unlabelled(self, survey: Survey, rows: Rows, members: Members) -> Members:
        """Each class gets its share of those rows, by one fit of all the components."""
        sizes = self._sizes(list(members))
        if any(isinstance(k, range) for k in sizes):
            sizes = [m.n_components for m in self._fit_each(survey, members)[0]]
        sizes = [arrays.whole_number(k, "n_components", 1) for k in sizes]
        groups = np.full(rows.n, -1)
        for c, (numbers, _) in enumerate(members.values()):
            groups[numbers] = c
        # What a type makes equal, it makes equal only within a class.
        model = self._model(sum(sizes), form_named(self.covariance_type).untied)
        plan = replace(model.plan(rows.d), allowed=ranges(groups, sizes))
        posteriors = fitter.fit(plan, survey).run.parameters.each(
            "posteriors", survey.rows
        )
        shares = np.add.reduceat(posteriors, np.cumsum([0, *sizes[:-1]]), axis=1)
        shares = np.where(
            groups[:, None] < 0, shares, groups[:, None] == np.arange(len(sizes))
        )
        if rows.weights is not None:
            shares[rows.weights == 0] = 0
        shared = {}
        for label, own in zip(members, shares.T):
            numbers = np.flatnonzero(own > 1e-9)
            shared[label] = numbers, rows.some(numbers, own[numbers])
        return shared

    def _sizes(self, classes: list[Any]) -> list[Any]:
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
        classes = self.classes_ = documents.classes(document["classes"])
        priors = documents.numbers(document, "class_priors")
        self.class_priors_ = checked_weights(priors, "class_priors", len(classes))
        self.mixtures_ = list(map(GaussianMixture.from_document, document["mixtures"]))
        kinds = {(m.n_features_in_, m.as_mixture().form) for m in self.mixtures_}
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
    redundant = getattr(models[0], "redundant_columns_", ())
    return informative(_joined(models, priors), rows, redundant)


def _joined(models: list[GaussianMixture], priors: Array | None) -> Mixture:
    """Every class's components in one mixture: by their priors, or all alike."""
    parts = [model.as_mixture() for model in models]
    weights = np.concatenate([part.weights for part in parts])
    sizes = [part.k for part in parts]
    weights = (
        np.ones(len(weights)) if priors is None else weights * priors.repeat(sizes)
    )
    repeats = np.repeat(*zip(*((p.k // len(p.scales), len(p.scales)) for p in parts)))
    covariances, scales, residuals = (
        np.concatenate([getattr(part, name) for part in parts]).repeat(repeats, axis=0)
        for name in ("covariances", "scales", "residuals")
    )
    means = np.concatenate([part.means for part in parts])
    form = FORMS[parts[0].form.untied]
    return Mixture(form, weights, means, covariances, scales, (), residuals)
