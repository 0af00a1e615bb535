"""The report that `pyem fit` prints, as text or as JSON.

`as_text` and `as_json` take the same arguments: the fitted mixture or classifier, the
`Selection` that chose it (if any), the table that it was fitted on, and the bootstrap's
results (if any). The tables in the text come from those objects' own summaries.
"""

from typing import Any

import numpy as np

from ..classifier import MixtureClassifier
from ..display import outcome
from ..estimator.labels import known_labels
from ..files.tables import Table
from ..mixture import GaussianMixture
from ..selection import Selection
from ..uncertainty import Bootstrap


def names_of(model: Any) -> list[str] | None:
    """Return the names of the columns that a model was fitted on, or None."""
    return list(getattr(model, "feature_names_in_", ())) or None


def as_json(
    model: Any, selection: Selection | None, table: Table, bootstrap: Bootstrap | None
) -> dict[str, Any]:
    """Return the report as a dictionary of plain values, ready for json.dumps."""
    common = {"rows": len(table), "columns": table.columns}
    if isinstance(model, MixtureClassifier):
        return common | {
            "classes": model.classes_.tolist(),
            "class_priors": model.class_priors_.tolist(),
            "accuracy": model.score(table, table.labels, table.weights),
            "log_likelihood": sum(m.log_likelihood_ for m in model.mixtures_),
            "mixtures": list(map(_mixture_fields, model.mixtures_)),
        }
    result = common | _mixture_fields(model) | {"bic": model.bic(table, table.weights)}
    if selection:
        result["selection"] = [r._asdict() for r in selection.fitted]
        result |= {"n_noise": selection.n_noise, "noise_rows": selection.noise_rows}
    if bootstrap:
        result["standard_errors"] = {
            name: part.tolist()
            for name, part in bootstrap.standard_errors._asdict().items()
        }
    return result


def as_text(
    model: Any, selection: Selection | None, table: Table, bootstrap: Bootstrap | None
) -> str:
    """Return the report as a headline and a table of the model's components.

    For a mixture, any standard errors and the selection's five best models follow.
    """
    summary = model.summary()
    size = f"{len(table):,} rows and {table.shape[1]} column(s)"
    if isinstance(model, MixtureClassifier):
        accuracy = model.score(table, table.labels, table.weights)
        labelled = len(known_labels(table.labels, len(table))[0])
        which = "them" if labelled == len(table) else f"the {labelled:,} with labels"
        title = f"A classifier for {size}. It gets {accuracy:.1%} of {which} right."
        return str(summary._replace(title=title))
    and_noise = " and noise" if model.noise else ""
    title = (
        f"{model.n_components} component(s) with {model.covariance_type} covariance"
        f"{and_noise}, for {size}.\n{outcome(model.converged_, model.n_iter_)} "
        f"Log-likelihood {model.log_likelihood_:.3f}, BIC "
        f"{model.bic(table, table.weights):.3f}."
    )
    parts = [
        summary._replace(title=title),
        bootstrap,
        selection and selection.summary(5),
    ]
    return "\n\n".join(map(str, filter(None, parts)))


def _mixture_fields(model: GaussianMixture) -> dict[str, Any]:
    """Return a mixture's parameters and the outcome of its fit, as plain values."""
    names = [
        "log_likelihood",
        "converged",
        "n_iter",
        "collapsed",
        "weights",
        "noise_weight",
        "means",
        "covariances",
    ]
    fitted = {name: np.asarray(getattr(model, f"{name}_")).tolist() for name in names}
    return {
        "n_components": model.n_components,
        "covariance_type": model.covariance_type,
    } | fitted
