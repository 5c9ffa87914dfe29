import gc
import tracemalloc

import nearfield as nf
import numpy as np
import pytest
from nearfield.field import Grid
from numpy.testing import assert_allclose, assert_array_equal

NOISE = np.random.default_rng(0).integers(-9, 9, (5, 6, 7)).astype(float)


def test_samples_on_the_level_leave_an_octahedron_closed(volume, device):
    values = abs(np.indices((7, 7, 7)) - 3).sum(axis=0) - 2
    assert (values == 0).sum() == 18
    mesh = nf.marching_cubes(values, origin=[-3, -3, -3], device=device)
    assert volume(mesh) == pytest.approx(32 / 3)


def test_one_low_sample_gives_an_octahedron(volume, device):
    mesh = nf.marching_cubes(np.pad([[[-1]]], 1, constant_values=1), device=device)
    assert (mesh.vertices.shape, mesh.faces.shape) == ((6, 3), (8, 3))
    assert volume(mesh) == pytest.approx(1 / 6)


@pytest.mark.parametrize("seed", range(10))
def test_random_volumes_are_closed_and_the_same_on_every_device(seed, volume, device):
    values = np.pad(np.random.default_rng(seed).integers(-1, 2, (9, 8, 7)), 1, constant_values=1)
    mesh, on_cpu = nf.marching_cubes(values, device=device), nf.marching_cubes(values)
    assert volume(mesh) > 0
    assert_array_equal(mesh.vertices[mesh.faces], on_cpu.vertices[on_cpu.faces])


@pytest.mark.parametrize("axis", range(3))
def test_a_ramp_gives_an_open_plane_that_faces_the_higher_values(axis, volume):
    values, origin, spacing = np.indices((4, 5, 6))[axis], [10, 20, 30], [1, 2, 4]
    mesh = nf.marching_cubes(values, 1.25, origin, spacing)
    assert_allclose(mesh.vertices[:, axis], origin[axis] + 1.25 * spacing[axis])
    a, b, c = mesh.vertices[mesh.faces].transpose(1, 0, 2)
    assert (np.cross(b - a, c - a)[:, axis] > 0).all()
    assert volume(nf.marching_cubes(values, 1.25, origin, spacing, cap=True)) > 0


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        lambda a: a[::-1].copy()[::-1],
        lambda a: a.astype(">f4"),
        lambda a: a.astype("i1"),
        lambda a: a.tolist(),
    ],
)
def test_values_may_have_any_layout_and_type(form):
    assert_array_equal(nf.marching_cubes(form(NOISE)).vertices, nf.marching_cubes(NOISE).vertices)
    assert_array_equal(Grid(form(NOISE), [0, 0, 0], 1).values, NOISE, strict=True)


def test_a_plain_array_is_not_copied():
    values = np.pad([[[-1.0]]], 50, constant_values=1)
    tracemalloc.start()
    nf.marching_cubes(values)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < values.nbytes / 10


def test_missing_samples_give_no_nan_vertex():
    mesh = nf.marching_cubes(np.where(NOISE == 3, np.nan, NOISE))
    assert np.isfinite(mesh.vertices).all()
    assert_array_equal(nf.marching_cubes(np.ma.masked_equal(NOISE, 3)).vertices, mesh.vertices)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((NOISE, 50), ValueError, "range from -9.0 to 8.0"),
        ((NOISE, -50), ValueError, "range from -9.0 to 8.0"),
        ((NOISE, np.inf), ValueError, "level"),
        ((NOISE, 0, [0, 0, np.nan]), ValueError, "finite"),
        ((NOISE, 0, [0, 0, 0], -1), ValueError, "spacing"),
        ((NOISE[0],), ValueError, "3-D"),
        ((NOISE[:1],), ValueError, "at least 2"),
        ((NOISE[:0],), ValueError, "samples each way"),
        ((NOISE + 0j,), TypeError, "real numbers"),
    ],
)
def test_bad_input_is_named(arguments, error, message):
    with pytest.raises(error, match=message):
        nf.marching_cubes(*arguments)


def test_a_grid_is_trilinear_and_keeps_its_own_samples(device):
    grid = Grid(NOISE, [1, 2, 3], [0.5, 1, 2], device=device)
    assert grid([[2, 3, 9], [1.25, 2.5, 4]]).tolist() == [NOISE[2, 1, 3], NOISE[:2, :2, :2].mean()]
    assert grid.box().tolist() == [[1, 2, 3], [3, 7, 15]]
    expected = nf.marching_cubes(NOISE, 0.5, grid.origin, grid.spacing, cap=True)
    assert_array_equal(grid.surface(0.5).vertices, expected.vertices)


def test_the_values_of_a_grid_cannot_change_and_outlive_it():
    given = NOISE.copy()
    values = Grid(given, [0, 0, 0], 1).values
    given[:] = 0
    gc.collect()
    assert_array_equal(values, NOISE)
    with pytest.raises(ValueError, match="WRITEABLE"):
        values.flags.writeable = True


@pytest.mark.parametrize("extension", ["npy", "npz", "vti"])
def test_a_grid_comes_back_from_its_file(tmp_path, extension):
    path, grid = tmp_path / f"grid.{extension}", Grid(NOISE, [1, 2, 3], [0.1, 0.2, 0.3])
    with pytest.raises(FileNotFoundError):
        Grid.read(path)
    grid.write(path)
    with pytest.raises(FileExistsError):
        grid.write(path)
    grid.write(path, overwrite=True)
    back = Grid.read(path)
    assert_array_equal(back.values, NOISE, strict=True)
    assert (back.origin.tolist(), back.spacing.tolist()) == ([1, 2, 3], [0.1, 0.2, 0.3])


def test_a_bare_array_is_read_with_a_warning(tmp_path):
    np.save(tmp_path / "bare.npy", NOISE)
    with pytest.warns(nf.FileWarning):
        assert Grid.read(tmp_path / "bare.npy").spacing.tolist() == [1, 1, 1]
