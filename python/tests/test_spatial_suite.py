"""SciPy's own tests of its k-d tree, from the installed SciPy, with only the import changed."""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest

CAUSES = {
    "dimensions": r"ValueError: data has [4-9] dimensions",
    "norms": r"ValueError: p must be 2",
    "internals": r"has no attribute '(node|_build_weights)'|no view of k-d tree nodes|\)?\.size$",
}


def cause_of(case):
    fault = next((part for part in case if part.tag in ("failure", "error", "skipped")), None)
    if fault is None:
        return "passed"
    message = fault.get("message")
    causes = (cause for cause, pattern in CAUSES.items() if re.search(pattern, message))
    return next(causes, f"{case.get('name')}: {message}")


def test_only_higher_dimensions_other_norms_and_internals_fail(tmp_path):
    source = Path(pytest.importorskip("scipy.spatial").__file__).parent / "tests/test_kdtree.py"
    if not source.exists():
        pytest.skip("SciPy was installed without its tests")
    ours = r"\g<0>from nearfield.spatial import KDTree, cKDTree\n"
    text, changed = re.subn(r"from scipy.spatial import .*KDTree.*\n", ours, source.read_text())
    assert changed == 1
    (tmp_path / "test_kdtree.py").write_text(text)
    command = [sys.executable, "-m", "pytest", "-q", "--tb=no", "--junitxml=cases.xml"]
    subprocess.run(command, cwd=tmp_path, capture_output=True)

    counts = Counter(map(cause_of, ElementTree.parse(tmp_path / "cases.xml").iter("testcase")))
    print(dict(counts))
    assert counts.keys() == {"passed", *CAUSES}
    assert counts["passed"] > counts["norms"] + counts["internals"]
