import nearfield as nf
import numpy as np
import pytest


def test_a_cube_stays_a_closed_cube(cube, device, volume):
    points = np.random.default_rng(1).uniform(-0.5, 1.5, (2000, 3))
    mesh = nf.insert_points(*cube, points, 0.01, device=device)
    assert volume(mesh) == pytest.approx(1, rel=1e-13)
    assert np.array_equal(mesh.vertices[:8], cube[0]) and len(mesh.vertices) > 500
    closest = nf.MeshIndex(*cube).closest(points).point
    assert np.linalg.norm(mesh.vertices[mesh.vertex] - closest, axis=1).max() <= mesh.snap == 0.01


def test_a_scan_lands_on_its_mesh(scan):
    vertices, faces, points = scan
    mesh = nf.insert_points(vertices, faces, points)
    before, after = nf.MeshIndex(vertices, faces), nf.MeshIndex(mesh.vertices, mesh.faces)
    assert after.description.area == pytest.approx(before.description.area, rel=1e-13)
    assert after.description.degenerate_faces == before.description.degenerate_faces
    assert np.isin(mesh.vertex, mesh.faces).all()
    kept = np.setdiff1d(np.arange(len(mesh.faces)), mesh.changed_faces)
    assert np.array_equal(mesh.faces[kept], faces[kept])


def test_any_layout_and_a_nan_row(cube, layout):
    mesh = nf.insert_points(*map(layout, [*cube, np.array([[np.nan] * 3, [0.5, 0.25, 7]])]))
    assert mesh.vertex.tolist() == [-1, 8] and mesh.vertices[8].tolist() == [0.5, 0.25, 1]
    assert mesh.faces.dtype == mesh.changed_faces.dtype == np.int64


def test_bad_arguments(cube):
    with pytest.raises(ValueError, match="snap must be zero or more"):
        nf.insert_points(*cube, [0, 0, 0], snap=-1)
    with pytest.raises(ValueError, match="names vertex 8"):
        nf.insert_points(cube[0], cube[1] + 1, [0, 0, 0])


def test_other_threads_run(scan, lets_threads_run):
    assert lets_threads_run(lambda: nf.insert_points(*scan))
