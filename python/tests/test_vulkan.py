import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import nearfield as nf
import numpy as np
import pytest

POINTS = np.random.default_rng(0).uniform(-1, 2, (2000, 3))

pytestmark = pytest.mark.usefixtures("vulkan")


def answers(mesh, cloud):
    within, hits = cloud.within(POINTS[:300], 0.3), mesh.raycast(POINTS, 0.5 - POINTS)
    nearest = cloud.nearest(k=5, exclude_self=True)
    closest, counts = mesh.closest(POINTS), cloud.count_within(POINTS, np.abs(POINTS[:, 0]))
    of_cloud = nearest.index, nearest.distance, within.index, counts
    return *of_cloud, hits.face, hits.distance, closest.distance, closest.face, closest.point


def indexes(cube, device):
    return nf.MeshIndex(*cube, device), nf.CloudIndex(POINTS, device)


def test_threads_and_pickles_get_the_cpus_answers(cube):
    shared, expected = indexes(cube, "vulkan"), answers(*indexes(cube, "cpu"))
    with ThreadPoolExecutor(4) as pool:
        calls = [pool.submit(answers, *shared) for _ in range(8)]
    for found in [*(call.result() for call in calls), answers(*pickle.loads(pickle.dumps(shared)))]:
        np.testing.assert_equal(found, expected)
    assert [index.device for index in shared] == ["vulkan", "vulkan"]


def test_what_it_lacks_is_refused(cube):
    mesh = nf.MeshIndex(*cube, "vulkan")
    with pytest.raises(RuntimeError, match="vulkan: the clearance between two meshes is not"):
        mesh.clearance(mesh)
    assert mesh.distance([[0.5, 0.5, 0.25]]) == [-0.25]


LONG_CALL = """
import numpy as np, nearfield as nf
mesh = nf.MeshIndex(np.eye(3), [[0, 1, 2]], threads=1)
assert (mesh.distance(np.broadcast_to([3.0, 0, 0], (6_000_000, 3)), sign="none") == 2).all()
print(mesh.device)
"""


def test_auto_takes_it_for_a_long_call_unless_there_is_cuda_or_it_is_software():
    usable = {status.device: status.description for status in nf.devices() if status.available}
    without_cuda = "cpu" if "software" in usable["vulkan"] else "vulkan"
    chosen = subprocess.run([sys.executable, "-c", LONG_CALL], capture_output=True, check=True)
    assert chosen.stdout.decode().strip() == ("cuda" if "cuda" in usable else without_cuda)


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_is_refused_and_can_drop_what_it_inherits(cube):
    inherited = list(indexes(cube, "vulkan"))
    expected = answers(*inherited)

    def child():
        for call in (lambda: answers(*inherited), lambda: indexes(cube, "vulkan")):
            with pytest.raises(RuntimeError, match=r"vulkan: .* fork"):
                call()
        inherited.clear()
        np.testing.assert_equal(answers(*indexes(cube, "auto")), expected)

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(120)
    assert process.exitcode == 0
    np.testing.assert_equal(answers(*inherited), expected)
