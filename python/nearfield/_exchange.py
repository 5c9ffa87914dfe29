"""Takes a query's arrays from their framework, and gives its results back to the same one.

Work on PyTorch's tensors is queued on its current stream. Other arrays on a GPU are shared through
DLPack, and waited for. The framework also allocates the results, so that it alone decides when
their memory is used again.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, TypeVar

import numpy as np

from . import _nearfield
from ._arrays import check_rows, coordinates, indices
from ._frameworks import Adapter, TorchAdapter, adapter_for, ready_tensor_adapter

_Result = TypeVar("_Result")

# More than any GPU holds, and few enough that no framework's arithmetic overflows.
_MAX_VALUES = 1 << 40
_NO_ROOM = "the call needs more memory than is free on the GPU; ask in parts"


class Exchange:
    """The input arrays of one query, by argument name.

    A self-query has none. Its result has ``rows`` rows, and goes to the framework of ``adapter``.
    """

    def __init__(
        self, given: Mapping[str, Any], adapter: Adapter | None = None, rows: int = 1
    ) -> None:
        self.arrays = list(given.values())
        if len(given) == 1 and (ready := ready_tensor_adapter(self.arrays[0])) is not None:
            self.adapter: Adapter | None = ready
            self.rows: int = self.arrays[0].shape[0]
            return
        adapters = {name: adapter_for(values, name) for name, values in given.items()}
        self.adapter = next((own for own in adapters.values() if own is not None), adapter)
        self.arrays = [self._take(given[name], name, own) for name, own in adapters.items()]
        # A single point is broadcast over the other array.
        counts = (int(array.shape[0]) for array in self.arrays)
        self.rows = next((count for count in counts if count != 1), 1 if given else rows)

    def _take(self, values: Any, name: str, own: Adapter | None) -> Any:
        adapter = self.adapter
        if adapter is None:
            return coordinates(values, name)
        if own is None:
            values = coordinates(values, name)
            if adapter.gpu is None:
                return values
            if len(values) == 1:
                return adapter.from_host(values.astype("float64"))
        if own != adapter:
            raise ValueError(
                f"the arrays must be of one library and on one device, but `{name}` is of "
                f"{own or 'numpy on cpu'} and another of {adapter}; move one of them"
            )
        is_tracked = isinstance(adapter, TorchAdapter) and values.requires_grad
        if is_tracked and adapter.library.is_grad_enabled():
            raise ValueError(
                f"`{name}` requires a gradient, which an index does not give; pass "
                f"{name}.detach(), or use the functions of nearfield.torch"
            )
        return coordinates(values, name) if adapter.gpu is None else on_gpu(values, name, adapter)

    def answer(self, query: Callable[..., Any], *settings: Any) -> Any:
        """What a compiled query gives for the points: an array, or a dict of them."""
        adapter = self.adapter
        if adapter is None:
            return query(self.arrays, *settings)
        if adapter.gpu is None:
            found = query(self.arrays, *settings)
            if isinstance(found, dict):
                return {name: adapter.from_host(array) for name, array in found.items()}
            return adapter.from_host(found)
        self.stream = adapter.stream(getattr(query, "__self__", None))

        def attempt() -> Any:
            self._unexported = self.arrays
            return query(self, *settings)

        return with_room(adapter.free_cache, attempt)

    def share(
        self, columns: Sequence[tuple[str, Sequence[int], str]]
    ) -> tuple[list[Any], dict[str, Any], list[int]]:
        """For the compiled module: allocates a result's columns, each by name, shape and dtype.

        It returns the inputs as they are exported (on the first call only), the new arrays and
        their addresses. All are then ready for the work on the call's stream.
        """
        adapter = self.adapter
        assert adapter is not None and adapter.gpu is not None
        names, specs, values = [], [], 0
        for name, shape, dtype in columns:
            names.append(name)
            specs.append((tuple(shape), dtype))
            values += math.prod(shape)
        if values > _MAX_VALUES:
            raise _no_room_for(specs)
        try:
            arrays = adapter.empty(tuple(specs)) if specs else []
            exported = adapter.export(self._unexported, arrays)
            addresses = [adapter.address(array) for array in arrays]
        except (MemoryError, RuntimeError) as error:
            if adapter.is_out_of_memory(error):
                raise _no_room_for(specs) from error
            raise
        self._unexported = []
        return exported, dict(zip(names, arrays, strict=True)), addresses


def _no_room_for(specs: Sequence[tuple[tuple[int, ...], str]]) -> MemoryError:
    size = sum(math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in specs)
    rows = max((shape[0] for shape, _ in specs if shape), default=0)
    return MemoryError(f"the result has {rows} rows in {size / 1e9:.3g} GB: {_NO_ROOM}")


def with_room(free_cache: Callable[[], None], call: Callable[..., _Result], *args: Any) -> _Result:
    """If the GPU's memory runs out, has the framework free its cache, and calls again."""
    try:
        return call(*args)
    except _nearfield.GpuMemoryError:
        free_cache()
    try:
        return call(*args)
    except _nearfield.GpuMemoryError as error:
        raise MemoryError(_NO_ROOM) from error


def on_gpu(array: Any, name: str, adapter: Adapter) -> Any:
    """As :func:`coordinates`, for an array that stays on its GPU."""
    if not _is_real(array.dtype):
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    shape = tuple(array.shape)
    check_rows(shape, name)
    if len(shape) == 1:
        with adapter.scope():
            array = array.reshape(shape[0] // 3, 3)
    return adapter.floats(array)


def faces_on_gpu(faces: Any, adapter: Adapter) -> Any:
    """As :func:`indices`, for faces that stay on the adapter's GPU or are copied there."""
    is_there = adapter_for(faces, "faces") == adapter
    if is_there and len(faces.shape) == 2 and faces.shape[1] == 3 and "int" in str(faces.dtype):
        return adapter.integers(faces)
    return adapter.from_host(indices(faces, "faces").astype("int64"))


@cache
def _is_real(dtype: object) -> bool:
    return "float" in str(dtype) or "int" in str(dtype)
