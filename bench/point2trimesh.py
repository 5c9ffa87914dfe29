#!/usr/bin/env python3
"""Time point2trimesh in Octave beside Python on `lab`, and insertion as the points grow in number.

Octave needs the gateway to be built. Each time includes building the index.
"""

import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import command_line
import nearfield as nf
import numpy as np
import workloads
from sources import Array
from timing import best

MATLAB = Path(__file__).parents[1] / "matlab"
# As `best` does, this frees each result outside the timing and takes the least of five times.
SCRIPT = """
FV = nearfield.read('mesh.ply');
scan = nearfield.read('points.npy');
warning('off', 'nearfield:meshWarning');
for run = 1:5
    outputs = cell(1, {outputs});
    tic;
    [outputs{{:}}] = point2trimesh(FV, 'QueryPoints', scan.points, 'Device', 'cpu');
    seconds(run) = toc;
end
fprintf('%.17g\\n', min(seconds), outputs{{1}});
"""


def in_python(outputs: int, vertices: Array, faces: Array, points: Array) -> Any:
    """The work behind so many of point2trimesh's outputs, and its distances."""
    mesh = nf.MeshIndex(vertices, faces, device="cpu")
    if outputs == 1:
        return mesh.distance(points, "normal")
    found = mesh.closest(points, "normal")
    if outputs > 3:
        nf.insert_points(vertices, faces, points, device="cpu")
    return found.distance


def in_octave(outputs: int, folder: str) -> tuple[float, Array]:
    command = ["octave", "--no-gui", "--no-history", "--quiet", "--path", str(MATLAB), "--eval"]
    text = subprocess.check_output([*command, SCRIPT.format(outputs=outputs)], cwd=folder)
    seconds, *distances = map(float, text.split())
    return seconds, np.array(distances)


def time_octave(vertices: Array, faces: Array, points: Array, rounds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        nf.write(Path(folder, "mesh.ply"), nf.Mesh(vertices, faces))
        np.save(Path(folder, "points.npy"), points)
        for outputs in (1, 3, 7):
            work = partial(in_python, outputs, vertices, faces, points)
            runs = [(best(work), in_octave(outputs, folder)) for _ in range(rounds)]
            python, octave = (min(run[side][0] for run in runs) for side in (0, 1))
            if not np.array_equal(runs[0][0][1], runs[0][1][1]):
                raise SystemExit("the distances differ")
            print(
                f"lab, {outputs} outputs: Python {python * 1e3:6.1f} ms"
                f"  Octave {octave * 1e3:6.1f} ms  ratio {octave / python:.2f}"
            )


def insertion_cases(
    vertices: Array, faces: Array
) -> dict[str, tuple[Array, Array, Callable[[int], Array]]]:
    """Meshes, and points that would make a plain insertion take quadratic time."""
    rng = np.random.default_rng(1)
    square = np.array([[0.0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]])
    halves = np.array([[0, 1, 2], [0, 2, 3]])

    def lattice(count: int) -> Array:
        side = round(count**0.5)
        return np.array(np.indices((side, side, 1)).reshape(3, -1).T / side)

    return {
        "lab": (vertices, faces, lambda count: workloads.near(vertices, faces, count, 0.002)),
        "two faces": (square, halves, lambda count: rng.random((count, 3))),
        "a lattice": (square, halves, lattice),
        "one edge": (square, halves, lambda count: np.linspace([0, -1, 0], [1, -1, 0], count)),
        "one line": (square, halves, lambda count: np.linspace([0, 0.3, 0], [1, 0.4, 0], count)),
    }


def time_insertion(vertices: Array, faces: Array, most: int) -> None:
    for name, (corners, rows, make) in insertion_cases(vertices, faces).items():
        print(f"insertion, {name:10}", end="")
        for count in (most // 10, most):
            points = make(count)
            seconds, _ = best(partial(nf.insert_points, corners, rows, points, 0, device="cpu"))
            print(f"  {count:9,} points {seconds * 1e3:7.1f} ms", end="", flush=True)
        print()


def main() -> None:
    parser = command_line.parser(__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="the turns of Python and Octave")
    parser.add_argument("--points", type=int, default=1_000_000, help="the most that are inserted")
    args = parser.parse_args()
    source = command_line.announced_source(args)
    vertices, faces, points = workloads.lab(source)
    time_octave(vertices, faces, points, args.rounds)
    time_insertion(vertices, faces, args.points)


if __name__ == "__main__":
    main()
