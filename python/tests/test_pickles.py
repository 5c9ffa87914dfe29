import copy
import pickle

import nearfield as nf
import numpy as np
import pytest

# Format 1, as text. Every later release must open these.
STORED_MESH = (
    b"ccopy_reg\n_reconstructor\n(cnearfield\nMeshIndex\nc__builtin__\nobject\nNtR"
    b"(Vformat\nI1\nVdevice\nVcpu\nVthreads\nI1\nVhome\nNVarrays\n"
    b"(Vvertices\n((I0\nI0\nI0\nl(I1\nI0\nI0\nl(I0\nI1\nI0\nllVfaces\n((I0\nI1\nI2\nllddb."
)
STORED_CLOUD = (
    b"ccopy_reg\n_reconstructor\n(cnearfield\nCloudIndex\nc__builtin__\nobject\nNtR"
    b"(Vformat\nI1\nVdevice\nVauto\nVthreads\nNVhome\nNVarrays\n"
    b"(Vpoints\n((I0\nI0\nI0\nl(I3\nI4\nI0\nllddb."
)


def again(thing):
    return pickle.loads(pickle.dumps(thing))


def test_an_index_gives_the_same_answers_after_a_pickle(scan, device, same):
    vertices, faces, points = scan
    vertices, faces = np.vstack([[np.nan] * 3, vertices + 1 / 3]), faces + 1
    points = np.vstack([[np.nan, 0, 0], points[:2000] + 1 / 3])
    mesh, cloud = nf.MeshIndex(vertices, faces, device, threads=1), nf.CloudIndex(points, device)
    expected = mesh.closest(points), cloud.nearest(k=3)
    vertices[:], original = 0, points.copy()
    points[:] = 0
    mesh, cloud = again([mesh, cloud])
    assert (mesh.device, cloud.device, mesh._placement[1]) == (device, device, 1)
    same(mesh.closest(original), expected[0])
    same(cloud.nearest(k=3), expected[1])
    assert len(again(nf.CloudIndex([], device))) == 0


def test_a_pickle_is_no_larger_than_the_arrays(scan):
    vertices, faces, points = scan
    assert (
        len(pickle.dumps(nf.MeshIndex(vertices, faces))) < 12 * (len(vertices) + len(faces)) + 500
    )
    assert len(pickle.dumps(nf.CloudIndex(points))) < 12 * len(points) + 500


def test_format_1_opens(stored_statistics):
    assert pickle.loads(STORED_MESH).distance([0.25, 0.25, -2]).tolist() == [-2]
    assert pickle.loads(STORED_CLOUD).nearest(exclude_self=True).distance.tolist() == [[5], [5]]
    statistics = nf.Statistics.__new__(nf.Statistics)
    statistics.__setstate__(stored_statistics)
    assert (statistics.count, statistics.mean, statistics.percentile(50)) == (3, 1, 2)
    for kind in (nf.MeshIndex, nf.CloudIndex, nf.Statistics, nf.Cloud, nf.Mesh, nf.Metadata):
        assert f"cnearfield\n{kind.__name__}\n".encode() in pickle.dumps(kind, 0)


def test_a_cloud_from_a_gpu_that_is_not_here_gives_numpy_arrays():
    cloud = pickle.loads(STORED_CLOUD.replace(b"home\nN", b"home\n(Vtorch\nI31\nt"))
    assert isinstance(cloud.nearest().index, np.ndarray)


def test_a_later_format_asks_for_an_upgrade(stored_statistics):
    with pytest.raises(pickle.UnpicklingError, match=r"format 2.*upgrade"):
        pickle.loads(STORED_MESH.replace(b"format\nI1", b"format\nI2"))
    for words in ([2, *stored_statistics[1:]], stored_statistics[:-2], stored_statistics[:9]):
        with pytest.raises(ValueError, match="damaged, or come from a later release"):
            nf.Statistics.__new__(nf.Statistics).__setstate__(words)


def test_summaries_pickle_and_copies_share(scan):
    mesh = nf.MeshIndex(*scan[:2])
    assert copy.copy(mesh) is copy.deepcopy(mesh) is mesh
    deviation = nf.distance(scan[2], mesh, tolerance=0.1)
    own, other = deviation.statistics, again(deviation).statistics
    assert (other, other.percentile(95)) == (own, own.percentile(95))
    assert again(nf.statistics([])).count == 0
