"""The page on switching: its examples run, and the two calls of each row agree."""

import re
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
OPENING, _, *SECTIONS = re.split(r"\n## ", (ROOT / "docs/switching.md").read_text())
LIBRARIES = dict(section.split("\n", 1) for section in SECTIONS)
MODULES = {"trimesh": ["trimesh", "rtree"], "libigl": ["igl"], "Open3D": ["open3d"]}
ROW = re.compile(r"^\| `(.*)`(?:, (.*))? \| `(.*)` \|$", re.MULTILINE)


def run_examples(text, names):
    for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(code, names)
    return names


def table_of(result):
    """A row for each query, with the columns of all the arrays."""
    is_several = isinstance(result, tuple | list) and np.ndim(result[0]) > 0
    arrays = [
        np.asarray(r.numpy() if hasattr(r, "numpy") else r, float)
        for r in (result if is_several else [result])
    ]
    return np.column_stack([array.T if len(array) == 2 else array for array in arrays])


def comparable(table, remark, names):
    if remark == "in any order":
        return table[np.lexsort(table.T.round(6))]
    if remark == "where a ray hits":
        return table[names["hits"].face >= 0]
    return abs(table) if remark == "but for their signs" else table


@pytest.fixture(scope="module")
def opening():
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(ROOT)
        return run_examples(OPENING, {})


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_calls_of_a_row_give_the_same_values(library, opening):
    modules = {name: pytest.importorskip(name) for name in MODULES.get(library, [library])}
    names = run_examples(LIBRARIES[library], opening | modules)
    rows = ROW.findall(LIBRARIES[library])
    assert len(rows) == LIBRARIES[library].count("\n| `") > 0
    for theirs, remark, ours in rows:
        tables = [comparable(table_of(eval(call, names)), remark, names) for call in (ours, theirs)]
        tolerance = 1e-2 if remark == "roughly" or library == "Open3D" else 1e-7
        assert tables[0].size > 0
        np.testing.assert_allclose(*tables, atol=tolerance, err_msg=theirs, strict=True)
