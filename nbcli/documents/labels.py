"""Class names: `Spam`, `spam` and `spam ` are one class.

Where a document has several labels, its class is the set of them. So it is counted once, and
everything that adds and subtracts counts treats it as any other document.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Collection, Iterable, Sequence, Set
from functools import lru_cache, partial
from itertools import chain
from typing import TypeAlias

import numpy as np

from nbcli.arrays import Indexes, Mask
from nbcli.documents import UNSURE
from nbcli.errors import InputError

MAX_CLASSES = 10_000
MAX_LABEL_LENGTH = 200
NO_LABEL = "none"  # the verdict on a document that has none of the labels

Label: TypeAlias = str | Collection[str]

_JOINER = "\x1f"  # between the labels of a set, and by itself the empty set
_SEPARATORS = str.maketrans(",;|", _JOINER * 3)  # as people write sets


def set_of(labels: Iterable[str]) -> str:
    """The class of a document that has all these labels."""
    name = _JOINER.join(filter(str.strip, labels))
    # A joiner at the end keeps one label such as `food, drink` from being split later.
    is_ambiguous = not name or (not is_set(name) and is_set(name.translate(_SEPARATORS)))
    return name + _JOINER if is_ambiguous else name


def class_of(label: Label) -> str:
    """The class of a label, or of several, as a program gives them."""
    if isinstance(label, list | tuple | Set):
        return set_of(map(class_of, label))
    # In pandas, one missing value turns a column of integers into floats.
    return str(label).removesuffix(".0" if isinstance(label, float | np.floating) else "")


def members_of(name: str) -> list[str]:
    """The labels of a set."""
    return list(filter(str.strip, name.split(_JOINER)))


def is_set(name: str) -> bool:
    """Whether a class stands for a set of labels."""
    return _JOINER in name


def shown_class(name: str) -> str:
    """As people see it: `bug,ui`, or `none` for the empty set."""
    return ",".join(members_of(name)) or NO_LABEL


def as_set(label: str, known: Sequence[str] = ()) -> str:
    """The class of `bug, ui` where documents have several labels, unless it is a `known` one."""
    if label_key(label) in map(label_key, known):
        return set_of([label])
    parts = members_of(label if is_set(label) else label.translate(_SEPARATORS))
    return set_of(part.strip() for part in parts if label_key(part) != NO_LABEL)


def as_single(label: str) -> str:
    """The class of a set where documents have one label each."""
    return ", ".join(members_of(label)) or NO_LABEL if is_set(label) else label


def are_sets(labels: Collection[str]) -> bool:
    """Whether some are sets, or read like `bug, ui` where `bug` and `ui` also come alone."""
    alone = set(map(label_key, labels))
    lists = (members_of(label.translate(_SEPARATORS)) for label in labels)
    return any(map(is_set, labels)) or any(
        len(parts) > 1 and alone.issuperset(map(label_key, parts)) for parts in lists
    )


def labels_in(classes: Iterable[str]) -> list[str]:
    """Those of all these sets."""
    return class_names(_all_members(classes))


def membership(classes: Sequence[str], labels: Sequence[str]) -> Mask:
    """Which of the sets has which of the labels."""
    owners = np.arange(len(classes)).repeat([len(members_of(name)) for name in classes])
    places = class_numbers(_all_members(classes), labels)
    has = np.zeros((len(classes), len(labels)), bool)
    has[owners[places >= 0], places[places >= 0]] = True
    return has


def sides_of(label: str) -> list[str]:
    """The two classes that one of several labels is scored as."""
    return [label, f"not {label}"]


def scores_for(classes: Collection[str]) -> int:
    """How many scores a document gets from a model of these classes."""
    return 2 * len(labels_in(classes)) if any(map(is_set, classes)) else len(classes)


def as_classes(
    labels: Sequence[str | None], multi_label: bool | None, known: Sequence[str] = ()
) -> list[str | None]:
    """The labels as a model of that kind reads them, which has the `known` ones."""
    read = partial(as_set, known=known) if multi_label else as_single
    names = {label: label and read(label) for label in set(labels)}
    return list(map(names.__getitem__, labels))


@lru_cache(maxsize=4 * MAX_CLASSES)
def label_key(label: str) -> str:
    """What all the spellings of one class have in common."""
    if is_set(label):
        return set_of(sorted(set(map(label_key, members_of(label)))))
    return unicodedata.normalize("NFC", " ".join(label.split()).casefold())


def class_names(labels: Iterable[str | None], settled: Sequence[str] = ()) -> list[str]:
    """One name for each class, in order. `settled` names stay; otherwise lower case wins."""
    spellings = {_checked(label) for label in set(labels) if label is not None}
    names = {label_key(name): name for name in [*sorted(spellings), *settled]}
    if any(map(is_set, names)):  # A label has one spelling in all the sets.
        every = chain(sorted(_all_members(spellings)), _all_members(settled))
        spelled = {label_key(label): label for label in every}
        names = {key: set_of(map(spelled.__getitem__, members_of(key))) for key in names}
    if len(names) > MAX_CLASSES:
        raise InputError(
            f"more than {MAX_CLASSES:,} classes or sets of labels, which is the limit; "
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
    number = int(class_numbers([label := class_of(label)], names)[0])
    if number >= 0:
        return number
    from difflib import get_close_matches

    close = get_close_matches(label_key(label), names, 1)
    listed = ", ".join(names[:12]) + (", ..." if len(names) > 12 else "")
    hint = f"did you mean '{close[0]}'?" if close else f"its classes are {listed}."
    raise InputError(f"the model has no class '{label}'; {hint} {way_out}".strip())


def _all_members(classes: Iterable[str]) -> list[str]:
    return [label for name in classes for label in members_of(name)]


def _printable(label: str) -> str:
    """A folder's name may not be UTF-8, and JSON must be."""
    return label.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _checked(label: str) -> str:
    if is_set(label):
        return set_of(class_names(members_of(label)))
    name = unicodedata.normalize("NFC", " ".join(_printable(label).split()))
    if label_key(name) == UNSURE:
        raise InputError(f"'{name}' cannot be a class, because it is a verdict; rename the class")
    if not 0 < len(name) <= MAX_LABEL_LENGTH:
        raise InputError(
            f"'{name[:40]}' cannot be a class: a label has 1 to {MAX_LABEL_LENGTH} characters"
        )
    return name
