"""Which of the messages in Maildirs the user has judged, and so `train --update` may learn."""

from __future__ import annotations

import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set

from nbcli.counts import Counts
from nbcli.delivery.journal import Journal
from nbcli.delivery.mailboxes import maildir_of
from nbcli.readers import maildir
from nbcli.updating.survey import Survey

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
    is_new = (counts.ledger.find(survey.keys)[1] == 0).tolist()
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
