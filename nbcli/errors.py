"""The errors that nb raises on purpose."""

from collections.abc import Iterator
from contextlib import contextmanager


class NbError(Exception):
    """A fault in what nb was given. The message names the file, the cause and the way out."""


class InputError(NbError, ValueError):
    """A source that cannot be read, or that is past a limit."""


class ModelError(NbError):
    """A model that is missing, damaged, or unfit for what was asked of it."""


class SettingWarning(UserWarning):
    """A setting that does nothing for the model."""


class MinorProblem(str):
    """The message about a file that even training goes on without, such as an encrypted PDF."""


@contextmanager
def naming(path: str) -> Iterator[None]:
    """Give `path` to an OSError that names no file, as that of a write to a full disk does not."""
    try:
        yield
    except OSError as error:
        error.filename = error.filename or path
        raise


def require_extra(extra: str, module: str, purpose: str) -> None:
    """Raise an error that gives the install command, if the extra's module is missing."""
    from importlib.util import find_spec

    if find_spec(module) is None:
        raise NbError(f"{purpose} needs the {extra} extra; run pip install 'nb-bayes[{extra}]'")
