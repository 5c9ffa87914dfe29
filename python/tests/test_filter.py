"""Filters on simulated scans, whose truth is known. Lengths are metres."""

import json
import subprocess
import sys
from pathlib import Path

import nearfield as nf
import numpy as np
import pytest
from scipy.spatial import KDTree
from tripod import EAST, NORTH, PERSON, ROOM, TRIPOD, WEST, YARD, on_a_map, scan

EXAMPLES = Path(__file__).parents[2] / "examples/data"


def command(*words):
    words = [sys.executable, "-m", "nearfield", "filter", *map(str, words), "--json"]
    done = subprocess.run(words, capture_output=True, text=True)
    return done.returncode, json.loads(done.stdout) if done.returncode == 0 else done.stderr


def kept(*clouds, **options):
    """Whether the points of each cloud pass the test for outliers of them all."""
    keep = nf.filter(np.vstack(clouds), outliers=True, **options).keep
    return np.split(keep, np.cumsum([len(cloud) for cloud in clouds])[:-1])


@pytest.mark.parametrize("pose", [np.asarray, on_a_map])
def test_strays_go_and_sparse_far_ground_stays(pose):
    rng = np.random.default_rng(0)
    reach = 1.6 / np.tan(np.radians(rng.uniform(2, 60, 100_000)))
    turn = rng.uniform(0, 2 * np.pi, len(reach))
    ground = np.c_[reach * np.cos(turn), reach * np.sin(turn), rng.normal(0, 0.002, len(reach))]
    strays = np.c_[rng.uniform(-2, 2, (100, 2)), rng.uniform(0.1, 0.4, 100)]
    # These are in the ground's plane, in the hole under the tripod.
    ground, strays, lost = kept(pose(ground), pose(strays), pose(np.zeros((500, 3))))
    assert strays.mean() < 0.05 and not lost.any()
    assert ground[reach > 25].mean() > 0.99 and ground.mean() > 0.999


@pytest.mark.parametrize(("step", "rings"), [(0.5, None), (0.2, range(-15, 16, 2))])
def test_rings_poles_and_edges_stay(step, rings):
    points, source = scan(YARD, TRIPOD, step, 0.005, rings)
    (keep,) = kept(points)
    assert keep[np.hypot(*points.T[:2]) > 25].mean() > 0.995
    assert [keep[source == box].mean() for box in range(3)] == pytest.approx([1] * 3, abs=0.005)


def test_most_foliage_stays():
    rng = np.random.default_rng(1)
    places = [(4, 1, 4), (-12, 9, 5), (-30, -20, 6)]
    leaves = [np.add(at, rng.normal(0, 1, (60_000 // np.dot(at, at), 3))) for at in places]
    _, *crowns = kept(scan(YARD, TRIPOD, 0.5)[0], *leaves)
    assert min(crown.mean() for crown in crowns) > 0.9


@pytest.mark.parametrize("size", [1, 2, 5, 15, 50])
def test_clumps_go(size):
    rng = np.random.default_rng(size)
    centres = [(1, 1, 1), (2, 3.5, 2), (3.5, 1, 0.7), (6.5, 4, 1.5), (30, 0, 0)]
    clumps = np.repeat(centres, size, axis=0) + rng.normal(0, 0.01, (5 * size, 3))
    room, clumps = kept(scan(ROOM, WEST)[0], clumps)
    assert not clumps.any() and room.mean() > 0.999


@pytest.mark.parametrize("pose", [np.asarray, on_a_map])
@pytest.mark.parametrize(("step", "rod"), [(0.012, 0), (0.02, 0), (0.028, 6), (0.04, 3)])
def test_sphere_targets_stay(step, rod, pose):
    rng = np.random.default_rng(5)
    rays = np.mgrid[-4:5:1, -4:5:1].reshape(2, -1).T * step + rng.uniform(0, step, 2)
    rays = rays[np.hypot(*rays.T) < 0.0725]
    depth = np.sqrt(0.0725**2 - (rays**2).sum(axis=1)) + rng.normal(0, 0.002, len(rays))
    stub = np.outer(0.09 + step * np.arange(rod), [0, 0, -1])
    target = np.vstack([np.c_[depth, rays], stub]) + np.array([-7, 0, 1.8])
    assert kept(pose(scan(YARD, TRIPOD, 0.5)[0]), pose(target))[1].all()


@pytest.mark.parametrize("spacing", [1, 2])
def test_wires_that_are_seldom_hit_stay(spacing):
    rng = np.random.default_rng(6)
    ground = np.c_[rng.uniform(0, 100, (60_000, 2)), rng.normal(0, 0.03, 60_000)]
    x, wire = rng.uniform(0, 100, 600 // spacing), np.arange(600 // spacing) % 6
    wires = np.c_[x, 50 + 3 * (wire % 3), 12 + 3 * (wire // 3) + 0.002 * (x - 50) ** 2]
    birds = rng.uniform([0, 0, 22], [100, 100, 60], (100, 3))
    _, wires, birds = kept(ground, wires + rng.normal(0, 0.03, wires.shape), birds)
    assert wires.mean() > 0.97 and birds.mean() < 0.05


def test_the_repeated_rays_of_a_fixed_sensor_stay():
    frame = scan(YARD, TRIPOD, 1, 0.005, range(-15, 16, 2))[0]
    frames = frame + np.random.default_rng(7).normal(0, 0.005, (30, *frame.shape))
    assert kept(frames.reshape(-1, 3))[0].mean() > 0.99


def test_noise_in_the_air_goes():
    noise = np.random.default_rng(2).uniform([-4, -4, 3.5], [12, 10, 9], (800, 3))
    room, noise = kept(scan(ROOM, WEST)[0], noise)
    assert noise.mean() < 0.03 and room.mean() > 0.999


def test_duplicates_and_threads_change_no_fate():
    rng = np.random.default_rng(3)
    points = np.vstack([scan(ROOM, WEST, 1.5)[0], rng.uniform(0, 3, (300, 3))])
    copied = rng.integers(len(points) - 5000, len(points), 30_000)
    once, again = kept(points, points[copied], threads=1)
    assert np.array_equal(once, *kept(points)) and np.array_equal(again, once[copied])
    assert 200 < (~once).sum() < 330


@pytest.mark.parametrize("sigma", [None, 2])
@pytest.mark.parametrize("lost", [1, 7, 9000])
def test_lost_returns_do_not_switch_the_test_off(sigma, lost):
    points = nf.read(EXAMPLES / "b9_cloud.ply").points + np.array([5e5, 5e6, 0])
    (clean,) = kept(points, sigma=sigma)
    spoilt, origin = kept(points, np.zeros((lost, 3)), sigma=sigma)
    assert not origin.any() and (~spoilt).sum() == pytest.approx((~clean).sum(), rel=0.05, abs=2)
    assert not clean.all()


def test_sigma_gives_the_classic_test_on_a_tripod_scan():
    points = scan(YARD, TRIPOD)[0]
    means = KDTree(points).query(points, 21)[0][:, 1:].mean(axis=1)
    assert np.array_equal(*kept(points, sigma=2), means <= means.mean() + 2 * means.std())
    assert nf.filter(points, outliers=True).outlier_threshold is None


@pytest.mark.parametrize(
    "edit",
    [
        np.asarray,
        lambda points: np.vstack([points, points, [WEST, [np.nan] * 3]]),
        lambda points: nf.filter(points, thin=0.04).kept.points,
        lambda points: np.add(points, [0.01, -0.01, 0.015]),
    ],
    ids=["raw", "duplicates", "thinned", "misaligned"],
)
def test_a_passer_by_goes_and_what_was_hidden_stays(edit):
    before, (after, source) = edit(scan(ROOM, WEST)[0]), scan((PERSON, *ROOM), NORTH)
    for pose, room in (np.asarray, 0.05), (on_a_map, 50):
        found = nf.filter(pose(after), pose(before), moving=room, viewpoint=pose(WEST))
        assert found.keep[source == 0].mean() < 0.06 and found.keep[source > 0].all()
        assert set(found.fate) == {nf.Fate.KEPT, nf.Fate.MOVING}
    assert nf.filter(after, before, within=0.05).keep[source > 0].mean() < 0.9


def test_what_gave_no_return_shows_nothing():
    before, (after, source) = scan(ROOM, WEST)[0], scan((PERSON, *ROOM), NORTH)
    towards = (before - WEST) / np.linalg.norm(before - WEST, axis=1, keepdims=True)
    chest = np.subtract((3.5, 3.75, 1.2), WEST)
    holed = before[towards @ chest / np.linalg.norm(chest) < np.cos(0.1)]
    keep = nf.filter(after, holed, moving=0.05, viewpoint=WEST).keep
    across = np.linalg.norm(np.cross(after - WEST, chest / np.linalg.norm(chest)), axis=1)
    assert keep[(source == 0) & (across < 0.14)].mean() == 1
    assert keep[(source == 0) & (across > 0.25)].mean() < 0.1
    assert nf.filter(after, before[before[:, 1] < 2.5], moving=0.05, viewpoint=WEST).keep.all()


@pytest.mark.parametrize(("step", "rings"), [(0.4, None), (0.2, range(-15, 16, 2))])
def test_ground_at_a_grazing_angle_stays(step, rings):
    before = scan(YARD, TRIPOD, step, 0.005, rings)[0]
    after, source = scan(((5, -0.2, 0, 5.3, 0.2, 1.75), *YARD), (9, -25, 1.7), 0.4)
    after = after + np.array([0, 0, 0.02])
    keep = nf.filter(after, before, moving=0.05, viewpoint=TRIPOD).keep
    assert keep[source > 0].all() and keep[(source == 0) & (after[:, 2] > 0.6)].mean() < 0.1


def test_a_merged_reference_does_not_see_through_its_walls():
    """The newcomer is behind a screen that is sparser than the wall beyond it."""
    scene = (*ROOM, (4.4, 5, 0, 4.5, 6, 3), (4.5, 5, 0, 5.6, 5.1, 3))
    stations = [(1, 4, 1.5), EAST]
    before = np.vstack([scan(scene, stations[0], 1.2)[0], scan(scene, EAST, 0.4)[0]])
    after, source = scan((PERSON, (4.8, 5.4, 0, 5.1, 5.7, 1.7), *scene), (7, 5.3, 1.5))
    after, source = map(np.concatenate, zip((after, source), scan((PERSON,), WEST), strict=True))
    keep = nf.filter(after, before, moving=0.05, viewpoint=stations).keep
    assert keep[source == 0].mean() < 0.15 and keep[source > 0].all() and (source == 1).any()


def test_scans_that_are_not_aligned_give_a_warning():
    before = scan(ROOM, WEST)[0]
    with pytest.warns(nf.InspectionWarning, match="aligned"):
        nf.filter(WEST + 0.8 * (before - WEST), before, moving=0.05, viewpoint=WEST)


@pytest.mark.filterwarnings("ignore::nearfield.FileWarning")
def test_a_corrupt_station_is_named_and_the_others_are_cleaned(tmp_path):
    (corrupt := tmp_path / "south.ptx").write_text("lost\n")
    with pytest.raises(nf.TileError, match="south") as caught:
        nf.filter([*sorted(EXAMPLES.glob("rooms/*")), corrupt], moving=0.05)
    assert 1500 < len(caught.value.result.rejected.points) < 2000


def ptx(path, *scans):
    with path.open("w") as file:
        for station, points in scans:
            place = " ".join(map(str, station))
            file.write(f"1\n{len(points)}\n{place}\n1 0 0\n0 1 0\n0 0 1\n")
            file.write(f"1 0 0 0\n0 1 0 0\n0 0 1 0\n{place} 1\n")
            np.savetxt(file, points - station, "%.4f")
    return path


@pytest.mark.filterwarnings("ignore::nearfield.FileWarning")
def test_files_give_the_positions_and_stations_clean_each_other(tmp_path):
    west, north = scan(ROOM, WEST, 1.2)[0], scan((PERSON, *ROOM), NORTH, 1.2)
    cloud, alone = (
        ptx(tmp_path / "north.ptx", (NORTH, north[0])),
        ptx(tmp_path / "a.ptx", (WEST, west)),
    )
    both = ptx(tmp_path / "both.ptx", (WEST, west), (NORTH, north[0]))
    expected = nf.filter(cloud, alone, moving=0.05).keep
    assert expected[north[1] == 0].mean() < 0.1 and expected[north[1] > 0].all()
    nf.write(tmp_path / "a.pcd", nf.read(alone))
    nf.write(tmp_path / "both.e57", nf.read(both))
    for cleaned in both, tmp_path / "both.e57":
        keep = nf.filter(cleaned, moving=0.05).keep
        assert keep[: len(west)].all() and np.array_equal(keep[len(west) :], expected)
    others = ptx(tmp_path / "others.ptx", (WEST, west), (EAST, scan(ROOM, EAST, 1.2)[0]))
    assert nf.filter(cloud, others, moving=0.05).keep[north[1] > 0].all()
    nf.write(tmp_path / "a.ply", nf.Cloud(nf.read(alone).points))
    for words in (
        [both],
        [cloud, "--reference", tmp_path / "a.pcd"],
        [cloud, "--reference", tmp_path / "a.ply", "--viewpoint", "2.5,2.5,1.5"],
    ):
        status, found = command(*words, "--moving", 0.05, "-o", tmp_path / "out.e57", "--force")
        assert status == 0 and found["moving"] == found["dropped"] == (~expected).sum(), found


GRID = np.c_[np.indices((10, 10)).reshape(2, -1).T + 0.5, np.arange(100) % 2]


def test_a_plane_does_not_count_the_gaps_of_the_reference():
    floor, points = GRID * [1, 1, 0], [(5, 5, 0.05), (5, 5, 0.2), (30, 5, 0)]
    assert not nf.filter(points, floor, within=0.1).keep.any()
    assert nf.filter(points, floor, within=0.1, plane=8).keep.tolist() == [True, False, False]
    assert nf.filter(points, floor, beyond=0.1, plane=8).keep.tolist() == [False, True, True]


def test_a_box_includes_its_faces(tmp_path):
    assert nf.filter(GRID, box=[(0.5, 0.5), (2.5, 1.5)]).keep.sum() == 6
    found = nf.filter(GRID, box=[-np.inf, 0, 0.5, 3, 2, 1])
    assert found.keep.sum() == 3 and set(found.fate) == {nf.Fate.KEPT, nf.Fate.OUTSIDE}
    nf.write(tmp_path / "grid.ply", nf.Cloud(GRID))
    words = ["--box", "-1,-1,4,10", "--polygon", "-1,0,10,0,10,2,-1,2", "-o", tmp_path / "out.ply"]
    _, found = command(tmp_path / "grid.ply", *words)
    assert (found["kept"], found["outside"]) == (8, 92)


SQUARE = [[1, 1], [5, 1], [5, 5], [1, 5], [1, 1]]
HOLE = [[2, 2], [3, 2], [3, 3], [2, 3], [2, 2]]
OVERLAPPING = [[4, 4, 9], [7, 4, 9], [7, 7, 9], [4, 7, 9], [4, 4, 9]]


def feature(kind, coordinates):
    return {"type": "Feature", "geometry": {"type": kind, "coordinates": coordinates}}


SITE = {
    "type": "FeatureCollection",
    "features": [
        feature("Polygon", [SQUARE, HOLE]),
        feature("MultiPolygon", [[OVERLAPPING]]),
        feature("Point", [9, 9]),
        {"type": "Feature", "geometry": None},
    ],
}


@pytest.mark.parametrize(
    ("text", "count"),
    [
        (json.dumps(SITE, indent=1), 23),
        (json.dumps(feature("LineString", SQUARE)), 16),
        ("SRID=25832;Polygon ((1 1, 5 1,\n5 5, 1 5, 1 1), (2 2, 3 2, 3 3, 2 3, 2 2))", 15),
        (
            'id,WKT\n1,"MULTIPOLYGON Z (((1 1 0,5 1 0,5 5 0,1 5 0)),((7 7 0,9 7 0,9 9 0,7 9 0)))"',
            20,
        ),
        ("1 1\n5 1\n5 3\n1 3\n", 8),
        ("1,1,30\n5,1,30\n5,3,31\n1,3,31", 8),
        ("0,9 1\n5,1 1\n5,1 3\n0,9 3", 8),
        ("Pit 2\nNo;Northing;Easting\n1;1;0,9\n2;1;5,1\n\n3;3;5,1\n4;3;0,9\nTotal;8;12\n", 8),
    ],
)
def test_an_outline_is_read_as_it_is_saved(tmp_path, text, count):
    for encoding, newline in ("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"):
        (path := tmp_path / "outline").write_text(text, encoding, newline=newline)
        keep = nf.filter(GRID, polygon=path).keep
        assert keep.sum() == count and keep[41]


def test_an_outline_may_be_an_array_or_a_shape():
    class Shape:
        __geo_interface__ = SITE | {"properties": {"day": object()}}

    assert nf.filter(GRID, polygon=Shape()).keep.sum() == 23
    turn = np.linspace(0, 2 * np.pi, 5000, endpoint=False)
    star = (1 + 0.5 * np.sin(40 * turn))[:, None] * np.c_[np.cos(turn), np.sin(turn)]
    points = np.random.default_rng(4).uniform(-2, 2, (20_000, 3))
    margin = 1 + 0.5 * np.sin(40 * np.arctan2(points[:, 1], points[:, 0])) - np.hypot(*points.T[:2])
    keep = nf.filter(points, polygon=star).keep
    assert keep[margin > 0.01].all() and not keep[margin < -0.01].any()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (json.dumps(feature("Polygon", [[[9.1, 48], [9.2, 48], [9.2, 48.1]]])), "in degrees"),
        ("5400000 500000\n5400009 500000\n5400009 500009", "swapped"),
        (json.dumps(SITE)[:-9], "JSON is damaged"),
        (json.dumps(feature("LineString", SQUARE[:4])), "no polygon"),
        ("POLYGON ((1 1, 5 1, 5 5", "not closed"),
        ("x,y\n1,1\n5,one\n5,5\n1,5", "line 3"),
        ("1,one\n5,1\n5,5\n1,5", "line 1"),
        ("1,10,10\n2,50,10\n3,50,50", "add a header"),
        ("1 1\n2 2\n3 3", "one line"),
        ("1 1\n2 5", "3 corners"),
        ("<kml/>", "XML"),
    ],
)
def test_a_bad_outline_is_named_with_its_cause(tmp_path, text, words):
    (path := tmp_path / "site.txt").write_text(text)
    with pytest.raises(ValueError, match=rf"site\.txt.*{words}"):
        nf.filter(GRID + np.array([500_000, 5_400_000, 0]), polygon=path)


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("--reference grid.ply --moving 0.1", 1, "viewpoint"),
        ("--moving 0.1", 1, "no scanner's position"),
        ("--moving 0.1 --viewpoint 0,0,1", 2, "needs a reference"),
        ("--reference mesh.ply --moving 0.1 --viewpoint 0,0,1", 1, "needs a scan"),
        ("--reference mesh.ply --within 1 --plane 8", 1, "needs a cloud"),
        ("--reference grid.ply --moving 0", 2, "above zero"),
        ("--thin 1 --plane 8", 2, "within or beyond"),
        ("--box 0,5,0,5,0,1", 2, "lowest corner"),
        ("--box 20,20,30,30 --outliers", 1, "no point is in the box"),
        ("--polygon 0,0,1,0,1", 2, "x and y of each corner"),
        ("--polygon site.csv --rejected site.csv --force", 1, "site.csv"),
    ],
)
def test_bad_requests_write_nothing(tmp_path, monkeypatch, cube, words, status, cause):
    monkeypatch.chdir(tmp_path)
    nf.write("grid.ply", nf.Cloud(GRID))
    nf.write("mesh.ply", nf.Mesh(*cube))
    Path("site.csv").write_text(outline := "1,1\n5,1\n5,5\n")
    found = command("grid.ply", "-o", "out.ply", *words.split())
    assert found[0] == status and cause in found[1], found
    assert not Path("out.ply").exists() and Path("site.csv").read_text() == outline
