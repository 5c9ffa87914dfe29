"""An index's own queries as one operator, so that a compiled graph can hold them."""

import dataclasses
import json
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._cloud import CloudIndex
from .._mesh import MeshIndex
from .._pickles import Index
from .._results import Closest, Nearest, RayHits
from ._operators import define

_RESULTS = {"closest": Closest, "nearest": Nearest, "raycast": RayHits}


def _columns(index: Any, name: str, values: dict[str, list[Any]], form: str) -> list[Any]:
    """In the ``form`` of a call, each of the ``values`` stands as ``{"": its kind}``."""
    left = {kind: iter(own) for kind, own in values.items()}
    args, keywords = json.loads(
        form, object_hook=lambda own: next(left[own[""]]) if "" in own else own
    )
    found = getattr(index, name)(*args, **keywords)
    if name not in _RESULTS:
        return [found]
    # A field that may be None comes last.
    columns = (getattr(found, field.name) for field in dataclasses.fields(found))
    return [column for column in columns if column is not None]


def query(
    handle: int,
    is_mesh: bool,
    name: str,
    form: str,
    tensors: list[Tensor],
    arrays: list[Tensor],
    wholes: list[int],
    reals: list[float],
) -> list[Tensor]:
    values: Any = {"tensor": [t.detach() for t in tensors], "array": [a.numpy() for a in arrays]}
    return _columns(Index._of_handle(handle), name, values | {"whole": wholes, "real": reals}, form)


def _shapes(_: int, is_mesh: bool, name: str, form: str, *given: Any) -> list[Tensor]:
    """One query on a tiny index gives the type and the width of each column."""
    tensors, arrays, wholes, reals = given
    index = MeshIndex(np.eye(3), [[0, 1, 2]], "cpu") if is_mesh else CloudIndex(np.eye(3), "cpu")
    values: Any = {
        kind: [np.ones(3) if value.ndim else 1.0 for value in own]
        for kind, own in (("tensor", tensors), ("array", arrays))
    }
    values |= {"whole": [int(whole) for whole in wholes], "real": [float(real) for real in reals]}
    columns = _columns(index, name, values, form)
    counts = (value.shape[0] for value in (*tensors, *arrays) if value.ndim == 2)
    rows = next((count for count in counts if count != 1), len(columns[0]))
    kinds = [getattr(torch, column.dtype.name) for column in columns]
    return [
        tensors[0].new_empty(rows, *column.shape[1:], dtype=kind)
        for column, kind in zip(columns, kinds, strict=True)
    ]


_query = define(query, _shapes)


def _call(method: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    return method(*args, **keywords)


between_graphs = torch.compiler.disable(_call)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _written(args: Any, keywords: Any) -> str:
    return json.dumps([args, keywords])


def _form(value: Any, values: dict[str, list[Any]]) -> Any:
    """Takes out what the compiler may hold as a symbol."""
    if isinstance(value, (list, tuple)):
        return [_form(item, values) for item in value]
    if value is None or isinstance(value, (str, bool)):
        return value
    if isinstance(value, (np.ndarray, np.generic, Tensor)):
        kind, value = "tensor" if isinstance(value, Tensor) else "array", torch.as_tensor(value)
        # A whole number may bear on the shape of the results.
        if value.ndim == 0 and not value.is_floating_point():
            kind, value = "whole", int(value)
    else:
        kind = "whole" if isinstance(value, int) else "real"
    values[kind].append(value)
    return {"": kind}


def query_in_graph(index: Index, name: str, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    values: dict[str, list[Any]] = {"tensor": [], "array": [], "whole": [], "real": []}
    form = _written(_form(args, values), {key: _form(own, values) for key, own in keywords.items()})
    if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in values["tensor"]):
        raise ValueError("an index gives no gradient; detach its queries, or use nearfield.torch")
    columns = _query(index._handle, isinstance(index, MeshIndex), name, form, *values.values())
    return _RESULTS[name](*columns) if name in _RESULTS else columns[0]
