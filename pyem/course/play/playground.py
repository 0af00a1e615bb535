"""Answers the requests of the playground's web page, by running EM.

The page holds the state (see `menu.State`) and sends it with each request, so nothing
is kept here between requests. A request may also carry an edit: new points, or a
dragged Gaussian. `Playground.run` applies the edit, runs plain EM, and returns every
step in the form that the player in `pyem.plot` draws. `server` calls the methods `run`,
`save`, `probe` and `ping` by name.
"""

import base64
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...covariance import CODES
from ...gaussians import Mixture, passes
from ...mixture import GaussianMixture
from ...plot import player
from ...plot.rerun import run_plain_em
from ...plot.scenes import Ending, Scene, Track
from ...rows import Array
from ...rows.arrays import as_parameter
from ...rows.chunks import Rows
from . import learning, menu, student
from .menu import PERCEPTRON, State

MOST_POINTS = 2000
MOST_COMPONENTS = 12
# While the user drags or paints, the page asks for "brief" runs, so that it keeps up.
BRIEF_ITERATIONS = 3
FULL_ITERATIONS = 150
# A saved page has no server to ask, so it holds each point's densities and posteriors
# at each step, unless they come to more numbers than this. That many take 5 MB.
MOST_PROBE_NUMBERS = 10**6
Json = dict[str, Any]


@dataclass
class Playground:
    """The menu of scenes and data sets, and a method for each request of the page.

    `tables` holds any data of the user's own, by name. `program` is the file of a
    student's EM, which is then run beside the right one.
    """

    tables: dict[str, State] = field(default_factory=dict)
    program: Path | None = None

    def __post_init__(self) -> None:
        scenes = menu.scenes()
        data_sets = self.tables | menu.data_sets()
        self.states = scenes | data_sets
        self.menu = {"Scenes": [*scenes, PERCEPTRON], "Data": list(data_sets)}
        if self.program:
            # A student's program fits circular Gaussians and updates every parameter,
            # so offer only the runs that it can take part in.
            self.states = {name: s for name, s in scenes.items() if not s.fixed} | {
                name: replace(state, type="spherical")
                for name, state in data_sets.items()
            }
            self.menu["Scenes"] = [name for name in scenes if name in self.states]

    def page(self) -> str:
        """Return the page's HTML. It opens on the user's table, or the first scene."""
        settings = {"menu": self.menu, "most": MOST_COMPONENTS, "types": list(CODES)}
        first = next(iter(self.tables or self.states))
        return player.page(
            settings | {"first": first, "student": bool(self.program)}, live=True
        )

    def ping(self, _: Json) -> Json:
        """Answer with nothing, so that the page knows the server is still running."""
        return {}

    def run(self, request: Json, for_saving: bool = False) -> Json:
        """Run EM as the request asks, and return the run for the page to draw.

        The request has either "scene", a name from the menu, or "state", the fields of
        a `State`. It may also have "drag", the arguments of `_after_drag`; "paint", a
        list of new points; and "brief", to take only a few iterations.

        The answer is `Scene.for_browser`'s, and "parting", which says where a student's
        run first goes wrong. A live page also gets the new "state" and each iteration's
        "parameters". With `for_saving`, it gets "probes" in their place: `_probe` of
        every iteration, as float32 in base64.
        """
        if request.get("scene") == PERCEPTRON:
            return learning.for_browser()
        state = (
            self.states[request["scene"]]
            if "scene" in request
            else State(**request["state"])
        )
        state = _after_drag(state, **request["drag"]) if "drag" in request else state
        state = _after_painting(state, request.get("paint", []))
        brief = request.get("brief")
        iterations = BRIEF_ITERATIONS if brief else FULL_ITERATIONS
        scene, mixtures = _run_em(state, iterations)
        parting = None
        if self.program and mixtures and not brief:
            scene, parting = student.with_student_run(scene, mixtures[0], self.program)
        elif self.program:
            scene = student.with_placeholder(scene, self.program)
        run = scene.for_browser() | {"parting": parting}
        if for_saving:
            probes = []
            numbers = len(mixtures) * len(scene.data) * (2 * state.k + 1)
            if numbers <= MOST_PROBE_NUMBERS:
                probes = [_probe(mixture, scene.data) for mixture in mixtures]
            packed = np.array(probes, "<f4").tobytes()
            return run | {"probes": base64.b64encode(packed).decode()}
        parameters = list(map(_as_start, mixtures))
        box = [corner.tolist() for corner in scene.limits]
        state = replace(state, start=parameters[0] if parameters else None, box=box)
        about = f"{run['about']} {menu.INSTRUCTIONS}".strip()
        return run | {"state": vars(state), "parameters": parameters, "about": about}

    def save(self, request: Json) -> Json:
        """Return, under "page", the HTML of a player of this run that works offline."""
        return {"page": player.page({"runs": [self.run(request, for_saving=True)]})}

    def probe(self, request: Json) -> list[float]:
        """Return `_probe` of the state's first point, under the state's start.

        The page sends a state that has only the point under the pointer, and the
        iteration on show as its start.
        """
        state = State(**request["state"])
        return _probe(_start_mixture(state), _checked_points(state))[0].tolist()


def _checked_points(state: State) -> Array:
    """Return the state's points, (n, d). Raises ValueError beyond the size limits."""
    if len(state.points) > MOST_POINTS or not 1 <= state.k <= MOST_COMPONENTS:
        raise ValueError(
            f"the limits are {MOST_POINTS:,} points and {MOST_COMPONENTS} components"
        )
    shape = len(state.points), len(state.names)
    return as_parameter(np.reshape(state.points, shape), "the points", shape)


def _start_mixture(state: State) -> Mixture:
    """Return the state's start as a mixture. The state must have a start."""
    return GaussianMixture.from_parameters(
        **state.start or {}, covariance_type=state.type
    ).as_mixture()


def _as_start(m: Mixture) -> Json:
    """Return a mixture's parameters as lists, in the form of `State.start`."""
    parts = m.weights, m.means, m.structure.public(m.covariances)
    return {
        name: part.tolist()
        for name, part in zip(("weights", "means", "covariances"), parts)
    }


def _after_painting(state: State, points: list[list[float]]) -> State:
    """Return the state with the `points` added. In 1-D, only their x is kept."""
    added = [point[: len(state.names)] for point in points]
    # A start that was drawn from only a handful of points would not suit the new ones,
    # so it is dropped, and the run draws another.
    start = None if added and len(state.points) < 10 * state.k else state.start
    return replace(state, points=state.points + added, start=start)


def _after_drag(state: State, part: str, j: int, to: list[float]) -> State:
    """Return the state after component `j` of its start is dragged to the point `to`.

    If `part` is "mean", the mean moves there. Otherwise the covariance is scaled, so
    that its 1-sigma outline passes through that point.
    """
    m = _start_mixture(state)
    means = m.means.copy()
    covariances = m.covariances.copy()
    index = 0 if m.structure.tied else j  # Tied components share one covariance.
    if part == "mean":
        means[j] = to[: m.d]
    else:
        offset = to[: m.d] - means[j]
        matrix = m.structure.matrices(covariances, m.d)[index]
        squared_mahalanobis = offset @ np.linalg.solve(matrix, offset)
        # The floor keeps a drag onto the mean itself from leaving no width at all.
        covariances[index] *= max(squared_mahalanobis, 1e-4)
    return replace(
        state, start=_as_start(Mixture(m.structure, m.weights, means, covariances))
    )


def _run_em(state: State, iterations: int) -> tuple[Scene, list[Mixture]]:
    """Run plain EM from the state, for at most `iterations`.

    Returns the scene to draw, and the mixture at the start and after each iteration.
    With too few distinct points there are no mixtures, and the scene asks for more.
    """
    X = _checked_points(state)
    box: Any = state.box and tuple(as_parameter(state.box, "the view", (2, 2)))
    title = f"EM, {state.k} {state.type} components"
    scene = partial(Scene, title, state.names, X, None, box=box)
    if len(np.unique(X, axis=0)) <= max(state.k, 2):
        ending = Ending(
            f"Add points: EM needs more than {max(state.k, 2)} different ones."
        )
        return scene([Track([], [])], ending), []
    model = GaussianMixture(
        state.k, covariance_type=state.type, random_state=state.seed
    )
    model.set_params(
        **{f"{name}_init": part for name, part in (state.start or {}).items()}
    )
    if not state.start and state.fixed:
        # Fixed parameters need values, and there is no start to take them from.
        model.set_params(
            weights_init=np.full(state.k, 1 / state.k), covariances_init=X.var() / 200
        )
    rerun = run_plain_em(model.set_params(fixed=state.fixed), X, iterations, None)
    words: Any = rerun.scene_options | {
        "about": f"{state.about} {rerun.scene_options['about']}".strip()
    }
    return scene([rerun.track], rerun.ending, **words), rerun.mixtures


def _probe(m: Mixture, X: Array) -> Array:
    """Return what the page shows for a point under the pointer, for each row of X.

    The result is (n, 2k + 1): the logarithms of each p(x|j), of p(x), and of each
    P(j|x). They are clipped, since neither JSON nor float32 could hold every value.
    """
    # With every weight at 1, the joint p(x|j) P(j) is the density itself.
    densities = passes.log_joint(m.replace(weights=np.ones(m.k)), Rows(X))
    joint = passes.log_joint(m, Rows(X))
    total = passes.log_densities(m, Rows(X))[:, None]
    return np.hstack((densities, total, joint - total)).clip(-1e30, 1e30)
