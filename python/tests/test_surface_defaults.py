"""Surfaces of grids with unknown cells, and of meshes with thin walls."""

import nearfield as nf
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from tripod import solid


def tilted(*boxes):
    mesh = solid(boxes)
    return nf.Mesh(Rotation.from_rotvec([0.02, 0.03, 0]).apply(mesh.vertices), mesh.faces)


def volume(mesh):
    return np.linalg.det(mesh.vertices[mesh.faces]).sum() / 6


def test_unknown_cells_make_no_surface(device):
    values = np.linalg.norm(np.mgrid[-16:17, -16:17, -16:17], axis=0) - 10.3
    whole = nf.marching_cubes(values, origin=[-16] * 3)
    values[np.abs(values) > 3] = np.nan
    band = nf.marching_cubes(values, origin=[-16] * 3, device=device)
    assert np.array_equal(band.vertices, whole.vertices) and np.array_equal(band.faces, whole.faces)

    values[:16] = np.nan
    grid = nf.field.Grid(values, [-16] * 3, 1, device=device)
    for half in grid.surface(), grid.surface(resolution=50):
        assert np.linalg.norm(half.vertices, axis=1) == pytest.approx(10.3, abs=0.1)
        assert half.vertices[:, 0].min() >= 0
    with pytest.raises(ValueError, match="no surface"):
        nf.marching_cubes(np.where(values < 0, values, np.nan), device=device)


@pytest.mark.parametrize("level", [0, -0.1])
def test_a_thin_plate_survives_the_default_resolution(level):
    thickness = 0.5 - 2 * level
    mesh = nf.field.MeshDistance(tilted((0, 0, 0, 150, 100, thickness))).surface(level)
    description = nf.MeshIndex(mesh).description
    assert description.closed and description.shells == 1
    assert 2 * len(mesh.vertices) == len(mesh.faces) + 4
    assert volume(mesh) == pytest.approx(7500, rel=0.05)


def test_a_thin_fin_on_a_block_survives_in_an_expression():
    part = nf.field.MeshDistance(tilted((0, 0, 0, 60, 40, 10), (20, 10, 9, 20.2, 30, 20)))
    mesh = nf.field.Expression("max(part, y - 25)", part=part).surface()
    assert mesh.vertices[:, 2].max() > 19 and 2 * len(mesh.vertices) == len(mesh.faces) + 4


def test_a_narrow_slot_stays_open():
    halves = tilted((0, 0, 0, 60, 40, 5), (0, 0, 5.2, 60, 40, 10))
    assert nf.MeshIndex(nf.field.MeshDistance(halves).surface()).description.shells == 2


def test_a_thick_part_keeps_the_usual_resolution():
    field = nf.field.MeshDistance(tilted((0, 0, 0, 30, 20, 2)))
    assert np.array_equal(field.surface().vertices, field.surface(resolution=256).vertices)


def test_a_foil_is_refused_with_the_resolution_that_it_needs():
    field = nf.field.MeshDistance(tilted((0, 0, 0, 300, 200, 0.01)))
    with pytest.raises(ValueError, match=r"need a resolution of 5\d\d\d\d, .* spacing of 0.006"):
        field.surface()
    assert volume(field.surface(1)) == pytest.approx(120_000, rel=0.05)
