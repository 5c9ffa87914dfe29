"""Remembers what was built for the latest few tensors of faces, so that their next call is a refit.

A state bears on no answer: it is checked against the arrays that come. So the faces are known only
by where they are, and a state goes when their memory does.
"""

import threading
import weakref
from collections import OrderedDict
from typing import Any

from torch import Tensor

from .. import _nearfield

_MAX_KEPT = 8

_kept: OrderedDict[Any, tuple[Any, _nearfield.RefitState]] = OrderedDict()
# A collection may free some faces while this thread holds the lock.
_lock = threading.RLock()


def _key(faces: Tensor, first_item: int, vertex_count: int) -> Any:
    version = None if faces.is_inference() else faces._version
    return faces.device, faces.data_ptr(), faces.shape, version, first_item, vertex_count


def recall(faces: Tensor, first_item: int, vertex_count: int) -> _nearfield.RefitState | None:
    entry = _kept.get(_key(faces, first_item, vertex_count))
    return None if entry is None else entry[1]


def keep(faces: Tensor, first_item: int, vertex_count: int, state: _nearfield.RefitState) -> None:
    key = _key(faces, first_item, vertex_count)

    def forget(_: object) -> None:
        with _lock:
            _kept.pop(key, None)

    with _lock:
        _kept[key] = weakref.ref(faces.untyped_storage(), forget), state
        _kept.move_to_end(key)
        if len(_kept) > _MAX_KEPT:
            _kept.popitem(last=False)
