"""What `pyem fit` prints."""

from typing import Any

import numpy as np

from ..classifier import MixtureClassifier
from ..files.histories import default_names
from ..files.tables import Table
from ..files.writing import printable
from ..mixture import GaussianMixture
from ..selection import Selection

MOST_COLUMNS = 8


def names_of(model: Any) -> list[str] | None:
    return list(getattr(model, "feature_names_in_", ())) or None


def aligned(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "\n".join("  ".join(map(str.rjust, row, widths)) for row in rows)


def as_json(model: Any, selection: Selection | None, table: Table) -> dict[str, Any]:
    common = {"rows": len(table), "columns": table.columns}
    if isinstance(model, MixtureClassifier):
        return common | {
            "classes": model.classes_.tolist(),
            "class_priors": model.class_priors_.tolist(),
            "accuracy": model.score(table, table.labels, table.weights),
            "log_likelihood": sum(m.log_likelihood_ for m in model.mixtures_),
            "mixtures": list(map(_fields, model.mixtures_)),
        }
    result = common | _fields(model) | {"bic": model.bic(table, table.weights)}
    if selection:
        result["selection"] = [r._asdict() for r in selection.fitted]
    return result


def as_text(model: Any, selection: Selection | None, table: Table) -> str:
    names = [printable(name) for name in table.columns or default_names(table.shape[1])]
    size = f"{len(table):,} rows and {len(names)} column(s)"
    if isinstance(model, MixtureClassifier):
        accuracy = model.score(table, table.labels, table.weights)
        parts = [f"A classifier for {size}. It gets {accuracy:.1%} of them right."]
        for name, prior, mixture in zip(
            model.classes_, model.class_priors_, model.mixtures_
        ):
            title = f"Class {printable(str(name))}, {prior:.1%} of the rows"
            parts.append(f"{title}\n{_components(mixture, names)}")
        return "\n\n".join(parts)
    outcome = "Converged in" if model.converged_ else "Not converged after"
    parts = [
        f"{model.n_components} component(s) with {model.covariance_type} covariance, "
        f"for {size}.\n{outcome} {model.n_iter_} iteration(s). Log-likelihood "
        f"{model.log_likelihood_:.3f}, BIC {model.bic(table, table.weights):.3f}.",
        _components(model, names),
    ]
    if selection:
        best = "\n".join(str(selection).splitlines()[:6])
        parts.append(f"Chosen by BIC, where lower is better. The best were:\n{best}")
    return "\n\n".join(parts)


def _fields(model: GaussianMixture) -> dict[str, Any]:
    names = [
        "log_likelihood",
        "converged",
        "n_iter",
        "collapsed",
        "weights",
        "means",
        "covariances",
    ]
    fitted = {name: np.asarray(getattr(model, f"{name}_")).tolist() for name in names}
    return {
        "n_components": model.n_components,
        "covariance_type": model.covariance_type,
    } | fitted


def _components(model: GaussianMixture, names: list[str]) -> str:
    m, shown = model.as_mixture(), names[:MOST_COLUMNS]
    sigmas = np.broadcast_to(np.sqrt(m.form.diagonal(m.covariances)), m.means.shape)
    rows = [["component", "weight", *shown]]
    for j, weight in enumerate(m.weights):
        cells = map(_with_sigma, m.means[j, : len(shown)], sigmas[j])
        rows.append([str(j), f"{weight:.4f}", *cells])
    more = f"; --json has all {len(names)} columns" if len(names) > len(shown) else ""
    return f"{aligned(rows)}\n(mean, with sigma in brackets{more})"


def _with_sigma(mean: float, sigma: float) -> str:
    """The mean to as many digits as its sigma makes worth reading."""
    digits = int(np.clip(np.log10(abs(mean) / sigma + 1) + 4, 4, 15))
    mean = mean if abs(mean) > 1e-9 * sigma else 0
    return f"{mean:.{digits}g} ({sigma:.3g})"
