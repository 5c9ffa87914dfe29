"""The guides' Python, on the files that their commands make."""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROGRAMS = ROOT / "target/debug"


@pytest.mark.filterwarnings("ignore::nearfield.FileWarning")
@pytest.mark.parametrize("guide", sorted(ROOT.glob("docs/guides/*.md")), ids=lambda path: path.stem)
def test_a_guides_python_runs(guide, tmp_path, monkeypatch):
    if not (PROGRAMS / "nearfield").exists():
        pytest.skip("`cargo test` has not built the command")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(PROGRAMS), prepend=os.pathsep)
    Path("examples").symlink_to(ROOT / "examples")
    text = guide.read_text()
    for command in re.findall(r"^\$ (.*)", text.replace("\\\n", ""), re.MULTILINE):
        subprocess.run(command, shell=True, check=True)
    (code,) = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert "assert" in code
    exec(code, {})
