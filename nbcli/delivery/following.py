"""`train --update` on mail folders: the model follows what the user does with the mail."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from nbcli.delivery import rescues
from nbcli.delivery.journal import Journal
from nbcli.delivery.judging import judged, maildir_entries
from nbcli.delivery.mailboxes import maildir_of
from nbcli.documents import Watcher
from nbcli.model import Model
from nbcli.readers import Reader
from nbcli.readers.reader import split_source
from nbcli.updating import Changes
from nbcli.updating.survey import Survey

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
    junk = rescues.junk_folders(labelled)
    missing = rescues.learned_as(list(junk.values()), model.state.counts) if junk else set()
    boxes = {box for _, source in labelled if (box := maildir_of(source))}

    def review(survey: Survey) -> Survey:
        entries = maildir_entries(survey, named={source for _, source in labelled})
        boxes.update(entries)
        if missing:
            missing.difference_update(survey.keys.tolist())
        return judged(survey, entries, model.state.counts) if entries else survey

    changes = model.update(reader, review=review, jobs=jobs, watch=watch)
    if not missing:
        return changes
    since = os.path.getmtime(path) - _LOOK_BACK_SECONDS
    rescued = rescues.find(missing, rescues.refuges(list(junk)) - boxes, since, jobs)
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
