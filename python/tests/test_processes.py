import multiprocessing
import sys

import nearfield as nf
import numpy as np
import pytest

POINTS = np.random.default_rng(0).uniform(-1, 2, (50_000, 3))


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_in_a_forked_child_the_cpu_answers_and_cuda_raises(cube, device):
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
