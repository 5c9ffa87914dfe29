"""Periodic cells, pairs, a radius for each query, and points of fewer coordinates."""

import itertools
import pickle

import nearfield as nf
import numpy as np
import pytest

TRICLINIC = np.array([[3.0, 0.2, -0.4], [1.1, 2.6, 0.3], [-0.8, 0.9, 3.3]])


def scattered(count, axes=3, size=3.0, seed=0):
    return np.random.default_rng(seed).uniform(-size, size, (count, axes))


def listed(first, second, shift, distance):
    return sorted(zip(first, second, map(tuple, shift.tolist()), distance, strict=True))


@pytest.mark.parametrize("periodic", [True, (True, False, True), (False, True, False), False])
@pytest.mark.parametrize("radius", [0.9, 4.5])
@pytest.mark.parametrize("cell", [np.diag([3.0, 4.0, 5.0]), TRICLINIC])
def test_pairs_are_those_of_vesin(device, cell, radius, periodic):
    vesin = pytest.importorskip("vesin")
    points = scattered(60, size=9)
    index = nf.CloudIndex(points, device, cell=cell, periodic=periodic)
    peer = vesin.NeighborList(cutoff=radius, full_list=True)
    expected = listed(*peer.compute(points, cell, np.broadcast_to(periodic, 3), "ijSd"))
    once = [pair for pair in expected if (pair[1], pair[2]) > (pair[0], (0, 0, 0))]
    assert len(expected) == 2 * len(once)
    for full, pairs in ((True, expected), (False, once)):
        found = index.pairs(radius, full)
        rows = zip(found.first, found.second, map(tuple, found.shift.tolist()), strict=True)
        assert list(rows) == [pair[:3] for pair in pairs]
        np.testing.assert_allclose(found.distance, [pair[3] for pair in pairs], rtol=1e-14)


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_rows_are_those_of_all_the_images(device, axes):
    cell = TRICLINIC[:axes, :axes]
    points, queries = scattered(12, axes), scattered(9, axes, seed=1)
    shifts = np.array(list(itertools.product(range(-7, 8), repeat=axes)))
    images = (points[:, None] + shifts @ cell).reshape(-1, axes)
    expected = np.linalg.norm(images - queries[:, None], axis=2)
    index = nf.CloudIndex(points, device, cell=cell)
    assert index.periodic == (True,) * axes and np.array_equal(index.cell, cell)

    near = index.nearest(queries, k=30)
    np.testing.assert_allclose(near.distance, np.sort(expected)[:, :30], rtol=1e-12)
    offsets = points[near.index] + near.shift @ cell - queries[:, None]
    np.testing.assert_allclose(np.linalg.norm(offsets, axis=2), near.distance, rtol=1e-12)
    assert np.array_equal(index.distance(queries), near.distance[:, 0])

    radii = np.linspace(0, 4, len(queries))
    counts = (expected <= radii[:, None]).sum(1)
    within = index.within(queries, radii)
    assert np.array_equal(index.count_within(queries, radii), counts)
    assert np.array_equal(np.diff(within.offsets), counts)
    assert within.shift.shape == (counts.sum(), axes)
    assert np.array_equal(index.nearest(queries, 30, radii).count, np.minimum(counts, 30))


def test_a_point_is_paired_with_its_own_images(device):
    index = nf.CloudIndex([[0.5, 0.5]], device, cell=[1, 2])
    assert index.pairs(2).shift.tolist() == [[0, 1], [1, 0], [2, 0]]
    assert index.pairs(2).distance.tolist() == [2, 1, 2]
    assert index.nearest(k=2, exclude_self=True).shift.tolist() == [[[-1, 0], [1, 0]]]


def test_normals_point_out_of_a_drop_that_the_cell_cuts():
    outward = np.random.default_rng(0).normal(size=(6000, 3))
    outward /= np.linalg.norm(outward, axis=1, keepdims=True)
    drops = np.vstack([outward[:3000], outward[3000:] + 4])
    for wander in (0, 8 * np.random.default_rng(1).integers(-5, 5, drops.shape)):
        normals = nf.CloudIndex(drops % 8 + wander, cell=8).normals()
        assert (normals * outward).sum(axis=1).min() > 0.9


def test_pairs_need_no_cell(device):
    index = nf.CloudIndex([[3], [np.nan], [0], [1], [3]], device)
    found = index.pairs(2)
    assert len(found) == 4 and found.shift.tolist() == [[0]] * 4
    assert (found.first.tolist(), found.second.tolist()) == ([0, 0, 2, 3], [3, 4, 3, 4])
    assert index.cell is None and index.nearest([2.9, 0.2]).index.tolist() == [[0], [2]]
    assert index.nearest([2.9]).shift is None


def test_flat_points_may_come_in_any_layout(layout, same):
    points = scattered(50, 2)
    expected = nf.CloudIndex(np.pad(points, ((0, 0), (0, 1)))).nearest(k=3)
    same(nf.CloudIndex(layout(points)).nearest(layout(points), 3), expected)
    assert nf.CloudIndex(points).nearest(points[7]).index.tolist() == [[7]]
    masked = np.ma.masked_array(points, np.arange(100).reshape(50, 2) == 15)
    assert 7 not in nf.CloudIndex(masked).nearest(points, 3).index


@pytest.mark.parametrize("axes", [2, 3])
def test_arrays_of_any_library_get_the_same_answers(library, same, axes):
    points, queries = scattered(900, axes), scattered(100, axes, 20, seed=1)
    radii, cell = np.linspace(0, 0.7, 100), TRICLINIC[:axes, :axes]
    for space in ({}, {"cell": cell}):
        host = nf.CloudIndex(points, "cpu", **space)
        own = nf.CloudIndex(library.put(points), **{k: library.put(v) for k, v in space.items()})
        given, each = library.put(queries), library.put(radii)
        same(own.pairs(0.3), host.pairs(0.3), library.get)
        same(own.pairs(0.3, full=True), host.pairs(0.3, full=True), library.get)
        same(own.nearest(k=5), host.nearest(k=5), library.get)
        same(own.nearest(given, 5, each), host.nearest(queries, 5, radii), library.get)
        same(own.within(given, each), host.within(queries, radii), library.get)
        same(own.count_within(given, 0.5), host.count_within(queries, 0.5), library.get)
        same(own.distance(given), host.distance(queries), library.get)
        if axes == 3:
            same(
                own.normals(given, axis=[0, 0, 1]),
                host.normals(queries, axis=[0, 0, 1]),
                library.get,
            )
            same(own.distance(given, plane=8), host.distance(queries, plane=8), library.get)


def test_a_compiled_function_may_use_a_cell(place):
    torch = pytest.importorskip("torch")
    index = nf.CloudIndex(torch.tensor([[0.5, 0.5]], device=place), cell=[1, 1])
    doubled = torch.compile(lambda at: 2 * index.nearest(at).distance, backend="eager")
    assert doubled(torch.tensor([[7.25, 0.5]], device=place)).tolist() == [[0.5]]


def test_a_pickle_keeps_the_cell_and_the_coordinates(same):
    index = nf.CloudIndex(scattered(40, 2), cell=[2, 3], periodic=[True, False])
    loaded = pickle.loads(pickle.dumps(index))
    assert loaded.periodic == (True, False)
    same(loaded.pairs(1.5), index.pairs(1.5))
    assert index.__getstate__()["format"] == 2
    assert nf.CloudIndex(scattered(4)).__getstate__()["format"] == 1


def test_an_index_takes_a_path(tmp_path, same):
    nf.write(tmp_path / "cloud.ply", scattered(30))
    same(nf.CloudIndex(tmp_path / "cloud.ply").pairs(2), nf.CloudIndex(scattered(30)).pairs(2))
    assert len(nf.CloudIndex(str(tmp_path / "cloud.ply"))) == 30


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({"cell": [1, 0, 1]}, "cell is flat"),
        ({"cell": [[1, 0, 0], [0, 1, 0], [1, 1, 0]]}, "cell is flat"),
        ({"cell": [[1, 0, 0], [0, 1, 0], [1, 1, 1e-12]]}, "cell is flat"),
        ({"cell": [1, np.nan, 1]}, "cell must be finite"),
        ({"cell": [1, 1, np.inf], "periodic": [1, 1, 0]}, "cell must be finite"),
        ({"cell": [1, -1, 1]}, "cell must have no negative"),
        ({"cell": [1, 1]}, "cell must be a length, 3 lengths"),
        ({"cell": [1, 1, 1, 90, 90, 90]}, "cell must be a length, 3 lengths"),
        ({"cell": [[1, 0, 0], [0, 1]]}, "cell must be a length, 3 lengths"),
        ({"cell": 1, "periodic": [0, 1]}, "periodic must be"),
        ({"cell": 1, "periodic": [0, 1, 2]}, "periodic must be"),
        ({"cell": 1, "periodic": "xy"}, "periodic must be"),
        ({"periodic": True}, "periodic needs a cell"),
        ({"cell": 1e-12}, "row 0 of points: a coordinate of 1e0 is too large for the cell"),
    ],
)
def test_a_bad_cell_is_refused_by_name(space, message):
    with pytest.raises(ValueError, match=message):
        nf.CloudIndex(np.eye(3), **space)


def test_an_open_axis_needs_no_vector():
    slab = nf.CloudIndex(np.eye(3), cell=[1, 1, 0], periodic=[True, True, False])
    assert slab.distance([5, -7, 4]).tolist() == [3]


def test_bad_queries_are_refused_by_name():
    index = nf.CloudIndex(np.eye(3), cell=2)
    for query in (index.within, index.count_within, lambda at, r: index.nearest(at, 1, r)):
        with pytest.raises(ValueError, match=r"radius must be one number.* 3 queries, not 2"):
            query(None, [1, 2])
        with pytest.raises(ValueError, match="radius must be zero or more, not NaN for query 1"):
            query(np.eye(3), [1, np.nan, 1])
        with pytest.raises(ValueError, match="row 1 of queries"):
            query([[0, 0, 0], [1e30, 0, 0]], 1)
    with pytest.raises(ValueError, match="radius must be finite in a periodic cell"):
        index.pairs(np.inf)
    with pytest.raises(ValueError, match="too large for the cell"):
        index.count_within(None, 1e7)
    with pytest.raises(TypeError, match="radius must be one real number"):
        index.pairs([1, 1, 1])
    flat = nf.CloudIndex(np.eye(2))
    with pytest.raises(ValueError, match=r"queries must have the shape \(n, 2\)"):
        flat.nearest(np.eye(3))
    with pytest.raises(ValueError, match="normals needs points of three coordinates"):
        flat.normals()


def test_pairs_that_cannot_fit_are_refused_with_their_size():
    with pytest.raises(MemoryError, match=r"about 1\d{11} pairs need \d+ GB"):
        nf.CloudIndex(scattered(500_000), "cpu").pairs(100)
    with pytest.raises(MemoryError, match=r"at least \d+ pairs need"):
        nf.CloudIndex(scattered(1000), "cpu", cell=1).pairs(1000)


def test_a_long_ribbon_is_not_taken_for_too_many_pairs():
    ribbon = nf.CloudIndex(np.arange(400_000.0)[:, None] * [10, 0], cell=[0, 1], periodic=[0, 1])
    assert len(ribbon.pairs(5)) == 5 * len(ribbon)


def test_a_newcomers_mistakes_are_named():
    with pytest.raises(TypeError, match="a cell is given as cell="):
        nf.CloudIndex(np.eye(3), np.eye(3))
    with pytest.raises(ValueError, match=r"points\[:, None\]"):
        nf.CloudIndex([1, 2, 3, 4])
    with pytest.raises(TypeError, match="one query's number"):
        nf.CloudIndex(np.eye(3)).within(radius=1)[:2]
    assert nf.CloudIndex(np.eye(3)).nearest()[1].tolist() == [[0], [1], [2]]


def test_what_knows_no_images_refuses_a_cell():
    points = scattered(300)
    index = nf.CloudIndex(points, cell=6)
    calls = [
        lambda: nf.distance(points, index),
        lambda: nf.compare(points, index),
        lambda: nf.align(points, index),
        lambda: nf.change(index, index),
        lambda: nf.filter(points, index, beyond=1),
        lambda: nf.field.CloudDistance(index),
    ]
    for call in calls:
        with pytest.raises(ValueError, match="periodic cell"):
            call()
