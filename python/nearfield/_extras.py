"""The libraries that only some modules need."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Says which extra to install, if an import within fails for a missing library."""
    try:
        yield
    except ImportError as error:
        if (error.name or "").startswith("nearfield"):
            raise
        raise ImportError(
            f"nearfield.{name} needs a library that cannot be imported ({error}); "
            f'install it with `pip install "nearfield[{name}]"`',
            name=error.name,
        ) from error
