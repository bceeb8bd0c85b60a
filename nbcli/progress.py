"""How long work says where it has got to."""

from collections.abc import Callable

# Told what is being done, how many of its steps are, and how many there are.
Progress = Callable[[str, int, int], None]


def silently(work: str, done: int, steps: int) -> None:
    """Progress that no one watches."""
