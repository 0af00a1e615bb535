"""Formats a fitted mixture's components as the rows of a small table.

The estimators' `summary` methods, and the bootstrap's, put these rows into a
`display.Summary`, which prints them as text or shows them in a notebook. Each table is
a list of rows of text, with the header first. Only the first `MOST_COLUMNS` columns of
the data are shown.
"""

import numpy as np

from ..display import MOST_COLUMNS, to_its_sigma
from ..gaussians import Mixture
from ..rows import Array


def components(m: Mixture, names: list[str]) -> list[list[str]]:
    """Return a row for each component: its weight, and each column's mean and sigma.

    `names` has a name for each column of the data. A noise component comes last, with
    the range that it covers in each column.
    """
    shown = names[:MOST_COLUMNS]
    sigmas = np.broadcast_to(
        np.sqrt(m.structure.diagonal(m.covariances)), m.means.shape
    )
    rows = [["component", "weight", *shown]]
    for j, weight in enumerate(m.weights):
        cells = map(_with_sigma, m.means[j, : len(shown)], sigmas[j])
        rows.append([str(j), f"{weight:.4f}", *cells])
    if m.box is not None:
        spans = (f"{low:.4g} to {high:.4g}" for low, high in m.box.T[: len(shown)])
        rows.append(["noise", f"{m.noise_weight:.4f}", *spans])
    return rows


def errors(weights: Array, means: Array, names: list[str]) -> list[list[str]]:
    """Return a row for each component, with the standard errors of its parameters.

    `weights`, (k,), and `means`, (k, d), hold the errors, not the parameters.
    """
    shown = names[:MOST_COLUMNS]
    rows = np.c_[weights, means[:, : len(shown)]]
    return [
        ["component", "weight", *shown],
        *([str(j), *(f"{x:.3g}" for x in row)] for j, row in enumerate(rows)),
    ]


def footnote(d: int) -> str:
    """Return the line that explains a `components` table, for data of `d` columns."""
    more = f"; the first {MOST_COLUMNS} of {d} columns" if d > MOST_COLUMNS else ""
    return f"(mean, with sigma in brackets{more})"


def _with_sigma(mean: float, sigma: float) -> str:
    return f"{to_its_sigma(mean, sigma)} ({sigma:.3g})"
