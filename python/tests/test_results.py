import dataclasses
import importlib
import inspect
import pickle
import pydoc
import re

import nearfield as nf
import numpy as np
import pytest

POINTS = np.array([[0.0, 0, 0], [3, 4, 0], [3, 0, 0]])


def test_nearest_unpacks():
    distance, index = nf.CloudIndex(POINTS).nearest([3, 4, 0], k=2)
    assert (distance.tolist(), index.tolist()) == ([[0, 4]], [[1, 2]])


def test_within_is_a_sequence_of_rows(library):
    found = nf.CloudIndex(POINTS).within(library.put(POINTS + np.eye(3)[1]), 3)
    rows = [[library.get(column).tolist() for column in row] for row in found]
    assert len(found) == 3 and rows == [[[1], [0]], [[1], [1]], [[1, 3], [2, 1]]]
    assert library.get(found[-1].index).tolist() == [2, 1] and found[0].shift is None
    assert library.get(found.row(np.int32(1)).index).tolist() == [1]


def test_a_row_that_is_not_there_is_an_error():
    found = pickle.loads(pickle.dumps(nf.CloudIndex(POINTS).within(radius=1)))
    for row in (3, -4):
        with pytest.raises(IndexError, match=f"no row {row} among 3"):
            found[row]
    with pytest.raises(TypeError, match="integer"):
        found.row(1.0)


@pytest.mark.parametrize("package", ["", ".field", ".torch", ".dask"])
def test_help_gives_the_meaning_of_every_field(package):
    if package in (".torch", ".dask"):
        pytest.importorskip(package[1:])
    module = importlib.import_module("nearfield" + package)
    classes = [kind for name in module.__all__ if inspect.isclass(kind := getattr(module, name))]
    results = [own for own in classes if dataclasses.is_dataclass(own) or hasattr(own, "_fields")]
    assert results
    for kind in results:
        text = pydoc.plain(pydoc.render_doc(kind))
        for name in inspect.get_annotations(kind):
            is_described = re.search(rf"\|  {name}\n \|      \S", text)
            assert is_described or name.startswith("_"), f"{kind.__name__}.{name}"
