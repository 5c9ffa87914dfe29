import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor

import nearfield as nf
import numpy as np
import pytest

POINTS = np.random.default_rng(0).uniform(-1, 2, (50_000, 3))


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_in_a_forked_child_the_cpu_answers_and_cuda_raises(cube, device):
    nf.devices()  # starts CUDA, if there is one
    inherited, auto = nf.MeshIndex(*cube, device), nf.MeshIndex(*cube)
    expected = inherited.distance(POINTS)

    def child():
        with pytest.raises(RuntimeError, match="cuda"):
            nf.MeshIndex(*cube, "cuda")
        if device == "cuda":
            with pytest.raises(RuntimeError, match="fork"):
                inherited.distance(POINTS)
        for mesh in (auto, nf.MeshIndex(*cube) if device == "cuda" else inherited):
            assert (mesh.distance(POINTS) == expected).all()

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(120)
    assert process.exitcode == 0


def test_other_threads_run_during_a_query(scan, lets_threads_run):
    vertices, faces, points = scan
    mesh = nf.MeshIndex(vertices, faces, "brute", threads=1)
    assert lets_threads_run(lambda: mesh.distance(points[:3000], "none"))


def answers(mesh, cloud):
    return mesh.distance(POINTS), cloud.nearest(k=2).index


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_workers_are_handed_indexes(cube, method):
    indexes = nf.MeshIndex(*cube), nf.CloudIndex(POINTS)
    expected = answers(*indexes)
    with multiprocessing.get_context(method).Pool(2) as pool:
        for found in pool.starmap_async(answers, [indexes] * 3).get(120):
            np.testing.assert_equal(found, expected)


def test_threads_share_indexes(cube, device):
    indexes = nf.MeshIndex(*cube, device), nf.CloudIndex(POINTS[:2000], device)
    with ThreadPoolExecutor(6) as pool:
        others = [pool.submit(answers, *indexes) for _ in range(12)]
        expected = answers(*indexes)
        for other in others:
            np.testing.assert_equal(other.result(), expected)
