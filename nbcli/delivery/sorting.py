"""`nb sort`: decide what leaves a folder, write that down, then move it."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from typing import NamedTuple

from nbcli.decision import Threshold, thresholds
from nbcli.delivery import mailboxes, moving
from nbcli.delivery.journal import Journal
from nbcli.delivery.mailboxes import SEVERAL, parcels_of
from nbcli.delivery.moving import Move
from nbcli.documents import Batch, Receipt, Watcher
from nbcli.documents.labels import find_class
from nbcli.documents.parsed import identities
from nbcli.errors import InputError
from nbcli.model import Model
from nbcli.parallel import map_batches
from nbcli.readers.batches import FilesParcel
from nbcli.readers.folders import list_folder
from nbcli.readers.streams import table_suffix
from nbcli.store.files import sync_folder


class Decision(NamedTuple):
    """A file that is to be moved."""

    source: str
    key: int
    label: str
    probability: float
    folder: str


class Sorter:
    def __init__(
        self,
        model: Model,
        folder: str,
        destinations: Sequence[tuple[str, str]],
        threshold: Threshold,
        jobs: int | None,
    ) -> None:
        if not os.path.isdir(folder):
            raise InputError(f"{folder}: not a folder; name a Maildir or a folder of files")
        thresholds(threshold, model.scorer.data.counts.labels)  # refused before anything changes
        self._model, self._folder, self._threshold, self._jobs = model, folder, threshold, jobs
        self._destinations = _by_class(destinations, model.labels, folder)
        self._is_maildir = mailboxes.maildir_of(folder) is not None

    def preview(self, watch: Watcher) -> list[Decision]:
        """What `sort` would move. Nothing is written."""
        return self._choose(Journal(self._folder).read(), watch)

    def sort(self, watch: Watcher) -> list[Decision]:
        """Returns what was moved."""
        with Journal(self._folder).locked() as journal:
            if journal.pending or not journal.exists:
                find = moving.Finder()
                _conclude(journal, [move for move in journal.pending if move.settle(find)])
            planned = self._plan(self._choose(journal, watch), watch)
            if not planned:
                return []
            journal.pending = list(planned)
            journal.save()
            made = []
            for move, choice in planned.items():
                with _going_on(choice, watch):
                    move.make()
                    made.append(move)
            _conclude(journal, made)
        return [planned[move] for move in made]

    def _choose(self, journal: Journal, watch: Watcher) -> list[Decision]:
        # A destination that is sorted too must not get back what it sent here.
        others = [Journal(folder).read().moved for folder in self._destinations.values()]
        moved = journal.moved.union(*others)
        parcels = self._parcels(watch)
        judged = map_batches(lambda files: self._judge(files, moved), parcels, self._jobs, watch)
        return [choice for choices in judged for choice in choices]

    def _parcels(self, watch: Watcher) -> Iterator[FilesParcel]:
        listing = list_folder(self._folder)
        skipped = Counter([*listing.skipped, *["subfolders"] * len(listing.folders)])
        files = []
        for entry in listing.files:
            if entry.is_symlink():
                skipped["symbolic links"] += 1  # One that is relative would break.
            elif not listing.is_maildir and table_suffix(entry.name):
                skipped[SEVERAL] += 1
            else:
                files.append(entry)
        watch(Receipt(0, 0, list(listing.problems), skipped))
        return parcels_of(files, listing.is_maildir)

    def _judge(self, files: Batch, moved: Set[int]) -> list[Decision]:
        found, ledger = identities(files), self._model.data.counts.ledger
        keys, is_learned = found.tolist(), ledger.knows(found).tolist()
        new = [at for at, key in enumerate(keys) if not is_learned[at] and key not in moved]
        results = self._model.classify_batch(files.take(new), self._threshold) if new else ()
        return [
            Decision(result.source, keys[at], result.label, result.probability, folder)
            for at, result in zip(new, results, strict=True)
            if (folder := self._destinations.get(result.verdict))
        ]

    def _plan(self, choices: Sequence[Decision], watch: Watcher) -> dict[Move, Decision]:
        wanted = {choice.folder for choice in choices}
        places = {folder: self._prepare(folder) for folder in wanted}
        planned: dict[Move, Decision] = {}
        promised: set[str] = set()
        for choice in choices:
            source, (place, is_maildir) = os.path.abspath(choice.source), places[choice.folder]
            with _going_on(choice, watch):
                if is_maildir:
                    target = moving.in_maildir(source, place)
                else:
                    target = moving.in_plain_folder(source, place, promised)
                promised.add(target)
                planned[Move.of(choice.key, source, target, is_maildir)] = choice
        return planned

    def _prepare(self, folder: str) -> tuple[str, bool]:
        """A destination's real path, and whether it is a Maildir. A new one is like the source."""
        place = _real_folder(folder)
        is_maildir = mailboxes.maildir_of(place) is not None or (
            self._is_maildir and mailboxes.can_become_maildir(place)
        )
        mailboxes.make_folder(place, is_maildir)
        return place, is_maildir


def _by_class(
    destinations: Sequence[tuple[str, str]], labels: Sequence[str], source: str
) -> Mapping[str, str]:
    """A class that is sent to the folder being sorted stays there."""
    folders: dict[str, str] = {}
    for given, folder in destinations:
        label = labels[find_class(given, labels)]
        if label in folders:
            raise InputError(f"--to names '{label}' twice; give each class one folder")
        if os.path.lexists(folder) and not os.path.isdir(folder):
            raise InputError(f"{folder}: not a folder; give --to a Maildir or a folder")
        folders[label] = folder
    return {c: path for c, path in folders.items() if _real_folder(path) != _real_folder(source)}


def _real_folder(path: str) -> str:
    return mailboxes.maildir_of(path) or os.path.realpath(path)


def _conclude(journal: Journal, made: Sequence[Move]) -> None:
    folders = {os.path.dirname(path) for move in made for path in (move.target, move.source)}
    for folder in filter(os.path.isdir, folders):
        sync_folder(folder)
    journal.moved.update(move.key for move in made)
    journal.pending = ()
    journal.save()


@contextmanager
def _going_on(choice: Decision, watch: Watcher) -> Iterator[None]:
    """One file that cannot be moved does not stop the others."""
    try:
        yield
    except InputError as error:
        watch(Receipt(0, 0, [f"{choice.source} stays: {error}"], Counter()))
    except OSError as error:
        if os.path.lexists(choice.source):
            cause = f"cannot move it to {choice.folder}: {error.strerror}"
            watch(Receipt(0, 0, [f"{choice.source}: {cause}; mend that and sort again"], Counter()))
        else:
            watch(Receipt(0, 0, [], Counter(["messages that moved away"])))
