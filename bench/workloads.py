"""The fixed workloads behind every speed figure: real scans, seeded sampling."""

import numpy as np
from sources import Array, Source

Workload = tuple[Array, Array, Array]


def near(vertices: Array, faces: Array, count: int, noise: float, seed: int = 0) -> Array:
    """Area-uniform samples in random order, with Gaussian noise as a share of the diagonal."""
    rng = np.random.default_rng(seed)
    a, b, c = vertices[faces].transpose(1, 0, 2)
    area = np.linalg.norm(np.cross(b - a, c - a), axis=1)
    pick = rng.choice(len(faces), count, p=area / area.sum())
    u, v, w = rng.dirichlet([1, 1, 1], count).T[:, :, None]
    sigma = noise * np.linalg.norm(np.ptp(vertices, axis=0))
    return np.asarray(u * a[pick] + v * b[pick] + w * c[pick] + rng.normal(0, sigma, (count, 3)))


def around(vertices: Array, count: int, seed: int = 0) -> Array:
    """Uniform samples in the bounding box, grown by a tenth on every side."""
    low = vertices.min(axis=0)
    size = np.ptp(vertices, axis=0)
    return np.asarray(low + size * np.random.default_rng(seed).uniform(-0.1, 1.1, (count, 3)))


def rays(origins: Array, directions: Array) -> Array:
    return np.hstack([origins, directions / np.linalg.norm(directions, axis=1, keepdims=True)])


def camera_rays(vertices: Array, side: int = 1000) -> Array:
    """The pixels of a camera that looks down on the mesh from aside."""
    centre = vertices.mean(axis=0)
    size = np.ptp(vertices, axis=0)
    eye = centre + np.array([0.3, 0.4, 1.5]) * size.max()
    x, y = np.meshgrid(*[np.linspace(-0.5, 0.5, side)] * 2)
    targets = centre + np.column_stack([x.ravel(), y.ravel(), np.zeros(side * side)]) * size
    return rays(np.broadcast_to(eye, targets.shape), targets - eye)


def scan(source: Source) -> Workload:
    """The Stanford bunny against the ten raw range scans it was made from."""
    return *source.ply("bunny.ply"), source.ply("bunny_scans_aligned.ply")[0]


def lab(source: Source) -> Workload:
    """One-shot job on an open scan: 123,930 faces, 99,917 points."""
    vertices, faces = source.ply("dragon.ply")
    faces = faces[np.argsort(vertices[faces, 1].mean(axis=1), kind="stable")[:123_930]]
    used, faces = np.unique(faces.ravel(), return_inverse=True)
    vertices, faces = vertices[used], faces.reshape(-1, 3)
    return vertices, faces, near(vertices, faces, 99_917, 0.002)


def dense(source: Source) -> Workload:
    """A million noisy points close to a closed scan."""
    vertices, faces = source.ply("igea.ply")
    return vertices, faces, near(vertices, faces, 1_000_000, 0.002)


def volume(source: Source) -> Workload:
    """A million points all through the box, as in SDF sampling."""
    vertices, faces = source.ply("igea.ply")
    return vertices, faces, around(vertices, 1_000_000)


def cad(source: Source) -> Workload:
    """A million points close to a CAD part with long thin triangles."""
    vertices, faces = source.ply("gears.ply")
    return vertices, faces, near(vertices, faces, 1_000_000, 0.005)


def terrain(source: Source) -> Workload:
    """Airborne LiDAR against the TIN of its own ground points, in map coordinates."""
    from scipy.spatial import Delaunay

    points, classes = source.las("autzen_trim.laz")
    ground = points[classes == 2]
    faces = Delaunay(ground[:, :2] - ground[0, :2]).simplices.astype(np.int64)
    return ground, faces, points


def bunny(source: Source) -> Array:
    """362,272 raw scan points."""
    return source.ply("bunny_scans_aligned.ply")[0]


def armadillo(source: Source) -> Array:
    """925,000 points on a scanned surface."""
    return near(*source.ply("armadillo.ply"), 925_000, 0.0002)


def lidar(source: Source) -> Array:
    """A terrestrial scan in map coordinates, very uneven in density."""
    return source.las("lone-star.laz")[0]


def cosmos(source: Source) -> Array:
    """7.5 million generated points in clumps of very different sizes."""
    rng = np.random.default_rng(0)
    centres = rng.random((20_000, 3))
    mass = rng.pareto(1.2, 20_000) + 1
    halo = rng.choice(len(mass), 7_500_000, p=mass / mass.sum())
    spread = 0.002 * np.cbrt(mass[halo, None]) * rng.lognormal(0, 0.7, (len(halo), 1))
    return np.asarray((centres[halo] + spread * rng.normal(size=(len(halo), 3))) % 1)


# Name -> function that returns (vertices, faces, points).
MESH = {make.__name__: make for make in (scan, lab, dense, volume, cad, terrain)}
# Name -> function that returns points, each searched for its neighbours among them all.
CLOUD = {make.__name__: make for make in (bunny, armadillo, lidar, cosmos)}
