import dataclasses
import os
import sys
import threading
from pathlib import Path

import nearfield as nf
import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples" / "data"
# JAX would take three quarters of the GPU from the other libraries.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@pytest.fixture
def gpu():
    """Skips a test where there is no CUDA GPU."""
    if not any(status.device == "cuda" and status.available for status in nf.devices()):
        assert "NEARFIELD_REQUIRE_CUDA" not in os.environ
        pytest.skip("no CUDA GPU")


@pytest.fixture(scope="session")
def vulkan():
    if not any(status.device == "vulkan" and status.available for status in nf.devices()):
        assert "NEARFIELD_REQUIRE_VULKAN" not in os.environ, nf.devices()
        pytest.skip("no Vulkan driver")


@pytest.fixture(params=["cpu", "brute", "cuda"])
def device(request):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    return request.param


@pytest.fixture(params=["cpu", "cuda"])
def place(request):
    """A device of PyTorch, whose random numbers start afresh."""
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    pytest.importorskip("torch").manual_seed(0)
    return request.param


@pytest.fixture
def cube():
    vertices = [[x, y, z] for z in (0, 1) for x, y in ((0, 0), (1, 0), (1, 1), (0, 1))]
    quads = [[0, 3, 2, 1], [4, 5, 6, 7], [0, 1, 5, 4], [1, 2, 6, 5], [2, 3, 7, 6], [3, 0, 4, 7]]
    return np.array(vertices, float), np.array(quads)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


@pytest.fixture
def scan():
    """The example's vertices, faces and points."""

    head, body = (EXAMPLES / "b9_mesh.ply").read_bytes().split(b"end_header\n", 1)
    count = int(head.split(b"element vertex ")[1].split()[0])
    vertices = np.frombuffer(body, "<f4", 3 * count).reshape(-1, 3)
    faces = np.frombuffer(body, "u1,3<i4", offset=vertices.nbytes)["f1"]
    rows = (EXAMPLES / "b9_cloud.ply").read_text().split("end_header\n")[1].splitlines()
    return vertices.astype(float), faces, np.loadtxt(rows, "f4").astype(float)


@pytest.fixture
def stored_statistics():
    """Those of -1, 2 and 2, in format 1."""
    floats = np.array([np.nan, np.nan, -1, 2, 1, 6, 4, -1]).view("u8").tolist()
    return [1, *floats, 3, 2, 1, 0, 0, 1049599, 1, 3145728, 2]


def columns_of(result):
    """The arrays of any query's result, by name."""
    columns = vars(result) if dataclasses.is_dataclass(result) else {"": result}
    return {name: array for name, array in columns.items() if array is not None}


@pytest.fixture
def same():
    """A function that checks two results for the same types and bits. `get` fetches the first's."""

    def check(found, expected, get=np.asarray):
        found, expected = columns_of(found), columns_of(expected)
        assert found.keys() == expected.keys()
        for name, array in expected.items():
            own = get(found[name])
            assert (own.dtype, own.shape) == (array.dtype, array.shape), name
            bits = f"u{array.itemsize}"
            np.testing.assert_array_equal(own.view(bits), array.view(bits), name)

    return check


class Library:
    """Moves arrays to a device of PyTorch, CuPy or JAX, and back from just that one."""

    def __init__(self, name, place):
        self.name, self.on_gpu = name, place == "cuda"
        self.module = pytest.importorskip(name)
        self.place = self.module.devices(place)[0] if name == "jax" else place

    def put(self, array):
        if self.name == "torch":
            return self.module.tensor(array.copy(), device=self.place)
        if self.name == "cupy":
            return self.module.asarray(array)
        with self.module.enable_x64(True):
            return self.module.device_put(array, self.place)

    def get(self, array):
        if self.name == "torch":
            assert array.device.type == self.place
            return array.cpu().numpy()
        if self.name == "cupy":
            return array.get()
        assert array.devices() == {self.place}
        return np.asarray(array)


@pytest.fixture(params=["torch-cpu", "jax-cpu", "torch-cuda", "cupy-cuda", "jax-cuda"])
def library(request):
    name, place = request.param.split("-")
    if place == "cuda":
        request.getfixturevalue("gpu")
    return Library(name, place)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def misaligned(array):
    records = np.zeros(len(array), [("flag", "u1"), ("xyz", array.dtype, array.shape[1])])
    records["xyz"] = array
    return records["xyz"]


LAYOUTS = [
    np.asfortranarray,
    lambda a: np.repeat(np.repeat(a, 2, 0), 3, 1)[::2, ::3],
    lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
    lambda a: a.astype(a.dtype.newbyteorder(">")),
    lambda a: a.tolist(),
    read_only,
    misaligned,
]


@pytest.fixture(params=LAYOUTS)
def layout(request):
    """A function that gives an array's values in an odd form."""
    return request.param


@pytest.fixture
def lets_threads_run():
    """A function that tells whether another thread ran during a call."""

    def check(call):
        events = []

        def work():
            events.append("call")
            call()
            events.append("done")

        worker = threading.Thread(target=work)
        worker.start()
        events.append("meanwhile")
        worker.join()
        return events == ["call", "meanwhile", "done"]

    # With this interval the worker gives up the interpreter only where the call releases it.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    yield check
    sys.setswitchinterval(interval)


@pytest.fixture
def volume():
    """A function that checks that a mesh is closed, with no doubled face, and gives its volume."""

    def measure(mesh):
        edges = mesh.faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
        assert sorted(edges.tolist()) == sorted(edges[:, ::-1].tolist())
        assert len(np.unique(np.sort(mesh.faces), axis=0)) == len(mesh.faces)
        return np.linalg.det(mesh.vertices[mesh.faces]).sum() / 6

    return measure
