"""The errors that nb raises on purpose."""


class NbError(Exception):
    """A fault in what nb was given. The message names the file, the cause and the way out."""


class InputError(NbError):
    """A source that cannot be read, or that is past a limit."""


class ModelError(NbError):
    """A model that is missing, damaged, or unfit for what was asked of it."""
