import doctest
from pathlib import Path

import nearfield as nf
import numpy as np
import pytest


def test_closest_is_consistent_on_a_real_scan(scan, device):
    vertices, faces, points = scan
    found = nf.MeshIndex(vertices, faces, device).closest(points, "normal")
    assert np.sqrt(np.mean(found.distance**2)) == pytest.approx(0.27884, abs=5e-6)

    rounding = 1e-14 * np.abs(vertices).max()
    rebuilt = np.einsum("nc,nca->na", found.barycentric, vertices[faces[found.face]])
    offset = points - found.point
    assert np.abs(rebuilt - found.point).max() < rounding
    assert np.abs(np.linalg.norm(offset, axis=1) - np.abs(found.distance)).max() < rounding
    assert (np.sum(offset * found.normal, axis=1) * found.distance > -rounding).all()
    assert (np.count_nonzero(found.barycentric, axis=1) <= found.feature + 1).all()
    assert not found.on_boundary[found.feature == nf.Feature.FACE].any()


def test_distances_and_winding_numbers_agree_with_libigl(scan):
    igl = pytest.importorskip("igl")
    vertices, faces, points = scan
    mesh, faces = nf.MeshIndex(vertices, faces), faces.astype(np.int64)
    expected = np.sqrt(igl.point_mesh_squared_distance(points, vertices, faces)[0])
    assert np.abs(mesh.distance(points, "none") - expected).max() < 1e-14 * np.abs(vertices).max()
    clear = points[expected > 1e-3][:2000]
    winding = igl.winding_number(vertices, faces, clear)
    assert np.abs(mesh.winding_number(clear) - winding).max() < 1e-9


def test_rays_and_inside_tests(cube):
    mesh = nf.MeshIndex(*cube)
    points = [[0.5, 0.5, 0.25], [0.5, 0.5, -2], [np.nan, 0, 0]]
    assert mesh.contains(points).tolist() == [True, False, False]
    np.testing.assert_equal(mesh.winding_number(points), [1, 0, np.nan])
    hits = mesh.raycast(points, [0, 0, 10])
    np.testing.assert_equal(hits.distance, [0.75, 2, np.nan])
    assert hits.face.tolist() == [2, 0, -1]
    assert hits.normal[:2].tolist() == [[0, 0, 1], [0, 0, -1]]


def test_the_mesh_describes_itself(cube):
    closed, lidless = nf.MeshIndex(*cube), nf.MeshIndex(cube[0], cube[1][2:])
    assert (closed.description.closed, closed.sign_rule(), closed.device) == (
        True,
        "winding",
        "cpu",
    )
    assert (lidless.description.boundary_edges, lidless.sign_rule()) == (4, "winding")
    assert repr(lidless) == "<nearfield.MeshIndex: 10 triangles, open, on cpu>"


def test_an_inverted_mesh_warns_under_auto_only(cube):
    mesh = nf.MeshIndex(cube[0], cube[1][:, ::-1])
    with pytest.warns(nf.MeshWarning, match="normal"):
        assert mesh.distance([0.5, 0.5, 0.5]) == -0.5
    assert mesh.distance([0.5, 0.5, 0.5], "normal") == 0.5


@pytest.mark.parametrize("cracked", [False, True])
def test_the_index_takes_at_most_400_bytes_a_face(scan, cracked):
    vertices, faces, points = scan
    if cracked:
        corners = vertices[faces].reshape(-1, 3)
        vertices = np.random.default_rng(0).normal(corners, 1e-6)
        faces = np.arange(len(corners)).reshape(-1, 3)
    mesh = nf.MeshIndex(vertices, faces)
    mesh.raycast(points[0], [0, 0, 1])
    assert mesh.memory_bytes <= 400 * len(faces)


def test_the_documented_examples_run():
    readme = Path(__file__).parents[2] / "README.md"
    for result in (doctest.testmod(nf), doctest.testfile(str(readme), module_relative=False)):
        assert result.attempted > 0
        assert result.failed == 0
