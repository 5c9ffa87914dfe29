"""The kNN graph and the radius graph of a ragged batch."""

import nearfield as nf
import numpy as np
import pytest

torch = pytest.importorskip("torch")
nft = pytest.importorskip("nearfield.torch")

BATCHES = [[90], [50, 50], [1, 0, 120, 7], [3, 400, *[2, 0, 9] * 25, 70]]


def ragged(place, lengths):
    """Points on a lattice, so that many tie, and some that are not finite."""
    points = torch.randint(12, (sum(lengths), 3), device=place) / 8
    points[5::31, 1] = torch.nan
    return points, torch.repeat_interleave(torch.tensor(lengths, device=place))


def by_definition(points, batch, radius=np.inf, limit=None, loop=False):
    points, batch, edges = points.double().cpu().numpy(), batch.cpu().numpy(), []
    for centre, point in enumerate(points):
        distance = np.sqrt(((points - point) ** 2).sum(1))
        near = np.flatnonzero((batch == batch[centre]) & (distance <= radius))
        others = [row for row in near[distance[near].argsort(kind="stable")] if row != centre]
        kept = ([centre] if loop and centre in near else []) + others
        edges += sorted((centre, distance[row], row) for row in kept[:limit])
    centres, distances, rows = map(list, zip(*edges, strict=True))
    return [rows, centres], distances


@pytest.mark.parametrize("loop", [False, True])
@pytest.mark.parametrize("lengths", BATCHES)
def test_graphs_follow_the_definition(place, lengths, loop):
    points, batch = ragged(place, lengths)
    for k in 1, 6, 80:
        found = nft.knn_graph(points.double(), k, batch, loop, return_distance=True)
        assert tuple(own.tolist() for own in found) == by_definition(points, batch, np.inf, k, loop)
    for radius, limit in (0.375, None), (0.375, 4), (1.0, 70), (1.5, None):
        found = nft.radius_graph(points, radius, batch, loop, limit, return_distance=True)
        edges, distances = by_definition(points, batch, radius, limit, loop)
        assert (found[0].dtype, found[0].device) == (torch.int64, points.device)
        assert found[0].tolist() == edges
        assert torch.equal(found[1], points.new_tensor(distances))


def test_flow_turns_the_edges_and_points_may_have_fewer_coordinates(place):
    line = torch.tensor([0.0, 1, 3], device=place)
    for points in line, line[:, None], torch.stack([line, line], 1):
        assert nft.knn_graph(points, 1).tolist() == [[1, 0, 1], [0, 1, 2]]
        assert nft.knn_graph(points, 1, flow="target_to_source").tolist() == [[0, 1, 2], [1, 0, 1]]
    assert nft.radius_graph(line, 2).tolist() == [[1, 0, 2, 1], [0, 1, 1, 2]]
    for few in line[:0], line[:1]:
        assert nft.knn_graph(few, 3).shape == nft.radius_graph(few, 1.0).shape == (2, 0)
    assert nft.radius_graph(line, 0.5, return_distance=True)[1].shape == (0,)


def test_duplicates_keep_their_loops_and_their_degrees(place):
    points = torch.ones(5, 3, device=place)
    assert nft.knn_graph(points, 2, loop=True)[0].tolist() == [0, 1, 0, 1, 0, 2, 0, 3, 0, 4]
    assert nft.knn_graph(points, 2)[0].tolist() == [1, 2, 0, 2, 0, 1, 0, 1, 0, 1]


def test_the_cosine_ranks_by_angle(place):
    points = torch.randn(40, 3, device=place).double()
    points[0] = 0
    edges, distance = nft.knn_graph(points, 3, cosine=True, return_distance=True)
    cosines = torch.cosine_similarity(points[1:, None], points[1:], dim=2).fill_diagonal_(-2)
    best = cosines.topk(3)
    assert torch.equal(edges[0], best.indices.flatten() + 1)
    torch.testing.assert_close(distance, 1 - best.values.flatten())


def test_distances_have_two_derivatives_which_are_zero_at_zero(place):
    points = torch.rand(9, 2, device=place).double().requires_grad_()
    for lengths in (
        lambda x: nft.radius_graph(x, 0.6, loop=True, return_distance=True)[1],
        lambda x: nft.knn_graph(x, 2, cosine=True, return_distance=True)[1],
    ):
        assert torch.equal(lengths(points), lengths(points.detach()))
        assert torch.autograd.gradcheck(lengths, points, nondet_tol=1e-12)
        assert torch.autograd.gradgradcheck(lengths, points, nondet_tol=1e-12)
    twins = torch.tensor([[1.0, 2], [1, 2], [torch.nan, 0]], device=place, requires_grad=True)
    nft.knn_graph(twins, 2, return_distance=True)[1].sum().backward()
    assert twins.grad.tolist() == [[0, 0]] * 3


def test_bad_input_is_named(place):
    points = torch.rand(4, 3, device=place)
    for call, text in [
        (lambda: nft.knn_graph(points, 0), "k must be positive"),
        (lambda: nft.knn_graph(points, 1, flow="up"), "flow must be"),
        (lambda: nft.knn_graph(points.T, 1), "x must have 1, 2 or 3 coordinates"),
        (lambda: nft.knn_graph(points[None], 1), r"x must have the shape \(n, 3\)"),
        (lambda: nft.radius_graph(points, -1), "r must be zero or more"),
        (lambda: nft.radius_graph(points, np.nan), "r must be zero or more"),
        (lambda: nft.radius_graph(points, 1, max_num_neighbors=0), "max_num_neighbors must be"),
    ]:
        with pytest.raises(ValueError, match=text):
            call()


def test_distances_refuse_an_index_whose_cell_they_would_ignore(place):
    points = torch.rand(4, 3, device=place)
    for function in nft.neighbor_distances, nft.chamfer_loss:
        with pytest.raises(ValueError, match="takes no index with a periodic cell"):
            function(points, nf.CloudIndex(points, cell=[1, 1, 1]))


def test_edges_that_cannot_fit_are_refused_with_their_size(place):
    with pytest.raises(MemoryError, match=r"89999700000 edges need .* [GT]B"):
        nft.radius_graph(torch.rand(300_000, 3, device=place), 2.0)


def test_graphs_compile_with_their_gradients(place):
    def energy(points, batch, radius):
        _, near = nft.radius_graph(points, radius, batch, return_distance=True)
        edges, nearest = nft.knn_graph(points, 3, batch, return_distance=True)
        return near.sum() + (nearest * points[edges[0], 0]).sum()

    compiled = torch.compile(energy, fullgraph=True, backend="aot_eager")
    for rows, radius in (20, 0.4), (33, 0.5):
        points = torch.rand(2 * rows, 3, device=place, requires_grad=True)
        batch = torch.arange(2, device=place).repeat_interleave(rows)
        found, expected = (own(points, batch, radius) for own in (compiled, energy))
        torch.testing.assert_close(found, expected)
        slopes = (torch.autograd.grad(own, points) for own in (found, expected))
        torch.testing.assert_close(*slopes)
