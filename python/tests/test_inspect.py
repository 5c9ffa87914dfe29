"""Parts as a scanner sees them: thin walls, tables, clamps, other units and flaws."""

import csv
import json
import subprocess
import sys

import nearfield as nf
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

NOISE = 0.02
AROUND = [(np.cos(turn), np.sin(turn), 1) for turn in np.arange(5) * 1.257 + 0.3]


def solid(*boxes):
    """The closed surface of a union of boxes, each given by two corners."""
    planes = [np.unique(np.array(boxes)[:, :, axis]) for axis in range(3)]
    middles = np.stack(np.meshgrid(*[(at[1:] + at[:-1]) / 2 for at in planes], indexing="ij"), -1)
    inside = np.any([((middles > low) & (middles < high)).all(-1) for low, high in boxes], axis=0)
    quads = []
    for axis in range(3):
        steps = np.diff(inside.astype(int), axis=axis, prepend=0, append=0)
        u, v = np.eye(3, dtype=int)[[(axis + 1) % 3, (axis + 2) % 3]]
        for cell in np.argwhere(steps):
            quads.append([cell, cell + u, cell + u + v, cell + v][:: -steps[tuple(cell)]])
    corners = np.concatenate(quads)
    vertices = np.column_stack([planes[axis][corners[:, axis]] for axis in range(3)])
    faces = np.arange(len(corners)).reshape(-1, 4)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    return nf.Mesh(vertices.astype(float), faces)


BLOCK = [
    ((-30, -20, 0), (30, 20, 12)),
    ((10, -20, 12), (30, -4, 20)),
    ((-30, 8, 12), (-20, 20, 16)),
]
WEB = [((-30, -20, 0), (30, 20, 0.8)), ((-30, -20, 0), (-10, -19.2, 9))]
BRACKET = [*WEB, ((29.2, -20, 0), (30, 5, 14))]
TABLE = ((-70, -70, -9), (70, 70, 0))
CLAMP = ((-6, 20, 0), (8, 36, 9))


def hits(mesh, origins, directions, noise):
    found = nf.MeshIndex(mesh).raycast(origins, directions)
    seen = np.abs((found.normal * directions).sum(axis=1)) > 0.1
    reach = found.distance + np.random.default_rng(0).normal(0, noise, len(origins))
    return (origins + directions * reach[:, None])[seen]


def ball(centre, radius):
    ways = np.random.default_rng(0).normal(size=(3000, 3))
    ways /= np.linalg.norm(ways, axis=1, keepdims=True)
    return nf.Mesh(centre + radius * ways, ConvexHull(ways).simplices)


def scanned(*boxes, views=AROUND, noise=NOISE, besides=None):
    """By parallel rays from each view."""
    scene = solid(*boxes)
    if besides:
        faces = np.r_[scene.faces, besides.faces + len(scene.vertices)]
        scene = nf.Mesh(np.r_[scene.vertices, besides.vertices], faces)
    u, v = (grid.reshape(-1, 1) for grid in np.meshgrid(*[np.arange(-55, 55, 0.9)] * 2))
    parts = []
    for view in views / np.linalg.norm(views, axis=1, keepdims=True):
        across = Rotation.align_vectors([view], [[0, 0, 1]])[0].as_matrix().T
        origins = 200 * view + u * across[0] + v * across[1]
        parts.append(hits(scene, origins, np.tile(-view, (len(u), 1)), noise))
    return np.vstack(parts)


def posed(points, seed=0):
    return Rotation.random(random_state=seed).apply(points) + np.array([150, -40, 300])


def command(folder, line):
    words = [sys.executable, "-m", "nearfield", *line.split(), "--json"]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=False)
    return done.returncode, json.loads(done.stdout)


def test_the_nearest_face_that_faces_alike_is_on_the_points_own_skin(device):
    plate = nf.MeshIndex(solid(((0, 0, 0), (9, 9, 1))), device=device)
    normals = [[0, 0, 5], [0, 0, -1], [1, 0, 0], [0, 0, 0], [np.nan, 0, 1]]
    found = plate.closest_facing([[4, 3, 0.25]] * 5, normals)
    assert_allclose(found.distance, [-0.75, -0.25, -5, np.nan, np.nan])
    assert_allclose(found.point[0], [4, 3, 1])
    assert np.isnan(plate.closest_facing([4, 3, 0.25], [0, 0, 1], max_distance=0.5).distance).all()
    with pytest.raises(ValueError, match="as many"):
        plate.closest_facing([[0, 0, 0]] * 3, [[0, 0, 1]] * 2)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("scene", [BRACKET, [*BRACKET, TABLE, CLAMP]], ids=["free", "table"])
def test_a_thin_part_is_aligned_on_its_own_skin(scene, seed):
    points = scanned(*scene)
    found = nf.align(posed(points, seed), solid(*BRACKET))
    assert found.converged
    assert_allclose(found.apply(posed(points, seed)), points, atol=3 * NOISE)


def test_the_rings_of_a_spinning_sensor_do_not_hold_a_frame_back():
    rng = np.random.default_rng(1)
    places = [
        (x + rng.uniform(0, 3), y + rng.uniform(0, 3)) for x in (-25, -9, 8) for y in (-16, 7)
    ]
    houses = [((x, y, 0), (x + 8, y + 6, 5)) for x, y in places]
    street = solid(((-60, -60, -1), (60, 60, 0)), *houses)
    turn, up = np.radians(np.meshgrid(np.arange(0, 360, 0.4), np.linspace(-30, 10, 32)))
    rays = np.stack([np.cos(turn) * np.cos(up), np.sin(turn) * np.cos(up), np.sin(up)], -1)
    rays = rays.reshape(-1, 3)
    stations = np.array([(0, 0, 1.8), (0.6, 0.1, 1.8)])
    before, after = (hits(street, np.tile(at, (len(rays), 1)), rays, 0.01) - at for at in stations)
    found = nf.align(after, before, np.eye(4))
    assert_allclose(found.transform[:3, 3], [0.6, 0.1, 0], atol=0.005)


def test_a_flat_outline_is_aligned_in_its_plane():
    turn = np.linspace(0, 2 * np.pi, 4000, endpoint=False)[:, None]
    radius = 10 + 2 * np.cos(3 * turn) + np.sin(2 * turn + 1)
    outline = np.hstack([radius * np.cos(turn), radius * np.sin(turn), 0 * turn])
    moved = Rotation.from_rotvec([0, 0, 0.08]).apply(outline[1::2]) + np.array([0.4, -0.3, 0])
    assert_allclose(nf.align(moved, outline[::2], np.eye(4)).apply(moved), outline[1::2], atol=0.01)


def test_align_writes_nothing_where_no_pose_fits(tmp_path):
    swarm = np.random.default_rng(0).normal(size=(3000, 3)) * 12
    nf.write(tmp_path / "ball.ply", nf.Cloud(swarm))
    nf.write(tmp_path / "part.stl", solid(*BLOCK))
    status, found = command(tmp_path, "align ball.ply part.stl -o out.ply --save-transform fit.txt")
    assert (status, found["converged"], len(list(tmp_path.iterdir()))) == (3, False, 2)


@pytest.mark.parametrize("scale", [1, 12, 1000])
def test_a_good_part_passes_without_its_table_and_clamp_in_any_unit(scale, recwarn):
    points = scanned(*BLOCK, TABLE, CLAMP)
    found = nf.inspect(posed(points) / scale, solid(*BLOCK), 0.1)
    assert (found.verdict, found.defects, found.scale) == ("passed", [], scale)
    assert any(f"multiplied by {scale} " in str(own.message) for own in recwarn) == (scale != 1)
    # The underside is 28% of the area, and the clamp hides a little more.
    assert 0.62 < found.coverage < 0.75
    gaps = np.abs(nf.MeshIndex(solid(*BLOCK)).distance(points))
    assert np.isnan(found.distance[gaps > 1]).all()
    assert np.isfinite(found.distance[(gaps < 0.1) & (points[:, 2] > 10)]).mean() > 0.99
    assert np.nanmax(np.abs(found.distance)) < 0.25
    assert found.ignored == np.isnan(found.distance).sum()
    assert found.parts[0].status == "within"


def test_shallow_flaws_and_a_gross_bump_are_defects_worst_first():
    points = scanned(*BLOCK, ((-14, -12, 12), (-6, -4, 17)), TABLE)
    for place, depth in ((10, 8, 12), 0.3), ((-22, -4, 12), -0.22):
        points[:, 2] += depth * np.exp(-np.square(points - place).sum(axis=1) / 12)
    found = nf.inspect(posed(points), solid(*BLOCK), 0.1)
    assert found.verdict == "failed"
    assert_allclose([own.worst for own in found.defects], [5, 0.3, -0.22], atol=0.08)
    assert_allclose(
        [own.place for own in found.defects[1:]], [(10, 8, 12), (-22, -4, 12)], atol=1.5
    )
    # The flaw exceeds the tolerance within a circle.
    assert found.defects[1].area == pytest.approx(np.pi * 12 * np.log(3), rel=0.3)


@pytest.mark.parametrize(
    ("excess", "height"),
    [
        (((-22, -23, 5.7), (22, -20, 6.3)), 3),
        (((-18, -8, 12), (-4, 6, 22)), 10),
        (((30, 4, 3), (38, 12, 7)), 8),
    ],
    ids=["flash", "boss", "gate"],
)
def test_excess_that_hides_some_of_its_seam_is_no_clamp(excess, height):
    found = nf.inspect(scanned(*BLOCK, excess, TABLE), solid(*BLOCK), 0.2, align=False)
    assert found.defects[0].worst == pytest.approx(height, abs=0.4)


@pytest.mark.parametrize(
    ("flange", "worst"),
    [
        ([((28, -20, 0), (30.9, 5, 0.8)), ((30.1, -20, 0), (30.9, 5, 14))], 0.9),
        ([((29.2, -20, 0), (30, 5, 10))], 4),
        ([((29.2, -20, 0), (30, 5, 13.7))], None),
    ],
    ids=["displaced", "short", "short within the tolerance"],
)
def test_a_thin_flange_is_judged_though_it_lies_on_or_between_the_models_skins(flange, worst):
    found = nf.inspect(scanned(*WEB, *flange, TABLE), solid(*BRACKET), 0.5, align=False)
    assert found.verdict == ("failed" if worst else "passed")
    assert not worst or abs(found.defects[0].worst) == pytest.approx(worst, abs=0.15)


def test_a_hole_too_many_in_a_thin_wall_is_a_defect():
    web = [((-30, -20, 0), (-5, 20, 0.8)), ((5, -20, 0), (30, 20, 0.8))]
    web += [((-5, -20, 0), (5, -5, 0.8)), ((-5, 5, 0), (5, 20, 0.8))]
    found = nf.inspect(scanned(*web, *BRACKET[1:]), solid(*BRACKET), 0.5, align=False)
    assert found.verdict == "failed"
    assert all(np.abs(own.place[:2]).max() < 6 and own.worst < -1 for own in found.defects)


def test_a_good_fraction_of_a_part_is_incomplete():
    points = scanned(*BLOCK)
    some, model = points[points[:, 0] > 12], solid(*BLOCK)
    found = nf.inspect(some, model, 0.1, align=False)
    assert (found.verdict, found.defects) == ("incomplete", [])
    assert 0.2 < found.coverage < 0.33
    assert nf.inspect(some, model, 0.1, align=False, coverage=0.2).verdict == "passed"


@pytest.mark.parametrize("radius", [6, 8])
def test_a_loose_ball_that_touches_the_part_is_no_bump(radius):
    loose = ball((20, -20 - radius, radius), radius)
    found = nf.inspect(posed(scanned(*BLOCK, TABLE, besides=loose)), solid(*BLOCK), 0.1)
    assert (found.verdict, found.defects) == ("passed", [])


@pytest.mark.parametrize("views", [AROUND, AROUND[:2]], ids=["around", "one side"])
@pytest.mark.parametrize("depth", [1.5, 5])
def test_a_ball_that_is_sunk_into_the_part_is_a_bump(depth, views):
    points = scanned(*BLOCK, TABLE, views=views, besides=ball((-6, 0, 20 - depth), 8))
    found = nf.inspect(posed(points), solid(*BLOCK), 0.1)
    assert found.verdict == "failed"
    assert found.defects[0].worst == pytest.approx(16 - depth, abs=0.3)


def test_a_dome_in_place_of_a_bore_is_no_loose_ball():
    bored = [((-30, -20, 0), (30, -8, 12)), ((-30, 8, 0), (30, 20, 12)), *BLOCK[1:]]
    for y in np.arange(-8, 8, 0.25):
        half = np.sqrt(64 - min(y**2, (y + 0.25) ** 2))
        bored += [((-30, y, 0), (-6 - half, y + 0.25, 12)), ((half - 6, y, 0), (30, y + 0.25, 12))]
    points = scanned(*BLOCK, TABLE, besides=ball((-6, 0, 12), 8))
    found = nf.inspect(points, solid(*bored), 0.3, align=False)
    assert found.defects[0].worst > 8


def test_a_shallow_dome_on_a_thin_wall_is_no_loose_ball():
    points = scanned(*BRACKET)
    heights = np.sqrt(np.maximum(20**2 - np.square(points[:, :2]).sum(axis=1), 0)) - 16
    points[:, 2] += np.maximum(heights, 0)
    found = nf.inspect(points, solid(*BRACKET), 0.1, align=False)
    assert found.defects[0].worst == pytest.approx(4, abs=0.3)


def test_the_table_alone_never_passes():
    assert nf.inspect(scanned(TABLE), solid(*BLOCK), 0.1, align=False).verdict == "incomplete"


def test_bad_input_is_refused_with_its_cause():
    points, model = scanned(*BLOCK), solid(*BLOCK)
    for scan, reference, tolerance, cause in [
        (points, points, 0.1, "is a cloud"),
        (points, model, 0.005, "noise"),
        (points[:20], model, 0.1, "too few points"),
    ]:
        with pytest.raises(ValueError, match=cause):
            nf.inspect(scan, reference, tolerance, align=False)


def test_the_command_gives_the_verdict_as_its_status_with_every_output(tmp_path):
    nf.write(tmp_path / "part.stl", solid(*BLOCK))
    for name, flaws in ("good", []), ("bad", [((-14, -12, 12), (-6, -4, 12.5))]):
        points = posed(scanned(*BLOCK, *flaws, TABLE))
        rows = np.arange(len(points), dtype="i4")
        nf.write(tmp_path / f"{name}.ply", nf.Cloud(points, {"row": rows}))
        outputs = f"-o {name}.npz --report {name}.html --title Lot<7> --section x=-10"
        status, found = command(tmp_path, f"inspect {name}.ply part.stl --tolerance 0.1 {outputs}")
        assert (status, found["verdict"]) == ((3, "failed") if flaws else (0, "passed"))
        assert len(found["defects"]) == len(flaws)
        written = nf.read(tmp_path / f"{name}.npz").attributes
        assert (written["row"] == rows).all() and written["set aside"].sum() == found["ignored"] > 0
        page = (tmp_path / f"{name}.html").read_text()
        assert "Lot&lt;7&gt;" in page and "x = -10" in page and found["verdict"].title() in page


@pytest.fixture(scope="module")
def bent_bracket():
    """The inside of a bracket whose flange stands 0.9 too far out: just beyond its outer skin."""
    points = scanned(*BRACKET, views=[(-1, 0.2, 1), (-1, 0.6, 0.6)])
    on_flange = (points[:, 0] > 29) & (points[:, 0] < 29.3) & (points[:, 2] > 3)
    points[on_flange, 0] += 0.9 * np.clip((points[on_flange, 2] - 3) / 5, 0, 1)
    return points


def test_distance_counts_no_point_as_within_on_the_far_side_of_a_wall(bent_bracket, same):
    model = nf.MeshIndex(solid(*BRACKET))
    found = nf.distance(bent_bracket, model, tolerance=0.5, require=0.99)
    same(found.distance, model.distance(bent_bracket))
    crossed = ((bent_bracket[:, 0] > 29.72) & (bent_bracket[:, 0] < 31)).sum()
    assert np.abs(found.distance).max() < 0.5 and found.check.passed is False
    assert found.wrong_side == pytest.approx(crossed, rel=0.2)
    assert nf.distance(scanned(*BRACKET), model, tolerance=0.5, require=1).check.passed


def test_wrong_sides_are_the_same_in_any_order_and_in_tiles(bent_bracket, tmp_path):
    nfd = pytest.importorskip("nearfield.dask", exc_type=ImportError)
    model, settings = nf.MeshIndex(solid(*BRACKET)), {"tolerance": 0.5, "require": 0.99}
    whole = nf.distance(bent_bracket, model, **settings)
    assert nf.distance(bent_bracket[::-1], model, **settings).wrong_side == whole.wrong_side > 0
    (tmp_path / "tiles").mkdir()
    for number in range(20):
        nf.write(tmp_path / f"tiles/{number}.ply", nf.Cloud(bent_bracket[number::20]))
    for _ in "first", "resumed":
        found = nfd.measure_folder(model, tmp_path / "tiles", tmp_path / "out", **settings)
        assert (found.wrong_side, found.check) == (whole.wrong_side, whole.check)


@pytest.mark.filterwarnings("ignore::nearfield.InspectionWarning")
def test_distance_does_not_pass_when_most_points_were_not_measured():
    square = nf.Mesh([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], [[0, 1, 2], [0, 2, 3]])
    points = np.random.default_rng(0).uniform([0, 0, 0], [9, 1, 0], (500, 3))
    found = nf.distance(points, square, tolerance=0.1, require=0.9, exclude_boundary=True)
    assert (found.check.within > 0, found.check.passed) == (True, False)


def test_one_stray_does_not_put_the_text_histogram_in_one_bar(tmp_path):
    points = np.vstack([scanned(*BLOCK), [0, 0, 5000]])
    nf.write(tmp_path / "scan.ply", nf.Cloud(points))
    nf.write(tmp_path / "part.stl", solid(*BLOCK))
    words = [sys.executable, "-m", "nearfield", "distance", "scan.ply", "part.stl"]
    lines = subprocess.check_output(words, cwd=tmp_path, text=True).splitlines()
    assert sum("####" in line or "████" in line for line in lines) > 3


def test_a_scan_just_under_its_model_is_drawn_over_it():
    plate = solid(((-30, -20, 0), (30, 20, 5)))
    points = np.random.default_rng(0).uniform([-30, -20, 4.8], [30, 20, 4.8], (20_000, 3))
    settings = {"size": (160, 120), "antialias": 1, "eye": (0, -60, 150), "target": (0, 0, 0)}
    bare, both = nf.render(plate, **settings), nf.render(plate, points, **settings)
    assert (bare.pixels != both.pixels)[50:70, 60:100].any(axis=2).mean() > 0.8


# In metres.
ROOM = {
    "floor": ((-0.2, -0.2, -0.2), (5.2, 4.2, 0)),
    "ceiling": ((-0.2, -0.2, 2.6), (5.2, 4.2, 2.8)),
    "south": ((-0.2, -0.2, 0), (5.2, 0, 2.6)),
    "north": ((-0.2, 4, 0), (5.2, 4.2, 2.6)),
    "west": ((-0.2, 0, 0), (0, 4, 2.6)),
    "east": ((5, 0, 0), (5.2, 4, 2.6)),
    "screen": ((3, 0, 0), (3.12, 2, 2.6)),
}
STATIONS = np.array([[1.3, 1.4, 1.5], [4.1, 2.9, 1.4]])


def assembled(boxes):
    meshes = [solid(box) for box in boxes.values()]
    return nf.Mesh(
        np.vstack([mesh.vertices for mesh in meshes]),
        np.vstack([mesh.faces + 24 * row for row, mesh in enumerate(meshes)]),
        parts=[nf.Part(name, "IfcWall", f"guid {name}", "Ground") for name in boxes],
        face_part=np.repeat(np.arange(len(boxes)), 12),
    )


@pytest.fixture(scope="module")
def room_scan():
    """The north wall stands 40 mm too far in, and the screen is not built."""
    built = ROOM | {"north": ((-0.2, 3.96, 0), (5.2, 4.16, 2.6))}
    del built["screen"]
    rays = np.random.default_rng(0).normal(size=(40_000, 3))
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    return hits(assembled(built), np.repeat(STATIONS, 20_000, axis=0), rays, 0.002)


def test_a_room_is_inspected_part_by_part_in_any_form(room_scan, tmp_path):
    mesh, path = assembled(ROOM), tmp_path / "room.ply"
    nf.write(path, mesh)
    options = {"tolerance": 0.015, "align": False, "viewpoint": STATIONS}
    found = nf.inspect(room_scan, path, table=tmp_path / "parts.csv", **options)
    assert (found.verdict, found.subject, found.tessellation) == ("failed", "building", None)
    statuses = dict.fromkeys(ROOM, "within") | {"north": "out", "screen": "missing"}
    assert {part.name: part.status for part in found.parts} == statuses

    (defect,) = found.defects
    wall = found.parts[defect.part_index]
    assert (defect.part, wall.name, wall.type) == ("north", "north", "IfcWall")
    assert (wall.guid, wall.storey) == ("guid north", "Ground")
    assert_allclose(wall.offset, [0, -0.04, 0], atol=0.002)
    assert_allclose([wall.median, wall.worst], 0.04, atol=0.005)
    assert wall.points == pytest.approx(np.sum(room_scan[:, 1] > 3.95), rel=0.05)
    assert 0.3 < wall.coverage < 0.6
    assert [part for part in found.parts if part.offset] == [wall]

    with open(tmp_path / "parts.csv") as table:
        assert {row["name"]: row["status"] for row in csv.DictReader(table)} == statuses
    with pytest.raises(FileExistsError):
        nf.inspect(room_scan, path, table=tmp_path / "parts.csv", **options)
    # The text is compared, as what was not measured is NaN.
    for model in (mesh, nf.MeshIndex(mesh)):
        assert repr(nf.inspect(room_scan, model, **options).parts) == repr(found.parts)


def test_a_part_is_only_unseen_without_viewpoints_and_can_be_left_out(room_scan, tmp_path):
    nf.write(tmp_path / "room.ply", assembled(ROOM))
    found = nf.inspect(room_scan, tmp_path / "room.ply", 0.015, align=False)
    others = {part.name: part.status for part in found.parts if part.status != "within"}
    assert others == {"north": "out", "screen": "unseen"}

    options = {"align": False, "viewpoint": STATIONS, "subject": "object", "coverage": 0.3}
    found = nf.inspect(room_scan, tmp_path / "room.ply", 0.05, skip_parts="scr*", **options)
    assert (found.verdict, found.subject, len(found.parts)) == ("passed", "object", 6)
