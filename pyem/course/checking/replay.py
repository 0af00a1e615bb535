"""Runs a student's EM from a given start, and finds the first step that goes wrong.

The playground draws this run beside the right one. Each of the student's steps is given
the student's own previous result, and is compared with a right step from that same
input. This runs in the child process; `grading.replay` starts it.
"""

import numpy as np

from .answers import Unreadable
from .names import PARTS
from .parts import Submission
from .problems import Case, Problem
from .results import PASS, Replay
from .trials import Failure


def replay(submission: Submission, problem: Problem, iterations: int) -> Replay:
    """Run the submission's EM on `problem`, and return each iteration's result.

    The run goes on after a wrong step, so that its effect can be seen. It stops if a
    step raises, or gives parameters that cannot be drawn. The result's headline is
    empty if every step was right.
    """
    found, case = Replay([]), Case.of(problem)
    try:
        trials = submission.iteration()
    except ValueError as error:
        return found._replace(headline=str(error))
    for i in range(iterations):
        posteriors = None
        for step, verdict in trials:
            frame = 2 * i + (1 if step.part == "e_step" else 2)
            where = f"{PARTS[step.part].title} of iteration {i + 1}"
            try:
                with np.errstate(all="ignore"):
                    theirs = step.theirs(case)
                    if not found.headline and not step.accepts(theirs, case):
                        # A step that passed on mild inputs is presumed to fail here
                        # because its densities underflow.
                        why = (
                            "a point far from every mean"
                            if verdict.status == PASS
                            else verdict.headline
                        )
                        found = found._replace(
                            frame=frame, headline=f"The runs part in {where}: {why}."
                        )
                if not all(np.isfinite(v).all() for v in theirs.values()):
                    raise Unreadable("it gives NaN or inf")
                if step.part == "e_step":
                    posteriors = theirs["posterior"]
                    case = case.with_posteriors(posteriors)
                    continue
                if theirs["sigma"].min() < 1e-100 or theirs["prior"].min() < 0:
                    raise Unreadable("a sigma is not above 0, or a prior is below")
            except (Failure, Unreadable, ValueError) as error:
                why = getattr(error, "headline", str(error).splitlines()[0])
                text = f"{found.headline} Yours stops in {where}: {why}.".strip()
                found.steps.append((posteriors, None))
                return found._replace(frame=found.frame or frame, headline=text)
            found.steps.append(
                (posteriors, (theirs["mean"], theirs["sigma"], theirs["prior"]))
            )
            case = case.after(theirs)
    return found
