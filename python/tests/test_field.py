import itertools
import signal
import sys

import nearfield as nf
import numpy as np
import pytest
from nearfield.field import (
    CloudDistance,
    Expression,
    Field,
    Grid,
    IntegralMls,
    MeshDistance,
    WindingNumber,
)
from numpy.testing import assert_allclose, assert_array_equal

POINTS = np.random.default_rng(0).uniform(-1, 2, (500, 3))
GRID = np.array([-0.31, -0.2, -0.4]), np.array([0.13, 0.17, 0.09]), (13, 9, 21)
NODES = GRID[0] + GRID[1] * np.indices(GRID[2]).reshape(3, -1).T
BALL = "length(x, y, z) - 1"

FIELDS = {
    "distance": MeshDistance,
    "winding": WindingNumber,
    "mls": IntegralMls,
    "cloud": lambda mesh, device: CloudDistance(mesh.vertices, device=device),
    "expression": lambda mesh, device: Expression(
        "max(z, -a)", device=device, a=MeshDistance(mesh)
    ),
    "grid": lambda _, device: Grid(POINTS.reshape(10, 10, 15), [0, 0, 0], 0.1, device=device),
}


@pytest.fixture
def block(cube):
    return nf.Mesh(*cube)


@pytest.mark.parametrize("kind", FIELDS)
def test_grids_and_bands_equal_point_queries(block, kind, device):
    field = FIELDS[kind](block, device=device)
    expected = field(NODES).reshape(GRID[2])
    assert_array_equal(field.sample(*GRID), expected, strict=True)
    assert field.device == device
    assert_array_equal(field.sample(*GRID, band=0.2), expected.clip(-0.2, 0.2))
    band, is_near = field.sample_band(*GRID, 0.2), abs(expected) <= 0.2
    assert_array_equal(band.index, np.argwhere(is_near), strict=True)
    assert_array_equal(band.values, expected[is_near])
    assert np.isnan(field([np.nan, 0, 0])).all() and field([]).shape == (0,)


def test_fields_equal_the_queries_of_an_index_and_inherit_its_device(cube, device):
    mesh, cloud = nf.MeshIndex(*cube, device), nf.CloudIndex(NODES, device)
    pairs = [(MeshDistance(mesh, sign), mesh.distance(POINTS, sign)) for sign in ("auto", "none")]
    pairs += [(WindingNumber(mesh), mesh.winding_number(POINTS))]
    pairs += [(CloudDistance(cloud), cloud.distance(POINTS))]
    for field, expected in pairs:
        assert_array_equal(field(POINTS), expected)
        assert field.device == device
    assert MeshDistance(mesh, device="cpu").device == "cpu"
    assert_array_equal(CloudDistance(nf.Cloud(NODES))(POINTS), cloud.distance(POINTS))


def test_points_may_have_any_layout(layout):
    assert_array_equal(Expression(BALL)(layout(POINTS)), Expression(BALL)(POINTS))


def test_leaves_come_as_keywords_or_in_a_dict(block, device):
    part, r = MeshDistance(block), Expression("length(x, y, z)")
    expected = np.maximum(r(POINTS) - 1, -part(POINTS))
    for field in [
        Expression("max(r - 1, -part)", part=part, r=r, device=device),
        Expression("max(device - 1, -part)", {"device": r}, part=part, device=device),
    ]:
        assert_array_equal(field(POINTS), expected)


def test_mls_has_the_known_values_on_a_sphere(device):
    sphere = Expression(BALL).surface(resolution=96)
    points = np.outer([0.5, 0.9, 1.1, 2], np.array([2, 3, 6]) / 7)
    exact = IntegralMls(sphere, device=device)(points)
    assert_allclose(exact, [-0.750, -0.190, 0.135, 0.804], atol=2e-3)
    assert_array_equal(IntegralMls(sphere, signed=False, device=device)(points), abs(exact))
    assert_array_equal(IntegralMls(sphere, sign="none", device=device)(points), abs(exact))
    assert_allclose(IntegralMls(sphere, tolerance=0.01, device=device)(points), exact, rtol=0.01)


def test_mls_equals_a_quadrature(device):
    triangles = np.random.default_rng(1).uniform(0, 1, (6, 3, 3))
    triangles[0] = [[0, 0, 0], [1, 0, 0], [0, 1, 0]]
    points = np.array([[1.2, 0.9, 0], [0.3, 0.2, -0.6], [-1, 2, 3], [0.5, 1.5, 0.5]])
    # Gauss-Legendre on a square, with one side drawn together into a corner.
    nodes, weights = np.polynomial.legendre.leggauss(120)
    u, v = (axis.reshape(-1, 1) for axis in np.meshgrid((nodes + 1) / 2, (nodes + 1) / 2))
    weights = np.outer(weights, weights).ravel() / 4 * u.ravel()
    integrals, heights = [], []
    for a, b, c in triangles:
        normal, places = np.cross(b - a, c - a), a + u * (b - a + v * (c - b))
        inverse_cubes = np.linalg.norm(points[:, None] - places, axis=2) ** -3
        integrals.append(np.linalg.norm(normal) * inverse_cubes @ weights)
        heights.append(abs((points - a) @ normal) / np.linalg.norm(normal))
    assert integrals[0][0] == pytest.approx(0.454620241554, abs=1e-12)

    soup = nf.Mesh(triangles.reshape(-1, 3), np.arange(18).reshape(-1, 3))
    field = IntegralMls(soup, signed=False, device=device)
    assert_allclose(field(points), np.average(heights, axis=0, weights=integrals), rtol=1e-11)
    assert field([0.25, 0.25, 0]) == 0


def test_a_surface_is_marching_cubes_on_the_grid(block, device):
    field = MeshDistance(block, device=device)
    mesh = field.surface(0.1, origin=GRID[0], spacing=GRID[1], shape=GRID[2])
    expected = nf.marching_cubes(field.sample(*GRID), 0.1, *GRID[:2], cap=True)
    assert_array_equal(mesh.vertices, expected.vertices)
    assert_array_equal(mesh.faces, expected.faces, strict=True)


def test_the_default_grid_has_256_samples_over_the_padded_box(block):
    field, margin = MeshDistance(block), 0.05 * np.sqrt(3)
    assert_allclose(field.box(), [[-margin] * 3, [1 + margin] * 3])
    assert_allclose(field.box(0.5, padding=0), [[-0.5] * 3, [1.5] * 3])
    expected = field.surface(box=field.box(), shape=(256, 256, 256))
    assert_array_equal(field.surface().vertices, expected.vertices)


def test_a_surface_is_capped_at_its_box_unless_told_not_to(volume):
    floor, box = Expression("z - 0.3"), [[0, 0, 0], [1, 1, 1]]
    assert volume(floor.surface(box=box, resolution=41)) == pytest.approx(0.3, rel=0.1)
    sheet = floor.surface(box=box, spacing=0.25, cap=False)
    assert len(sheet.vertices) == 25
    assert_allclose(sheet.vertices[:, 2], 0.3)


def test_winding_closes_a_box_with_no_lid(cube, volume, device):
    open_box = nf.Mesh(cube[0], np.delete(cube[1], [2, 3], axis=0))
    assert WindingNumber(open_box).level == 0.5
    for field in [WindingNumber(open_box, device=device), MeshDistance(open_box, "winding")]:
        assert volume(field.surface(resolution=40)) == pytest.approx(1, rel=0.05)


def test_training_samples_follow_their_seed(block, device):
    field, box = MeshDistance(block, device=device), [[0.5, -1, -2], [3, 4, 5]]
    samples = field.training_samples(2000, seed=2**64 - 1, near=0.75, spread=0.01, box=box)
    assert_array_equal(samples.values, field(samples.points))
    assert samples.near == 1500 and samples.values[:1500].std() == pytest.approx(0.01, rel=0.1)
    assert ((box[0] <= samples.points[1500:]) & (samples.points[1500:] <= box[1])).all()
    assert samples.points[:1500, 0].min() > 0.45
    with pytest.raises(ValueError, match="no part of the surface lies in the box"):
        field.training_samples(100, box=[[2, 2, 2], [3, 4, 5]])
    usual = field.training_samples(100)
    assert usual.near == 90
    assert_array_equal(usual.points, MeshDistance(block).training_samples(100, 0).points)
    assert (usual.points != field.training_samples(100, 1).points).all()


def test_a_turned_face_warns_where_the_field_is_made(cube):
    cube[1][0] = cube[1][0, ::-1]
    with pytest.warns(nf.MeshWarning) as caught:
        MeshDistance(nf.Mesh(*cube))
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda f, m: Expression("x + * y"), ValueError, "column 5"),
        (lambda f, m: Expression("x", x=f), ValueError, "cannot be named"),
        (lambda f, m: Expression("a", {"a": f}, a=f), ValueError, "another has that name"),
        (lambda f, m: Expression("a", a=m), TypeError, "'a' must be a Field"),
        (lambda f, m: Expression("x", device="gpu"), ValueError, "gpu"),
        (lambda f, m: Expression("x", device=f), TypeError, "device"),
        (lambda f, m: Expression("x", threads=0), ValueError, "threads"),
        (lambda f, m: Field(), TypeError, "Expression"),
        (lambda f, m: MeshDistance(m.vertices), TypeError, "MeshIndex or a Mesh"),
        (lambda f, m: MeshDistance(m, "inside"), ValueError, "inside"),
        (lambda f, m: IntegralMls(m, tolerance=2), ValueError, "tolerance"),
        (lambda f, m: IntegralMls(m, "none"), TypeError, "sign='none'"),
        (lambda f, m: IntegralMls(m, False, sign="normal"), ValueError, "signed"),
        (lambda f, m: CloudDistance([]), ValueError, "no finite point"),
        (lambda f, m: f([[1, 2]]), ValueError, "points"),
        (lambda f, m: f.sample([0, 0], 1, (2, 2, 2)), ValueError, "origin"),
        (lambda f, m: f.sample([0, 0, 0], 0, (2, 2, 2)), ValueError, "spacing"),
        (lambda f, m: f.sample([0, 0, 0], [1, 1], (2, 2, 2)), ValueError, "spacing"),
        (lambda f, m: f.sample([0, 0, 0], 1, (2, -2, 2)), ValueError, "shape"),
        (lambda f, m: f.sample([0, 0, 0], 1, (2, 0, 2)), ValueError, "samples each way"),
        (lambda f, m: f.sample([0, 0, 0], 1, (2, 2.5, 2)), TypeError, "shape"),
        (lambda f, m: f.sample([0, 0, 0], 1, 2), TypeError, "shape"),
        (lambda f, m: f.sample([0, 0, 0], 1, [10**5] * 3), MemoryError, "100000 x 100000"),
        (lambda f, m: f.sample_band(*GRID, -1), ValueError, "band"),
        (lambda f, m: f.surface(-5, resolution=8), ValueError, "range from -1"),
        (lambda f, m: f.surface(np.nan), ValueError, "level"),
        (lambda f, m: f.surface(resolution=1), ValueError, "at least 2"),
        (lambda f, m: f.surface(resolution=10**6), MemoryError, "1000000"),
        (lambda f, m: f.surface(resolution=9, spacing=1), ValueError, "only one"),
        (lambda f, m: f.surface(origin=[0, 0, 0], spacing=1), ValueError, "needs"),
        (lambda f, m: f.surface(box=[[1, 1, 1], [0, 2, 2]]), ValueError, "box"),
        (lambda f, m: f.surface(box=[0, 0, 0, 1, 1, 1]), ValueError, "box"),
        (lambda f, m: f.training_samples(9, seed=-1), ValueError, "seed"),
        (lambda f, m: f.training_samples(9, near=2), ValueError, "near"),
        (lambda f, m: f.training_samples(10**15), MemoryError, "samples"),
    ],
)
def test_bad_input_is_named(block, call, error, message):
    with pytest.raises(error, match=message):
        call(Expression(BALL), block)


def test_other_threads_run_during_sampling(scan, lets_threads_run):
    field = IntegralMls(nf.Mesh(*scan[:2]), signed=False, device="cpu", threads=1)
    assert lets_threads_run(lambda: field(scan[2]))


@pytest.mark.skipif(sys.platform == "win32", reason="needs an interval timer")
@pytest.mark.parametrize(
    "work",
    [
        lambda field: field.sample_band([0, 0, 0], 1e-3, [1000] * 3, 1e-9),
        lambda field: field.surface(resolution=1000),
        lambda field: nf.render(field, size=(4000, 4000), antialias=1),
    ],
)
def test_ctrl_c_stops_long_work(work):
    # No bound can tell that the first terms cancel, so every sample must be evaluated.
    noise = "sin(1e9 * x) - sin(1e9 * x + 1e-30)"
    field = Expression(f"9 * ({noise}) + {BALL}", device="cpu", threads=1)
    calls = itertools.count(1)

    # A handler that had to wait for the end of the work would not get a fifth call.
    def interrupt(*_):
        if next(calls) == 5:
            raise KeyboardInterrupt("from the handler")

    before = signal.signal(signal.SIGALRM, interrupt)
    try:
        with pytest.raises(KeyboardInterrupt, match="from the handler"):
            signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
            work(field)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert field([3, 4, 0]) == pytest.approx(4)
