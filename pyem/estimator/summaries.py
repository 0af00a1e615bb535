"""A fitted mixture's components, as the rows of a small table."""

import numpy as np

from ..display import MOST_COLUMNS
from ..gaussians import Mixture


def components(m: Mixture, names: list[str]) -> list[list[str]]:
    shown = names[:MOST_COLUMNS]
    sigmas = np.broadcast_to(np.sqrt(m.form.diagonal(m.covariances)), m.means.shape)
    rows = [["component", "weight", *shown]]
    for j, weight in enumerate(m.weights):
        cells = map(_with_sigma, m.means[j, : len(shown)], sigmas[j])
        rows.append([str(j), f"{weight:.4f}", *cells])
    return rows


def footnote(d: int) -> str:
    more = f"; the first {MOST_COLUMNS} of {d} columns" * (d > MOST_COLUMNS)
    return f"(mean, with sigma in brackets{more})"


def _with_sigma(mean: float, sigma: float) -> str:
    """The mean to as many digits as its sigma makes worth reading."""
    digits = int(np.clip(np.log10(abs(mean) / sigma + 1) + 4, 4, 15))
    mean = mean if abs(mean) > 1e-9 * sigma else 0
    return f"{mean:.{digits}g} ({sigma:.3g})"
