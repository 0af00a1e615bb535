"""Models, selections and runs show as small tables."""

from xml.etree import ElementTree

import pandas as pd
import pytest
from support import blobs

from pyem import GaussianMixture, MixtureClassifier, Perceptron, datasets, em, select
from pyem.examples import linkage

NAME = "<b>$x$&"


def cells(thing):
    page = ElementTree.fromstring(thing._repr_html_())
    return [[cell.text for cell in row] for row in page.iter("tr")]


def test_a_mixture_shows_its_components():
    model = GaussianMixture(1)
    assert model._repr_html_() is None
    model.fit(pd.DataFrame({NAME: [1.0, 3.0]}))
    assert cells(model) == [["component", "weight", NAME], ["0", "1.0000", "2 (1)"]]
    built = GaussianMixture.from_parameters([1], [[2]], [[[9]]])
    assert cells(built)[1] == ["0", "1.0000", "2 (3)"]


@pytest.mark.parametrize("model", [MixtureClassifier(), Perceptron()])
def test_a_classifier_shows_its_classes(model):
    model.fit(blobs(40, 30), ["0"] * 20 + [NAME] * 20)
    rows = cells(model)
    assert rows[-1][0] == NAME
    assert {len(row) for row in rows} == {len(rows[0])} and len(rows[0]) < 15


def test_a_selection_shows_the_best_first_and_stays_small():
    selection = select(datasets.faithful(), range(1, 5), random_state=0)
    rows = cells(selection)
    assert rows[1][:2] == ["3", "tied"] and rows[1][3].startswith("2314.")
    assert len(rows) == 11 == len(repr(selection).splitlines()) - 3


def test_a_run_shows_its_first_and_last_steps():
    run = em.run(linkage.e_step, linkage.m_step, 0.5, tol=0, max_iter=99)
    rows = cells(run)
    assert [rows[2][2], rows[-1][0], len(rows)] == ["0.608247", "99", 13]
    assert "Not converged after 99" in repr(run)
