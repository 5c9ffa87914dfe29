"""Arrays of PyTorch, CuPy and JAX give NumPy's answers, in their own type and place."""

import pickle

import nearfield as nf
import numpy as np
import pytest

RANDOM = np.random.default_rng(0)
ODD = [[np.nan, 0, 0], [0, np.inf, 0], [1e30, 0, 0]]


def around(vertices, faces, points):
    """Points that are closest to each kind of feature, on the mesh too, and some with no answer."""
    corners = vertices[faces[:2000]]
    spread = RANDOM.uniform(vertices.min(0) - 5, vertices.max(0) + 5, (3000, 3))
    return np.vstack([points, spread, corners[:, 0], corners[:, :2].mean(1), corners.mean(1), ODD])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("shape", ["scan", "cube"])
def test_each_query_on_a_mesh(library, same, request, shape, dtype):
    vertices, faces, *_ = request.getfixturevalue(shape)
    lattice = RANDOM.integers(-4, 9, (3000, 3)) / 4
    points = around(vertices, faces, lattice + vertices[0]).astype(dtype)
    ways = RANDOM.integers(-2, 3, points.shape).astype(dtype)
    mesh, cpu = (
        nf.MeshIndex(library.put(vertices), library.put(faces)),
        nf.MeshIndex(vertices, faces, "cpu"),
    )
    for query, arrays, settings in [
        ("distance", [points], {}),
        ("distance", [points], {"sign": "winding", "max_distance": 0.5}),
        ("closest", [points], {}),
        ("closest", [points], {"sign": "none", "max_distance": 0.5}),
        ("winding_number", [points], {}),
        ("winding_number", [points], {"tolerance": 0.01}),
        ("contains", [points], {}),
        ("raycast", [points, ways], {}),
        ("raycast", [points[0], ways], {}),
        ("raycast", [points, -ways[:1]], {}),
        ("closest", [points[0]], {}),
        ("closest", [points[:0]], {}),
    ]:
        found = getattr(mesh, query)(*map(library.put, arrays), **settings)
        same(found, getattr(cpu, query)(*arrays, **settings), library.get)
    assert mesh.device == ("cuda" if library.on_gpu else "cpu")
    same(
        mesh.raycast(library.put(points), [0, 0, -1]), cpu.raycast(points, [0, 0, -1]), library.get
    )


def clouds(scan):
    strip = RANDOM.uniform(0, 1, (3000, 3)) * [200, 1e-3, 1e-7] + [5e5, 5e6, 0]
    lattice = RANDOM.integers(0, 12, (5000, 3)) * [0.5, 0.5, 0] + [0, 0, 3]
    return [np.vstack([ODD, scan[2]]), strip, lattice, np.eye(3)[:2], np.empty((0, 3))]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_each_query_on_a_cloud(library, same, scan, dtype):
    for points in clouds(scan):
        points = points.astype(dtype)
        queries = np.vstack([points[::3] + RANDOM.normal(0, 0.3, (1, 3)), ODD]).astype(dtype)
        cloud, cpu = nf.CloudIndex(library.put(points)), nf.CloudIndex(points, "cpu")
        for query, settings in [
            ("nearest", {"k": 1}),
            ("nearest", {"k": 9, "radius": 1}),
            ("within", {"radius": 1}),
            ("count_within", {"radius": 1}),
            ("normals", {}),
            ("normals", {"k": 300, "radius": 1.5, "viewpoint": [1, 2, 3]}),
            ("normals", {"k": 3, "axis": [0, -3, 0]}),
        ]:
            ask, expect = getattr(cloud, query), getattr(cpu, query)
            same(ask(library.put(queries), **settings), expect(queries, **settings), library.get)
            same(ask(**settings), expect(**settings), library.get)
            if query != "normals":
                own = {**settings, "exclude_self": True}
                same(ask(**own), expect(**own), library.get)
        for settings in [
            {},
            {"max_distance": 0.4},
            {"plane": 8},
            {"plane": 8, "max_distance": 0.4},
        ]:
            found = cloud.distance(library.put(queries), **settings)
            same(found, cpu.distance(queries, **settings), library.get)


@pytest.mark.parametrize("device", ["auto", "cuda"])
def test_the_queries_decide_the_results_type(library, same, scan, request, device):
    if device == "cuda":
        request.getfixturevalue("gpu")
    vertices, faces, points = scan
    expected = nf.CloudIndex(vertices, "cpu").nearest(points, 3)
    same(nf.CloudIndex(vertices, device).nearest(library.put(points), 3), expected, library.get)
    found = nf.CloudIndex(library.put(vertices), device).nearest(points, 3)
    assert isinstance(found.index, np.ndarray)
    same(found, expected)
    part = nf.field.MeshDistance(nf.MeshIndex(vertices, faces, device))
    field, odd = (
        nf.field.Expression("part + sin(x)", part=part, device=device),
        np.vstack([points, ODD]),
    )
    same(field(library.put(odd)), field(odd), library.get)


def test_a_pickled_cloud_keeps_the_type_of_its_own_results(library, same, scan):
    cloud = pickle.loads(pickle.dumps(nf.CloudIndex(library.put(scan[2]))))
    same(cloud.nearest(k=2), nf.CloudIndex(scan[2]).nearest(k=2), library.get)


def test_any_layout_and_real_type_serves(library, same, cube):
    mesh, table = nf.MeshIndex(*cube), RANDOM.integers(-8, 8, (500, 7))
    for dtype in ["i1", "i4", "f2", "f4", "f8"]:
        host = table.astype(dtype)
        views = [
            lambda a: a[3::2, 1::2],
            lambda a: a[:3].T,
            lambda a: a[5, :3],
            lambda a: a[:0, :3],
        ]
        views += [lambda a: a[::-1, 2::-1]] * (library.name == "cupy")
        for view in views:
            given = library.put(view(host)) if library.name == "jax" else view(library.put(host))
            same(mesh.distance(given), mesh.distance(view(host)), library.get)


def test_functions_of_the_host_take_these_arrays_too(library, scan, tmp_path):
    vertices, faces, points = scan
    mesh = nf.Mesh(library.put(vertices), library.put(faces))
    deviation = nf.distance(library.put(points), mesh)
    assert deviation.statistics == nf.distance(points, nf.Mesh(vertices, faces)).statistics
    assert nf.statistics(library.put(deviation.distance)) == deviation.statistics
    nf.write(tmp_path / "a.ply", nf.Cloud(library.put(points), {"d": library.put(points[:, 0])}))
    assert (nf.read(tmp_path / "a.ply").attributes["d"] == points[:, 0]).all()


def test_bad_arrays_say_what_to_do(library, cube):
    mesh, cloud, points = nf.MeshIndex(*cube), nf.CloudIndex(cube[0]), library.put(cube[0])
    for ask in (mesh.distance, cloud.nearest, nf.CloudIndex, nf.field.Expression("x")):
        for shape in [(4, 4), (2, 4, 3), ()]:
            with pytest.raises(ValueError, match=r"must have the shape \(n, 3\)"):
                ask(library.put(np.zeros(shape)))
        for dtype in (bool, "c8"):
            with pytest.raises(TypeError, match="must hold real numbers"):
                ask(library.put(np.zeros((4, 3), dtype)))
    for call, message in [
        (lambda: mesh.distance(points, max_distance=-1), "max_distance"),
        (lambda: mesh.raycast(points, library.put(np.eye(3))), "as many"),
        (lambda: cloud.within(points, -1), "radius"),
        (lambda: cloud.nearest(points, exclude_self=True), "queries=None"),
        (lambda: cloud.normals(points, k=2), "3 or more"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    for k in (10**10, 10**17):
        with pytest.raises(MemoryError, match="ask in parts"):
            cloud.nearest(points, k=k)
    if library.on_gpu:
        with pytest.raises(ValueError, match="move one of them"):
            mesh.raycast(points, cube[0])
        with pytest.raises(ValueError, match="'cpu' was asked for; move them"):
            nf.MeshIndex(*cube, "cpu").distance(points)
    assert library.get(mesh.distance(points)).tolist() == [0] * 8


def test_tensors_with_gradients_and_traced_arrays_are_refused(cube):
    torch, jax = pytest.importorskip("torch"), pytest.importorskip("jax")
    learnt = torch.tensor(cube[0], requires_grad=True)
    mesh = nf.MeshIndex(learnt, cube[1])
    with pytest.raises(ValueError, match=r"points\.detach\(\), or use .* nearfield\.torch"):
        mesh.distance(learnt)
    with torch.no_grad():
        assert mesh.distance(learnt.bfloat16()).tolist() == [0] * 8
    with pytest.raises(ValueError, match=r"on meta.*\.cpu\(\)"):
        mesh.distance(torch.zeros(2, 3, device="meta"))
    with pytest.raises(TypeError, match="pure_callback"):
        jax.jit(mesh.distance)(jax.numpy.zeros((2, 3)))
    with pytest.raises(ValueError, match="one library"):
        mesh.raycast(learnt.detach(), jax.numpy.zeros((8, 3)))


def test_other_producers_of_dlpack(cube):
    class Plain:
        def __init__(self, place):
            self.place = place

        def __dlpack__(self, **settings):
            return cube[0].__dlpack__(**settings)

        def __dlpack_device__(self):
            return self.place

    assert nf.MeshIndex(*cube).distance(Plain((1, 0))).tolist() == [0] * 8
    with pytest.raises(TypeError, match="from_dlpack"):
        nf.MeshIndex(*cube).distance(Plain((2, 0)))
