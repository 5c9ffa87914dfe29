"""Cut and fill, against shapes whose volumes are known. Lengths are metres."""

import json
import re
import subprocess
import sys

import nearfield as nf
import numpy as np
import pytest

SIDE = 30.0
MAP = np.array([500_000.0, 5_400_000.0, 300.0])
APART = np.array([4000.0, 3000.0, 0.0])


def flat(x, y):
    return 0 * x


def steep(x, y):
    return 0.8 * x + 0.3 * y


def hills(x, y):
    return 2 * np.sin(x / 9) * np.cos(y / 7)


def cone(x, y):
    return np.maximum(0, 4 * (1 - np.hypot(x - 16, y - 15) / 6))


def box(x, y):
    return 2.0 * ((abs(x - 15) < 9) & (abs(y - 15) < 8))


def trench(x, y):
    return -1.5 * ((abs(x - 15) < 12) & (abs(y - 15) < 5))


def heap_and_hollow(x, y):
    heap = 0.3 * np.exp(-((x - 19) ** 2 + (y - 12) ** 2) / 18)
    return heap - 0.3 * np.exp(-((x - 7) ** 2 + (y - 23) ** 2) / 8)


def layer(x, y):
    return 0.015 * (np.hypot(x - 15, y - 15) < 12)


TRUTH = {
    flat: (0, 0),
    cone: (48 * np.pi, 0),
    box: (576, 0),
    trench: (0, 360),
    heap_and_hollow: (5.4 * np.pi, 2.4 * np.pi),
    layer: (2.16 * np.pi, 0),
}


def scattered(count, rng):
    return rng.uniform(0, SIDE, (2, count))


def lines(count, rng, aspect=3.0):
    step, turn = SIDE / count**0.5, rng.uniform(0.2, 1.3)
    u, v = np.mgrid[-SIDE : SIDE : step * aspect, -SIDE : SIDE : step / aspect].reshape(2, -1)
    return SIDE / 2 + np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]) @ [
        u,
        v,
    ]


def gridded(count, rng):
    return lines(count, rng, 1.0)


def tripod(count, rng):
    reach, turn = 3 / np.tan(rng.uniform(0.1, 1.5, count)), rng.uniform(0, 2 * np.pi, count)
    return rng.uniform(10, 14, (2, 1)) + reach * [np.cos(turn), np.sin(turn)]


def scan(seed, ground=hills, shape=flat, noise=0.0, count=10_000, pattern=scattered):
    rng = np.random.default_rng(seed)
    places = pattern(count, rng)
    x, y = places[:, ((places > 0) & (places < SIDE)).all(axis=0)]
    return np.c_[x, y, ground(x, y) + shape(x, y) + rng.normal(0, noise, len(x))]


def sheet(height=flat, side=SIDE):
    x, y = np.array([[0, side, side, 0], [0, 0, side, side]])
    return nf.Mesh(np.c_[x, y, height(x, y)], np.array([[0, 1, 2], [0, 2, 3]]))


def solid(low, high):
    corners = np.array([[x, y, z] for x in (0, 1) for y in (0, 1) for z in (0, 1)])
    quads = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
    faces = [face for a, b, c, d in quads for face in ((a, b, c), (a, c, d))]
    return nf.Mesh(np.where(corners, high, low).astype(float), np.array(faces))


def joined(first, second):
    faces = np.vstack([first.faces, second.faces + len(first.vertices)])
    return nf.Mesh(np.vstack([first.vertices, second.vertices]), faces)


def write_grid(path, heights, cell, corner=(0, 0)):
    header = f"ncols {heights.shape[1]}\nnrows {len(heights)}\nxllcorner {corner[0]}\n"
    header += f"yllcorner {corner[1]}\ncellsize {cell}\nNODATA_value -9999"
    np.savetxt(path, np.nan_to_num(heights, nan=-9999), header=header, comments="")
    return path


def cell_centres(cell):
    steps = np.arange(cell / 2, SIDE, cell)
    return np.meshgrid(steps, steps[::-1])


def command(*arguments):
    words = [sys.executable, "-m", "nearfield", "volume", *map(str, arguments), "--json"]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def assert_volumes(found, shape, share):
    fill, cut = TRUTH[shape]
    assert [found.fill, found.cut] == pytest.approx([fill, cut], abs=share * (fill + cut))
    assert found.net == found.fill - found.cut


@pytest.mark.parametrize(
    ("shape", "ground", "pattern"),
    [
        (cone, hills, scattered),
        (cone, steep, tripod),
        (box, steep, scattered),
        (box, hills, lines),
        (trench, flat, gridded),
        (heap_and_hollow, hills, lines),
        (layer, steep, gridded),
    ],
)
@pytest.mark.parametrize(("noise", "share"), [(0, 0.01), (0.02, 0.05)])
def test_known_shapes(shape, ground, pattern, noise, share):
    before = scan(0, ground, flat, noise, 20_000, pattern)
    assert_volumes(nf.volume(before, scan(1, ground, shape, noise, 20_000, pattern)), shape, share)


@pytest.mark.parametrize(
    ("pattern", "shape"), [(scattered, flat), (lines, flat), (tripod, flat), (scattered, box)]
)
def test_noise_and_walls_that_stayed_are_no_volume(pattern, shape):
    found = nf.volume(*(scan(seed, hills, shape, 0.03, pattern=pattern) for seed in (0, 1)))
    # Summing every difference would give about 10 of each.
    assert max(found.fill, found.cut) < 0.2 and found.significant.mean() < 0.01


def test_the_uncertainty_covers_the_truth_and_is_not_far_wider():
    fill, cut = TRUTH[heap_and_hollow]
    pairs = [
        (scan(i, flat, flat, 0.02, 4000), scan(50 + i, flat, heap_and_hollow, 0.02, 4000))
        for i in range(6)
    ]
    for found in (nf.volume(*pair) for pair in pairs):
        assert [found.fill, found.cut, found.net] == pytest.approx(
            [fill, cut, fill - cut], abs=found.uncertainty
        )
        assert 1 < found.uncertainty / (1.96 * 0.02 * SIDE**2 * (2 / 4000) ** 0.5) < 2


def test_a_shift_within_the_registration_error_is_no_volume():
    before, after = scan(0, noise=0.005), scan(1, shape=cone, noise=0.005) + np.array([0, 0, 0.02])
    assert nf.volume(before, after).fill == pytest.approx(TRUTH[cone][0] + 0.02 * SIDE**2, rel=0.01)
    found = nf.volume(before, after, registration_error=0.02)
    assert 2 < found.fill - TRUTH[cone][0] < 7
    # The shift may as well be a layer.
    assert 1 < found.uncertainty / (TRUTH[cone][0] + 0.02 * found.area - found.fill) < 2


def test_the_cell_and_the_threads_change_no_figure():
    before, after = scan(0, count=2500), scan(1, shape=cone, count=2500)
    fine, coarse = nf.volume(before, after, 0.05), nf.volume(before, after, 6, threads=1)
    assert (fine.fill, fine.cut, fine.area) == (coarse.fill, coarse.cut, coarse.area)
    assert_volumes(fine, cone, 0.01)
    assert fine.area > 0.95 * SIDE**2 and coarse.difference.shape == (5, 5)
    for found in (fine, coarse):
        assert np.nansum(found.difference) * found.cell**2 == pytest.approx(found.net, rel=0.01)


def test_holes_and_ground_of_one_epoch_are_reported_apart():
    before, after = scan(0), scan(1, shape=cone)
    before = before[before[:, 0] > 5]
    after = after[np.hypot(after[:, 0] - 25, after[:, 1] - 5) > 3]
    found = nf.volume(before, after, 1)
    assert_volumes(found, cone, 0.01)
    assert [found.only_before, found.only_after] == pytest.approx([9 * np.pi, 150], abs=8)
    assert found.area == pytest.approx(750 - 9 * np.pi, rel=0.02)
    west, north = found.north_west
    assert np.isnan(found.difference[int(north - 5), int(25 - west)])


def test_birds_lost_returns_and_far_strays_do_not_count():
    rng = np.random.default_rng(0)
    birds = rng.uniform([0, 0, 7], [SIDE, SIDE, 40], (200, 3))
    flock = rng.normal([5, 5, 20], 0.2, (40, 3))
    before, after = (
        np.vstack([points + MAP, MAP + rng.uniform(-500, 500, (50, 3)), np.zeros((900, 3))])
        for points in (
            scan(0, noise=0.01),
            np.vstack([scan(1, shape=cone, noise=0.01), birds, flock]),
        )
    )
    found = nf.volume(before, np.vstack([after, [np.nan] * 3]))
    assert_volumes(found, cone, 0.005)
    assert found.outliers >= 240 and found.skipped == 1
    assert max(found.difference.shape) * found.cell < SIDE + 1


def test_trees_that_stayed_are_no_volume():
    def wood(seed):
        points, rng = scan(seed, noise=0.02), np.random.default_rng(seed + 9)
        in_crown = (np.hypot(*(points[:, :2] % 7.5 - 3.75).T) < 1.2) & (rng.random(10_000) < 0.6)
        points[in_crown, 2] += rng.uniform(6, 9, in_crown.sum())
        return points

    found = nf.volume(wood(0), wood(1))
    # The crowns stand over 500 m³ of air.
    assert found.fill + found.cut < 10


def test_a_survey_of_corners_is_flat_between_them():
    square = sheet(side=10).vertices
    assert nf.volume(square, np.vstack([square, [5, 5, 3]])).fill == pytest.approx(100, rel=1e-3)


def ridges(x, y):
    return 0.5 * np.sin((0.8 * x + 0.6 * y) * 2 * np.pi / 3)


def hummocks(x, y):
    return 0.4 * np.sin(x) * np.sin(y) + 0.3 * np.sin(1.3 * x + 0.7 * y + 1)


def ripples(x, y):
    return 0.05 * hummocks(x, y)


def integrals(shape):
    heights = shape(*cell_centres(0.05))
    return [np.maximum(way * heights, 0).mean() * SIDE**2 for way in (1, -1)]


def lattice(step, shape):
    count = round(SIDE / step) + 1
    x, y = step * np.mgrid[:count, :count].reshape(2, -1)
    first = np.arange(count**2).reshape(count, count)[:-1, :-1].reshape(-1, 1, 1)
    faces = first + np.array([[0, count, 1], [1, count, count + 1]])
    return nf.Mesh(np.c_[x, y, shape(x, y)], faces.reshape(-1, 3))


@pytest.mark.parametrize(
    ("shape", "noise", "count", "share"),
    [
        (hummocks, 0, 14_400, 0.01),
        (hummocks, 0.03, 3600, 0.05),
        (hummocks, 0, 900, 0.2),
        (ridges, 0.03, 14_400, 0.05),
        (ripples, 0.02, 14_400, 0.3),
    ],
)
def test_relief_is_no_noise(shape, noise, count, share):
    found = nf.volume(sheet(), scan(0, flat, shape, noise, count))
    truth = [own * found.area / SIDE**2 for own in integrals(shape)]
    assert [found.fill, found.cut] == pytest.approx(truth, rel=share)
    assert [found.fill, found.cut] == pytest.approx(truth, abs=found.uncertainty)


def test_furrows_that_only_the_denser_epoch_resolves(tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.03, (30, 30))
    before = write_grid(tmp_path / "before.asc", noise, 1.0)
    found = nf.volume(before, scan(0, flat, lambda x, y: 0.3 * ridges(x, y), 0.03))
    truth = [0.3 * own for own in integrals(ridges)]
    assert [found.fill, found.cut] == pytest.approx(truth, abs=found.uncertainty)
    assert found.uncertainty < 0.25 * truth[0]


@pytest.mark.parametrize(
    ("ground", "count"), [(hummocks, 900), (lambda x, y: hummocks(4 * x, 4 * y), 4000)]
)
def test_relief_that_stayed_is_no_volume(ground, count):
    found = nf.volume(scan(0, ground, count=count), scan(1, ground, count=20_000))
    assert found.fill + found.cut < 0.01 * sum(integrals(hummocks))


def test_a_fine_mesh_without_noise_counts_as_it_is():
    mesh = lattice(0.5, ridges)
    x, y = cell_centres(0.1)
    heights = nf.distance(np.c_[x.ravel(), y.ravel(), 0 * x.ravel()], mesh, vertical=True).distance
    found = nf.volume(lattice(0.5, flat), mesh)
    assert found.fill + found.cut == pytest.approx(np.abs(heights).mean() * SIDE**2, rel=0.005)


def test_a_grid_of_levels_counts_as_it_is():
    rises = np.random.default_rng(0).uniform(-1, 1, 121)
    before, after = lattice(3, flat).vertices, lattice(3, lambda x, y: rises)
    found, meshed = nf.volume(before, after.vertices), nf.volume(sheet(), after)
    grid = rises.reshape(11, 11)
    assert found.net == pytest.approx(
        9 * (grid[1:, 1:] + grid[1:, :-1] + grid[:-1, 1:] + grid[:-1, :-1]).sum() / 4, abs=0.5
    )
    # The two differ in the diagonals of the squares.
    assert [found.fill, found.cut] == pytest.approx([meshed.fill, meshed.cut], rel=0.08)


@pytest.mark.parametrize("count", [10, 20, 200, 600])
def test_the_points_of_a_toe_are_the_base_of_a_pile(count):
    turns = np.arange(count) * 2 * np.pi / count
    reach = 7 + np.random.default_rng(0).normal(0, 0.03, count)
    x, y = 16 + reach * np.cos(turns), 15 + reach * np.sin(turns)
    assert_volumes(nf.volume(np.c_[x, y, steep(x, y)], scan(0, steep, cone)), cone, 0.01)


def test_spot_levels_have_no_holes():
    spots = np.vstack([sheet(steep).vertices, scan(3, steep, count=40)])
    found = nf.volume(spots, scan(0, steep, cone))
    assert_volumes(found, cone, 0.01)
    assert found.only_after == 0


@pytest.mark.parametrize(("epoch", "radius"), [(1, 3), (0, 6.5)])
def test_the_uncertainty_covers_what_a_hole_hides(epoch, radius):
    epochs = [scan(0, flat), scan(1, flat, cone)]
    epochs[epoch] = epochs[epoch][np.hypot(*(epochs[epoch][:, :2] - [16, 15]).T) > radius]
    with pytest.warns(nf.InspectionWarning, match="holes"):
        found = nf.volume(*epochs)
    assert 1 < found.uncertainty / (TRUTH[cone][0] - found.fill) < 2


def test_a_footing_on_a_large_site():
    site = sheet(side=3000)
    found = nf.volume(site, joined(site, solid([1203.3, 977.1, 0], [1205.3, 979.1, 1])), 10)
    assert [found.fill, found.area] == pytest.approx([4, 9e6], rel=0.01)


def test_surfaces_of_landxml_are_chosen_for_each_epoch(tmp_path):
    def surface(name, z):
        corners = enumerate(sheet().vertices, 1)
        points = "".join(f'<P id="{number}">{y} {x} {z}</P>' for number, (x, y, _) in corners)
        faces = "<Faces><F>1 2 3</F><F>1 3 4</F></Faces>"
        body = f'<Definition surfType="TIN"><Pnts>{points}</Pnts>{faces}</Definition>'
        return f'<Surface name="{name}">{body}</Surface>'

    site, ply = tmp_path / "site.xml", tmp_path / "ground.ply"
    units = '<Units><Metric linearUnit="meter"/></Units>'
    surfaces = surface("EG", 0) + surface("FG", 2)
    site.write_text(f"<LandXML>{units}<Surfaces>{surfaces}</Surfaces></LandXML>")
    nf.write(ply, sheet())
    for arguments in [
        (site, site, "--before-part", "EG", "--after-part", "FG"),
        (site, site, "--part", "EG", "--part", "FG"),
        (write_grid(tmp_path / "ground.asc", np.zeros((30, 30)), 1), site, "--part", "FG"),
        (ply, site, "--part", "FG"),
    ]:
        assert command(*arguments)["fill"] == pytest.approx(1800, rel=1e-3)
    found = nf.volume(site, site, before_parts="FG", after_parts="EG")
    assert found.cut == pytest.approx(1800, rel=1e-3)
    for cause, before, keywords in [
        ("the same parts", site, {"parts": "EG"}),
        ("lie over one another", ply, {"parts": ["EG", "FG"]}),
        ("file of a mesh", sheet(), {"before_parts": "EG"}),
    ]:
        with pytest.raises(ValueError, match=cause):
            nf.volume(before, site, **keywords)


def test_a_polygon_counts_the_cells_that_it_cuts_by_their_share():
    before, after = scan(0, steep), scan(1, steep, lambda x, y: cone(x, y) + 0.5)
    west = nf.volume(before, after, 7, polygon=[(3, 3), (16, 3), (16, 27), (3, 22)])
    assert [west.area, west.unseen] == pytest.approx([279.5, 0], abs=0.1)
    assert west.fill == pytest.approx(24 * np.pi + 279.5 / 2, rel=0.005)
    astride = nf.volume(before, after, polygon=[(25, 5), (35, 5), (35, 15), (25, 15)])
    assert [astride.area, astride.unseen] == pytest.approx([50, 50], abs=1.5)


def test_meshes_with_upright_walls_solids_and_overhangs():
    block = solid([3.13, 4.07, 0], [7.13, 6.57, 2])
    found = nf.volume(sheet(), joined(sheet(), block))
    assert [found.fill, found.cut, found.area] == pytest.approx([20, 0, SIDE**2], abs=0.02)
    inside_out = nf.Mesh(block.vertices, block.faces[:, ::-1])
    alone = nf.volume(inside_out, scan(0, flat))
    assert [alone.cut, alone.area] == pytest.approx([20, 10], rel=0.001)
    table = joined(joined(sheet(), block), solid([2, 2, 2], [12, 12, 2.5]))
    assert nf.volume(sheet(), table).fill == pytest.approx(70, rel=0.001)


def test_two_distant_sites_are_measured_as_well_as_one():
    before, after = (
        np.vstack([own, own + APART]) for own in (scan(0), scan(1, shape=heap_and_hollow))
    )
    found = nf.volume(before, after, 5)
    assert [found.fill / 2, found.cut / 2] == pytest.approx(TRUTH[heap_and_hollow], rel=0.01)


def test_rasters_of_one_grid_are_compared_value_by_value(tmp_path):
    rough = np.random.default_rng(0).uniform(0, 0.1, (60, 60))
    change = np.zeros((60, 60))
    change[10:20, 10:30], change[40, 40], change[50:, 50:] = 0.25, -2, np.nan
    before = write_grid(tmp_path / "before.asc", rough, 0.5, (100.2, 7.1))
    found = nf.volume(before, write_grid(tmp_path / "after.asc", rough + change, 0.5, (100.2, 7.1)))
    assert [found.fill, found.cut, found.area] == pytest.approx([12.5, 0.5, 875])
    assert found.only_before == pytest.approx(25, rel=0.01)
    assert found.north_west == pytest.approx((100.2, 37.1)) and found.cell == 0.5
    assert found.difference == pytest.approx(change, abs=1e-6, nan_ok=True)


def test_a_raster_against_a_cloud_a_mesh_and_another_grid(tmp_path):
    x, y = cell_centres(1.0)
    coarse = write_grid(tmp_path / "coarse.asc", hills(x, y), 1.0)
    assert_volumes(nf.volume(coarse, scan(0, shape=cone)), cone, 0.005)
    x, y = cell_centres(0.3)
    noise = np.random.default_rng(0).normal(0, 0.03, x.shape)
    fine = write_grid(tmp_path / "fine.asc", hills(x, y) + cone(x, y) + noise, 0.3)
    assert_volumes(nf.volume(coarse, fine), cone, 0.01)
    slope = write_grid(tmp_path / "slope.asc", steep(x, y) + cone(x, y), 0.3)
    assert_volumes(nf.volume(sheet(steep), slope), cone, 0.002)


def test_cut_and_fill_from_files_to_a_raster_and_a_report(tmp_path):
    for name, shape in (("before.laz", flat), ("after.laz", heap_and_hollow)):
        points = scan(len(name), hills, shape, 0.01, 20_000).round(3) + MAP
        nf.write(tmp_path / name, nf.Cloud(points, crs="EPSG:25832"))
    raster, page = tmp_path / "change.tif", tmp_path / "change.html"
    found = command(tmp_path / "before.laz", tmp_path / "after.laz", "-o", raster, "--report", page)
    assert [found["fill"], found["cut"]] == pytest.approx(TRUTH[heap_and_hollow], rel=0.05)
    written = nf.read(raster)
    assert "25832" in written.crs
    x, y, z = written.vertices.T
    assert np.abs(z - heap_and_hollow(x - MAP[0], y - MAP[1])).max() < 0.08
    assert re.search(r'id="scale-bar".*?>\d+ m</text>', page.read_text())


def test_classes_a_transform_and_heights_in_feet(tmp_path):
    trees = scan(2, shape=lambda x, y: 0.4 + 0 * x, count=5000)
    classes = np.repeat(np.uint8([2, 5]), [10_000, 5000])
    after = (np.vstack([scan(1, shape=cone), trees]) - [7, 0, 0]) / [1, 1, 0.3048]
    after = after.round(3)
    nf.write(
        tmp_path / "after.laz", nf.Cloud(after, {"classification": classes}, crs="EPSG:25832+8228")
    )
    x, y = cell_centres(0.5)
    before = write_grid(tmp_path / "before.asc", hills(x, y), 0.5)
    move = np.eye(4)
    move[0, 3] = 7
    found = nf.volume(before, tmp_path / "after.laz", classes=[2], transform=move, unit="m")
    assert_volumes(found, cone, 0.005)
    assert found.unit == "m"
    assert_volumes(nf.volume(before, scan(1, shape=cone) - [7, 0, 0], transform=move), cone, 0.005)


def test_what_cannot_be_measured_is_refused_with_its_cause(tmp_path):
    ground = scan(0, count=500)
    degrees = nf.Cloud(ground / 1e4, crs="EPSG:4326")
    wall = np.c_[ground[:, 2] * 1e-3, ground[:, :2]]
    for cause, before, after, keywords in [
        ("do not overlap", ground, ground + APART, {}),
        ("degrees", degrees, degrees, {}),
        ("the second epoch: its points form no surface", ground, ground[:2], {}),
        ("fill a space", ground, np.random.default_rng(0).uniform(0, SIDE, (2000, 3)), {}),
        ("stand upright", wall, wall, {}),
        ("polygon", ground, ground, {"polygon": [(50, 50), (60, 50), (60, 60)]}),
        ("far larger than the ground", ground, ground, {"cell": 1e9}),
        ("cell must be", ground, ground, {"cell": 0}),
        ("registration_error", ground, ground, {"registration_error": -1}),
        ("no epoch is a cloud", sheet(), sheet(), {"classes": [2]}),
    ]:
        with pytest.raises(ValueError, match=cause):
            nf.volume(before, after, output=tmp_path / "out.tif", **keywords)
    with pytest.raises(MemoryError, match=r"a cell of 0\.0\d+ would"):
        nf.volume(ground, ground, 1e-7)
    assert not any(tmp_path.iterdir())
