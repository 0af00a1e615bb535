"""A whole fit: search on a bounded objective, then finish by maximum likelihood."""

from dataclasses import replace

from ..gaussians import Mixture
from ..rows.threads import crew
from .climb import progress
from .finish import Finisher
from .partitions import Partitions
from .plan import Plan
from .result import Fit
from .sample import Sample
from .scout import Scout
from .survey import Survey


@crew()
def fit(
    plan: Plan,
    survey: Survey,
    start: Mixture | None = None,
    partitions: Partitions | None = None,
) -> Fit:
    """With a `start`, there is no search."""
    if survey.redundancy:
        plan = replace(plan, given=plan.given.only(survey.redundancy.kept, plan.form))
    with progress(plan.report_every) as watcher:
        finisher = Finisher(plan, partitions or partitions_for(plan, survey), watcher)
        scout, seeking = Scout(finisher), plan.given.means is None
        if plan.allowed is not None and finisher.several and seeking:
            return finisher.fit(scout.search_with_labels(plan.allowed))
        if not (finisher.several and (start or (seeking and plan.n_starts != 1))):
            return finisher.fit()
        return finisher.fit(*scout.take_in_strays(start or scout.search()))


def partitions_for(plan: Plan, survey: Survey) -> Partitions:
    """Of rows enough to estimate every component, and more where they come cheap."""
    rows = survey.rows
    size = max(50 * plan.k, min(250 * plan.k, 16384), 8192 if rows.d < 16 else 4096)
    size = max(size, 8 * plan.form.span(rows.d) * plan.form.shape(plan.k, 1)[0])
    return Partitions(
        Sample.take(rows, size, plan.k, plan.rng), survey, plan.rng, plan.k
    )
