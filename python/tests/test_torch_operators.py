"""nearfield as an operator of PyTorch: batches, refits, streams, graphs, compiling and autocast."""

import gc
import weakref
from functools import partial

import nearfield as nf
import numpy as np
import pytest

torch = pytest.importorskip("torch")
nft = pytest.importorskip("nearfield.torch")

# About a fifth of a second.
CYCLES = 400_000_000


@pytest.fixture(scope="module")
def ring():
    return nf.field.Expression("length(length(x, y) - 0.6, z) - 0.25").surface(resolution=48)


def uniform(place, *shape):
    return torch.rand(*shape, 3, device=place) * 2 - 1


def tensors_of(mesh, place):
    return torch.tensor(mesh.vertices, device=place).float(), torch.tensor(mesh.faces, device=place)


def with_gradients(function, *inputs):
    inputs = [tensor.detach().requires_grad_() for tensor in inputs]
    found = function(*inputs)
    return found.detach(), *torch.autograd.grad(found.sum(), inputs)


def functions(ring, place):
    """Each takes two batches of two clouds. The vertices of the second are those of the ring."""
    vertices, faces = tensors_of(ring, place)
    mesh, cloud = nf.MeshIndex(vertices, faces), nf.CloudIndex(vertices)
    lengths = torch.tensor([50, 7], device=place)

    def frnn(a, b):
        dists, idxs, nn, _ = nft.frnn_grid_points(a, b, lengths, K=3, r=0.3, return_nn=True)
        return dists + (nn * nft.frnn_gather(b, idxs, lengths)).sum(-1)

    return {
        "unsigned": lambda a, b: nft.mesh_distance(a, b, faces, sign="none", lengths=lengths),
        "signed": lambda a, b: nft.mesh_distance(a, b, faces),
        "mesh index": lambda a, b: nft.mesh_distance(a * b[:, :1], mesh),
        "neighbours": lambda a, b: nft.neighbor_distances(a, b, 4).distance,
        "own": lambda a, b: nft.neighbor_distances(a * b[:, :1], k=2, exclude_self=True).distance,
        "cloud index": lambda a, b: nft.neighbor_distances(a * b[:, :1], cloud, 2).distance,
        "chamfer": lambda a, b: nft.chamfer_loss(a, b, a_lengths=lengths),
        "chamfer index": lambda a, b: nft.chamfer_loss(cloud, a * b[:, :1], reduction="none"),
        "frnn": frnn,
        "methods": lambda a, b: (
            mesh.closest(a[0].detach()).point * cloud.nearest(a[1].detach(), k=3).distance
            + mesh.distance(a[0].detach(), max_distance=9.0)[:, None] * a[0] * b[0, 0]
        ),
    }


def inputs(ring, place):
    vertices = tensors_of(ring, place)[0]
    return uniform(place, 2, 50), torch.stack([vertices, vertices * (1 + torch.rand(1).item())])


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_every_function_compiles_whole(ring, place):
    each = functions(ring, place)

    def together(a, b):
        return torch.cat([function(a, b).double().flatten() for function in each.values()])

    # The CPU's default back end needs a C++ compiler.
    backend = "inductor" if place == "cuda" else "aot_eager"
    compiled = torch.compile(together, fullgraph=True, backend=backend)
    for rows in (50, 50, 61):
        given = uniform(place, 2, rows), inputs(ring, place)[1]
        found, expected = with_gradients(compiled, *given), with_gradients(together, *given)
        torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_one_compiled_graph_serves_any_index(ring, place):
    def work(points, mesh, cloud):
        found = nft.mesh_distance(points, mesh) * nft.chamfer_loss(points, cloud)
        found = found + nft.neighbor_distances(points, cloud, 2).distance.sum(1)
        fixed = points.detach()
        return found + mesh.distance(fixed) + cloud.normals(fixed, 5)[:, 0] * cloud.distance(fixed)

    backend = "inductor" if place == "cuda" else "aot_eager"
    compiled, points = torch.compile(work, fullgraph=True, backend=backend), uniform(place, 30)
    vertices, faces = tensors_of(ring, place)
    # More than the compiler would make graphs for.
    for step in range(12):
        indexes = nf.MeshIndex(vertices * (1 + step), faces), nf.CloudIndex(vertices[: 20 + step])
        found, expected = (
            with_gradients(lambda at, f=f, indexes=indexes: f(at, *indexes), points)
            for f in (compiled, work)
        )
        torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_what_cannot_be_compiled_runs_between_graphs(ring, place):
    vertices = tensors_of(ring, place)[0]

    def work(points):
        mesh = nf.MeshIndex(ring).moved(vertices * 2)
        return nf.CloudIndex(points * 2).within(points, 0.5).distance.sum() + mesh.distance(points)

    points = uniform(place, 40)
    assert torch.equal(torch.compile(work, backend="eager")(points), work(points))


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_the_compiler_keeps_out_of_a_call_that_has_no_tensor(ring):
    traced = []

    class Rows:
        def __array__(self, dtype=None, copy=None):
            traced.append(torch.compiler.is_compiling())
            return np.eye(3)

    def work(shift):
        return shift + nf.CloudIndex(Rows()).count_within(Rows(), 9).sum()

    assert torch.compile(work, backend="eager")(torch.ones(())) == 10
    assert traced and not any(traced)


def test_an_index_takes_tensors_where_pytorch_cannot_tell_if_it_compiles(monkeypatch):
    monkeypatch.delattr(torch.compiler, "is_compiling")
    assert nf.CloudIndex(np.eye(3)).distance(torch.zeros(2, 3)).tolist() == [1, 1]


@pytest.mark.filterwarnings("ignore")
def test_a_trace_is_refused(ring, place):
    for function in functions(ring, place).values():
        with pytest.raises(RuntimeError, match="trace cannot record"):
            torch.jit.trace(function, inputs(ring, place))


def test_slopes_that_are_not_in_memory_give_the_right_gradients(ring, place):
    a, b = inputs(ring, place)
    for name in ("signed", "neighbours", "chamfer"):
        function = partial(functions(ring, place)[name], b=b)
        expected = with_gradients(function, a)[1]

        def negated(at, function=function):
            found = function(at)
            return torch.complex(torch.zeros_like(found), found).conj().imag

        torch.testing.assert_close(with_gradients(negated, a)[1], -expected)
        assert not with_gradients(lambda at, f=function: f(at).sgn(), a)[1].any()
        rows = torch.autograd.functional.jacobian(function, a, vectorize=True)
        torch.testing.assert_close(rows.reshape(-1, *a.shape).sum(0), expected)


def test_a_gradient_penalty_on_an_absolute_loss(place):
    x, reference = uniform(place, 9).double().requires_grad_(), uniform(place, 20).double()

    def penalty(distance):
        (slope,) = torch.autograd.grad((distance - 1).abs().sum(), x, create_graph=True)
        return torch.autograd.grad((slope * x).square().sum(), x)

    expected = penalty((x[:, None] - reference).norm(dim=-1).amin(1))
    torch.testing.assert_close(penalty(nft.neighbor_distances(x, reference).distance), expected)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_recorded_graph_is_right_or_raises(ring, place):
    from torch._subclasses import FakeTensorMode
    from torch.fx.experimental.proxy_tensor import make_fx

    each, (a, b) = functions(ring, place), inputs(ring, place)
    for name in ("signed", "chamfer", "methods"):
        graph = make_fx(each[name])(a, b)
        torch.testing.assert_close(graph(2 * a, b), each[name](2 * a, b))
    with pytest.raises(RuntimeError, match="traced without this gradient"):
        with_gradients(make_fx(each["signed"])(a, b), a, b)
    with pytest.raises(RuntimeError, match="functorch"):
        torch.func.jvp(each["chamfer"], (a, b), (a, b))
    with FakeTensorMode() as mode:
        assert nft.neighbor_distances(mode.from_tensor(a), k=3).index.shape == (2, 50, 3)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_a_compiled_function_takes_new_settings(ring, place):
    mesh, cloud, points = nf.MeshIndex(ring), nf.CloudIndex(ring), uniform(place, 20)

    def work(at, reach, k):
        return (
            nft.mesh_distance(at, mesh, max_distance=reach),
            nft.neighbor_distances(at, cloud, k, reach).distance,
            mesh.distance(points=at, max_distance=reach),
            mesh.raycast(at, np.array([0.0, 0.0, 1.0])).distance,
            cloud.nearest(queries=at, k=k).index,
            cloud.normals(at, 3 + k, viewpoint=[0, k, 0.5]),
        )

    compiled = torch.compile(work, fullgraph=True, backend="aot_eager")
    for settings in [(0.5, 1), (0.3, 2), (0.2, 3)]:
        found, expected = compiled(points, *settings), work(points, *settings)
        torch.testing.assert_close(found, expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize(("number", "steps"), [(np.float64, 2), (torch.tensor, 12)])
def test_a_compiled_function_takes_a_reach_in_an_array(ring, place, number, steps):
    mesh, cloud, points = nf.MeshIndex(ring), nf.CloudIndex(ring), uniform(place, 20)

    def work(at, reach):
        return (
            nft.mesh_distance(at, mesh, max_distance=reach),
            nft.neighbor_distances(at, cloud, 2, reach).distance,
            nft.frnn_grid_points(at[None], at[None], K=2, r=reach)[0],
            mesh.distance(at, max_distance=reach),
            cloud.count_within(at, reach),
        )

    torch.compiler.reset()
    compiled = torch.compile(work, fullgraph=True, backend="aot_eager")
    for step in range(steps):
        reach = number(0.9 - 0.07 * step)
        found, expected = compiled(points, reach), work(points, reach)
        torch.testing.assert_close(found, expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_a_compiled_query_takes_numpy_integers(ring, place):
    cloud, points = nf.CloudIndex(ring), uniform(place, 20)
    compiled = torch.compile(lambda at, k: cloud.nearest(at, k).index + 1, backend="aot_eager")
    for k in np.arange(2, 4):
        assert torch.equal(compiled(points, k), cloud.nearest(points, k).index + 1)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_compiled_rays_take_a_tensor_for_either_end(ring):
    mesh, rows = nf.MeshIndex(ring), uniform("cpu", 20)
    array, listed = rows.numpy().copy(), rows[:4].tolist()

    def work(at):
        hits = (
            mesh.raycast([0, 0, 0], at),
            mesh.raycast(directions=at, origins=np.zeros(3)),
            mesh.raycast(at[0], array),
            mesh.raycast(listed, at[0]),
        )
        return [own.distance + torch.arange(len(own.distance)) for own in hits]

    found = torch.compile(work, fullgraph=True, backend="aot_eager")(rows)
    torch.testing.assert_close(found, work(rows), rtol=0, atol=0, equal_nan=True)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_a_compiled_call_refuses_bad_values_on_the_host(ring, place):
    mesh, points = nf.MeshIndex(ring), uniform(place, 2, 4)
    labels = torch.arange(8, device=place).view(2, 4, 1)
    idxs, radii = torch.tensor([[[0]], [[4]]], device=place), torch.tensor([1.0, -1.0])
    for call, message in [
        (lambda at: nft.chamfer_loss(at, at, a_lengths=[1, 9]), "item 1 has 9"),
        (lambda at: nft.chamfer_loss(at, at, b_lengths=[1, 0]), r"b_lengths\[1\] is 0"),
        (lambda at: nft.mesh_distance(at, mesh, lengths=torch.tensor([1, -1])), "item 1 has -1"),
        (lambda at: nft.frnn_grid_points(at, at, K=1, r=radii)[0], "item 1 has -1"),
        (lambda _: nft.frnn_gather(labels, idxs), "row 4, but x has 4 rows, in item 1"),
    ]:
        backend = "inductor" if place == "cuda" else "aot_eager"
        with pytest.raises(ValueError, match=message):
            torch.compile(call, fullgraph=True, backend=backend)(points)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("search", [nft.chamfer_loss, lambda *on: nft.neighbor_distances(*on)[0]])
def test_a_compiled_graph_keeps_a_cloud_until_its_backward_pass(place, search):
    torch.compiler.reset()
    backend = "inductor" if place == "cuda" else "aot_eager"
    compiled = torch.compile(lambda *on: search(*on).sum(), fullgraph=True, backend=backend)
    for _ in range(3):
        points, reference = uniform(place, 20).requires_grad_(), uniform(place, 50)
        cloud = nf.CloudIndex(reference)
        loss, is_alive = compiled(points, cloud), weakref.ref(cloud)
        del cloud
        gc.collect()
        expected = torch.autograd.grad(search(points, reference).sum(), points)
        torch.testing.assert_close(torch.autograd.grad(loss, points), expected)
    assert is_alive() is None


def test_squares_with_one_root_tie_in_a_small_cloud(place):
    turns = torch.rand(50, 100, dtype=torch.float64) * 7
    circles = torch.stack([turns.cos(), turns.sin(), 0 * turns], -1) * 1.3
    circles[:, 0, 0] = torch.nan
    centre = circles.new_zeros(1, 3)
    for k in (1, 3):
        found = nft.neighbor_distances(centre.to(place), circles.to(place), k)
        for item, circle in enumerate(circles):
            expected = nf.CloudIndex(circle, "brute").nearest(centre, k)
            assert torch.equal(found.index[item].cpu(), expected.index)
            assert torch.equal(found.distance[item].cpu(), expected.distance)


def test_many_terms_at_one_point_are_all_summed(place):
    points = torch.tensor([[0.6, 0.8, 0.0]], device=place).expand(1_000_000, 3)
    origin = torch.zeros(1, 3, device=place)
    found = with_gradients(lambda at: nft.neighbor_distances(points, at).distance, origin)[1]
    torch.testing.assert_close(found, -1e6 * points[:1])


def test_known_faces_on_fewer_vertices_are_refused(ring, place):
    (vertices, faces), points = tensors_of(ring, place), uniform(place, 5)
    nft.mesh_distance(points, vertices, faces, sign="none")
    with pytest.raises(ValueError, match="but there are 9 vertices"):
        nft.mesh_distance(points, vertices[:9], faces, sign="none")
    with pytest.raises(ValueError, match="other faces than the index"):
        nf.MeshIndex(ring).moved(nf.Mesh(ring.vertices, ring.faces[::-1]))


def test_under_autocast_results_are_float32(ring, place):
    narrow = [tensor.bfloat16() for tensor in inputs(ring, place)]
    for name in ("signed", "neighbours", "chamfer"):
        function = functions(ring, place)[name]
        with torch.autocast(place, torch.bfloat16):
            found = function(*narrow)
        assert found.dtype == torch.float32
        assert torch.equal(found, function(*(tensor.float() for tensor in narrow)))
    with torch.autocast(place, torch.bfloat16):
        assert nft.frnn_grid_points(*narrow, K=1, r=1, return_nn=True)[2].dtype == torch.float32


def test_a_kept_cloud_is_the_reference_that_its_points_are(place):
    points, reference = uniform(place, 3, 40).double(), uniform(place, 5000).double()
    cloud = nf.CloudIndex(reference)
    for function in (
        lambda own, other: nft.neighbor_distances(own, other, 3, lengths=[40, 0, 9])[0][0],
        lambda own, other: nft.chamfer_loss(own, other, a_lengths=[40, 1, 9]),
        lambda own, other: nft.chamfer_loss(other, own, squared=True),
    ):
        found = with_gradients(lambda own, f=function: f(own, cloud), points)
        expected = with_gradients(lambda own, f=function: f(own, reference), points)
        torch.testing.assert_close(found, expected, rtol=1e-12, atol=1e-15)
    loss = lambda own: nft.chamfer_loss(own, nf.CloudIndex(reference[:9]))  # noqa: E731
    assert torch.autograd.gradgradcheck(loss, points[0, :4].requires_grad_(), nondet_tol=1e-12)


@pytest.mark.filterwarnings("ignore::nearfield.MeshWarning")
def test_a_mesh_that_deforms_gets_the_answers_of_a_new_index(ring, place):
    (vertices, faces), points = tensors_of(ring, place), uniform(place, 300).double()
    steps = [
        lambda at: at + 0.1 * at.roll(1, 1).sin(),
        lambda at: -at,
        lambda at: at.round(decimals=1),
    ]
    for change in [lambda at: at, *steps, lambda at: at.roll(7, 0)]:
        moved = change(vertices)
        for sign in ("none", "auto"):
            expected = nf.MeshIndex(moved.cpu(), faces.cpu()).distance(points.cpu(), sign)
            found = nft.mesh_distance(points, moved, faces, sign=sign)
            assert torch.equal(found.cpu(), expected)
    # Faces that change behind PyTorch's back are still read anew.
    faces.data[:] = faces.flip(0)[:, [1, 2, 0]].clone()
    expected = nf.MeshIndex(vertices.cpu(), faces.cpu()).distance(points.cpu())
    assert torch.equal(nft.mesh_distance(points, vertices, faces).cpu(), expected)


def test_what_is_kept_for_some_faces_goes_with_them(ring, place):
    from nearfield.torch import _refits

    vertices, faces = tensors_of(ring, place)
    _refits._kept.clear()
    nft.mesh_distance(vertices[:5], vertices, faces)
    assert len(_refits._kept) == 1
    del faces
    assert not _refits._kept


def test_more_items_than_one_launch_takes(cube, place):
    points, other = uniform(place, 70_000, 2), uniform(place, 70_000, 3)
    found, of_points, _ = with_gradients(
        lambda a, b: nft.chamfer_loss(a, b, reduction="none"), points, other
    )
    last = with_gradients(
        lambda a, b: nft.chamfer_loss(a, b, reduction="none"), points[-9:], other[-9:]
    )
    torch.testing.assert_close((found[-9:], of_points[-9:]), last[:2])
    mesh = nf.MeshIndex(*cube)
    assert torch.equal(
        nft.mesh_distance(points, mesh).flatten(), mesh.distance(points.flatten(0, 1)).float()
    )


def test_frnn_gather_ignores_lengths_as_frnn_does(place):
    x, idxs = uniform(place, 2, 6), torch.tensor([[[5, -1]], [[0, 4]]], device=place)
    found = nft.frnn_gather(x, idxs, torch.tensor([1, 1], device=place))
    assert found.tolist() == [[[x[0, 5].tolist(), [0, 0, 0]]], [x[1, [0, 4]].tolist()]]


def test_a_grid_of_large_items_gives_the_same_again(place):
    queries, points = uniform(place, 2, 30), uniform(place, 2, 40_000)
    settings = {"lengths1": [30, 4], "lengths2": [9000, 40_000], "K": 3, "r": [0.1, 0.05]}
    dists, idxs, _, grid = nft.frnn_grid_points(queries, points, **settings)
    again = nft.frnn_grid_points(queries, points, grid=grid, **settings)
    assert grid._indexes and torch.equal(again[0], dists) and torch.equal(again[1], idxs)


def test_moved_takes_the_arrays_of_its_device(ring, place, same):
    (vertices, faces), points = tensors_of(ring, place), uniform(place, 200)
    mesh = nf.MeshIndex(vertices, faces.int())
    expected = nf.MeshIndex(2 * vertices.cpu().numpy(), ring.faces).distance(points.cpu().numpy())
    for moved in (mesh.moved(2 * vertices), nf.MeshIndex(ring).moved(2 * vertices)):
        same(moved.distance(points).cpu().numpy(), expected)
    same(mesh.moved(2 * vertices.cpu().numpy()).distance(points).cpu().numpy(), expected)
    with pytest.raises(
        ValueError, match=f"has {len(vertices)} vertices, so it cannot be moved to 5"
    ):
        mesh.moved(vertices[:5])
    faces[7, 1] = -3
    with pytest.raises(ValueError, match="face 7 names vertex -3"):
        nf.MeshIndex(vertices, faces)


def test_nothing_waits_for_the_gpu(gpu, ring):
    each, stream = functions(ring, "cuda"), torch.cuda.Stream()
    del each["signed"]
    large = uniform("cuda", 2, 9000)
    each["large"] = lambda a, b: nft.chamfer_loss(a[:, :1] * large, b, a_lengths=[9000, 20])
    source = inputs(ring, "cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for name, function in each.items():
            expected = [with_gradients(function, *source) for _ in range(3)][-1]
            given = [torch.zeros_like(tensor) for tensor in source]
            torch.cuda._sleep(CYCLES)
            found = with_gradients(
                function, *(to.copy_(own) for to, own in zip(given, source, strict=True))
            )
            assert not stream.query(), name
            torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)


def test_a_graph_replays_on_new_values_and_keeps_its_index(gpu, ring):
    each, given = functions(ring, "cuda"), inputs(ring, "cuda")
    del each["signed"]
    fresh = inputs(ring, "cuda")
    expected = [with_gradients(function, *fresh) for function in each.values()]
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        found = [with_gradients(function, *given) for function in each.values()]
    # As with any operator, the tensors that a graph reads are the caller's to keep.
    used = (cell.cell_contents for function in each.values() for cell in function.__closure__ or ())
    given += tuple(value for value in used if isinstance(value, torch.Tensor))
    del each
    gc.collect()
    # This would take the memory of the indexes.
    others = [
        nf.MeshIndex(*tensors_of(ring, "cuda")).moved(uniform("cuda", len(ring.vertices)))
        for _ in range(4)
    ]
    for tensor, values in zip(given[:2], fresh, strict=True):
        tensor.copy_(values)
    graph.replay()
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)
    assert all(mesh.device == "cuda" for mesh in others)


def test_a_capture_outlasts_freed_indexes_and_refused_calls(gpu, ring):
    (vertices, faces), points = tensors_of(ring, "cuda"), uniform("cuda", 500)
    mesh, cloud = nf.MeshIndex(vertices, faces), nf.CloudIndex(vertices)
    doomed = [nf.MeshIndex(ring, device="cuda"), nf.CloudIndex(points), nf.field.MeshDistance(mesh)]
    doomed[0].distance(points), doomed[1].nearest(points), doomed[2](points)
    is_alive = weakref.ref(doomed[0])
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        doomed.clear()
        for call in (
            lambda: cloud.within(points, 0.1),
            lambda: mesh.moved(vertices),
            lambda: nf.CloudIndex(points),
            lambda: nft.mesh_distance(points, vertices, faces),
        ):
            with pytest.raises(RuntimeError, match="cannot be captured"):
                call()
        found = mesh.distance(points), cloud.normals(points), mesh.contains(points)
    points.copy_(uniform("cuda", 500))
    graph.replay()
    assert is_alive() is None
    expected = mesh.distance(points), cloud.normals(points), mesh.contains(points)
    torch.testing.assert_close(found, expected, rtol=0, atol=0, equal_nan=True)


def test_where_nothing_waits_a_bad_item_gives_nan(gpu, ring):
    (a, b), faces = inputs(ring, "cuda"), tensors_of(ring, "cuda")[1]
    bad = torch.tensor([50, 10**9], device="cuda")
    nft.mesh_distance(a, b, faces, sign="none")
    broken = b.clone()
    broken[1, faces[0, 0]] = np.inf
    for found in (
        nft.mesh_distance(a, broken, faces, sign="none"),
        nft.mesh_distance(a, b, faces, lengths=bad),
        nft.neighbor_distances(a, b, lengths=-bad + 100).distance,
        nft.neighbor_distances(b, a, reference_lengths=bad).distance,
        nft.chamfer_loss(a, b, a_lengths=bad, reduction="none"),
        nft.frnn_gather(a, bad[:, None, None] - 1),
    ):
        assert found[0].isfinite().all() and found[1].isnan().all()
    with pytest.raises(ValueError, match="item 1 of the batch: face 0 uses vertex"):
        nft.mesh_distance(a, broken, faces)


def test_deterministic_mode_repeats_its_gradients(ring, place):
    given = uniform(place, 2, 3000), inputs(ring, place)[1]
    torch.use_deterministic_algorithms(True)
    try:
        for name in ("signed", "neighbours"):
            function = functions(ring, place)[name]
            first, again = with_gradients(function, *given), with_gradients(function, *given)
            assert all(map(torch.equal, first, again))
    finally:
        torch.use_deterministic_algorithms(False)


def test_pytorch_goes_on_when_the_gpu_has_been_full(gpu, ring):
    (vertices, faces), points = tensors_of(ring, "cuda"), uniform("cuda", 100_000_000)
    expected = nft.mesh_distance(points[:99], vertices, faces)
    torch.cuda.empty_cache()
    # The results fit in what is left, and the search's own arrays do not.
    rest = torch.empty(torch.cuda.mem_get_info()[0] - (1 << 30), dtype=torch.uint8, device="cuda")
    with pytest.raises(MemoryError):
        nft.mesh_distance(points, vertices, faces)
    assert rest[:9].fill_(1).sum() == 9
    del rest
    torch.cuda.empty_cache()
    assert torch.equal(nft.mesh_distance(points[:99], vertices, faces), expected)
