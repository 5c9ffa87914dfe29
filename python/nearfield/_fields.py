"""Lists the fields of result classes in their docstrings, so that ``help`` shows their meaning.

A field is described by the string that follows it in its class, where editors find it too. Python
drops those strings, so they are read from the source, when a docstring is first asked for.
"""

import ast
import dataclasses
import inspect
import sys
import textwrap
from collections.abc import Mapping
from functools import cached_property
from itertools import pairwise
from types import ModuleType
from typing import Any


def _field_names(kind: type) -> list[str]:
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind)]
    # Those of a named tuple, or of any other class that declares its attributes.
    return list(inspect.get_annotations(kind))


def _meanings(kind: type) -> dict[str, str]:
    """The strings that follow the fields of a class; none if its source is not installed."""
    for module in list(sys.modules.values()):
        # A class that pickles under the package's name does not say which module it is from.
        is_ours = isinstance(module, ModuleType) and module.__name__.startswith("nearfield.")
        if not is_ours or vars(module).get(kind.__name__) is not kind:
            continue
        try:
            statements = ast.parse(inspect.getsource(module)).body
        except OSError:
            continue
        for node in statements:
            if isinstance(node, ast.ClassDef) and node.name == kind.__name__:
                return {
                    ast.unparse(field.target): " ".join(str(text.value.value).split())
                    for field, text in pairwise(node.body)
                    if isinstance(field, ast.AnnAssign)
                    and isinstance(text, ast.Expr)
                    and isinstance(text.value, ast.Constant)
                }
    return {}


class _Docstring:
    """Stands for the ``__doc__`` of a class."""

    def __init__(self, kind: type) -> None:
        self._kind, self._summary = kind, kind.__doc__ or ""

    @cached_property
    def _text(self) -> str:
        meanings: dict[str, str] = {}
        for base in reversed(self._kind.__mro__):
            meanings |= _meanings(base)
        lines = [inspect.cleandoc(self._summary), "", "Attributes", "----------"]
        for name in _field_names(self._kind):
            if not name.startswith("_"):
                meaning = textwrap.wrap(meanings.get(name, ""), 72)
                lines += [name, *(f"    {line}" for line in meaning)]
        return "\n".join(lines)

    def __get__(self, instance: object, owner: type | None = None) -> str:
        return self._text


def document_fields(namespace: Mapping[str, Any]) -> None:
    """For each class with public fields that a package's ``__all__`` names."""
    for kind in (namespace[name] for name in namespace["__all__"]):
        is_new = isinstance(kind, type) and not isinstance(vars(kind).get("__doc__"), _Docstring)
        if is_new and any(not name.startswith("_") for name in _field_names(kind)):
            kind.__doc__ = _Docstring(kind)
