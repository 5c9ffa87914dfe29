"""Takes a query's arrays from their framework, and gives its results back to the same one.

Points on a GPU are shared through DLPack. The framework also allocates the results, so that it
alone decides when their memory is used again.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

from . import _nearfield
from ._arrays import check_rows, coordinates
from ._frameworks import Adapter, TorchAdapter, adapter_for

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
        adapters = {name: adapter_for(values, name) for name, values in given.items()}
        self.adapter = next((own for own in adapters.values() if own is not None), adapter)
        self.gpu = None if self.adapter is None else self.adapter.gpu
        self.arrays = [self._take(given[name], name, own) for name, own in adapters.items()]
        self._rows = 1 if given else rows
        self._unexported = self.arrays

    @property
    def rows(self) -> int:
        """The number of rows of the result. A single point is broadcast over the other array."""
        counts = (array.shape[0] for array in self.arrays)
        return int(next((count for count in counts if count != 1), self._rows))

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
        try:
            return query(self, *settings)
        except _nearfield.GpuMemoryError:
            self._unexported = self.arrays
        adapter.free_cache()
        try:
            return query(self, *settings)
        except _nearfield.GpuMemoryError as error:
            raise MemoryError(_NO_ROOM) from error

    def share(
        self, columns: Sequence[tuple[str, Sequence[int], str]]
    ) -> tuple[list[Any], dict[str, Any], dict[str, int]]:
        """For the compiled module: allocates a result's columns, each by name, shape and dtype.

        It returns the inputs' DLPack capsules (on the first call only), the new arrays and their
        addresses. Our stream then waits for the framework's.
        """
        adapter = self.adapter
        assert adapter is not None and adapter.gpu is not None
        if sum(math.prod(shape) for _, shape, _ in columns) > _MAX_VALUES:
            raise MemoryError(_NO_ROOM)
        stream = _nearfield.gpu_stream(adapter.gpu)
        try:
            specs = tuple((tuple(shape), dtype) for _, shape, dtype in columns)
            arrays = adapter.empty(specs) if specs else []
            capsules = adapter.capsules(self._unexported, arrays, stream)
            results = {name: array for (name, _, _), array in zip(columns, arrays, strict=True)}
            addresses = {name: adapter.address(array) for name, array in results.items()}
        except (MemoryError, RuntimeError) as error:
            if adapter.is_out_of_memory(error):
                raise MemoryError(_NO_ROOM) from error
            raise
        self._unexported = []
        return capsules, results, addresses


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


@cache
def _is_real(dtype: object) -> bool:
    return "float" in str(dtype) or "int" in str(dtype)
