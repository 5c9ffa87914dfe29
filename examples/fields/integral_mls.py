"""Runs a field that is written in CUDA C++, and checks it against the built-in one.

    python examples/fields/integral_mls.py envelope.ply envelope.png

It needs a CUDA GPU, and NVRTC: a CUDA toolkit, or `pip install nvidia-cuda-nvrtc-cu12`.
"""

import argparse
from pathlib import Path

import nearfield as nf
import numpy as np

# The field is unsigned, so a positive level gives a smooth envelope around the faces.
LEVEL = 0.15


def main() -> None:
    parser = argparse.ArgumentParser(description="Integral moving least squares in CUDA C++.")
    parser.add_argument("surface", type=Path, help="the mesh to write, such as envelope.ply")
    parser.add_argument("picture", type=Path, help="the PNG to write")
    paths = parser.parse_args()

    ring = nf.field.Expression("length(length(x, y, 0) - 1, z, 0) - 0.35")
    mesh = ring.surface(resolution=12)
    source = Path(__file__).with_suffix(".cu").read_text()
    own = nf.field.CudaField(source, [mesh.vertices, mesh.faces.astype(np.uint32)])

    built_in = nf.field.IntegralMls(mesh, signed=False)
    samples = built_in.training_samples(10_000)
    difference = np.abs(own(samples.points) - samples.values).max()
    print(f"{len(mesh.faces)} faces; the two fields differ by at most {difference:.1e}")
    if not difference < 1e-9:
        raise SystemExit("the fields do not agree")

    box = built_in.box(LEVEL)
    nf.write(paths.surface, own.surface(LEVEL, box=box, resolution=96))
    nf.render(own, level=LEVEL, box=box, color_by="z", size=(800, 500)).save(paths.picture)


if __name__ == "__main__":
    main()
