"""The error that is shown to users as one message, with no traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class PerturblabError(ValueError):
    """Something that the user can put right."""


@contextmanager
def blaming(advice: str) -> Iterator[None]:
    """Any error of the user's code becomes one message, which keeps it as its cause."""
    try:
        yield
    except Exception as error:
        kind = "" if isinstance(error, PerturblabError) else f"{type(error).__name__}: "
        raise PerturblabError(f"{advice} {kind}{error}") from error


def damaged(path: object, cause: object) -> PerturblabError:
    return PerturblabError(
        f"{path} is damaged or unreadable ({cause}). If a run made it, delete it and run again."
    )
