#!/usr/bin/env python3
"""Time the reading of STEP beside OpenCASCADE, and of IFC beside IfcOpenShell.

Each goes from a path to placed triangles, on every core, within a ten-thousandth of the model's
diagonal. The peers' triangles are not copied out of their own structures.
"""

import argparse
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import command_line
import nearfield as nf
import numpy as np
from timing import in_turns

SHARE = 1e-4
# In radians: what both peers take by default, and nearfield for STEP.
TURN = 0.5


def read_step(path: Path, error: float) -> None:
    from OCP.BRepMesh import BRepMesh_IncrementalMesh
    from OCP.STEPControl import STEPControl_Reader

    reader = STEPControl_Reader()
    reader.ReadFile(str(path))
    if not reader.TransferRoots():
        raise ValueError("OpenCASCADE finds no shape")
    BRepMesh_IncrementalMesh(reader.OneShape(), error, False, TURN, True)


def read_ifc(path: Path, error: float) -> None:
    import ifcopenshell.geom

    settings = ifcopenshell.geom.settings()
    settings.set("use-world-coords", True)
    settings.set("mesher-linear-deflection", error)
    settings.set("mesher-angular-deflection", TURN)
    try:
        model = ifcopenshell.open(path)
    except ifcopenshell.Error as refusal:
        raise ValueError(f"IfcOpenShell refuses it: {refusal}") from refusal
    left_out = ["IfcOpeningElement", "IfcSpace"]
    shapes = ifcopenshell.geom.iterator(settings, model, os.cpu_count(), exclude=left_out)
    if not sum(1 for _ in shapes):
        raise ValueError("IfcOpenShell finds no shape")


Peer = Callable[[Path, float], None]
FORMATS: dict[str, tuple[list[str], str, Peer]] = {
    "step": ([".step", ".stp"], "OpenCASCADE", read_step),
    "ifc": ([".ifc"], "IfcOpenShell", read_ifc),
}


def race(path: Path, peer: Peer, budget_s: float) -> tuple[float, float]:
    """The least seconds of nearfield and of the peer."""
    mesh = nf.read(path)
    assert isinstance(mesh, nf.Mesh)
    error = SHARE * float(np.linalg.norm(np.ptp(mesh.vertices, axis=0)))
    runs: list[Callable[[], object]] = [partial(nf.read, path), partial(peer, path, error)]
    ours, theirs = in_turns(runs, (2, 7), budget_s)
    return min(ours), min(theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    command_line.add_parts(parser, FORMATS)
    parser.add_argument("--data", type=Path, required=True, help="the folder with the models")
    parser.add_argument("--budget", type=float, default=2, help="seconds to spend on a file")
    args = parser.parse_args()
    for name in args.parts or FORMATS:
        suffixes, peer_name, peer = FORMATS[name]
        times = []
        for path in sorted(it for it in args.data.iterdir() if it.suffix.lower() in suffixes):
            try:
                ours, theirs = race(path, peer, args.budget)
            except (OSError, ValueError, RuntimeError) as error:
                print(f"{path.name}: left out: {error}")
                continue
            times.append((ours, theirs))
            print(f"{path.name}: nearfield {1e3 * ours:.1f} ms, {peer_name} {1e3 * theirs:.1f} ms")
        if times:
            ours, theirs = map(geometric_mean, zip(*times, strict=True))
            least = min(peer_s / our_s for our_s, peer_s in times)
            print(
                f"{len(times)} files, geometric mean: nearfield {1e3 * ours:.1f} ms, {peer_name} "
                f"{1e3 * theirs:.1f} ms, {theirs / ours:.1f}x; at the least {least:.2f}x"
            )


if __name__ == "__main__":
    main()
