"""Choosing the number of components and the covariance type."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from . import arrays
from .chunks import Rows
from .covariance import FORMS, form_named
from .errors import Concerns, warn
from .estimator import as_rows
from .fitting import MOST_COMPONENTS, check_size
from .mixture import GaussianMixture
from .survey import TooFewPoints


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
            "every candidate collapsed. Try fewer components, a simpler covariance "
            "type, or the conjugate prior"
        )
    selection.best._remember_columns(rows.d, arrays.column_names(X))
    for concern in concerns:
        warn(*concern)
    return selection


def choose(
    rows: Rows, sizes: Any, types: Any, criterion: str, params: dict[str, Any]
) -> tuple[Selection, Concerns]:
    """The table, and the best fit's warnings. If all collapsed, the first stands in."""
    seed = params.get("random_state")
    if not isinstance(seed, int):  # Each fit needs the same seed, to be repeatable.
        seed = int(arrays.generator(seed).integers(2**31))

    def fit(
        k: int, name: str, **defaults: Any
    ) -> tuple[Candidate, GaussianMixture, Concerns]:
        options: dict[str, Any] = (
            defaults | params | {"covariance_type": name, "random_state": seed}
        )
        model = GaussianMixture(k, **options)
        try:
            concerns = model._fit(rows)
        except TooFewPoints:
            if not table:  # Even the smallest model is too large.
                raise
            return Candidate(k, name, math.nan, math.nan, math.nan, True), model, []
        total = model.log_likelihood_
        bic, aic = model._criteria(total, rows.total_weight)
        return (
            Candidate(k, name, total, bic, aic, bool(model.collapsed_)),
            model,
            concerns,
        )

    def rank(row: Candidate) -> tuple[bool, float]:
        return row.collapsed, 0 if row.collapsed else getattr(row, criterion)

    # Rank at a loose tolerance, since a fit with too many components crawls. Then fit
    # the winner closely.
    tol = min(max(0.01 / rows.total_weight, 1e-5), 1e-4)
    table: list[Candidate] = []
    for k, name in _grid(sizes, types, rows.d):
        entry = fit(k, name, tol=tol)
        table = sorted([*table, entry[0]], key=rank)
        if table[0] is entry[0]:
            leader = entry
    close = fit(*table[0][:2])
    table[0], best, concerns = min(close, leader, key=lambda entry: rank(entry[0]))
    return Selection(best, table, criterion), concerns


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
