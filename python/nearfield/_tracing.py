"""Keeps PyTorch's compiler out of calls that it cannot follow, or gives it an operator for them."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

_Method = TypeVar("_Method", bound=Callable[..., Any])


def _is_tracing(torch: Any) -> bool:
    """PyTorch cannot tell before 2.3, and an index takes older tensors too."""
    is_tracing = getattr(getattr(torch, "compiler", None), "is_compiling", None)
    return is_tracing is not None and bool(is_tracing())


def _is_compiling() -> bool:
    """Also in a frame that the compiler has skipped: it still takes up the frames within."""
    torch = sys.modules.get("torch")
    if torch is None or "torch._dynamo" not in sys.modules:
        return False
    if _is_tracing(torch):
        return True
    hook = getattr(torch._C._dynamo.eval_frame, "get_eval_frame_callback", None)
    return hook is not None and bool(hook())


def is_recorded() -> bool:
    """Whether PyTorch's operators are being compiled or traced, so that a call must be one."""
    torch = sys.modules["torch"]
    return _is_tracing(torch) or bool(torch._C._len_torch_dispatch_stack())


def is_in_memory(tensor: Any) -> bool:
    """Whether a tensor's values are at its address. Autograd and subclasses have other kinds."""
    torch = sys.modules["torch"]
    return (
        type(tensor).__torch_dispatch__ is torch.Tensor.__torch_dispatch__
        and torch._C._has_storage(tensor)
        and not (tensor.is_neg() or tensor._is_zerotensor())
    )


def uncompiled(method: _Method) -> _Method:
    """For a method that must run between two compiled graphs."""

    @wraps(method)
    def call(*args: Any, **keywords: Any) -> Any:
        if not _is_compiling():
            return method(*args, **keywords)
        from .torch._queries import between_graphs

        return between_graphs(method, args, keywords)

    return cast("_Method", call)


def compiles(method: _Method) -> _Method:
    """For a query of an index whose results have a row for each of its points or rays."""
    name, on_host = method.__name__, uncompiled(method)
    array_names = method.__code__.co_varnames[1 : 3 if name == "raycast" else 2]

    @wraps(method)
    def query(index: Any, *args: Any, **keywords: Any) -> Any:
        tensor, is_tensor = getattr(sys.modules.get("torch"), "Tensor", ()), False
        for place, array_name in enumerate(array_names):
            if len(args) == place and array_name in keywords:
                args = (*args, keywords.pop(array_name))
            is_tensor = is_tensor or (len(args) > place and isinstance(args[place], tensor))
        if not (is_tensor and is_recorded()):
            return (on_host if _is_compiling() else method)(index, *args, **keywords)
        from .torch._queries import query_in_graph

        return query_in_graph(index, name, args, keywords)

    return cast("_Method", query)
