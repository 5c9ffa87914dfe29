import multiprocessing
import pickle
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
    return nearest.index, nearest.distance, within.index, hits.face, hits.distance


def indexes(cube, device):
    return nf.MeshIndex(*cube, device), nf.CloudIndex(POINTS, device)


def test_threads_and_pickles_get_the_cpus_answers(cube):
    shared, expected = indexes(cube, "vulkan"), answers(*indexes(cube, "cpu"))
    with ThreadPoolExecutor(4) as pool:
        calls = [pool.submit(answers, *shared) for _ in range(8)]
    for found in [*(call.result() for call in calls), answers(*pickle.loads(pickle.dumps(shared)))]:
        np.testing.assert_equal(found, expected)
    assert [index.device for index in shared] == ["vulkan", "vulkan"]


def test_a_distance_to_a_mesh_is_refused(cube):
    mesh = nf.MeshIndex(*cube, "vulkan")
    with pytest.raises(RuntimeError, match="vulkan: the distance to a mesh is not offered"):
        mesh.distance(POINTS)
    assert mesh.contains([[0.5, 0.5, 0.5]]).all()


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
