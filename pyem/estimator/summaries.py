"""A fitted mixture's components, as the rows of a small table."""

import numpy as np

from ..display import MOST_COLUMNS, to_its_sigma
from ..gaussians import Mixture
from ..rows import Array


def components(m: Mixture, names: list[str]) -> list[list[str]]:
    shown = names[:MOST_COLUMNS]
    sigmas = np.broadcast_to(np.sqrt(m.form.diagonal(m.covariances)), m.means.shape)
    rows = [["component", "weight", *shown]]
    for j, weight in enumerate(m.weights):
        cells = map(_with_sigma, m.means[j, : len(shown)], sigmas[j])
        rows.append([str(j), f"{weight:.4f}", *cells])
    if m.box is not None:
        spans = (f"{low:.4g} to {high:.4g}" for low, high in m.box.T[: len(shown)])
        rows.append(["noise", f"{m.noise_weight:.4f}", *spans])
    return rows


def errors(weights: Array, means: Array, names: list[str]) -> list[list[str]]:
    shown = names[:MOST_COLUMNS]
    rows = np.c_[weights, means[:, : len(shown)]]
    return [
        ["component", "weight", *shown],
        *([str(j), *(f"{x:.3g}" for x in row)] for j, row in enumerate(rows)),
    ]


def footnote(d: int) -> str:
    more = f"; the first {MOST_COLUMNS} of {d} columns" * (d > MOST_COLUMNS)
    return f"(mean, with sigma in brackets{more})"


def _with_sigma(mean: float, sigma: float) -> str:
    return f"{to_its_sigma(mean, sigma)} ({sigma:.3g})"
