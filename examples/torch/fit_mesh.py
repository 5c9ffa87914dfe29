"""Fits a closed mesh to a cloud, by gradient descent on the vertices of a sphere.

python examples/torch/fit_mesh.py [CLOUD] [-o fitted.ply]
"""

import argparse

import nearfield as nf
import numpy as np
import torch
from nearfield.torch import mesh_distance, neighbor_distances


def ball() -> nf.Mesh:
    return nf.field.Expression("length(x, y, z) - 1").surface(resolution=24)


def example_cloud() -> np.ndarray:
    """Points on a flattened ball with five lobes."""
    ways = np.random.default_rng(0).normal(size=(10_000, 3))
    x, y, z = (ways / np.linalg.norm(ways, axis=1, keepdims=True)).T
    radius = 1 + 0.25 * np.cos(5 * np.arctan2(y, x)) * (1 - z**2) ** 2
    return np.column_stack([x, y, 0.6 * z]) * radius[:, None]


def fit(cloud: np.ndarray, steps: int, device: str) -> nf.Mesh:
    # Around the origin and at the size of the sphere, float32 and one step size suit any scan.
    centre = cloud.mean(axis=0)
    size = np.linalg.norm(cloud - centre, axis=1).mean()
    points = torch.tensor((cloud - centre) / size, dtype=torch.float32, device=device)
    start = ball()
    sphere = torch.tensor(start.vertices, dtype=torch.float32, device=device)
    faces = torch.tensor(start.faces, device=device)
    moves = torch.zeros_like(sphere)
    optimiser = torch.optim.Adam([moves.requires_grad_()], lr=0.02)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)

    for step in range(steps):
        vertices = sphere + moves
        to_mesh = mesh_distance(points, vertices, faces, sign="none").square().mean()
        to_cloud = neighbor_distances(vertices, points, squared=True).distance.mean()
        # Neighbours that move alike keep the faces from folding over.
        strain = (moves[faces] - moves[faces.roll(1, dims=1)]).square().sum(dim=2).mean()
        optimiser.zero_grad()
        (to_mesh + 0.1 * to_cloud + 0.1 * strain).backward()
        optimiser.step()
        schedule.step()
        if step % 50 == 0 or step == steps - 1:
            print(f"step {step:4}: rms distance {size * to_mesh.item() ** 0.5:.4g}")
    return nf.Mesh((sphere + moves).numpy(force=True) * size + centre, start.faces)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "cloud", nargs="?", help="a scan of a round shape; by default a made-up one"
    )
    parser.add_argument("-o", "--output", help="where to write the mesh")
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    args = parser.parse_args()
    cloud = example_cloud() if args.cloud is None else nf.filter(args.cloud).kept.points
    fitted = fit(cloud, args.steps, args.device)
    if args.output:
        nf.write(args.output, fitted)
