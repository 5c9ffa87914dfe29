"""Arrays on a GPU: the order of work, many chunks, and what crosses the bus."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import nearfield as nf
import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("gpu")

POINTS = np.random.default_rng(0).uniform(-1, 2, (300_000, 3))
# About a tenth of a second, in which an unordered query would read the points too early.
CYCLES = 200_000_000
SPIN = "for (long long start = clock64(); clock64() - start < cycles;); out = 0"
NEARLY_FULL = """
import nearfield as nf, torch
points = torch.rand(4_000_000, 3, dtype=torch.float64, device="cuda")
on_host = points.cpu().numpy()
ball = nf.field.Expression("length(x, y, z) - 1").surface(resolution=16)
mesh, cloud = nf.MeshIndex(ball, device="cuda"), nf.CloudIndex(points[:5000])
queries = [mesh.distance, cloud.distance, cloud.normals, lambda at: cloud.count_within(at, 0.1)]
expected = [query(points[-1000:]).cpu() for query in queries]
# PyTorch keeps room for a result, and all but 80 MB of the rest is taken.
room = torch.empty(128 << 20, dtype=torch.uint8, device="cuda")
hoard = torch.empty(torch.cuda.mem_get_info()[0] - (80 << 20), dtype=torch.uint8, device="cuda")
del room
for query, last in zip(queries, expected):
    assert torch.equal(query(points)[-1000:].cpu(), last)
    assert (query(on_host)[-1000:] == last.numpy()).all()
"""


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def queries(cube):
    mesh, cloud = nf.MeshIndex(*cube), nf.CloudIndex(POINTS[:5000])
    return [
        mesh.distance,
        lambda points: mesh.closest(points).point,
        lambda points: cloud.within(points, 0.1).distance,
        lambda points: nf.CloudIndex(points).nearest(k=2).distance,
    ]


@pytest.mark.parametrize("on_side", [False, True])
def test_pytorchs_stream_is_waited_for(torch, queries, same, on_side):
    source = torch.tensor(POINTS, device="cuda")
    torch.cuda.synchronize()
    # The first round loads the kernels, which waits for the whole GPU.
    for query in queries * 2:
        with torch.cuda.stream(torch.cuda.Stream() if on_side else torch.cuda.default_stream()):
            points = torch.zeros_like(source)
            torch.cuda._sleep(CYCLES)
            points.copy_(source)
            found = query(points)
            points.zero_()
            same(found.clone().cpu().numpy(), query(POINTS))


@pytest.mark.parametrize("on_side", [False, True])
def test_cupys_stream_is_waited_for(queries, same, on_side):
    cupy = pytest.importorskip("cupy")
    source, spin = cupy.asarray(POINTS), cupy.ElementwiseKernel("int64 cycles", "int8 out", SPIN)
    cycles = cupy.asarray([CYCLES])
    cupy.cuda.Device().synchronize()
    for query in queries * 2:
        with cupy.cuda.Stream(non_blocking=True) if on_side else cupy.cuda.Stream.null:
            points = cupy.zeros_like(source)
            spin(cycles)
            points[:] = source
            found = query(points)
            points.fill(0)
            same(found.copy().get(), query(POINTS))


def test_jaxs_own_streams_are_waited_for(queries, same):
    jax = pytest.importorskip("jax")

    @jax.jit
    def late(points, matrix):
        for _ in range(30):
            matrix = jax.numpy.sin(matrix @ matrix)
        return jax.numpy.where(matrix[0, 0] < 2, points, 0)

    single = POINTS.astype("f4")
    source, matrix = jax.numpy.asarray(single), jax.numpy.ones((8192, 8192))
    for query in queries * 2:
        same(query(late(source, matrix)), query(single))


def test_threads_with_streams_of_their_own_share_an_index(torch, cube, same):
    mesh = nf.MeshIndex(*cube)

    def work(shift):
        with torch.cuda.stream(torch.cuda.Stream()):
            return mesh.distance(torch.tensor(POINTS, device="cuda") + shift).cpu().numpy()

    with ThreadPoolExecutor(8) as pool:
        for shift, found in enumerate(pool.map(work, range(24))):
            same(found, mesh.distance(POINTS + shift))


def test_rows_keep_their_places_across_chunks(torch, scan, same):
    vertices, faces, points = scan
    many = (np.tile(points, (400, 1)) + np.linspace(0, 1, 400 * len(points))[:, None]).astype("f4")

    def check(on_gpu, on_host, query, *arrays, **settings):
        tensors = (torch.tensor(array, device="cuda") for array in arrays)
        found = getattr(on_gpu, query)(*tensors, **settings)
        same(found, getattr(on_host, query)(*arrays, **settings), lambda own: own.cpu().numpy())

    mesh, some = nf.MeshIndex(vertices, faces, "cpu"), many[:2_200_000]
    for query in ("distance", "closest", "contains"):
        check(nf.MeshIndex(vertices, faces), mesh, query, some)
    check(nf.MeshIndex(vertices, faces), mesh, "raycast", some, some[::-1] - some)
    check(nf.field.MeshDistance(mesh, device="auto"), nf.field.MeshDistance(mesh), "__call__", some)
    clouds = nf.CloudIndex(torch.tensor(many, device="cuda")), nf.CloudIndex(many, "cpu")
    check(*clouds, "nearest", k=2, exclude_self=True)
    check(*clouds, "within", radius=0.006, exclude_self=True)
    check(*clouds, "within", many, radius=0.006)
    check(*clouds, "normals", k=5, viewpoint=[0, 0, 9])
    check(*clouds, "distance", many + 0.25, plane=4)


def test_no_array_crosses_the_bus(torch, queries, tmp_path):
    points = torch.tensor(POINTS, device="cuda")
    for query in queries:
        query(points)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for query in queries:
            query(points)
    profile.export_chrome_trace(str(tmp_path / "trace.json"))
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert {"decide", "describe_closest"} <= {event["name"] for event in events}
    copies = [e for e in events if e.get("cat") == "gpu_memcpy" and "DtoD" not in e["name"]]
    assert max(event["args"]["bytes"] for event in copies) < 100


def test_memory_that_pytorch_keeps_for_later_is_asked_back(torch, cube, same):
    mesh, points = nf.MeshIndex(*cube), torch.tensor(POINTS, device="cuda").repeat(150, 1)
    torch.cuda.empty_cache()
    torch.empty(torch.cuda.mem_get_info()[0] - (64 << 20), dtype=torch.uint8, device="cuda")
    assert len(nf.CloudIndex(points)) == len(points)
    same(mesh.distance(points[: len(POINTS)]).cpu().numpy(), mesh.distance(POINTS))


def test_chunks_are_cut_to_the_free_memory(gpu):
    pytest.importorskip("torch")
    # A process of its own, as the memory that earlier calls have kept would be enough.
    subprocess.run([sys.executable, "-c", NEARLY_FULL], check=True)


def test_long_rows_give_the_hosts_planes(torch, same):
    """Rows of this length are stopped halfway, when their launch has had its time."""
    cloud, points = nf.CloudIndex(POINTS * [1, 1, 0.1]), POINTS[:3]
    on_gpu = torch.tensor(points, device="cuda")
    for k in [300, 250_000]:
        same(cloud.normals(on_gpu, k).cpu().numpy(), cloud.normals(points, k))
        same(cloud.distance(on_gpu, plane=k).cpu().numpy(), cloud.distance(points, plane=k))


def test_a_second_gpu_answers_its_own_arrays(torch, cube, same):
    if torch.cuda.device_count() < 2:
        pytest.skip("only one GPU")
    mesh, points = nf.MeshIndex(*cube, "cuda"), torch.tensor(POINTS, device="cuda:1")
    found, own = mesh.distance(points), nf.CloudIndex(points).nearest(k=2)
    assert found.device == own.index.device == points.device
    same(found.cpu().numpy(), mesh.distance(POINTS))
    same(own, nf.CloudIndex(POINTS).nearest(k=2), lambda array: array.cpu().numpy())
