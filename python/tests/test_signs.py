"""The default sign on damaged meshes, and what an index says of it."""

import dataclasses
import doctest
import pickle
from pathlib import Path

import nearfield as nf
import numpy as np
import pytest

CUBE = np.array([(x, y, z) for z in (0, 1) for x, y in [(0, 0), (1, 0), (1, 1), (0, 1)]], float)
FACES = np.array(
    [list(map(int, face)) for face in ["021", "032", "456", "467", "015", "054"]]
    + [list(map(int, face)) for face in ["126", "165", "237", "276", "304", "347"]]
)
POINTS = [(0.5, 0.5, 0.25), (0.5, 0.5, -2)]


def cracked(share):
    corners = CUBE[FACES]
    corners += (corners.mean(axis=1, keepdims=True) - corners) * share
    return corners.reshape(-1, 3), np.arange(36).reshape(-1, 3)


@pytest.mark.parametrize(
    ("mesh", "rule", "summary"),
    [
        ((CUBE, FACES), "winding", "negative inside 1 solid"),
        (cracked(1e-3), "winding", "negative inside 1 solid, across 1 crack"),
        ((CUBE, FACES[:-1]), "winding", "negative inside 1 solid, across 1 hole"),
        ((CUBE, np.vstack([FACES, FACES[:, ::-1]])), "auto", "negative inside 1 solid"),
        ((CUBE, FACES[[0, 1, 4, 5]]), "auto", "negative behind 1 sheet"),
        ((CUBE, FACES[:2]), "normal", "negative behind 1 sheet"),
    ],
)
def test_an_index_says_how_it_decides(mesh, rule, summary):
    index = nf.MeshIndex(*mesh)
    assert index.distance(POINTS) == pytest.approx([-0.25, 2], abs=1e-5)
    assert (index.sign_rule(), index.sign_summary()) == (rule, summary)
    assert index.description.solid == ("solid" in summary)
    assert index.contains(POINTS).tolist() == [index.description.solid, False]
    assert index.description.self_intersecting is False
    done = nf.distance(POINTS, index)
    assert (done.sign, done.sign_summary) == (rule, summary)


def test_unsigned_queries_prepare_no_signs():
    index = nf.MeshIndex(*cracked(1e-3), "cpu")
    built = index.memory_bytes
    index.distance(POINTS, "none")
    nf.field.MeshDistance(index, sign="none").sample((0, 0, 0), 0.5, (2, 2, 2))
    assert index.memory_bytes == built
    index.distance(POINTS)
    assert index.memory_bytes > built


def test_a_tolerance_bounds_a_winding_number():
    index = nf.MeshIndex(*cracked(0.01))
    points = np.random.default_rng(0).uniform(-3, 4, (2000, 3))
    error = np.abs(index.winding_number(points, tolerance=1e-2) - index.winding_number(points))
    assert 0 < error.max() <= 1e-2
    for tolerance in (-1, np.nan):
        with pytest.raises(ValueError, match="tolerance must be zero or more"):
            index.winding_number(points, tolerance)


def test_a_heap_of_faces_gives_one_warning():
    corners = np.random.default_rng(0).random((300, 3))
    index = nf.MeshIndex(corners, np.arange(300).reshape(-1, 3))
    with pytest.warns(nf.MeshWarning, match="--sign none") as caught:
        index.distance(POINTS)
    assert len(caught) == 1
    assert (index.distance(POINTS, "none") > 0).all()


def test_a_solid_with_a_hole_may_be_inside_out():
    pricked = np.vstack([CUBE, (0.02, 0.01, 0)])
    index = nf.MeshIndex(pricked, np.vstack([[(8, 2, 1), (0, 2, 8)], FACES[1:]])[:, ::-1])
    with pytest.warns(nf.MeshWarning, match="inside out"):
        assert index.distance(POINTS).tolist() == [-0.25, 2]
    assert (index.description.inside_out, index.description.closed) == (True, False)


def test_a_description_that_was_pickled_without_the_pieces_opens():
    description = nf.MeshIndex(CUBE, FACES).description
    later = ["solid", "solids", "sheets", "cracks", "holes", "self_intersecting"]
    for name in later:
        del description.__dict__[name]
    opened = dataclasses.asdict(pickle.loads(pickle.dumps(description)))
    assert opened["closed"] and [opened[name] for name in later] == [None] * 6


def test_the_page_on_signs_shows_what_its_example_prints():
    page = Path(__file__).parents[2] / "docs/signs.md"
    failed, tried = doctest.testfile(str(page), module_relative=False)
    assert tried > 0 and failed == 0
