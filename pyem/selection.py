"""Choosing the number of components and the covariance type."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from math import nan
from typing import Any, NamedTuple

import numpy as np

from .covariance import FORMS, form_named
from .errors import Concerns, warn
from .estimator.protocol import as_rows
from .fitting.plan import MOST_COMPONENTS, Fit, check_size
from .fitting.survey import TooFewPoints
from .mixture import GaussianMixture
from .rows import arrays
from .rows.chunks import Rows


class Candidate(NamedTuple):
    n_components: int
    covariance_type: str
    log_likelihood: float
    bic: float
    aic: float
    collapsed: bool  # Also where there are too few points to fit, and the rest is NaN.


@dataclass(frozen=True)
class Selection:
    best: GaussianMixture
    table: list[Candidate]  # the best first, and the collapsed last
    criterion: str

    def __str__(self) -> str:
        lines = [f"   k  covariance     {'log-likelihood':>15} {'BIC':>13} {'AIC':>13}"]
        for row in self.table:
            scores = f"{row.log_likelihood:15.3f} {row.bic:13.3f} {row.aic:13.3f}"
            scores = f"{'collapsed':>15}" if row.collapsed else scores
            lines.append(f"{row.n_components:4}  {row.covariance_type:14} {scores}")
        return "\n".join(lines)


def select(
    X: Any,
    n_components: Iterable[int] | int = range(1, 10),
    covariance_types: Iterable[str] | str | None = None,
    *,
    criterion: str = "bic",
    sample_weight: Any = None,
    **params: Any,
) -> Selection:
    """Fit every combination, and choose by "bic" or "aic". A collapsed fit never wins.

    By default all six covariance types are tried. `params` go to GaussianMixture.
    """
    arrays.one_of(criterion, "criterion", ("bic", "aic"))
    rows = as_rows(X, sample_weight, params.get("n_jobs"))
    selection, concerns = choose(
        rows, n_components, covariance_types, criterion, params
    )
    if selection.table[0].collapsed:
        raise ValueError(
            f"every candidate collapsed on these {rows.n:,} row(s) of {rows.d:,} "
            "column(s). Try more rows, a simpler covariance type or the conjugate prior"
        )
    selection.best._remember_columns(rows.d, arrays.column_names(X))
    for concern in concerns:
        warn(*concern)
    return selection


class _Entry(NamedTuple):
    rank: tuple[bool, float]
    row: Candidate
    model: GaussianMixture
    concerns: Concerns


def choose(
    rows: Rows, sizes: Any, types: Any, criterion: str, params: dict[str, Any]
) -> tuple[Selection, Concerns]:
    """The table, and the best fit's warnings. If all collapsed, the first stands in."""
    seed = params.get("random_state")
    if not isinstance(seed, int):  # Each fit needs the same seed, to be repeatable.
        seed = int(arrays.generator(seed).integers(2**31))

    def enter(k: int, name: str, **defaults: Any) -> _Entry:
        options: dict[str, Any] = defaults | params | {"random_state": seed}
        model = GaussianMixture(k, covariance_type=name, **options)
        try:
            fit = model._fit(rows)
        except TooFewPoints:
            if not ranks:  # Even the smallest model is too large.
                raise
            return _Entry((True, 0), Candidate(k, name, nan, nan, nan, True), model, [])
        bic, aic = model._criteria(model.log_likelihood_, rows)
        row = Candidate(
            k, name, model.log_likelihood_, bic, aic, bool(model.collapsed_)
        )
        mark = getattr(row, criterion) + 2 * rows.observations * _unearned(fit)
        return _Entry(
            (row.collapsed, 0 if row.collapsed else mark), row, model, fit.concerns
        )

    # Rank at a loose tolerance, since a fit with too many components crawls. Then fit
    # the winner closely.
    tol = min(max(0.01 / rows.observations, 1e-5), 1e-4)
    ranks: dict[tuple[int, str], tuple[tuple[bool, float], Candidate]] = {}

    def entries() -> Iterator[_Entry]:  # One at a time, so that losers are freed.
        for k, name in _grid(sizes, types, rows.d):
            yield (entry := enter(k, name, tol=tol))
            ranks[k, name] = entry[:2]

    leader = min(entries(), key=lambda entry: entry.rank)
    best = min(enter(*leader.row[:2]), leader, key=lambda entry: entry.rank)
    del ranks[best.row[:2]]
    # A fit that would have won only by the rounding has collapsed onto it.
    others = []
    for (_, mark), row in ranks.values():
        value = getattr(row, criterion)
        by_rounding = value < mark and value < getattr(best.row, criterion)
        others.append(row._replace(collapsed=row.collapsed or by_rounding))
    others.sort(
        key=lambda row: (row.collapsed, row.collapsed or getattr(row, criterion))
    )
    return Selection(best.model, [best.row, *others], criterion), best.concerns


def _unearned(fit: Fit) -> float:
    """The log-likelihood a point that a fit owes to rounding.

    In a column rounded to a step, a Gaussian with sigma under step / sqrt(2 pi) gives
    one value a probability above 1.
    """
    m, steps = fit.mixture, fit.survey.steps.copy()
    steps[fit.redundant] = 0
    excess = steps / np.sqrt(2 * np.pi * m.form.diagonal(m.covariances))
    return float(np.sum(m.weights * np.log(np.maximum(excess, 1)).sum(axis=1)))


def _grid(sizes: Any, names: Any, d: int) -> list[tuple[int, str]]:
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
