import itertools
import multiprocessing
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import nearfield as nf
import numpy as np
import pytest

ORIGIN = [0, 0, 0]
# Rounding gives many ties and some duplicates, and every square is exact.
POINTS = np.random.default_rng(0).integers(0, 12, (700, 3)) / 8
QUERIES = np.random.default_rng(1).integers(-4, 28, (150, 3)) / 16


def on_x_axis(x):
    return np.outer(x, [1.0, 0, 0])


def brute_force(points, queries, radius, exclude_self):
    """The sorted indices and distances of each query."""
    for row, query in enumerate(points if queries is None else queries):
        distance = np.sqrt(((points - query) ** 2).sum(axis=1))
        index = np.argsort(distance, kind="stable")
        index = index[(distance[index] <= radius) & ((index != row) | (not exclude_self))]
        yield index, distance[index]


def assert_same(found, expected):
    np.testing.assert_equal(vars(found), vars(expected))


@pytest.fixture(params=["given", "own", "own but self"])
def asked(request):
    """Keyword arguments for each way to name the queries."""
    queries = np.vstack([QUERIES, [np.nan, 0, 0]]) if request.param == "given" else None
    return {"queries": queries, "exclude_self": request.param == "own but self"}


@pytest.fixture
def holed():
    points = POINTS.copy()
    points[::50, 1] = np.nan
    return points


@pytest.mark.parametrize(("k", "radius"), [(1, None), (8, None), (8, 0.125), (50, 0), (800, None)])
def test_nearest_equals_brute_force(holed, device, asked, k, radius):
    found = nf.CloudIndex(holed, device).nearest(k=k, radius=radius, **asked)
    rows = list(brute_force(holed, radius=np.inf if radius is None else radius, **asked))
    assert found.index.shape == found.distance.shape == (len(rows), k)
    assert found.index.dtype == found.count.dtype == np.int64
    for row, (index, distance) in enumerate(rows):
        missing = k - len(index[:k])
        assert found.count[row] == k - missing
        assert found.index[row].tolist() == index[:k].tolist() + [-1] * missing
        assert found.distance[row].tolist() == distance[:k].tolist() + [np.inf] * missing


@pytest.mark.parametrize("radius", [0, 0.25, np.inf])
def test_within_and_its_counts_equal_brute_force(holed, device, asked, radius):
    cloud = nf.CloudIndex(holed, device)
    found, counts = cloud.within(radius=radius, **asked), cloud.count_within(radius=radius, **asked)
    index, distance = zip(*brute_force(holed, radius=radius, **asked), strict=True)
    assert found.offsets.dtype == found.index.dtype == counts.dtype == np.int64
    assert counts.tolist() == [len(row) for row in index]
    assert found.offsets.tolist() == [0, *np.cumsum(counts)]
    assert np.array_equal(found.index, np.concatenate(index))
    assert np.array_equal(found.distance, np.concatenate(distance))


def test_neighbours_agree_with_scipy_on_a_real_scan(scan, device):
    spatial = pytest.importorskip("scipy.spatial")
    queries, _, points = scan
    cloud, tree = nf.CloudIndex(points, device), spatial.cKDTree(points)
    expected = tree.query(queries, 9)[0]
    np.testing.assert_allclose(cloud.nearest(queries, 9).distance, expected, rtol=1e-14)
    radius = 1.01 * np.median(expected)
    found = cloud.within(queries, radius)
    rows = [sorted(row) for row in np.split(found.index, found.offsets[1:-1])]
    assert rows == tree.query_ball_point(queries, radius).tolist()


def test_rows_that_are_not_finite_shift_no_index(device):
    points = on_x_axis(np.arange(100))
    points[::10] = np.nan
    assert nf.CloudIndex(points, device).nearest([10.25, 0, 0], 2).index.tolist() == [[11, 9]]


def test_ties_go_to_the_lowest_index(device):
    for points, query in [
        (np.ones((200_000, 3)), [1, 1, 2]),
        (np.vstack([np.eye(3), -np.eye(3)]), ORIGIN),
    ]:
        assert nf.CloudIndex(points, device).nearest(query, 3).index.tolist() == [[0, 1, 2]]


def test_a_flat_grid(device):
    grid = np.indices((100, 100, 1)).reshape(3, -1).T
    assert nf.CloudIndex(grid, device).nearest([3, 4, 2]).distance.tolist() == [[2]]


def test_more_neighbours_than_points(device):
    found = nf.CloudIndex([ORIGIN, [3, 4, 0]], device).nearest(ORIGIN, 4)
    assert found.distance.tolist() == [[0, 5, np.inf, np.inf]]
    assert (found.index.tolist(), found.count.tolist()) == ([[0, 1, -1, -1]], [2])


def test_a_radius_is_judged_on_the_returned_distance(device):
    cloud = nf.CloudIndex(list(itertools.product(range(-2, 3), repeat=3)), device)
    assert [cloud.count_within(ORIGIN, radius)[0] for radius in (1, 2, 3**0.5)] == [7, 33, 27]


@pytest.mark.parametrize("k", [33, 1025, 2049])
def test_k_has_no_limit(device, k):
    found = nf.CloudIndex(on_x_axis(np.arange(3000)), device).nearest([-1, 0, 0], k)
    assert found.index.tolist() == [list(range(k))]


def test_with_a_radius_the_nearest_are_kept(device):
    cloud = nf.CloudIndex(on_x_axis(np.arange(9, 0, -1) / 10), device)
    assert cloud.nearest(ORIGIN, 2, radius=1).index.tolist() == [[8, 7]]


def test_an_empty_cloud_gives_missing_entries(device):
    cloud = nf.CloudIndex([], device)
    found = cloud.nearest(ORIGIN, 2)
    assert (found.index.tolist(), found.distance.tolist()) == ([[-1, -1]], [[np.inf, np.inf]])
    assert cloud.within(ORIGIN, 1).offsets.tolist() == [0, 0]
    assert cloud.nearest(k=2).index.shape == (0, 2)


def test_no_queries_give_empty_results(device):
    cloud = nf.CloudIndex(POINTS, device)
    assert cloud.nearest([], 3).distance.shape == (0, 3)
    assert cloud.within([], 1).offsets.tolist() == [0]
    assert cloud.count_within([], 1).shape == (0,)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_layout_does_not_matter(layout, dtype):
    plain, odd = nf.CloudIndex(POINTS), nf.CloudIndex(layout(POINTS.astype(dtype)))
    queries = layout(QUERIES[:3].astype(dtype))
    assert_same(odd.nearest(queries, 4), plain.nearest(QUERIES[:3], 4))
    assert_same(odd.within(queries, 0.5), plain.within(QUERIES[:3], 0.5))


def test_masked_points_are_not_found_and_the_array_is_not_kept():
    points = np.ma.masked_equal(on_x_axis([1, 2, 3]), 1)
    assert nf.CloudIndex(points).nearest(ORIGIN).index.tolist() == [[1]]
    points = on_x_axis([1, 2, 3])
    cloud = nf.CloudIndex(points)
    points[:] = 0
    assert cloud.nearest(ORIGIN, np.uint8(2), np.float32(2)).distance.tolist() == [[1, 2]]


def test_the_cloud_describes_itself(holed):
    cloud = nf.CloudIndex(holed, "brute")
    assert (len(cloud), cloud.device) == (700, "brute")
    assert repr(cloud) == "<nearfield.CloudIndex: 700 points, on brute>"


def test_the_index_takes_at_most_64_bytes_a_point(scan):
    cloud = nf.CloudIndex(scan[2], "cpu")
    assert 12 * len(cloud) <= cloud.memory_bytes <= 64 * len(cloud)


@pytest.mark.parametrize(
    ("k", "error"),
    [(k, ValueError) for k in (0, -1, -(10**30), 2**63, 10**30)]
    + [(k, TypeError) for k in (2.5, 2.0, "3", None, [1, 2])],
)
def test_a_bad_k_is_named(k, error):
    with pytest.raises(error, match=r"^k must"):
        nf.CloudIndex(POINTS).nearest(k=k)


@pytest.mark.parametrize("query", ["nearest", "within", "count_within"])
@pytest.mark.parametrize(
    ("name", "value", "error"),
    [("radius", radius, ValueError) for radius in (-1, np.nan, 10**400)]
    + [("radius", radius, TypeError) for radius in ("1", 1j, ["1"])]
    + [("radius", radii, ValueError) for radii in ([1, 2], np.ones(1), [[1], 2], np.ones((150, 1)))]
    + [("queries", queries, ValueError) for queries in (np.zeros((3, 2)), [ORIGIN, [1]], 8)]
    + [("queries", "points.ply", TypeError), ("exclude_self", True, ValueError)],
)
def test_bad_arguments_are_named(query, name, value, error):
    with pytest.raises(error, match=f"^{name} "):
        getattr(nf.CloudIndex(POINTS), query)(**{"queries": QUERIES, "radius": 1, name: value})


@pytest.mark.parametrize("query", ["within", "count_within"])
def test_a_radius_is_required(query):
    with pytest.raises(TypeError, match=r"^radius must"):
        getattr(nf.CloudIndex(POINTS), query)(QUERIES)
    with pytest.raises(TypeError, match=r"^radius must be one real number, not .{,40}$"):
        getattr(nf.CloudIndex(POINTS), query)(QUERIES, np.complex64(1))


def test_bad_points_and_options_are_named():
    for name, value in [("points", np.zeros((4, 4))), ("device", "abacus"), ("threads", 0)]:
        with pytest.raises(ValueError, match=f"^{name} must"):
            nf.CloudIndex(**{"points": POINTS, name: value})


def test_results_too_large_for_memory_are_refused_and_the_next_call_works():
    cloud, endless = nf.CloudIndex(POINTS), np.broadcast_to(POINTS[0], (10**15, 3))
    with pytest.raises(MemoryError, match=r"(B|bytes), more memory.*count_within"):
        cloud.nearest(k=10**15)
    for query in (cloud.nearest, cloud.within, cloud.count_within):
        with pytest.raises(MemoryError, match=r"(B|bytes), more memory"):
            query(endless, 1)
    assert cloud.nearest(POINTS[0]).index.tolist() == [[0]]


SHORT_OF_MEMORY = """
import resource, nearfield as nf, numpy as np
cloud = nf.CloudIndex(np.random.default_rng(0).random((100_000, 3)), "cpu", threads=1)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 20_000_000, resource.RLIM_INFINITY))
try:
    cloud.nearest(k=100)
except MemoryError as error:
    print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_modest_result_is_refused_under_a_limit_on_the_process():
    command = [sys.executable, "-c", SHORT_OF_MEMORY]
    assert "162 MB" in subprocess.check_output(command, text=True, timeout=120)


def test_threads_do_not_change_an_answer(device):
    expected = nf.CloudIndex(POINTS, device, threads=1).nearest(k=9)
    cloud = nf.CloudIndex(POINTS, device, threads=3)
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda _: cloud.nearest(k=9), range(8)):
            assert_same(found, expected)


@pytest.mark.parametrize("query", ["nearest", "within", "count_within", "normals", "distance"])
def test_other_threads_run_during_a_query(scan, lets_threads_run, query):
    cloud = nf.CloudIndex(scan[2], "brute", threads=1)
    assert lets_threads_run(lambda: getattr(cloud, query)(scan[2][:3000], 3))


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_in_a_forked_child_the_cpu_answers(device):
    queries = np.random.default_rng(2).random((20_000, 3))
    inherited, auto = nf.CloudIndex(POINTS, device), nf.CloudIndex(POINTS)
    expected = inherited.nearest(queries, 3)

    def child():
        if device == "cuda":
            with pytest.raises(RuntimeError, match="fork"):
                inherited.nearest(queries, 3)
        for cloud in (auto, nf.CloudIndex(POINTS), *([] if device == "cuda" else [inherited])):
            assert_same(cloud.nearest(queries, 3), expected)

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(120)
    assert process.exitcode == 0
