"""`train --update` on mail folders: the model follows what the user does with the mail."""

from __future__ import annotations

import os
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from pathlib import Path

import numpy as np

from nbcli.counts import Counts
from nbcli.delivery import mailboxes
from nbcli.delivery.journal import Journal
from nbcli.delivery.mailboxes import maildir_of, parcels_of
from nbcli.documents import Batch, Watcher
from nbcli.documents.labels import class_numbers
from nbcli.documents.parsed import identities
from nbcli.model import Model
from nbcli.parallel import map_batches
from nbcli.readers import Reader, maildir, split_source
from nbcli.readers.folders import list_folder
from nbcli.training.survey import Survey
from nbcli.training.updating import Changes

# Mail filed this long before the model last changed is not searched, so that a large archive is
# not read on every run. The margin is for changes other than by --update.
_LOOK_BACK_SECONDS = 30 * 24 * 60 * 60


def follow_folders(
    model: Model,
    path: str,
    reader: Reader,
    sources: Sequence[str],
    jobs: int | None,
    watch: Watcher,
) -> Changes:
    """Update the model, loaded from `path`. Sources other than Maildirs count as they are."""
    labelled = list(map(split_source, sources))
    junk = junk_folders(labelled)
    missing = learned_as(list(junk.values()), model.data.counts) if junk else set()
    boxes = {box for _, source in labelled if (box := maildir_of(source))}

    def review(survey: Survey) -> Survey:
        entries = maildir_entries(survey, named={source for _, source in labelled})
        boxes.update(entries)
        if missing:
            missing.difference_update(survey.keys.tolist())
        return judged(survey, entries, model.data.counts) if entries else survey

    changes = model.update(reader, review=review, jobs=jobs, watch=watch)
    if not missing:
        return changes
    since = os.path.getmtime(path) - _LOOK_BACK_SECONDS
    rescued = find_rescued(missing, refuges(list(junk)) - boxes, since, jobs)
    if not rescued:
        return changes
    # The model will no longer know them, and sort must still leave them alone.
    for box in boxes:
        if Journal(box).read().exists:
            with Journal(box).locked() as journal:
                journal.moved.update(rescued)
                journal.save()
    forgotten = model.forget(_contents(rescued.values()), jobs=jobs).forgotten
    return changes._replace(forgotten=changes.forgotten + forgotten)


def _contents(paths: Iterable[str]) -> Iterator[bytes]:
    for path in paths:
        with suppress(FileNotFoundError):  # The next run will find it under its new name.
            yield Path(path).read_bytes()


_WAIT_SECONDS = 3 * 24 * 60 * 60


def maildir_entries(survey: Survey, named: Set[str]) -> dict[str, list[int]]:
    """The positions of each Maildir's messages, less the files that the user has `named`."""
    by_folder = defaultdict(list)
    for position, source in enumerate(survey.sources):
        folder = source.rpartition(os.sep)[0]
        if folder.endswith(("new", "cur")) and source not in named:
            by_folder[folder].append(position)
    boxes: dict[str, list[int]] = defaultdict(list)
    for folder, positions in by_folder.items():
        if box := maildir_of(folder):
            boxes[box] += positions
    return boxes


def judged(survey: Survey, boxes: Mapping[str, list[int]], counts: Counts) -> Survey:
    """The survey less the copies that a later one overrules, and the mail that has to wait."""
    keys = survey.keys.tolist()
    rivals = _under_two_labels(survey, keys, (at for found in boxes.values() for at in found))
    dropped = {at for copies in rivals.values() for at in _overruled(survey, copies)}

    # A known message either changes nothing, or is a correction.
    is_new = (~counts.ledger.knows(survey.keys)).tolist()
    for box, positions in boxes.items():
        journal = Journal(box).read()
        if not journal.exists:
            continue
        in_transit = {move.key for move in journal.pending}
        for at in positions:
            key, path = keys[at], survey.sources[at]
            if key in in_transit:
                waits = True
            elif key in journal.moved or key in rivals:
                # Dragged back, unless a sort has only just taken this file away.
                waits = not os.path.exists(path)
            else:
                waits = is_new[at] and not _has_been_left(path)
            if waits:
                dropped.add(at)
    return survey.take([at for at in range(len(keys)) if at not in dropped]) if dropped else survey


def _under_two_labels(
    survey: Survey, keys: list[int], positions: Iterable[int]
) -> dict[int, list[int]]:
    copies = defaultdict(list)
    for at in positions:
        copies[keys[at]].append(at)
    return {
        key: found
        for key, found in copies.items()
        if len(found) > 1 and len({survey.labels[at] for at in found}) > 1
    }


def _overruled(survey: Survey, copies: list[int]) -> Iterator[int]:
    last = max(copies, key=lambda at: _arrival(survey.sources[at]))
    return (at for at in copies if survey.labels[at] != survey.labels[last])


def _arrival(path: str) -> int:
    """Moving or copying a message keeps its mtime, but sets its ctime."""
    try:
        return os.stat(path).st_ctime_ns
    except FileNotFoundError:
        return 0


def _has_been_left(path: str) -> bool:
    """Whether the user has seen the message, and has had time to throw it out."""
    try:
        is_seen = maildir.SEEN in maildir.flags(os.path.basename(path))
        return is_seen and time.time() - os.path.getmtime(path) >= _WAIT_SECONDS
    except FileNotFoundError:
        return False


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
    learned = counts.ledger.table
    is_wanted = np.isin(learned.cell_classes(), class_numbers(labels, counts.labels))
    return set(learned.cell_keys()[is_wanted].tolist())


def refuges(junk: Sequence[str]) -> set[str]:
    """The folders around these that are neither for spam nor for deleted mail, nor inside one."""
    return {
        box
        for home in junk
        for box in mailboxes.neighbours(home)
        if not _is_named(f"{_JUNK}|{_TRASH}", box, below=os.path.dirname(home))
    }


def find_rescued(keys: Set[int], boxes: Set[str], since: float, jobs: int | None) -> dict[int, str]:
    """The path of each of these messages that has come into one of the Maildirs since then."""

    def look(batch: Batch) -> dict[int, str]:
        held = zip(identities(batch).tolist(), batch.sources, strict=True)
        return {key: path for key, path in held if key in keys}

    parcels = parcels_of(list(_arrivals(boxes, since)), is_maildir=True)
    finds = map_batches(look, parcels, jobs, lambda _: None)
    return {key: path for found in finds for key, path in found.items()}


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
