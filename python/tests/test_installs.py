"""The command that the wheel installs, and the extras that it does not."""

import json
import subprocess
import sys
from importlib.metadata import entry_points
from pathlib import Path

import pytest

DATA = Path(__file__).parents[2] / "examples/data"
FILES = [DATA / "b9_cloud.ply", DATA / "b9_mesh.ply"]


def python(*words):
    return subprocess.run([sys.executable, *words], capture_output=True, text=True)


def test_the_command_keeps_its_output_and_its_statuses(tmp_path):
    (script,) = entry_points(group="console_scripts", name="nearfield")
    assert script.value == "nearfield.__main__:main"
    done = python("-m", "nearfield", "distance", *FILES, "--json", "--report", tmp_path / "a.html")
    assert (done.returncode, json.loads(done.stdout)["count"]) == (0, 22_300)
    assert "nearfield distance " in (tmp_path / "a.html").read_text()
    for words, status, message in [
        (["absent.ply", FILES[1]], 1, "error: absent.ply"),
        ([], 2, "Usage: nearfield distance"),
        ([*FILES, "--tolerance", "0", "--require", "1"], 3, "failed:"),
    ]:
        done = python("-m", "nearfield", "distance", *words)
        assert done.returncode == status and message in done.stderr


@pytest.mark.parametrize("extra", ["torch", "dask"])
def test_a_missing_extra_is_named(extra):
    done = python("-c", f"import sys; sys.modules['{extra}'] = None; import nearfield.{extra}")
    assert f'pip install "nearfield[{extra}]"' in done.stderr.splitlines()[-1]


def test_the_package_alone_imports_no_other_library():
    code = "import sys, nearfield as nf; nf.CloudIndex([0, 0, 0]).nearest(); print(*sys.modules)"
    loaded = set(python("-c", code).stdout.split())
    assert "nearfield" in loaded
    assert not loaded & {"torch", "cupy", "jax", "dask", "trimesh", "open3d", "pyvista"}


def test_a_call_imports_nothing(tmp_path):
    code = f"""
import sys, nearfield as nf, numpy as np
before = set(sys.modules)
nf.CloudIndex(np.eye(3)).nearest()
nf.CloudIndex(np.eye(2)).nearest()
nf.write({str(tmp_path / "a.ply")!r}, nf.Cloud(np.eye(3), {{"height": np.ones(3)}}))
print(sorted(set(sys.modules) - before))
"""
    assert python("-c", code).stdout.strip() == "[]"
