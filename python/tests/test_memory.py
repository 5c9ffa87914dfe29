"""Too little memory is a MemoryError, or exit status 1, wherever it runs out."""

import os
import subprocess
import sys

import nearfield as nf
import numpy as np
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")

PRELUDE = """
import resource, sys, threading, warnings, nearfield as nf, numpy as np
warnings.simplefilter("ignore")
random = np.random.default_rng(0)

def limit(room):
    kind, field = (resource.RLIMIT_DATA, 5) if "data" in sys.argv else (resource.RLIMIT_AS, 0)
    hard = resource.getrlimit(kind)[1]
    # Even reading a file may need more than the last limit has left.
    resource.setrlimit(kind, (hard, hard))
    used = int(open("/proc/self/statm").read().split()[field]) * resource.getpagesize()
    resource.setrlimit(kind, (hard if room is None else used + room, hard))

def squeezed(call):
    "The result of a call that is given ever more room, and must be refused at first."
    room = first = 1 << 20
    while True:
        limit(room)
        try:
            result = call()
        except MemoryError:
            room += room // 8
        else:
            assert room > first
            return result
        finally:
            limit(None)

def torus(side):
    i, j = np.divmod(np.arange(side * side), side)
    u, v = 2 * np.pi * i / side, 2 * np.pi * j / side
    vertices = np.c_[(3 + np.cos(v)) * np.cos(u), (3 + np.cos(v)) * np.sin(u), np.sin(v)]
    corners = (0, 0), (1, 0), (1, 1), (0, 1)
    a, b, c, d = ((i + x) % side * side + (j + y) % side for x, y in corners)
    return vertices, np.r_[np.c_[a, b, c], np.c_[a, c, d]]
"""

MESHES = {
    "closed": "",
    "holes": "faces = faces[random.random(len(faces)) > 0.1]",
    "double-sided": "faces = np.r_[faces[::2], faces[::2, ::-1]]",
    "cracked": "vertices = vertices[faces].reshape(-1, 3) + 1e-6 * random.random((faces.size, 3))\n"
    "faces = np.arange(faces.size).reshape(-1, 3)",
}

MESH = """
vertices, faces = torus(90)
{damage}
mesh = squeezed(lambda: nf.MeshIndex(vertices, faces, "cpu", threads=2))
point = [3.0, 0, 0.01]
assert squeezed(lambda: mesh.distance(point)) == nf.MeshIndex(vertices, faces).distance(point)
assert squeezed(lambda: mesh.raycast([0.0, 0, 0], [1.0, 0.01, 0.01])).face.size == 1
assert squeezed(lambda: mesh.description).triangles == len(faces)
"""

CLOUD = """
points = random.random((100_000, 3))
cloud = squeezed(lambda: nf.CloudIndex(points, "cpu", threads=2))
assert squeezed(lambda: cloud.nearest(points, 2)).index[:, 0].tolist() == list(range(len(points)))
assert np.isfinite(squeezed(lambda: cloud.normals(k=4))).all()
"""

FILES = """
points = random.random((200_000, 3)).round(3)
for name in ("cloud.laz", "cloud.ply", "cloud.csv"):
    squeezed(lambda: nf.write(name, nf.Cloud(points)))
    assert np.allclose(squeezed(lambda: nf.read(name)).points, points)
mesh = nf.Mesh(*torus(200))
for name in ("mesh.ply", "mesh.obj", "mesh.stl", "mesh.glb"):
    squeezed(lambda: nf.write(name, mesh))
    assert len(squeezed(lambda: nf.read(name)).faces) == len(mesh.faces)
"""

# Files whose buffers are out of proportion to their points.
SHAPES = {
    "short rows": 'name, points, attributes = "a.csv", random.integers(0, 9, (400_000, 3)), {}',
    "colours": 'name, points = "a.laz", random.random((100_000, 3))\n'
    'attributes = {"colors": random.integers(0, 255, points.shape, "u1")}',
    **{
        f"many columns in {kind}": f'name, points = "a.{kind}", random.random((9000, 3))\n'
        'attributes = {"band": random.integers(0, 255, (9000, 120), "u1")}'
        for kind in ("csv", "e57")
    },
    **{
        f"long labels in {kind}": f'name, points = "a.{kind}", random.random((9000, 3))\n'
        'attributes = {"label": np.array([f"{row} " + 400 * "x" for row in range(9000)])}'
        for kind in ("csv", "npz")
    },
    **{
        f"huge labels in {kind}": f'name, points = "a.{kind}", random.random((12, 3))\n'
        'attributes = {"label": np.array([f"{row} " + 200_000 * "x" for row in range(12)])}'
        for kind in ("csv", "npz")
    },
}

SHAPE = """
{shape}
squeezed(lambda: nf.write(name, nf.Cloud(points, attributes)))
assert np.allclose(squeezed(lambda: nf.read(name)).points, points, atol=1e-3)
sizes = squeezed(lambda: [len(chunk.points) for chunk in nf.read_chunks(name, 5000)])
assert sum(sizes) == len(points)
"""

TASKS = {
    "align": "nf.align(scan, mesh).converged",
    "inspect": 'nf.inspect(scan, mesh, 0.1).verdict == "passed"',
    "sides": "nf.distance(np.tile(scan, (9, 1)), mesh, tolerance=0.1).statistics.count > 0",
    "compare": "nf.compare(mesh, mesh, samples=300_000).chamfer < 1e-9",
    "reconstruct": "len(nf.reconstruct(scan).faces) > 0",
    "thickness": "nf.thickness(mesh, samples=300_000).statistics.min > 1",
}

TASK = """
vertices, faces = torus(24)
mesh = nf.Mesh(vertices * [1, 1.3, 1] + 0.05 * vertices[:, :1] ** 2, faces)
scan = nf.MeshIndex(mesh).closest(torus(170)[0] * [1, 1.3, 1]).point
assert squeezed(lambda: {task})
"""

THREADS = """
cloud = nf.CloudIndex(random.random((1000, 3)), "cpu", threads=1)
limit(4 << 20)
try:
    nf.CloudIndex(random.random((10_000, 3)), "cpu", threads=8)
except MemoryError as error:
    assert "threads" in str(error) and "memory" in str(error)
else:
    raise AssertionError
assert cloud.count_within(radius=2).min() == 1000
"""

COMMAND = """
limit(int(sys.argv[1]) << 20)
sys.exit(nf._nearfield.command(["nearfield", *sys.argv[2:]]))
"""


def run(script, folder, *words):
    # Freed blocks go back to the system, so that no call lives on what an earlier one has left.
    tight = {
        "MALLOC_MMAP_THRESHOLD_": "65536",
        "MALLOC_ARENA_MAX": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }
    command = [sys.executable, "-c", PRELUDE + script, *map(str, words)]
    environment = {**os.environ, **tight}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def assert_passes(script, folder, *words):
    done = run(script, folder, *words)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr


@pytest.mark.parametrize("kind", MESHES)
def test_each_part_of_a_mesh_is_refused_until_it_fits(kind, tmp_path):
    assert_passes(MESH.format(damage=MESHES[kind]), tmp_path)


@pytest.mark.parametrize("limit", ["addresses", "data"])
def test_a_cloud_is_refused_until_it_fits(limit, tmp_path):
    assert_passes(CLOUD, tmp_path, limit)


def test_files_are_refused_until_they_fit(tmp_path):
    assert_passes(FILES, tmp_path)


@pytest.mark.parametrize("shape", SHAPES)
def test_files_of_any_shape_are_refused_until_they_fit(shape, tmp_path):
    assert_passes(SHAPE.format(shape=SHAPES[shape]), tmp_path)


@pytest.mark.parametrize("task", TASKS)
def test_a_task_is_refused_until_it_fits(task, tmp_path):
    assert_passes(TASK.format(task=TASKS[task]), tmp_path)


def test_threads_that_do_not_fit_are_refused(tmp_path):
    assert_passes(THREADS, tmp_path)


def test_a_command_fails_with_one_line_and_no_file_until_it_fits(tmp_path):
    nf.write(tmp_path / "in.ply", nf.Cloud(np.random.default_rng(0).random((200_000, 3))))
    for megabytes in range(2, 100, 4):
        done = run(COMMAND, tmp_path, megabytes, "convert", "in.ply", "out.laz")
        if done.returncode == 0:
            break
        assert done.returncode == 1 and "memory" in done.stderr and done.stderr.count("\n") == 1
        assert os.listdir(tmp_path) == ["in.ply"]
    assert megabytes > 2 and len(nf.read(tmp_path / "out.laz").points) == 200_000


def test_absurd_counts_are_refused(cube):
    mesh = nf.Mesh(*cube)
    calls = [
        lambda: nf.compare(mesh, mesh, samples=10**12),
        lambda: nf.thickness(mesh, samples=10**12),
        lambda: nf.align(cube[0], mesh, samples=10**12),
        lambda: nf.CloudIndex(cube[0]).nearest(k=10**12),
        lambda: nf.render(mesh, size=(10**6, 10**6)),
    ]
    for call in calls:
        with pytest.raises((ValueError, MemoryError), match="1000000"):
            call()
