import pickle

import nearfield as nf
import numpy as np
import pytest

UP = [0, 0, 1]


def rays_at(vertices, count):
    """Half of them go straight through vertices."""
    rng = np.random.default_rng(0)
    directions = rng.normal(size=(count, 3))
    directions[::2] = UP
    return vertices[rng.integers(len(vertices), size=count)] - 100 * directions, directions


def test_a_ray_leaves_the_surface_that_it_starts_on(cube, device):
    mesh = nf.MeshIndex(*cube, device)
    starts = [0, 1e-9, 1, 1.5]
    found = [mesh.raycast([0.25, 0.5, 0], [0, 0, 7], start).distance[0] for start in starts]
    np.testing.assert_array_equal(found, [0, 1, 1, np.nan])


def test_all_hits_are_rows(cube, device):
    origins = [[0.5, 0.5, -1], [2, 2, -1], [0.5, 0.5, 0.5], [np.nan, 0, 0], [1, 1, -1]]
    found = nf.MeshIndex(*cube, device).raycast_all(origins, UP)
    assert found.offsets.tolist() == [0, 2, 2, 3, 3, 5]
    assert [row.distance.tolist() for row in found] == [[1, 2], [], [0.5], [], [1, 2]]
    assert found[0].point.tolist() == [[0.5, 0.5, 0], [0.5, 0.5, 1]]
    assert found.row(-1).normal[:, 2].tolist() == [-1, 1]
    assert len(nf.MeshIndex(*cube, device).raycast_all([], UP)) == 0


@pytest.mark.parametrize("query", ["raycast", "raycast_all"])
def test_bad_rays_are_named(cube, query):
    cast = getattr(nf.MeshIndex(*cube), query)
    for start, error in [(-1, ValueError), (np.nan, ValueError), ([1, 2], TypeError)]:
        with pytest.raises(error, match="min_distance must"):
            cast(UP, UP, min_distance=start)
    with pytest.raises(ValueError, match="origins and directions"):
        cast([UP] * 2, [UP] * 3)
    with pytest.raises(MemoryError, match="TB"):
        cast(np.broadcast_to(np.zeros(3), (10**14, 3)), UP)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_hits_are_the_same_for_every_library(scan, library, same, dtype):
    vertices, faces, _ = scan
    rays = [array.astype(dtype) for array in rays_at(vertices, 500)]
    mesh, cpu = nf.MeshIndex(vertices, faces), nf.MeshIndex(vertices, faces, "cpu")
    for query in ["raycast", "raycast_all"]:
        for start in [0, 100, 1e9]:
            found = getattr(mesh, query)(*map(library.put, rays), start)
            same(found, getattr(cpu, query)(*rays, start), library.get)
    found, expected = mesh.raycast_all(library.put(rays[0]), UP), cpu.raycast_all(rays[0], UP)
    same(found[2], expected[2], library.get)
    same(list(found)[4], expected[4], library.get)
    same(mesh.raycast_all(library.put(rays[0][:0]), UP), cpu.raycast_all([], UP), library.get)


@pytest.mark.filterwarnings("ignore::nearfield.MeshWarning")
@pytest.mark.parametrize("sign", ["auto", "normal", "winding", "none"])
def test_gradients_are_the_same_for_every_library(cube, library, same, sign):
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
    lattice = np.mgrid[-2:7, -2:7, -2:7].reshape(3, -1).T / 4
    # An inside-out cube, a needle and a point.
    vertices = np.vstack([cube[0], [[-0.5, -0.5, -0.5], [-0.5, -0.5, 1]]]) @ turn
    faces = np.vstack([cube[1][:, :: -int(np.sign(np.linalg.det(turn)))], [[8, 9, 9], [8, 8, 8]]])
    found = nf.MeshIndex(vertices, faces).closest(library.put(lattice @ turn), sign, 0.5)
    expected = nf.MeshIndex(vertices, faces, "cpu").closest(lattice @ turn, sign, 0.5)
    same(found, expected, library.get)
    lengths = np.linalg.norm(expected.gradient, axis=1)
    np.testing.assert_allclose(lengths, np.where(expected.face < 0, np.nan, 1), 1e-15)


@pytest.mark.filterwarnings("ignore::nearfield.MeshWarning")
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (2.0**-200, 0), (2.0**200, 0), (1, 5e6)])
def test_the_gradient_points_out_of_a_solid(cube, device, order, scale, shift):
    mesh = nf.MeshIndex(cube[0] * scale + shift, cube[1][:, ::order], device)
    # Outside, inside, on a face, beside an edge and on it, and beside a corner and on it.
    points = [[0.5, 0.25, 3], [0.5, 0.25, 0.875], [0.5, 0.25, 1], [4, 0.5, 5], [1, 0.5, 1]]
    points = np.array([*points, [2, 3, 3], [1, 1, 1]]) * scale + shift
    along = np.array([UP, UP, UP, [3, 0, 4], [1, 0, 1], [1, 2, 2], [1, 1, 1]])
    expected = along / np.linalg.norm(along, axis=1, keepdims=True)
    np.testing.assert_allclose(mesh.closest(points).gradient, expected, atol=1e-15)
    np.testing.assert_allclose(
        mesh.closest(points, "normal").gradient, order * expected, atol=1e-15
    )
    assert mesh.closest(points[1], "none").gradient.tolist() == [[0, 0, -1]]


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_rays_and_gradients_compile(cube, place):
    torch = pytest.importorskip("torch")
    mesh, cloud = nf.MeshIndex(*cube), nf.CloudIndex(cube[0])

    def work(points, start):
        distance, index = cloud.nearest(points, 2)
        hits = mesh.raycast(points, -mesh.closest(points).gradient, min_distance=start)
        return hits.distance.nan_to_num(), distance, index

    compiled = torch.compile(work, fullgraph=True, backend="aot_eager")
    for rows, start in [(20, 0.0), (31, 0.5)]:
        points = 2 * torch.rand(rows, 3, device=place)
        assert all(map(torch.equal, compiled(points, start), work(points, start)))
    count = torch.compile(lambda at: mesh.raycast_all(at, UP).offsets.diff(), backend="eager")
    assert torch.equal(count(points), mesh.raycast_all(points, UP).offsets.diff())


def test_a_closest_without_a_gradient_still_loads(cube):
    found = nf.MeshIndex(*cube).closest([0.5, 0.5, 3])
    del vars(found)["gradient"]
    loaded = pickle.loads(pickle.dumps(found))
    assert loaded.distance.tolist() == [2] and "gradient=None" in repr(loaded)
