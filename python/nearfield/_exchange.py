"""Takes a query's arrays from their library, and gives its results back to the same one.

Points on a GPU are lent through DLPack. The library also allocates the results, so that it alone
decides when their memory is used again.
"""

import math
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NoReturn, TypeAlias

from . import _nearfield
from ._arrays import check_rows, coordinates
from ._homes import Form, Home, TorchHome, home_of

# For each column of a result, the shape of a row and the type. A lone one has the name "".
Columns: TypeAlias = Mapping[str, Form]

FLOAT: Form = ((), "float64")
VECTOR: Form = ((3,), "float64")
WHOLE: Form = ((), "int64")
FLAG: Form = ((), "bool")

# More than any GPU holds, and few enough that no library's arithmetic overflows.
_MOST_VALUES = 1 << 40
_NO_ROOM = "the call needs more memory than is free on the GPU; ask in parts"


class Exchange:
    """The points of one call, by name. With none, ``home`` says where the results are to go."""

    def __init__(self, given: Mapping[str, Any], home: Home | None = None) -> None:
        homes = {name: home_of(values, name) for name, values in given.items()}
        self.home = next((found for found in homes.values() if found is not None), home)
        self.gpu = None if self.home is None else self.home.gpu
        self.arrays = [self._take(given[name], name, own) for name, own in homes.items()]

    def _take(self, values: Any, name: str, own: Home | None) -> Any:
        home = self.home
        if home is None:
            return coordinates(values, name)
        if own is None:
            values = coordinates(values, name)
            if home.gpu is None:
                return values
            if len(values) == 1:
                return home.from_host(values.astype("float64"))
        if own != home:
            raise ValueError(
                f"the arrays must be of one library and on one device, but `{name}` is of "
                f"{own or 'numpy on cpu'} and another of {home}; move one of them"
            )
        if isinstance(home, TorchHome) and values.requires_grad and home.library.is_grad_enabled():
            raise ValueError(
                f"`{name}` requires a gradient, which an index does not give; pass "
                f"{name}.detach(), or use the functions of nearfield.torch"
            )
        return coordinates(values, name) if home.gpu is None else on_gpu(values, name, home)

    def answer(
        self,
        on_host: Callable[..., Any],
        on_gpu: Callable[[list[Any], list[Any]], object],
        columns: Columns,
        rows: int | None = None,
    ) -> Any:
        """An array, or a dict of them. ``on_gpu`` gets the points and the results' places."""
        if self.gpu is None:
            return self.returned(on_host(*self.arrays))
        count = self.rows if rows is None else rows
        arrays = self.empty(*(((count, *row), kind) for row, kind in columns.values()))
        self.lend(on_gpu, arrays)
        return arrays[0] if "" in columns else dict(zip(columns, arrays, strict=True))

    @property
    def rows(self) -> int:
        """A single point serves all the rows of the other array."""
        return int(next((array.shape[0] for array in self.arrays if array.shape[0] != 1), 1))

    def returned(self, found: Any) -> Any:
        """The host's results in the caller's type."""
        if self.home is None:
            return found
        if isinstance(found, dict):
            return {name: self.home.from_host(array) for name, array in found.items()}
        return self.home.from_host(found)

    def empty(self, *forms: Form) -> list[Any]:
        assert self.home is not None
        if sum(math.prod(shape) for shape, _ in forms) > _MOST_VALUES:
            raise MemoryError(_NO_ROOM)
        try:
            return self.home.empty(forms)
        except (MemoryError, RuntimeError) as error:
            _raise_for_room(error)

    def lend(self, call: Callable[[list[Any], list[Any]], Any], results: list[Any]) -> Any:
        """Has our stream wait for the library's, and runs a call that returns when it is done."""
        home = self.home
        assert home is not None and home.gpu is not None
        try:
            capsules = home.capsules(self.arrays, results, _nearfield.gpu_stream(home.gpu))
            places = [(home.gpu, home.address(array), array.nbytes) for array in results]
        except RuntimeError as error:
            # JAX allocates in the background.
            _raise_for_room(error)
        try:
            return call(capsules, places)
        except RuntimeError as error:
            if "out of memory" not in str(error):
                raise
        home.free_cache()
        try:
            return call(capsules, places)
        except RuntimeError as error:
            _raise_for_room(error)


def _raise_for_room(error: Exception) -> NoReturn:
    if "out of memory" in str(error).lower():
        raise MemoryError(_NO_ROOM) from error
    raise error


def on_gpu(array: Any, name: str, home: Home) -> Any:
    """As :func:`coordinates`, for an array that stays on its GPU."""
    if not _is_real(array.dtype):
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    shape = tuple(array.shape)
    check_rows(shape, name)
    if len(shape) == 1:
        with home.scope():
            array = array.reshape(shape[0] // 3, 3)
    return home.floats(array)


@cache
def _is_real(dtype: object) -> bool:
    return "float" in str(dtype) or "int" in str(dtype)
