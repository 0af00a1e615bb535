"""Answers the page's requests. The page holds the state, so nothing is kept here."""

import base64
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...covariance import CODES
from ...gaussians import Mixture
from ...mixture import GaussianMixture
from ...plot import player
from ...plot.rerun import plainly
from ...plot.scenes import Ending, Scene, Track
from ...rows import Array
from ...rows.arrays import as_parameter
from ...rows.chunks import Rows
from . import learning, menu, student
from .menu import PERCEPTRON, State

MOST_POINTS, MOST_COMPONENTS = 2000, 12
BRIEF, WHOLE = 3, 150  # iterations: while a hand moves, and when it is still
MOST_PROBED = 10**6  # numbers in a saved page, for pointing at a point: 5 MB
Json = dict[str, Any]


@dataclass
class Playground:
    own: dict[str, State] = field(default_factory=dict)  # the user's table
    program: Path | None = None  # a student's

    def __post_init__(self) -> None:
        scenes, data_sets = menu.scenes(), self.own | menu.data_sets()
        self.states = scenes | data_sets
        self.menu = {"Scenes": [*scenes, PERCEPTRON], "Data": list(data_sets)}
        if self.program:  # Her program can only take its own steps.
            self.states = {n: s for n, s in scenes.items() if not s.fixed} | {
                name: replace(state, type="spherical")
                for name, state in data_sets.items()
            }
            self.menu["Scenes"] = [name for name in scenes if name in self.states]

    def page(self) -> str:
        settings = {"menu": self.menu, "most": MOST_COMPONENTS, "types": list(CODES)}
        first = next(iter(self.own or self.states))
        return player.page(
            settings | {"first": first, "student": bool(self.program)}, live=True
        )

    def ping(self, _: Json) -> Json:
        return {}

    def run(self, request: Json, probed: bool = False) -> Json:
        """A ready scene, or a state after any painting or dragging."""
        if request.get("scene") == PERCEPTRON:
            return learning.for_browser()
        state = (
            self.states[request["scene"]]
            if "scene" in request
            else State(**request["state"])
        )
        state = _dragged(state, **request["drag"]) if "drag" in request else state
        state = _painted(state, request.get("paint", []))
        scene, mixtures = _scene(state, BRIEF if request.get("brief") else WHOLE)
        parting = None
        if self.program and mixtures and not request.get("brief"):
            scene, parting = student.beside(scene, mixtures[0], self.program)
        elif self.program:
            scene = student.awaited(scene, self.program)
        run = scene.for_browser() | {"parting": parting}
        if probed:
            numbers = len(mixtures) * len(scene.data) * (2 * state.k + 1)
            probes = [_probe(m, scene.data) for m in mixtures if numbers <= MOST_PROBED]
            return run | {
                "probes": base64.b64encode(np.array(probes, "<f4").tobytes()).decode()
            }
        parameters = list(map(_parameters, mixtures))
        box = [corner.tolist() for corner in scene.limits]
        state = replace(state, start=next(iter(parameters), None), box=box)
        about = f"{run['about']} {menu.HOW}".strip()
        return run | {"state": vars(state), "parameters": parameters, "about": about}

    def save(self, request: Json) -> Json:
        return {"page": player.page({"runs": [self.run(request, probed=True)]})}

    def probe(self, request: Json) -> list[float]:
        state = State(**request["state"])
        return _probe(_start(state), _data(state))[0].tolist()


def _data(state: State) -> Array:
    if len(state.points) > MOST_POINTS or not 1 <= state.k <= MOST_COMPONENTS:
        raise ValueError(
            f"the limits are {MOST_POINTS:,} points and {MOST_COMPONENTS} components"
        )
    shape = len(state.points), len(state.names)
    return as_parameter(np.reshape(state.points, shape), "the points", shape)


def _start(state: State) -> Mixture:
    return GaussianMixture.from_parameters(
        **state.start or {}, covariance_type=state.type
    ).as_mixture()


def _parameters(m: Mixture) -> Json:
    parts = m.weights, m.means, m.form.public(m.covariances)
    return {
        name: part.tolist()
        for name, part in zip(("weights", "means", "covariances"), parts)
    }


def _painted(state: State, points: list[list[float]]) -> State:
    more = [point[: len(state.names)] for point in points]
    # A start that was drawn from a handful of points should not outlive them.
    start = None if more and len(state.points) < 10 * state.k else state.start
    return replace(state, points=state.points + more, start=start)


def _dragged(state: State, part: str, j: int, to: list[float]) -> State:
    """With a mean at that place, or with a covariance scaled to reach it at 1 sigma."""
    m = _start(state)
    means, covariances, own = (
        m.means.copy(),
        m.covariances.copy(),
        0 if m.form.tied else j,
    )
    if part == "mean":
        means[j] = to[: m.d]
    else:
        offset = to[: m.d] - means[j]
        square = offset @ np.linalg.solve(
            m.form.matrices(covariances, m.d)[own], offset
        )
        covariances[own] *= max(square, 1e-4)
    return replace(
        state, start=_parameters(Mixture(m.form, m.weights, means, covariances))
    )


def _scene(state: State, iterations: int) -> tuple[Scene, list[Mixture]]:
    X = _data(state)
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
    if not state.start and state.fixed:  # What is held must come from somewhere.
        model.set_params(
            weights_init=np.full(state.k, 1 / state.k), covariances_init=X.var() / 200
        )
    rerun = plainly(model.set_params(fixed=state.fixed), X, iterations, None)
    words: Any = rerun.words | {
        "about": f"{state.about} {rerun.words['about']}".strip()
    }
    return scene([rerun.track], rerun.ending, **words), rerun.mixtures


def _probe(m: Mixture, X: Array) -> Array:
    """For each row, the logarithms of each p(x|j), of p(x), and of each P(j|x)."""
    densities = m.replace(weights=np.ones(m.k)).each("log_joint", Rows(X))
    joint, total = m.each("log_joint", Rows(X)), m.each("log_density", Rows(X))[:, None]
    return np.hstack((densities, total, joint - total)).clip(-1e30, 1e30)
