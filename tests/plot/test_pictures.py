"""The plots draw the model's own numbers, and the player replays them in a browser."""

import numpy as np
import pytest
from matplotlib import pyplot
from PIL import Image
from support import TYPES, assert_close, blobs, matrices

from pyem import GaussianMixture, MixtureClassifier, datasets, plot, reference, select
from pyem.plot import drawing

X = datasets.two_gauss()
HISTORY = reference.fit(X.tolist(), reference.initialize(X.tolist(), 2, 0), 4)


@pytest.fixture
def ax():
    figure, ax = pyplot.subplots()
    yield ax
    pyplot.close(figure)


@pytest.mark.parametrize("name", TYPES)
def test_ellipses_lie_at_one_and_two_sigma(ax, name):
    data = blobs(200, 3) @ [[1, 0.5, 0], [0, 1, 0.3], [0, 0, 2]]
    model = GaussianMixture(2, covariance_type=name).fit(data)
    assert plot.mixture(model, data, ax, columns=[2, 0]) is ax
    assert len(ax.lines) == 4
    for i, line in enumerate(ax.lines):
        C = matrices(model.covariances_, name, 2, 3)[i // 2][np.ix_([2, 0], [2, 0])]
        r = line.get_xydata() - model.means_[i // 2, [2, 0]]
        np.testing.assert_allclose(np.vecdot(r @ np.linalg.inv(C), r), (1 + i % 2) ** 2)


def test_one_column_gives_a_density_and_many_give_pairs(ax):
    model = GaussianMixture(2).fit(X[:, 0])
    xs, ys = plot.mixture(model, X[:, 0], ax).lines[0].get_data()
    np.testing.assert_allclose(ys, np.exp(model.score_samples(xs)), atol=1e-3)
    wide = blobs(200, 4)
    assert len(plot.mixture(GaussianMixture(2).fit(wide), wide, ax)) == 6


def test_a_million_points_are_thinned(ax):
    plot.mixture(HISTORY[-1], blobs(1_000_000), ax)
    assert len(ax.collections[0].get_offsets()) == plot.figures.MOST_POINTS


def test_curves_and_trails_show_the_history(ax):
    model = GaussianMixture(2, random_state=0).fit(X)
    values = plot.likelihood(model, ax).lines[0].get_ydata()
    assert list(values) == [step.log_likelihood for step in model.history_]
    trail = [list(step[1].mean) for step in HISTORY]
    assert trail in [
        line.get_xydata().tolist() for line in plot.trails(HISTORY, X, ax).lines
    ]


def test_runs_on_the_same_axes_are_told_apart(ax):
    for name in "_first", "$second":
        plot.likelihood([1, 2], ax, label=name)
    first, second = ax.lines
    assert first.get_color() != second.get_color()
    assert first.get_linestyle() != second.get_linestyle()
    assert [t.get_text() for t in ax.get_legend().get_texts()] == ["_first", "$second"]


@pytest.mark.parametrize("kind", [list, np.array])
@pytest.mark.parametrize("points, k", [(X, 2), (X, 3), (X[:, :1], 3)])
def test_plots_take_a_students_own_lists(ax, kind, points, k):
    history = reference.fit(points, reference.initialize(points, k, 0), 2)
    own = [tuple(map(kind, zip(*step))) for step in history]

    def lines(draw, run):
        ax.clear()
        return [line.get_xydata().tolist() for line in draw(run, points, ax).lines]

    assert lines(plot.trails, own) == lines(plot.trails, history)
    assert lines(plot.mixture, own[-1]) == lines(plot.mixture, history[-1])
    assert plot.animate(own, points).html() == plot.animate(history, points).html()
    values = plot.likelihood(own, ax, X=points).lines[-1].get_ydata()
    assert_close(values, [reference.log_likelihood(points, step) for step in history])


@pytest.mark.parametrize(
    "draw, given, need",
    [
        (plot.likelihood, HISTORY, "X=points"),
        (plot.likelihood, 3, "a run is a list"),
        (plot.trails, HISTORY[0], "a run is a list"),
        (plot.trails, [], "one or more steps"),
        (plot.mixture, {"means": 1}, r"\(means, sigmas, priors\)"),
        (plot.mixture, ([[0, 0]], [np.eye(2)], [1]), "sigmas should have the shape"),
        (plot.mixture, ([[0, 0]], [0], [1]), "above 0"),
    ],
)
def test_plots_say_what_they_need(ax, draw, given, need):
    with pytest.raises(ValueError, match=need):
        draw(given, ax=ax)


def test_bic_rings_the_winner(ax):
    selection = select(X, range(1, 4), random_state=0)
    ring = plot.bic(selection, ax).lines[-1].get_xydata()
    assert ring.tolist() == [[2, pytest.approx(selection.best.bic(X))]]


def test_bic_joins_no_model_with_noise_to_one_without(ax):
    background = np.random.default_rng(0).uniform((0, 20), (7, 120), (30, 2))
    selection = select(np.r_[datasets.faithful(), background], random_state=0)
    noisy = {round(row.bic, 6) for row in selection.fitted if row.noise}
    kinds = [
        {round(y, 6) in noisy for y in line.get_ydata() if y == y}
        for line in plot.bic(selection, ax).lines
    ]
    assert {True} in kinds and {True, False} not in kinds


def test_boundary_lies_where_the_classes_are_equally_likely(ax):
    y = np.arange(500) >= 250
    model = MixtureClassifier().fit(X, y)
    lines = [
        c
        for c in plot.boundary(model, X, y, ax).collections
        if not getattr(c, "filled", True)
    ]
    p = model.predict_proba(lines[0].get_paths()[0].vertices)
    np.testing.assert_allclose(p, 0.5, atol=0.06)


def test_animation_shows_plain_steps_from_the_start():
    means, sigmas, priors = map(np.array, zip(*HISTORY[0]))
    start = {"means_init": means, "covariances_init": sigmas**2, "weights_init": priors}
    model = GaussianMixture(2, covariance_type="spherical", **start)
    (scene,) = plot.animate(model, X, 4).scenes
    assert_close(
        [scene.outlines(scene.tracks[0])[:, :, 2]],
        [[[g.mean for g in step] for step in HISTORY]],
    )
    posteriors = np.array(reference.e_step(X.tolist(), HISTORY[2]))
    assert_close([scene.colours(scene.tracks[0])[2]], [drawing.blend(posteriors)])
    assert not hasattr(model, "means_")


@pytest.mark.parametrize("data", [X, X[:, 0]], ids=["2-D", "1-D"])
def test_gif_has_a_frame_for_the_start_and_for_each_half_step(tmp_path, data):
    plot.animate(GaussianMixture(2, random_state=0), data, 3).save(tmp_path / "run.gif")
    assert Image.open(tmp_path / "run.gif").n_frames == 7
