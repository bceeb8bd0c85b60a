"""What a reader tells the user about its choices."""

from __future__ import annotations

from collections.abc import Sequence


class LeftOutNote(str):
    """The sentence about a table's unused columns."""

    # Those of them that give the label away.
    leaking_columns: Sequence[str] = ()
