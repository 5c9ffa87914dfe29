"""Farthest point sampling, of an index and of PyTorch's batches."""

import nearfield as nf
import numpy as np
import pytest


def by_definition(points, count, start=0):
    points = np.asarray(points, float)
    gaps, chosen = np.where(np.isfinite(points).all(1), np.inf, -1.0), [start]
    while len(chosen) < count:
        x, y, z = (points - points[chosen[-1]]).T
        gaps = np.fmin(gaps, x * x + y * y + z * z)
        gaps[chosen[-1]] = -1
        chosen.append(int(gaps.argmax()))
    return chosen[:count]


def clouds():
    rng = np.random.default_rng(0)
    cube = rng.random((700, 3))
    return {
        "float32, strided": np.asfortranarray(cube, "f4")[::2],
        "lattice": 0.1 * np.indices((9, 8, 7)).reshape(3, -1).T,
        "duplicates": cube[rng.integers(20, size=300)],
        "gaps": np.where(rng.random((700, 3)) < 0.1, [np.nan, np.inf, -np.inf], cube)[1:],
        "map": cube + np.array([6e5, 5e6, 400]),
    }


@pytest.mark.parametrize("name", clouds())
def test_samples_follow_the_definition(device, name):
    points = clouds()[name]
    finite = np.flatnonzero(np.isfinite(points).all(1))
    found = nf.CloudIndex(points, device).farthest(len(finite), start=finite[7])
    assert found.dtype == np.int64
    assert found.tolist() == by_definition(points, len(finite), finite[7])
    assert sorted(found) == finite.tolist()


def test_a_periodic_cloud_is_measured_to_the_nearest_image(device):
    ring = np.array([0.0, 1, 5, 17, -1])[:, None]
    assert nf.CloudIndex(ring, device).farthest(5).tolist() == [0, 3, 2, 1, 4]
    assert nf.CloudIndex(ring, device, cell=[10]).farthest(5).tolist() == [0, 2, 3, 1, 4]


def test_bad_counts_and_starts_are_named(device):
    cloud = nf.CloudIndex([[np.nan, 0, 0], [1, 0, 0], [2, 0, 0]], device)
    for arguments, error, text in [
        ((3, 1), ValueError, "count must be at most the cloud's 2 finite points, not 3"),
        ((10**15, 1), ValueError, "count must be at most"),
        ((-1, 1), ValueError, "count must be 0 or more"),
        ((0.5, 1), TypeError, "count must be a whole number"),
        ((1, 3), ValueError, "start must be below the cloud's 3 points, not 3"),
        ((1, -1), ValueError, "start must be 0 or more"),
        ((1,), ValueError, "start must name a finite point, such as 1, but point 0 is not"),
    ]:
        with pytest.raises(error, match=text):
            cloud.farthest(*arguments)
    assert nf.CloudIndex(np.empty((0, 3)), device).farthest(0).shape == (0,)


def test_samples_are_of_the_kind_of_the_points(library):
    points = clouds()["map"]
    found = nf.CloudIndex(library.put(points)).farthest(50, 3)
    assert library.get(found).tolist() == by_definition(points, 50, 3)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def fps():
    return pytest.importorskip("nearfield.torch").farthest_points


@pytest.mark.parametrize("lengths", [[40, 40], [1, 0, 100, 7], [3, 4000, *[2, 0, 17] * 5, 70]])
def test_a_ragged_batch_gives_rows_item_after_item(place, torch, fps, lengths):
    points = torch.rand(sum(lengths), 3, device=place, requires_grad=True)
    ptr = np.cumsum([0, *lengths]).tolist()
    batch = torch.repeat_interleave(torch.tensor(lengths, device=place))
    expected = [
        first + row
        for first, item in zip(ptr, points.detach().cpu().split(lengths), strict=False)
        for row in by_definition(item.numpy(), -(-len(item) * 7 // 100))
    ]
    found = fps(points, batch, 0.07, False)
    assert (found.dtype, found.device, found.tolist()) == (torch.int64, points.device, expected)
    assert fps(points, ratio=0.07, random_start=False, ptr=ptr).tolist() == expected
    ratios = torch.full((len(lengths),), 0.07, device=place)
    assert fps(points, batch.int(), ratios, False, len(lengths)).tolist() == expected


def test_the_default_takes_half_from_a_start_that_the_seed_decides(place, torch, fps):
    points = torch.rand(2, 31, 3, device=place)
    for src, ptr in (points, None), (points.view(-1, 3), [0, 31, 62]):
        runs = []
        for seed in (1, 1, 2, 3, 4):
            torch.manual_seed(seed)
            runs.append((fps(src, ptr=ptr).view(2, 16) % 31).tolist())
            for item, found in zip(points.cpu(), runs[-1], strict=True):
                assert found == by_definition(item.numpy(), 16, found[0])
        assert runs[0] == runs[1]
        assert len({str(run) for run in runs}) > 2


def test_a_padded_batch_never_gives_padding_or_a_gap(place, torch, fps):
    points = torch.rand(3, 3, 60, device=place).double().transpose(1, 2)
    points[1, :2] = torch.nan
    lengths = torch.tensor([60, 12, 30], device=place)
    found = fps(points, count=10, lengths=lengths, random_start=False)
    for item, length, start, row in zip(points.cpu(), lengths, (0, 2, 0), found, strict=True):
        assert row.tolist() == by_definition(item[:length].numpy(), 10, start)
    assert sorted(fps(points, count=10, lengths=lengths)[1].tolist()) == list(range(2, 12))
    assert sorted(fps(points[1], ratio=1.0).tolist()) == list(range(2, 60))
    with pytest.raises(ValueError, match=r"count must be at most the 10 finite points of item 1"):
        fps(points, count=11, lengths=lengths)
    with pytest.raises(ValueError, match="lengths must be from 0 to the 60 rows"):
        fps(points, count=11, lengths=lengths + 1)


def test_points_may_have_fewer_coordinates_or_no_rows(place, torch, fps):
    line = torch.arange(5, device=place).half()
    for src in line, line[:, None], torch.stack([line, line], 1):
        assert fps(src, count=4, random_start=False).tolist() == [0, 4, 2, 1]
    assert fps(line[:0], torch.empty(0, dtype=torch.int64, device=place)).shape == (0,)
    assert fps(torch.empty(0, 9, 3, device=place), count=4).shape == (0, 4)


def test_bad_batches_are_named(place, torch, fps):
    points, batch = torch.rand(4, 3, device=place), torch.tensor([0, 0, 2, 2], device=place)
    for keywords, text in [
        ({"count": 5}, "count must be at most the 4 points of src, not 5"),
        ({"count": 1, "batch": batch}, "count must be at most the 0 finite points of item 1"),
        ({"count": 2, "ptr": [0, 3, 4]}, "count must be at most the 1 finite points of item 1"),
        ({"ratio": 1.5}, "ratio must be from 0 to 1, not 1.5"),
        ({"ratio": 0.5, "count": 1}, "ratio or count"),
        ({"ratio": torch.ones(2), "batch": batch}, "ratio must be one number, or one for each"),
        ({"batch": batch.flip(0)}, "batch must be sorted, but item 0 follows item 2"),
        ({"batch": batch - 1}, "batch must count from 0"),
        ({"batch": batch[1:]}, r"batch must have the shape \(4,\)"),
        ({"batch": batch, "batch_size": 2}, "batch_size is 2, but batch has item 2"),
        ({"ptr": [0, 3]}, "ptr must rise from 0 to the 4 points"),
        ({"lengths": [2]}, "lengths needs src"),
    ]:
        with pytest.raises(ValueError, match=text):
            fps(points, **keywords)
    with pytest.raises(TypeError, match="count=2"):
        fps(points, 2)
    with pytest.raises(ValueError, match="src must have 1, 2 or 3 coordinates, not 4"):
        fps(points.T)


def test_sampling_compiles_into_one_graph(place, torch, fps):
    def work(points, batch):
        flat = points.flatten(0, 1)
        return (
            flat[fps(flat, batch, 0.25, False)].sum(0),
            fps(points, ratio=0.25, random_start=False),
            fps(points, count=points.shape[1]).sort().values,
            fps(flat, batch, 1.0).sort().values,
        )

    compiled = torch.compile(work, fullgraph=True, backend="aot_eager")
    for rows in 20, 33:
        points = torch.rand(2, rows, 3, device=place, requires_grad=True)
        batch = torch.arange(2, device=place).repeat_interleave(rows)
        assert all(map(torch.equal, compiled(points, batch), work(points, batch)))


@pytest.mark.parametrize("rows", [3000, 20_000])
def test_padded_sampling_is_captured_in_a_cuda_graph(gpu, torch, fps, rows):
    points, graph = torch.rand(2, rows, 3, device="cuda"), torch.cuda.CUDAGraph()
    fps(points, count=64)
    with torch.cuda.graph(graph):
        found = fps(points, count=64, random_start=False)
    points.uniform_()
    graph.replay()
    assert torch.equal(found.cpu(), fps(points.cpu(), count=64, random_start=False))
