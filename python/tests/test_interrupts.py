"""Ctrl-C ends a call that would take minutes. `bench/interrupts.py` measures how soon."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import nearfield as nf
import numpy as np
import pytest

pytestmark = pytest.mark.filterwarnings("ignore::nearfield.MeshWarning")

RANDOM = np.random.default_rng(0)
CLOUD = RANDOM.uniform(0, 1, (2_000_000, 3))


class Stop(Exception):
    pass


@pytest.fixture
def stopped():
    """A function that checks that a signal ends a call, which goes on after the first few."""
    calls = []

    def handler(*_):
        calls.append(nf.CloudIndex(CLOUD[:500]).count_within(radius=2).sum())
        if len(calls) == 2:
            raise Stop
        timer()

    def timer():
        threading.Timer(0.06, signal.raise_signal, [signal.SIGINT]).start()

    def check(call):
        calls.clear()
        timer()
        with pytest.raises(Stop):
            call()
        assert calls == [250_000] * 2

    before = signal.signal(signal.SIGINT, handler)
    yield check
    signal.signal(signal.SIGINT, before)


@pytest.fixture(scope="module")
def soup():
    """Faces that all reach the middle, so that no tree can tell them apart there."""
    return RANDOM.normal(size=(300_000, 3)), np.arange(300_000).reshape(-1, 3)


@pytest.mark.parametrize("device", ["cpu", "brute"])
def test_queries_stop_and_the_index_still_answers(stopped, soup, device):
    mesh, cloud = nf.MeshIndex(*soup, device), nf.CloudIndex(CLOUD, device)
    before = mesh.distance(CLOUD[:9]), cloud.count_within(CLOUD[:9], 0.5)
    for query in (mesh.distance, mesh.closest, mesh.winding_number):
        stopped(lambda query=query: query(CLOUD))
    stopped(lambda: cloud.count_within(radius=0.5))
    stopped(lambda: cloud.within(CLOUD, 0.5))
    stopped(lambda: cloud.normals(k=100_000))
    assert (mesh.distance(CLOUD[:9]) == before[0]).all()
    assert (cloud.count_within(CLOUD[:9], 0.5) == before[1]).all()


def test_vulkan_stops_and_the_index_still_answers(stopped, soup, vulkan):
    mesh, cloud = nf.MeshIndex(*soup, "vulkan"), nf.CloudIndex(CLOUD[:200_000], "vulkan")
    before = mesh.raycast(CLOUD[:9], [0, 0, 1]).face, cloud.count_within(CLOUD[:9], 0.5)
    stopped(lambda: mesh.raycast(CLOUD, [0, 0, 1]))
    stopped(lambda: mesh.distance(CLOUD))
    stopped(lambda: cloud.count_within(CLOUD, 0.5))
    assert (mesh.raycast(CLOUD[:9], [0, 0, 1]).face == before[0]).all()
    assert (cloud.count_within(CLOUD[:9], 0.5) == before[1]).all()


def test_other_threads_go_on(stopped, soup):
    mesh = nf.MeshIndex(*soup, "cpu")
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(mesh.distance, CLOUD[:3000])
        stopped(lambda: mesh.distance(CLOUD))
        assert (other.result()[:9] == mesh.distance(CLOUD[:9])).all()


def test_a_query_on_the_gpu_stops(stopped, soup, gpu):
    torch = pytest.importorskip("torch")
    mesh = nf.MeshIndex(*soup, "cuda")
    for points in (CLOUD[:1], torch.tensor(CLOUD[:1], device="cuda")):
        before = mesh.distance(points, "none").tolist()
        many = np.broadcast_to if isinstance(points, np.ndarray) else torch.broadcast_to
        stopped(lambda: mesh.distance(many(points, (10**9, 3)), "none"))  # noqa: B023
        assert mesh.distance(points, "none").tolist() == before


def test_one_long_search_on_the_gpu_stops(stopped, gpu):
    torch = pytest.importorskip("torch")
    points = torch.rand(40_000_000, 3, device="cuda")
    for cloud in (nf.CloudIndex(points), nf.CloudIndex(points.cpu().numpy(), "cuda")):
        before = cloud.count_within(points[:9], 0.5).tolist()
        stopped(lambda: cloud.count_within(radius=0.5))  # noqa: B023
        stopped(lambda: cloud.normals(points, k=100_000))  # noqa: B023
        assert cloud.count_within(points[:9], 0.5).tolist() == before


def test_slices_on_the_gpu_give_the_answers_of_one_launch(gpu):
    """Only the main thread's work is cut into slices."""
    cloud, queries = nf.CloudIndex(CLOUD, "cuda"), RANDOM.uniform(0, 1, (1_500_001, 3))
    queries[100_000:400_000] = np.nan
    few = queries[:200_001]
    sizes = {"normal_radius": 0.02, "cylinder_radius": 0.02, "max_distance": 0.05}

    def ask():
        within, near = cloud.within(queries, 0.008), cloud.nearest(k=3, exclude_self=True)
        change = nf.change(cloud, cloud, few, **sizes)
        long_rows = cloud.nearest(few, 257)
        return within.offsets, within.index, near.index, long_rows.index, change.spread

    with ThreadPoolExecutor(1) as pool:
        for sliced, whole in zip(ask(), pool.submit(ask).result(), strict=True):
            np.testing.assert_array_equal(sliced, whole)
