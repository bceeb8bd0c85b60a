"""Class names: `Spam`, `spam` and `spam ` are one class."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np

from nbcli.arrays import Indexes
from nbcli.documents import UNSURE
from nbcli.errors import InputError

MAX_CLASSES = 10_000
MAX_LABEL_LENGTH = 200


def label_key(label: str) -> str:
    return unicodedata.normalize("NFC", " ".join(label.split()).casefold())


def class_names(labels: Iterable[str | None], settled: Sequence[str] = ()) -> list[str]:
    """One name for each class, in order. `settled` names stay; otherwise lower case wins."""
    spellings = {_checked(label) for label in set(labels) if label is not None}
    names = {label_key(name): name for name in [*sorted(spellings), *settled]}
    if len(names) > MAX_CLASSES:
        raise InputError(
            f"more than {MAX_CLASSES:,} classes, which is the limit; "
            "check that --label names the right column"
        )
    return [names[key] for key in sorted(names)]


def class_numbers(labels: Sequence[str | None], names: Sequence[str]) -> Indexes:
    """Each label's place among `names`, or -1."""
    places = {label_key(name): place for place, name in enumerate(names)}
    numbers = {
        label: -1 if label is None else places.get(label_key(_printable(label)), -1)
        for label in set(labels)
    }
    return np.fromiter(map(numbers.__getitem__, labels), np.intp, len(labels))


def find_class(label: str, names: Sequence[str], way_out: str = "") -> int:
    """The place of a class that the user named; if there is none, an error with a suggestion."""
    number = int(class_numbers([label], names)[0])
    if number >= 0:
        return number
    from difflib import get_close_matches

    close = get_close_matches(label_key(label), names, 1)
    listed = ", ".join(names[:12]) + (", ..." if len(names) > 12 else "")
    hint = f"did you mean '{close[0]}'?" if close else f"its classes are {listed}."
    raise InputError(f"the model has no class '{label}'; {hint} {way_out}".strip())


def _printable(label: str) -> str:
    """A folder's name may not be UTF-8, and JSON must be."""
    return label.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _checked(label: str) -> str:
    name = unicodedata.normalize("NFC", " ".join(_printable(label).split()))
    if label_key(name) == UNSURE:
        raise InputError(f"'{name}' cannot be a class, because it is a verdict; rename the class")
    if not 0 < len(name) <= MAX_LABEL_LENGTH:
        raise InputError(
            f"'{name[:40]}' cannot be a class: a label has 1 to {MAX_LABEL_LENGTH} characters"
        )
    return name
