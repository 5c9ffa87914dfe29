"""`distance` of a mesh covers what lies between its vertices."""

import pickle

import nearfield as nf
import numpy as np
import pytest
from test_clearance import BARS, CORNERS, CUBE, box

pytestmark = pytest.mark.filterwarnings("ignore::nearfield.InspectionWarning")
PLATE = nf.Mesh(9.0 * CORNERS[[0, 4, 6, 2]], np.array([[0, 1, 2], [0, 2, 3]]))


def ground(height):
    """A flat grid about the plate, but for one vertex."""
    x, y = np.mgrid[-1:10.1:0.25, -1:10.1:0.25]
    a = np.arange(x.size).reshape(x.shape)
    quads = np.stack([a[:-1, :-1], a[1:, :-1], a[1:, 1:], a[:-1, 1:]], -1).reshape(-1, 4)
    z = np.where((x == 2.25) & (y == 6.5), height, 0)
    vertices = np.stack([x, y, z], -1).reshape(-1, 3)
    return nf.Mesh(vertices, quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3))


def extremes(found):
    return found.statistics.min, found.statistics.max


def test_bars_that_cross_are_not_apart():
    found = nf.distance(*BARS, tolerance=(0.01, np.inf), require=0.99)
    assert found.distance.tolist() == [0.95] * 8
    assert extremes(found) == pytest.approx((-0.05, 0.95))
    assert (found.statistics.count, found.faces, found.check.within) == (8, 12, 8)
    assert found.check.passed is False
    assert found.check.share == found.area_share == pytest.approx(1 - 0.048 / 0.82, abs=1e-3)
    assert nf.MeshIndex(BARS[1]).distance(found.min_at) == pytest.approx(-0.05)
    assert found.statistics.percentile(1) == pytest.approx(0.95, 1e-3)
    assert extremes(pickle.loads(pickle.dumps(found))) == extremes(found)
    assert extremes(nf.distance(*BARS, sign="none")) == (0, 0.95)
    assert extremes(nf.distance(*BARS, flip=True)) == pytest.approx((-0.95, 0.05))
    assert extremes(nf.distance(BARS[0].vertices, BARS[1])) == (0.95, 0.95)


def test_the_nearest_place_may_be_between_two_edges():
    above = nf.Mesh(BARS[0].vertices + np.array([0, 0, 0.3]), BARS[0].faces)
    assert nf.distance(above, BARS[1]).statistics.min == pytest.approx(0.2, abs=1e-15)


@pytest.mark.parametrize("height", [0.01, -0.01])
@pytest.mark.parametrize("vertical", [False, True])
def test_a_small_peak_or_pit_under_a_large_face_fails(height, vertical):
    found = nf.distance(PLATE, ground(height), tolerance=0.009, require=1, vertical=vertical)
    assert extremes(found) == pytest.approx(sorted([0, -height]), abs=2e-5)
    assert (found.check.within, found.check.passed) == (4, False)
    assert nf.distance(PLATE, ground(height), tolerance=0.01, require=1).check.passed


def test_rounding_and_other_triangles_do_not_fail_the_same_surface():
    assert extremes(found := nf.distance(PLATE, ground(0), tolerance=0, require=1)) == (0, 0)
    assert (found.check.passed, found.area_share) == (True, 1)
    found = nf.distance(
        box(0, [1000.125, 1000, 1000]), box(0, 1000), tolerance=(0, 0.125), require=1
    )
    assert extremes(found) == (0, 0.125) and found.check.passed


def test_a_cloud_is_nearest_and_farthest_within_a_face():
    cloud = np.vstack([CUBE.vertices * [1, 1, 3] - [0, 0, 1], [0.5, 0.25, 1.125]])
    assert nf.distance(CUBE, cloud).statistics.min == 0.125
    assert nf.distance(CUBE, CUBE.vertices).statistics.max == pytest.approx(0.5**0.5)


def test_the_cut_off_and_free_edges_hold_for_faces_too():
    found = nf.distance(CUBE, CUBE.vertices, max_distance=0.5, tolerance=0.6, require=1)
    assert extremes(found) == (0, 0.5) and not found.check.passed
    assert found.area_share == pytest.approx(np.pi / 4, abs=1e-2)
    wide = nf.Mesh(PLATE.vertices * 5 + np.array([-9, -9, 0.25]), PLATE.faces)
    found = nf.distance(wide, ground(0.125), exclude_boundary=True)
    assert extremes(found) == pytest.approx((0.125, 0.25))


@pytest.mark.parametrize("exclude_boundary", [False, True])
def test_signs_and_exclusions_that_jump_beyond_free_edges_hide_nothing(exclude_boundary):
    under = box([3, 3, -4], [5, 5, -2])
    faces = np.vstack([PLATE.faces, under.faces + 4])
    index = nf.MeshIndex(np.vstack([PLATE.vertices, under.vertices]), faces)
    rng = np.random.default_rng(0)
    weights = rng.dirichlet([0.5] * 3, 3000)
    for corners in rng.normal([4.5, 4.5, -1], 5, (8, 3, 3)):
        found, dense = (
            nf.distance(own, index, exclude_boundary=exclude_boundary).statistics
            for own in (nf.Mesh(corners, np.array([[0, 1, 2]])), weights @ corners)
        )
        assert dense.count == 0 or (found.min < dense.min + 1e-4 and found.max > dense.max - 1e-4)


def test_a_plane_against_a_rough_scan_is_settled():
    rough = ground(0)
    rough.vertices[:, 2] = np.random.default_rng(0).normal(0, 0.03, len(rough.vertices))
    farthest = nf.distance(PLATE, rough, sign="none").statistics.max
    found = nf.distance(PLATE, rough, tolerance=1.001 * farthest, require=1)
    assert found.check.passed and max(map(abs, extremes(found))) == pytest.approx(farthest, 1e-5)


def test_a_hole_that_no_sample_meets_has_no_height():
    rim = np.array([[2, 3, 0], [2.001, 3, 0], [2.001, 3.001, 0], [2, 3.001, 0]])
    quads = np.array([[at, (at + 1) % 4, 4 + (at + 1) % 4, 4 + at] for at in range(4)])
    holed = nf.Mesh(np.vstack([PLATE.vertices, rim]), quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3))
    found = nf.distance(PLATE, holed, vertical=True, tolerance=0.1, require=1)
    assert found.area_share < 1 and not found.check.passed


def test_a_report_shows_what_only_the_faces_have(tmp_path):
    nf.distance(*BARS, tolerance=(0.01, 2), report=tmp_path / "all.html")
    places = (tmp_path / "all.html").read_text().split("Worst places")[-1]
    assert "on a face" in places and "0.05" in places
    nf.distance(*BARS, max_distance=0.5, report=tmp_path / "near.html")
    page = (tmp_path / "near.html").read_text()
    assert "Minimum" in page and "No value was measured" not in page
