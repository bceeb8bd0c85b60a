"""`nb sort`: decide what leaves a folder, write that down, then move it."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from contextlib import contextmanager
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from nbcli import store
from nbcli.decision import thresholds
from nbcli.delivery import moving
from nbcli.delivery.account import (
    ANSWERED,
    FLAGGED,
    NOT_JUNK,
    SEEN,
    SEVERAL,
    Account,
    is_junk_name,
    parcels_of,
)
from nbcli.delivery.following import Memory, anticipate, class_size
from nbcli.delivery.journal import Journal, log, log_line
from nbcli.delivery.moving import Move
from nbcli.delivery.rules import SETTLED
from nbcli.documents import Batch, Receipt, Watcher
from nbcli.documents.labels import class_numbers, find_class
from nbcli.documents.parsed import identities
from nbcli.errors import InputError
from nbcli.model import Model
from nbcli.parallel import map_batches
from nbcli.readers.batches import MOVED_AWAY
from nbcli.readers.folders import list_folder
from nbcli.readers.maildir import Role, inbox_in, inbox_of, maildir_of, message_folders, shown_name
from nbcli.readers.streams import table_suffix
from nbcli.store.files import sync_folder

_JUNK_THRESHOLD = "95%"
# A model is trusted with this much good mail. With less, it needs as much as it has spam and as it
# has moved, which bounds the harm that it can do while no one is looking.
_ENOUGH_GOOD, _LEAST_GOOD = 50, 10
_JUDGED_AGAIN = 200  # unread messages, the newest, when the model has changed


class Decision(NamedTuple):
    """A file that is to be moved."""

    source: str
    key: int
    label: str
    probability: float
    folder: str
    logged: str


class Sorter:
    def __init__(
        self,
        model: Model,
        model_path: str,
        folder: str,
        destinations: Sequence[tuple[str, str]],
        threshold: Sequence[str],
        jobs: int | None,
    ) -> None:
        """Without destinations, a Maildir's spam goes to its Junk."""
        if not os.path.isdir(folder):
            raise InputError(f"{folder}: not a folder; name a Maildir or a folder of files")
        if not destinations and not maildir_of(folder):
            folder = inbox_in(folder) or folder
        self._model, self._folder, self._threshold, self._jobs = model, folder, threshold, jobs
        self._stamp, self._box = str(store.stamp(model_path)), maildir_of(folder)
        self.documents = 0
        self.warning: str | None = None
        if self._box:
            self._memory = Memory(model_path, inbox_of(self._box))
            anticipate(model, self._memory, jobs)
            labels = model.data.counts.labels
            self._account = account = Account(self._memory.inbox, self._memory.labels, labels)
            if not destinations:
                destinations = [(account.spam, account.junk())]
                self._threshold = [_JUNK_THRESHOLD, *threshold]
            if len(labels) < 2 and class_numbers([account.spam], labels)[0] < 0:
                labels = [*labels, account.spam]  # Junk has been empty so far.
        elif not destinations:
            raise InputError(f"{folder}: not a Maildir, so say with --to where its files go")
        else:
            labels = model.scorer.data.counts.labels
        thresholds(self._threshold, labels)  # refused before anything changes
        self._destinations = _by_class(destinations, labels, folder)

    def preview(self, watch: Watcher) -> list[Decision]:
        """What `sort` would move. Nothing is written."""
        return self._choose(Journal(self._folder).read(), watch, is_dry=True)

    def sort(self, watch: Watcher) -> list[Decision]:
        """Returns what was moved."""
        with Journal(self._folder).locked() as journal:
            if journal.pending or not journal.exists:
                find = moving.Finder()
                self._conclude(journal, [move for move in journal.pending if move.settle(find)])
            before = journal.left, journal.left_by, journal.has_warned
            planned = self._plan(self._choose(journal, watch, is_dry=False), watch)
            journal.pending = list(planned)
            if planned or before != (journal.left, journal.left_by, journal.has_warned):
                journal.save()
            made = []
            for move, choice in planned.items():
                with _going_on(choice, watch):
                    move.make()
                    made.append(move)
            if planned:
                self._conclude(journal, made)
        return [planned[move] for move in made]

    def _choose(self, journal: Journal, watch: Watcher, is_dry: bool) -> list[Decision]:
        # A destination that is sorted too must not get back what it sent here.
        others = [Journal(folder).read().moved for folder in self._destinations.values()]
        moved = set(journal.moved).union(*others)
        if self._box:
            self._withhold_junking(journal)
            paths = self._messages(journal, moved, watch, is_dry)
        else:
            paths = self._files(watch)

        def count(receipt: Receipt) -> None:
            self.documents += 0 if self._box else receipt.documents
            watch(receipt)

        if self._box and not self._destinations:
            return []
        parcels = parcels_of(((path, None) for path in paths), bool(self._box))
        judged = map_batches(lambda files: self._judge(files, moved), parcels, self._jobs, count)
        chosen = [choice for choices in judged for choice in choices]
        journal.left -= {choice.key for choice in chosen}  # A move that fails is tried again.
        return chosen

    def _withhold_junking(self, journal: Journal) -> None:
        for label, folder in list(self._destinations.items()):
            spam = class_size(self._model, label)
            good, name = self._model.data.counts.size - spam, _real_folder(folder)
            needed = min(max(spam, len(journal.moved), _LEAST_GOOD), _ENOUGH_GOOD)
            if not spam or (good < needed and (is_junk_name(label) or is_junk_name(name))):
                del self._destinations[label]
                if (spam or not good) and not journal.has_warned:
                    journal.has_warned = True
                    self.warning = (
                        f"nothing is junked until the model has learned {needed} good messages; "
                        f"it has {good}, and learns more as you read your mail"
                    )

    def _messages(
        self, journal: Journal, moved: Set[int], watch: Watcher, is_dry: bool
    ) -> list[str]:
        """Rule 5: those of the Maildir that no person has dealt with."""
        account = self._account
        here = next(folder for folder in account.folders if folder.path == self._box)
        sent = [folder for folder in account.folders if folder.role is Role.SENT and folder != here]
        found = account.messages([here, *sent], self._jobs, partial(_fail, watch), not is_dry)
        keys = [key for key, copies in found.items() if any(c.folder is here for c in copies)]
        fresh, again = [], []
        for key in compress(keys, self._are_free(keys, moved)):
            marks, past = "".join(copy.marks for copy in found[key]), self._memory.pasts.get(key)
            was_put_here = past and (SETTLED in past.marks or here.place not in past.places)
            if was_put_here or {ANSWERED, FLAGGED, NOT_JUNK}.intersection(marks):
                continue
            paths = [copy.path for copy in found[key] if copy.folder is here]
            if key not in journal.left:
                fresh += paths
            elif SEEN not in marks:
                again += paths
        options = str([self._threshold, sorted(self._destinations)])
        if options == journal.left_by[0]:
            again.sort(key=os.path.basename)
            again = again[-_JUDGED_AGAIN:] if self._stamp != journal.left_by[1] else []
        journal.left, journal.left_by = set(keys) - moved, [options, self._stamp]
        self.documents = len(keys)
        # As the user spelled them, who may also have named just `new/`.
        named = message_folders(os.path.normpath(self._folder))
        parts = {os.path.basename(part): part for part in named}
        places = (path.rsplit(os.sep, 2)[1:] for path in sorted(fresh + again))
        return [os.path.join(parts[part], name) for part, name in places if part in parts]

    def _files(self, watch: Watcher) -> list[str]:
        listing = list_folder(self._folder)
        skipped = Counter([*listing.skipped, *["subfolders"] * len(listing.folders)])
        paths = []
        for entry in listing.files:
            if entry.is_symlink():
                skipped["symbolic links"] += 1  # One that is relative would break.
            elif table_suffix(entry.name):
                skipped[SEVERAL] += 1
            else:
                paths.append(entry.path)
        watch(Receipt(0, 0, list(listing.problems), skipped))
        return paths

    def _are_free(self, keys: Sequence[int], moved: Set[int]) -> list[bool]:
        """A document stays if the model has learned it, or if it has been moved before."""
        learned = self._model.data.counts.ledger.knows(np.array(keys, np.uint64)).tolist()
        return [not (known or key in moved) for key, known in zip(keys, learned, strict=True)]

    def _judge(self, files: Batch, moved: Set[int]) -> list[Decision]:
        keys = identities(files).tolist()
        new = list(compress(range(len(keys)), self._are_free(keys, moved)))
        results = self._model.classify_batch(files.take(new), self._threshold) if new else ()
        chosen = []
        for at, result in zip(new, results, strict=True):
            label, probability = result.label, result.probability
            folder = self._destinations.get(result.verdict)
            if folder is None or os.path.islink(result.source):
                continue
            logged = ""
            if self._box:
                (content,) = files.take([at]).contents()
                if self._account.has_written_to(content.fields):
                    continue
                why = f"{label} at {min(probability, 0.999):.1%}"
                name = shown_name(os.path.basename(_real_folder(folder)))
                logged = log_line(f"moved to {name}", why, content)
            chosen.append(Decision(result.source, keys[at], label, probability, folder, logged))
        return chosen

    def _conclude(self, journal: Journal, made: Sequence[Move]) -> None:
        folders = {os.path.dirname(path) for move in made for path in (move.target, move.source)}
        for folder in filter(os.path.isdir, folders):
            sync_folder(folder)
        for move in made:
            target = _real_folder(os.path.dirname(move.target))
            journal.moved[move.key] = self._box and os.path.relpath(target, self._box)
        if self._box:
            log(self._account.inbox, (move.logged for move in made))
        journal.pending = ()
        journal.save()

    def _plan(self, choices: Sequence[Decision], watch: Watcher) -> dict[Move, Decision]:
        wanted = {choice.folder for choice in choices}
        are_maildirs = {f: moving.make_folder(_real_folder(f), bool(self._box)) for f in wanted}
        planned: dict[Move, Decision] = {}
        promised: set[str] = set()
        for choice in choices:
            source, place = os.path.abspath(choice.source), _real_folder(choice.folder)
            with _going_on(choice, watch):
                if is_maildir := are_maildirs[choice.folder]:
                    target = moving.in_maildir(source, place)
                else:
                    target = moving.in_plain_folder(source, place, promised)
                promised.add(target)
                changed, token = os.stat(source).st_ctime_ns, int.from_bytes(os.urandom(6))
                move = Move(choice.key, source, target, is_maildir, changed, token, choice.logged)
                planned[move] = choice
        return planned


def _by_class(
    destinations: Sequence[tuple[str, str]], labels: Sequence[str], source: str
) -> dict[str, str]:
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
    return maildir_of(path) or os.path.realpath(path)


def _fail(watch: Watcher, problem: str) -> None:
    watch(Receipt(0, 0, [problem], Counter()))


@contextmanager
def _going_on(choice: Decision, watch: Watcher) -> Iterator[None]:
    """One file that cannot be moved does not stop the others."""
    try:
        yield
    except InputError as error:
        _fail(watch, f"{choice.source} stays: {error}")
    except OSError as error:
        if os.path.lexists(choice.source):
            cause = f"cannot move it to {choice.folder}: {error.strerror}"
            _fail(watch, f"{choice.source}: {cause}; mend that and sort again")
        else:
            watch(Receipt(0, 0, [], Counter([MOVED_AWAY])))
