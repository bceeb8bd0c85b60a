"""Finding mail that was learned as spam, and has since been filed in some other folder."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence, Set

from nbcli.corpus import identities
from nbcli.counts import Counts
from nbcli.delivery import mailboxes
from nbcli.delivery.candidates import parcels_of
from nbcli.keys import KEY, slots_of
from nbcli.labels import class_numbers
from nbcli.parallel import in_order
from nbcli.readers import maildir
from nbcli.readers.batches import FilesParcel
from nbcli.readers.folders import list_folder

_JUNK = r"(?:junk|spam|bulk)(?:[ _-]?(?:e-?)?mail)?"
_TRASH = (
    r"trash|bin|deleted(?:[ _-]?(?:items|messages))?"
    r"|papierkorb|corbeille|papelera|cestino|lixeira|prullenbak|kosz"
)


def junk_folders(sources: Sequence[tuple[str | None, str]]) -> dict[str, str]:
    """The label of each Maildir among the sources that is for spam, by its name or its label."""
    found = {}
    for given, path in sources:
        for folder in [path] if given else mailboxes.maildirs_below(path):
            label, box = given or os.path.basename(folder), mailboxes.maildir_of(folder)
            if box and (re.fullmatch(_JUNK, label, re.I) or _is_named(_JUNK, box)):
                found[box] = label
    return found


def learned_as(labels: Sequence[str], counts: Counts) -> set[int]:
    cells = counts.ledger.cells
    return {
        key
        for number in set(class_numbers(labels, counts.labels).tolist())
        for key in (cells[slots_of(cells) == number] & KEY).tolist()
    }


def refuges(junk: Sequence[str]) -> set[str]:
    """The folders around these that are neither for spam nor for deleted mail, nor inside one."""
    return {
        box
        for home in junk
        for box in mailboxes.neighbours(home)
        if not _is_named(f"{_JUNK}|{_TRASH}", box, below=os.path.dirname(home))
    }


def find(keys: Set[int], boxes: Set[str], since: float, jobs: int | None) -> dict[int, str]:
    """The path of each of these messages that has come into one of the Maildirs since then."""

    def look(parcel: FilesParcel) -> dict[int, str]:
        batch = parcel.open()
        held = zip(identities(batch).tolist(), batch.sources, strict=True)
        return {key: path for key, path in held if key in keys}

    parcels = parcels_of(list(_arrivals(boxes, since)), is_maildir=True)
    return {key: path for found in in_order(look, parcels, jobs) for key, path in found.items()}


def _arrivals(boxes: Set[str], since: float) -> Iterator[os.DirEntry[str]]:
    for box in sorted(boxes):
        for folder in maildir.message_folders(box):
            if _has_changed(folder, since):
                yield from (e for e in list_folder(folder).files if _has_changed(e.path, since))


def _has_changed(path: str, since: float) -> bool:
    try:
        return os.path.getctime(path) >= since
    except OSError:
        return False


def _is_named(pattern: str, box: str, below: str | None = None) -> bool:
    """Maildir++ spells a folder within another as `.Trash.Old`."""
    name = os.path.relpath(box, below or os.path.dirname(box))
    return any(re.fullmatch(pattern, part, re.I) for part in re.split(r"[./]", name))
