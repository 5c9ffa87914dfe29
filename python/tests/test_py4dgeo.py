"""M3C2 beside py4dgeo's, and beside its definition where py4dgeo departs from that."""

import nearfield as nf
import numpy as np
import pytest
from scipy.spatial import KDTree


def hills(rng, count, lift):
    x, y = rng.uniform(0, 20, (2, count))
    z = np.sin(x) * np.cos(0.7 * y) + lift * (x > 8) + rng.normal(0, 0.02, count)
    return np.column_stack([x, y, z]) + np.array([500_000, 5_400_000, 300])


# py4dgeo cuts a cylinder into reach / radius pieces, rounded up, and counts a point on a cut twice
# or never. An even number has a cut at the core point, so that must then be no point of an epoch.
@pytest.mark.parametrize(("reach", "own_core"), [(1.0, True), (1.5, False)])
def test_change_agrees_with_py4dgeo(reach, own_core, tmp_path, monkeypatch):
    # It starts a log in the working folder.
    monkeypatch.chdir(tmp_path)
    import py4dgeo

    rng = np.random.default_rng(0)
    before, after = hills(rng, 40_000, 0), hills(rng, 30_000, 0.2)
    core, radii = before[:2000] if own_core else hills(rng, 2000, 0), [0.8]
    shared = {"max_distance": reach, "registration_error": 0.01}
    ours = nf.change(before, after, core, normal_radius=radii, cylinder_radius=0.4, **shared)
    epochs = py4dgeo.Epoch(before), py4dgeo.Epoch(after)
    peer = py4dgeo.M3C2(
        epochs=epochs, corepoints=core, normal_radii=radii, cyl_radius=0.4, **shared
    )
    distance, rest = peer.run()
    np.testing.assert_allclose(ours.distance, distance, rtol=0, atol=1e-7)
    np.testing.assert_allclose(ours.level_of_detection, rest["lodetection"], rtol=0, atol=1e-7)
    for epoch in (0, 1):
        np.testing.assert_allclose(ours.spread[:, epoch], rest[f"spread{epoch + 1}"], atol=1e-7)
        np.testing.assert_array_equal(ours.count[:, epoch], rest[f"num_samples{epoch + 1}"])


def test_the_most_planar_of_several_radii_gives_the_normal(device):
    points, radii = hills(np.random.default_rng(1), 20_000, 0), [0.4, 0.8, 1.5]
    found, tree = (
        nf.change(points, points, points[:50], normal_radius=radii, device=device),
        KDTree(points),
    )
    for point, normal in zip(points, found.normal, strict=False):
        balls = (points[tree.query_ball_point(point, radius)] - point for radius in radii)
        fits = (np.linalg.eigh(np.cov(ball.T)) for ball in balls)
        axis = max(fits, key=lambda fit: (fit[0][1] - fit[0][0]) / fit[0][2])[1][:, 0]
        np.testing.assert_allclose(normal, axis * np.sign(axis[2]), atol=1e-11)
