"""Checks tensors, and gives them the form of a padded batch."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from .._cloud import CloudIndex
from .._frameworks import check_tensor, is_ready
from ._operators import value_check

Lengths: TypeAlias = Tensor | Sequence[int] | None


def check_tensors(**tensors: Any) -> None:
    """They must all be tensors, on one device."""
    for name, tensor in tensors.items():
        if not isinstance(tensor, Tensor):
            advice = "pass its points" if isinstance(tensor, CloudIndex) else "use torch.as_tensor"
            raise TypeError(f"{name} must be a tensor, not {type(tensor).__name__}; {advice}")
    (first, own), *others = tensors.items()
    for name, tensor in others:
        if tensor.device != own.device:
            raise ValueError(
                f"`{first}` is on {own.device}, but `{name}` is on {tensor.device}; "
                f"move one of them, as in {name}.to({first}.device)"
            )
    for name, tensor in tensors.items():
        check_tensor(tensor, name)


def check_points(tensor: Tensor, name: str) -> None:
    if not tensor.is_floating_point():
        raise TypeError(f"{name} must hold floats, not {tensor.dtype}; use .float() or .double()")
    check_shape(tensor, name)


def check_shape(tensor: Tensor, name: str) -> None:
    if tensor.ndim not in (2, 3) or tensor.shape[-1] != 3:
        shape = tuple(tensor.shape)
        raise ValueError(f"{name} must have the shape (n, 3) or (batch, n, 3), not {shape}")


def check_integers(tensor: Tensor, name: str) -> None:
    if tensor.is_floating_point() or tensor.is_complex() or tensor.dtype == torch.bool:
        raise TypeError(f"{name} must hold integers, not {tensor.dtype}; use .long()")


def check_items(**tensors: Tensor) -> None:
    sizes = [(name, tensor.shape[0]) for name, tensor in tensors.items() if tensor.ndim == 3]
    if any(size != sizes[0][1] for _, size in sizes):
        found = " and ".join(f"`{name}` has {size}" for name, size in sizes)
        raise ValueError(f"batches must have the same number of items, but {found}")


def as_batches(**tensors: Tensor) -> list[Tensor]:
    """Each with a batch axis, which is 1 long for a tensor that serves all the items."""
    check_items(**tensors)
    return [tensor if tensor.ndim == 3 else tensor[None] for tensor in tensors.values()]


def clouds_of(**clouds: Any) -> list[Tensor]:
    """Checked tensors of points, as batches."""
    batches = list(clouds.values())
    is_usual = not torch.compiler.is_compiling()
    for cloud in batches:
        is_usual = (
            is_usual
            and is_ready(cloud, torch)
            and cloud.ndim == batches[0].ndim <= 3
            and cloud.get_device() == batches[0].get_device()
            and (cloud.ndim == 2 or cloud.shape[0] == batches[0].shape[0])
        )
    if is_usual:
        return batches if batches[0].ndim == 3 else [cloud[None] for cloud in batches]
    check_tensors(**clouds)
    for name, tensor in clouds.items():
        check_points(tensor, name)
    return as_batches(**clouds)


def batch_size(*batches: Tensor | None) -> int:
    for batch in batches:
        if batch is not None and batch.ndim == 3 and batch.shape[0] != 1:
            return batch.shape[0]
    return 1


def widened(points: Tensor) -> Tensor:
    """The same values in a type that the kernels read."""
    return (
        points.resolve_neg() if points.dtype in (torch.float32, torch.float64) else points.float()
    )


def result_type(first: Tensor, *others: Tensor) -> torch.dtype:
    """That of the inputs, and under autocast at least float32, as for ``torch.cdist``."""
    kind = first.dtype
    for other in others:
        kind = kind if other.dtype == kind else torch.promote_types(kind, other.dtype)
    is_narrow = kind not in (torch.float32, torch.float64)
    return torch.float32 if is_narrow and torch.is_autocast_enabled(first.device.type) else kind


def to_device_of(values: Tensor, batch: Tensor, name: str) -> Tensor:
    """A small tensor beside a batch, with no wait for the GPU."""
    if values.device == batch.device:
        return values.contiguous()
    if (
        batch.is_cuda
        and not torch.compiler.is_compiling()
        and torch.cuda.is_current_stream_capturing()
    ):
        raise ValueError(
            f"{name} must be a tensor on {batch.device} to be captured in a CUDA graph"
        )
    # Memory that is not pinned has been read when the copy returns.
    is_queued = batch.is_cuda and values.is_cpu
    return (
        (values.clone() if is_queued else values)
        .to(batch.device, non_blocking=is_queued)
        .contiguous()
    )


@value_check
def checked_lengths(lengths: Tensor, name: str, rows: int, may_be_empty: bool) -> Tensor:
    for item, length in enumerate(lengths.tolist()):
        if not 0 <= length <= rows:
            limits = f"{name} must be from 0 to the {rows} rows of an item"
            raise ValueError(f"{limits}, but item {item} has {length}")
        if length == 0 and not may_be_empty:
            raise ValueError(f"each item must have at least one point, but {name}[{item}] is 0")
    return lengths


def lengths_of(
    batch: Tensor, lengths: Lengths, name: str, may_be_empty: bool = True
) -> Tensor | None:
    """The rows of each item that are not padding, on the batch's device.

    Their values are checked unless that takes a wait for the GPU.
    """
    if lengths is None:
        return None
    items, rows = batch_size(batch), batch.shape[-2]
    given = lengths if isinstance(lengths, Tensor) else torch.tensor(lengths, device="cpu")
    if given.numel() > 0:
        check_integers(given, name)
    if given.ndim > 1 or given.numel() != items:
        raise ValueError(f"{name} must have the shape ({items},), not {tuple(given.shape)}")
    given = given.reshape(-1).long()
    if not (given.is_cuda and batch.is_cuda):
        given = checked_lengths(given, name, rows, may_be_empty)
    return to_device_of(given, batch, name)


def flat_rows(index: Tensor, batch: Tensor) -> Tensor:
    """The rows of a flattened batch that ``index`` names for each item; an item's first for -1."""
    starts = torch.arange(batch.shape[0], device=index.device) * batch.shape[1]
    return index.clamp(min=0) + starts.reshape(-1, *[1] * (index.ndim - 1))


def summed_into(batch: Tensor, rows: Tensor, terms: Tensor) -> Tensor:
    """A tensor like ``batch``, whose flattened ``rows`` hold the sums of the ``terms``."""
    sums = terms.new_zeros(batch.shape[0] * batch.shape[1], 3, dtype=torch.float64)
    if sums.shape[0] > 0:
        sums.index_add_(0, rows.reshape(-1), terms.reshape(-1, 3).double())
    return sums.reshape(batch.shape).to(batch.dtype)
