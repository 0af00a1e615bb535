"""Choosing the number of components and the covariance type."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from math import inf, isnan, nan
from typing import Any, NamedTuple

from .covariance import FORMS, form_named
from .display import Summary
from .errors import warn
from .estimator.protocol import as_rows
from .fitting import fitter, tolerances
from .fitting.plan import MOST_COMPONENTS, check_size
from .fitting.result import Fit, criteria
from .fitting.sample import TooFewPoints
from .fitting.survey import Survey
from .mixture import GaussianMixture
from .rows import arrays


class Candidate(NamedTuple):
    """The figures are NaN where there were too few points to fit."""

    n_components: int
    covariance_type: str
    log_likelihood: float
    bic: float
    aic: float
    collapsed: bool  # in some component
    ties: float = 0.0  # the criterion's gain from tied values, which ranking undoes


@dataclass(frozen=True)
class Selection:
    best: GaussianMixture
    table: list[Candidate]  # the best first
    criterion: str

    @property
    def fitted(self) -> list[Candidate]:
        return [row for row in self.table if not isnan(row.bic)]

    @property
    def ties_matter(self) -> bool:
        """Whether the plain criterion would have chosen otherwise."""
        values = [getattr(row, self.criterion) for row in self.fitted]
        return values[0] > min(values)

    def summary(self) -> Summary:
        ties, name = self.ties_matter, self.criterion.upper()
        header = ["k", "covariance", "log-likelihood", "BIC", "AIC"]
        rows = [header + [f"{name} + ties"] * ties + [""]]
        for row in self.fitted:
            marks = [*row[2:5]] + [getattr(row, self.criterion) + row.ties] * ties
            cells = *map(str, row[:2]), *(f"{mark:.3f}" for mark in marks)
            rows.append([*cells, "collapsed" * row.collapsed])
        return Summary(f"Chosen by {name}, where lower is better:", rows)

    def __str__(self) -> str:
        return str(self.summary()._replace(title=""))

    def __repr__(self) -> str:
        return str(self.summary().shortened())

    def _repr_html_(self) -> str:
        return self.summary().html()


def select(
    X: Any,
    n_components: Iterable[int] | int = range(1, 10),
    covariance_types: Iterable[str] | str | None = None,
    *,
    criterion: str = "bic",
    sample_weight: Any = None,
    **params: Any,
) -> Selection:
    """Fit every combination, and choose by "bic" or "aic".

    By default all six covariance types are tried. `params` go to GaussianMixture.
    """
    arrays.one_of(criterion, "criterion", ("bic", "aic"))
    rows = as_rows(X, sample_weight, params.get("n_jobs"))
    grid = grid_of(n_components, covariance_types, rows.d)
    # All must be judged on the same columns, so the type that drops the most decides.
    k, name = max(grid, key=lambda pair: FORMS[pair[1]].correlated)
    survey = (
        GaussianMixture(k, covariance_type=name, **params).plan(rows.d).survey(rows)
    )
    selection, fit = choose(survey, grid, criterion, params, X)
    if survey.redundancy:  # Any sum column adds to the winner's own figures.
        gain = (selection.table[0].bic - selection.best.bic(X, sample_weight)) / 2
        selection.table[:] = (
            row._replace(
                log_likelihood=row.log_likelihood + gain * rows.unit,
                bic=row.bic - 2 * gain,
                aic=row.aic - 2 * gain,
            )
            for row in selection.table
        )
    for concern in *fit.notes(), *fit.problems():
        warn(*concern)
    return selection


def choose(
    survey: Survey,
    grid: list[tuple[int, str]],
    criterion: str,
    params: dict[str, Any],
    X: Any = None,
) -> tuple[Selection, Fit]:
    """The table, and the best fit."""
    rows, seed = survey.rows, params.get("random_state")
    if not isinstance(seed, int):  # Each fit needs the same seed, to be repeatable.
        seed = int(arrays.generator(seed).integers(2**31))

    def enter(
        k: int, name: str, **defaults: Any
    ) -> tuple[Candidate, GaussianMixture, Fit]:
        options: dict[str, Any] = defaults | params | {"random_state": seed}
        model = GaussianMixture(k, covariance_type=name, **options)
        plan = model.plan(survey.width)
        fit = fitter.fit(plan, survey)
        m, value = fit.run.parameters, fit.run.log_likelihood
        marks = criteria(m, m.d, plan.fixed, value, rows).values()
        ties = 2 * (value - fit.blurred_log_likelihood()) / rows.unit
        return Candidate(k, name, value, *marks, bool(m.collapsed), ties), model, fit  # type: ignore[call-arg, arg-type]

    def mark(row: Candidate) -> float:
        return inf if isnan(row.bic) else getattr(row, criterion) + row.ties

    # Rank at a loose tolerance, since a fit with too many components crawls. Then fit
    # the winner closely.
    table: list[Candidate] = []
    leader = None
    for k, name in grid:
        try:
            entry = enter(k, name, tol=tolerances.for_selecting(rows.observations))
        except TooFewPoints:
            if not table:  # Even the smallest model is too large.
                raise
            table.append(Candidate(k, name, nan, nan, nan, True))
            continue
        table.append(entry[0])
        leader = min(leader or entry, entry, key=lambda entry: mark(entry[0]))
    assert leader
    table.remove(leader[0])
    closer = enter(*leader[0][:2])
    row, model, fit = closer if closer[0].bic <= leader[0].bic + 0.01 else leader
    table = [row, *sorted(table, key=mark)]
    return Selection(model.adopt(fit, X), table, criterion), fit


def grid_of(sizes: Any, names: Any, d: int) -> list[tuple[int, str]]:
    if names is None:  # With one column, the three shapes are the same.
        names = FORMS if d > 1 else ("full", "tied")
    forms = [
        form_named(name) for name in ([names] if isinstance(names, str) else names)
    ]
    sizes = (
        islice(sizes, MOST_COMPONENTS + 1) if isinstance(sizes, Iterable) else [sizes]
    )
    grid = [
        (arrays.whole_number(k, "n_components", 1), f) for k in sizes for f in forms
    ]
    if not grid:
        raise ValueError("select needs a number of components and a covariance type")
    for k, form in grid:
        check_size(form, k, d)
    # One component has nothing to be tied to.
    return [
        (k, form.name)
        for k, form in sorted(dict.fromkeys(grid), key=lambda pair: pair[0])
        if not (k == 1 and form.tied and FORMS[form.untied] in forms)
    ]
