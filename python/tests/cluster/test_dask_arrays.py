import nearfield as nf
import numpy as np
import pytest

dask, da = pytest.importorskip("dask"), pytest.importorskip("dask.array")
nfd = pytest.importorskip("nearfield.dask")

RANDOM = np.random.default_rng(0)
ODD = [[np.nan, 0, 0], [0, np.inf, 0], [1e80, 0, 0]]


def computed(result):
    return nf.Nearest(*dask.compute(*vars(result).values()))


def test_answers_are_those_of_one_process(scheduler, scan, same, tmp_path):
    vertices, faces, points = scan
    points = np.vstack([points, ODD])
    lazy, mesh = da.from_array(points, (5000, 2)), nf.MeshIndex(vertices, faces)
    nf.write(tmp_path / "mesh.ply", nf.Mesh(vertices, faces))
    for reference in (mesh, nf.Mesh(vertices, faces), tmp_path / "mesh.ply"):
        found = nfd.distance(reference, lazy, "winding", 0.5)
        assert found.chunks == lazy.chunks[:1]
        same(found.compute(), mesh.distance(points, "winding", 0.5))
    cloud = nf.CloudIndex(vertices)
    same(nfd.distance(cloud, lazy, plane=6).compute(), cloud.distance(points, plane=6))
    same(computed(nfd.nearest(cloud, lazy, 3, 1.5)), cloud.nearest(points, 3, 1.5))
    unknown, high = lazy.rechunk({1: 3})[lazy[:, 2] > 80], points[points[:, 2] > 80]
    same(nfd.distance(mesh, unknown).compute(), mesh.distance(high))


def test_gather_gives_what_compute_does(scheduler, scan, same):
    vertices, faces, points = scan
    lazy, mesh = da.from_array(points, (1000, 3)), nf.MeshIndex(vertices, faces)
    kept = nfd.distance(mesh, lazy).persist()
    for array in [
        nfd.distance(mesh, lazy, max_distance=0.5),
        nfd.distance(mesh, lazy[lazy[:, 2] > 80]),
        nfd.distance(mesh, lazy[:0]),
        nfd.nearest(nf.CloudIndex(vertices), lazy, 3).index.rechunk({1: 2}),
        kept,
        kept.max(),
    ]:
        same(nfd.gather(array), np.asarray(array.compute()))
    assert nfd.gather(da.ma.masked_less(kept, 0)).count() == (kept >= 0).sum().compute()


def test_gather_passes_on_a_failure_and_refuses_a_wrong_chunk(client):
    zeros = da.zeros(8, chunks=2, dtype=int)
    for block, error, message in [
        (lambda _: 1 // 0, ZeroDivisionError, "by zero"),
        (lambda own: own[:1], ValueError, r"shape \(1,\), not \(2,\)"),
        (lambda own: own + 0.5, TypeError, "float64"),
    ]:
        with pytest.raises(error, match=message):
            nfd.gather(zeros.map_blocks(block, meta=np.empty(0, int)))


def test_nothing_runs_until_it_is_asked_for(cube):
    def fail(_):
        raise AssertionError("it has run")

    points = da.zeros((10**12, 3), chunks=(10**9, 3)).map_blocks(fail, meta=np.empty((0, 3)))
    assert nfd.distance(nf.MeshIndex(*cube), points).shape == (10**12,)


def test_each_worker_builds_the_index_once(client, cube):
    def count_builds():
        from nearfield.dask._shared import Shared

        build, Shared.builds = getattr(Shared, "uncounted", Shared._build), []
        Shared.uncounted = build
        Shared._build = lambda self: (Shared.builds.append(1), build(self))[1]

    def builds():
        from nearfield.dask._shared import Shared

        return len(Shared.builds)

    client.run(count_builds)
    mesh = nf.MeshIndex(cube[0] + RANDOM.uniform(), cube[1])
    for seed in range(2):
        points = da.random.default_rng(seed).random((400_000, 3), chunks=(10_000, 3))
        nfd.distance(mesh, points).compute()
    assert list(client.run(builds).values()) == [1, 1]


CLOUDS = {
    "lattice with ties across borders": RANDOM.integers(0, 12, (4000, 3)).astype(float),
    "two clumps": np.vstack([RANDOM.normal(0, 1, (3000, 3)), RANDOM.normal(90, 1e-3, (999, 3))]),
    "map coordinates": RANDOM.uniform(0, 1, (4000, 3)) * [50, 50, 0] + [5e5, 5e6, 300],
    "tiny": RANDOM.uniform(0, 1e-160, (2000, 3)),
    "one place": np.ones((2000, 3)),
    "nothing finite": np.empty((0, 3)),
}


@pytest.mark.parametrize("name", CLOUDS)
def test_tiles_are_exact_across_their_borders(name, same):
    points = np.vstack([ODD, CLOUDS[name]])
    some = CLOUDS[name][::9]
    queries = np.vstack([some, some + 0.5, (some + some[::-1]) / 2, [[1e6, -1e6, 0]], ODD])
    tiled, cloud = nfd.TiledCloud(da.from_array(points, (700, 3)), 300), nf.CloudIndex(points)
    assert len(tiled) == len(points)
    assert tiled.tiles > 5 or name in ("one place", "nothing finite")
    lazy = da.from_array(queries, (600, 3))
    for k, radius in [(1, None), (8, None), (8, 1), (400, None)]:
        same(computed(nfd.nearest(tiled, lazy, k, radius)), cloud.nearest(queries, k, radius))
    same(nfd.distance(tiled, lazy, max_distance=0.5).compute(), cloud.distance(queries, 0.5))


def test_tiles_are_even_and_can_be_kept(scheduler, scan, same, tmp_path):
    vertices, _, points = scan
    for number, part in enumerate(np.array_split(points[points[:, 0].argsort()], 4)):
        nf.write(tmp_path / f"{number}.npy", part)
    tiled = nfd.TiledCloud(tmp_path, 3000).persist()
    sizes = [len(tile._rows) for tile in dask.compute(*tiled._tiles)]
    assert (len(sizes), sum(sizes)) == (8, len(points)) and max(sizes) < 3300
    for path in tmp_path.glob("*.npy"):
        path.unlink()
    expected = nf.CloudIndex(points[points[:, 0].argsort()]).nearest(vertices, 4)
    same(computed(nfd.nearest(tiled, da.from_array(vertices, (2000, 3)), 4)), expected)


@pytest.mark.parametrize("fetch", [da.Array.compute, nfd.gather])
@pytest.mark.parametrize("is_tiled", [False, True])
def test_a_worker_that_is_killed_halfway_loses_no_row(
    client, scan, same, kill_once, is_tiled, fetch
):
    vertices, faces, points = scan

    def dying(block, block_id):
        if block_id[0] == 6:
            kill_once()
        return block

    lazy = da.from_array(points, (2000, 3)).map_blocks(dying, meta=points[:0])
    single = nf.CloudIndex(vertices) if is_tiled else nf.MeshIndex(vertices, faces)
    index = (
        nfd.TiledCloud(da.from_array(vertices, (999, 3)), 2000).persist() if is_tiled else single
    )
    same(fetch(nfd.distance(index, lazy)), single.distance(points))


def test_tiles_refuse_points_that_have_changed(tmp_path):
    nf.write(tmp_path / "a.npy", np.eye(3))
    tiled = nfd.TiledCloud(tmp_path)
    nf.write(tmp_path / "a.npy", np.eye(3) + 40, overwrite=True)
    with pytest.raises(ValueError, match="have changed"):
        nfd.distance(tiled, da.zeros((2, 3))).compute()
    with pytest.raises(ValueError, match=r"TiledCloud\(folder\)"):
        nfd.distance(tmp_path, da.zeros((2, 3)))


def test_a_mesh_that_is_indexed_by_the_tasks_still_warns(cube):
    with pytest.warns(nf.MeshWarning, match="inside out"):
        nfd.distance(nf.Mesh(cube[0], cube[1][:, ::-1]), da.zeros((2, 3))).compute()


def test_bad_input_is_refused_before_any_work(cube):
    mesh, cloud, points = nf.MeshIndex(*cube), nf.CloudIndex(cube[0]), da.zeros((9, 3))
    tiled = nfd.TiledCloud(points)
    for call, error, message in [
        (lambda: nfd.distance(mesh, cube[0]), TypeError, "dask.array.from_array"),
        (lambda: nfd.distance(mesh, points.T), ValueError, r"shape \(n, 3\)"),
        (lambda: nfd.distance(mesh, points > 0), TypeError, "real numbers"),
        (lambda: nfd.distance(mesh, points, "up"), ValueError, "sign"),
        (lambda: nfd.distance(mesh, points, plane=6), ValueError, "plane is for a cloud"),
        (lambda: nfd.distance(cloud, points, "winding"), ValueError, "for a cloud"),
        (lambda: nfd.distance(points, points), TypeError, "TiledCloud"),
        (lambda: nfd.distance("absent.ply", points), FileNotFoundError, "absent.ply"),
        (lambda: nfd.distance(tiled, points, max_distance=-1), ValueError, "max_distance"),
        (lambda: nfd.distance(tiled, points, plane=6), ValueError, "no planes"),
        (lambda: nfd.gather(cube[0]), TypeError, "must be a Dask array"),
        (lambda: nfd.nearest(mesh, points), TypeError, "needs a cloud"),
        (lambda: nfd.nearest(tiled, points, 0), ValueError, "k must"),
        (lambda: nfd.TiledCloud(points, 0), ValueError, "tile_points"),
        (lambda: nfd.TiledCloud(points, device="abacus"), ValueError, "device"),
        (lambda: nfd.TiledCloud(points, client="tcp://"), TypeError, "distributed.Client"),
    ]:
        with pytest.raises(error, match=message):
            call()
