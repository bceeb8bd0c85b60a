"""An account: its folders and their roles, its record, and where each message is now."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from nbcli import store
from nbcli.counts import Counts
from nbcli.delivery import released
from nbcli.delivery.log import Log
from nbcli.delivery.record import RECORD, Record, read_json, write_json
from nbcli.delivery.roles import classes_of, with_roles
from nbcli.delivery.rule import (
    ANSWERS,
    FORGET,
    MOVED,
    PUT,
    TOLD,
    WAS_FILED,
    WAS_IN_JUNK,
    Lesson,
    Row,
    lesson_of,
    seen_in,
    with_act,
)
from nbcli.delivery.stores import NAMED_BY_NB, Copy, Fail, Folder, MailStore
from nbcli.delivery.stores.maildir_store import MaildirStore
from nbcli.documents import Content, Parcel, Progress, silently
from nbcli.documents.labels import label_key
from nbcli.documents.parsed import ParsedBatch, identities
from nbcli.errors import InputError, NbError
from nbcli.parallel import map_batches
from nbcli.readers.imap import Login, is_url
from nbcli.readers.mail.info import MessageInfo
from nbcli.readers.maildir import HAM, SPAM, Role, is_junk_name, shown_name
from nbcli.store import files

_ORDER = list(Role)
_MOST_GONE = 20_000  # rows of messages that are no longer there, but might come back


def store_at(address: str, login: Login) -> MailStore:
    """`address` is the path of an inbox, or an account's URL."""
    if not is_url(address):
        return MaildirStore(address)
    from nbcli.delivery.stores.imap_store import ImapStore

    return ImapStore(address, login)


def _list_path(model_path: str) -> str:
    folder, name = os.path.split(os.path.realpath(model_path))
    return os.path.join(folder, f".{name}.mail")


def followed(model_path: str) -> dict[str, Any]:
    """The accounts that a model learns from, by their addresses. The list lies beside it."""
    path, listed = _list_path(model_path), None
    with suppress(PermissionError):  # The model is someone else's.
        listed = read_json(path)
    return {
        name if is_url(name) else os.path.normpath(os.path.join(path, os.pardir, name)): memory
        for name, memory in (listed or {}).items()
    }


def follow(model_path: str, accounts: Mapping[str, Any]) -> None:
    """Change the list. Paths are relative, so that a home folder can move."""
    path = _list_path(model_path)
    if accounts != followed(model_path):
        names = (a if is_url(a) else os.path.relpath(a, os.path.dirname(path)) for a in accounts)
        with store.locked(model_path):
            write_json(path, dict(zip(names, accounts.values(), strict=True)))


def learned_labels(counts: Counts, keys: Collection[int]) -> dict[int, str]:
    """The label of each of these messages that has been counted."""
    wanted, labels = np.sort(np.fromiter(keys, np.uint64)), dict[int, str]()
    for number, label in enumerate(counts.labels if keys else ()):
        is_held = counts.ledger.copies(wanted, np.full(len(wanted), number)) > 0
        labels |= dict.fromkeys(wanted[is_held].tolist(), label)
    return labels


def unheard(_receipt: object) -> None:
    """An unreadable message is reported only by the run that first lists it."""


@contextmanager
def opened(
    address: str, model_path: str, login: Login, fail: Fail, is_dry: bool = False
) -> Iterator[Account]:
    """Hold an account's lock, which is taken before its model's. A dry run changes nothing."""
    with closing(store_at(address, login)) as mail:
        os.makedirs(mail.home, 0o700, exist_ok=True)
        with files.locked(os.path.join(mail.home, RECORD)):
            yield Account(mail, model_path, fail, is_dry)


class Account:
    """After `look`, it has where each message is, what the rule says, and what was learned."""

    def __init__(self, mail: MailStore, model_path: str, fail: Fail, is_dry: bool) -> None:
        self.store, self.fail, self._is_dry = mail, fail, is_dry
        self.record, self.log = Record(mail.home), Log(mail.home)
        self.ham, self.spam = HAM, SPAM
        self.copies: dict[int, Copy] = {}
        self.lessons: dict[int, Lesson] = {}
        self.learned: dict[int, str] = {}
        self._threads: dict[int, list[int]] = {}
        # Deleted, or never made because the model knew this account under another address.
        is_gone = self.record.last_run() is None and {} in followed(model_path).values()
        self._is_lost = self.record.is_damaged or is_gone
        if self.record.is_damaged:
            fail(f"{self.record.path}: this record was damaged, and is mended; check the roles")
        if mail.home == mail.address:
            self._carry_over(model_path, is_dry)

    @cached_property
    def folders(self) -> list[Folder]:
        """After `look`, with the roles that the user gave them."""
        return self.store.folders()

    def has_folder(self, name: str) -> bool:
        """By the name that a mail reader shows, or by its path or URL."""
        return self.folder_id(name) in {folder.id for folder in self.folders}

    def folder_id(self, name: str) -> str:
        """Of the folder that the user names so, whether or not it is there yet."""
        named = (folder.id for folder in self.folders if label_key(folder.name) == label_key(name))
        return next(named, None) or self.store.folder_id(name)

    def require_folder(self, name: str) -> str:
        """The id of a folder that must be there."""
        if not self.has_folder(name):
            names = ", ".join(folder.name for folder in self.folders)
            raise InputError(f"{name}: no such folder in the account; there are {names}")
        return self.folder_id(name)

    def assign(self, labels: Iterable[tuple[str | None, str]]) -> None:
        """Give named folders a class, or None to leave them out, from now on."""
        roles, rows = self.record.roles, self.record.rows
        for label, name in labels:
            may_be_missing = label and is_junk_name(name)
            place = self.folder_id(name) if may_be_missing else self.require_folder(name)
            if roles.get(place, label) != label:  # Its mail starts again.
                for key, row in rows.items():
                    if row.place == place and not row.facts & (MOVED | TOLD):
                        facts = row.facts & ~(WAS_IN_JUNK | WAS_FILED)
                        rows[key] = row._replace(facts=facts, told=label)
            roles[place] = label

    def look(self, counts: Counts, jobs: int | None, progress: Progress = silently) -> None:
        """List the mail, read what is new, and bring the rows up to date. `counts` is a model's."""
        record, rows = self.record, self.record.rows
        if (record.moves or record.lessons) and not self._is_dry:  # The last run was cut short.
            self.finish(self.store.settle([plan for *_, plan in record.moves]), may_repeat=True)
        self._mind_renames()
        self.ham, self.spam = classes_of(record.roles, counts.labels)
        self.folders = list(with_roles(self.folders, record.roles, self.ham, self.spam))
        # An ignored folder is listed until its mail is forgotten, or while All Mail shows that too.
        used = [
            f
            for f in self.folders
            if f.role is not Role.LEFT_OUT
            and (f.role is not Role.IGNORED or f.id in record.keys or self.has_all_mail)
        ]
        record.keys = {folder.id: record.keys.get(folder.id, {}) for folder in used}
        for folder in sorted(used, key=lambda f: (not f.label, _ORDER.index(f.role))):
            with suppress(*(OSError, NbError) if folder.role is Role.IGNORED else ()):
                self._list(folder, jobs, progress)
        sent = {contact for row in rows.values() for contact in row.contacts or ()}
        self.note((key for key, ids in self._threads.items() if not sent.isdisjoint(ids)), ANSWERS)
        self.learned = learned_labels(counts, self.copies.keys())
        if self._is_lost and self.learned:  # Whatever the model lacks, nb may have moved.
            filed = {key for key, copy in self.copies.items() if copy.folder.label}
            for key in filed - self.learned.keys():
                rows[key] = rows[key]._replace(place="", facts=rows[key].facts | PUT)
        labels = {folder.id: folder.label for folder in self.folders}
        run = max((abs(row.act) for row in rows.values()), default=0) + 1
        for key, (folder, _, flags) in self.copies.items():
            row = seen_in(rows[key], folder, labels)
            if lesson := lesson_of(row, folder, flags, self.ham, self.spam):
                self.lessons[key] = lesson
            rows[key] = with_act(row, folder, flags, lesson, self.spam, run)
        for key in [key for key in rows if key not in self.copies][:-_MOST_GONE]:
            del rows[key]

    @property
    def has_all_mail(self) -> bool:
        """Whether one folder shows the mail of all the others, as Gmail's does."""
        return any(folder.role is Role.ALL for folder in self.folders)

    def note(self, keys: Iterable[int], facts: int) -> None:
        """Remember more of these messages."""
        rows = self.record.rows
        rows.update({key: rows[key]._replace(facts=rows[key].facts | facts) for key in keys})

    def parcels(self, labels: Mapping[int, str | None]) -> Iterator[Parcel]:
        """These messages, under these labels."""
        return self.store.parcels((key, self.copies[key], label) for key, label in labels.items())

    def parsed(self, labels: Mapping[int, str], jobs: int | None) -> Iterator[ParsedBatch]:
        """These messages, under these labels, as workers read them."""
        return map_batches(ParsedBatch.of, self.parcels(labels), jobs, unheard)

    def contents(self, keys: Iterable[int]) -> Iterator[tuple[int, Content]]:
        """Of those messages that can still be read."""
        for batch in (parcel.open() for parcel in self.parcels(dict.fromkeys(keys))):
            yield from zip(identities(batch).tolist(), batch.contents(), strict=True)

    def finish(self, made: Sequence[bool] = (), may_repeat: bool = False) -> None:
        """Log what came of the record's moves and lessons, and save it without them."""
        record, lines = self.record, []
        for key, target, facts, line, _ in compress(record.moves, made):
            row = record.rows.get(key, Row())
            record.rows[key] = row._replace(place=target, facts=row.facts | facts | MOVED | PUT)
            lines.append(line)
        if record.lessons[2:] and str(store.stamp(record.lessons[0])) != record.lessons[1]:
            lines += record.lessons[2:]
        if lines:
            self.log.add(lines, may_repeat)
        record.moves, record.lessons = [], []
        record.save()

    def _mind_renames(self) -> None:
        """A new folder may be one with a role under another name, so it is not learned from."""
        roles, listed, ids = self.record.roles, self.record.keys, {f.id for f in self.folders}
        gone = [place for place in roles if place not in ids and not is_junk_name(place)]
        new = [f for f in self.folders if f.role is Role.OWN and f.id not in {*listed, *roles}]
        if gone and new and listed:
            for place in gone:
                del roles[place]
            roles |= {folder.id: None for folder in new}
            names = ", ".join(folder.name for folder in new)
            self.fail(f"{shown_name(gone[0])} has gone, so these need a role: {names}")

    def _list(self, folder: Folder, jobs: int | None, progress: Progress) -> None:
        rows, copies, known = self.record.rows, self.copies, self.record.keys[folder.id]
        listed = self.store.listing(folder)
        keys = {handle: key for handle in listed if (key := known.get(handle, 0)) in rows}
        new = sorted(listed.keys() - keys.keys())
        for handle, found in self.store.identify(folder, new, jobs, progress):
            if isinstance(found, str):
                keys[handle] = 0
                if handle not in known:
                    self.fail(found)
            else:
                keys[handle], self._threads[found.key] = found.key, found.thread
                rows[found.key] = self._row(found, folder, listed[handle])
        self.record.keys[folder.id] = keys
        for handle, key in keys.items():
            first = copies.get(key)
            # A copy that comes back from a backup does not undo a rescue.
            if first and not (rows[key].facts & MOVED and rows[key].place == folder.id):
                copies[key] = first._replace(flags=first.flags + listed[handle])
            elif key:
                copies[key] = Copy(folder, handle, listed[handle])

    def _row(self, found: MessageInfo, folder: Folder, flags: str) -> Row:
        row = self.record.rows.get(found.key)
        if row is None:
            stamp = found.stamp
            is_stamped = stamp and (stamp in (self.spam, folder.label) or is_junk_name(stamp))
            row = Row(facts=PUT if is_stamped else 0)
        if NAMED_BY_NB in flags and not row.facts & MOVED:  # The record is from a backup.
            row = row._replace(place=folder.id, facts=row.facts | MOVED | PUT * bool(folder.label))
        if not row.received and row.told != FORGET:
            row = row._replace(sender=found.sender, received=found.received)
        return row._replace(contacts=found.contacts) if folder.role is Role.SENT else row

    def _carry_over(self, model_path: str, is_dry: bool) -> None:
        record, inbox = self.record, self.store.address
        models = {model_path, os.path.join(inbox, record.model or released.model_of(inbox))}
        memories = {path: memory for path in models if (memory := followed(path).get(inbox))}
        old = released.carry_over(record, inbox, self.folders, memories.values())
        if (old or memories) and not is_dry:
            record.save()
            for path in old:
                os.unlink(path)
            for path in memories:
                follow(path, followed(path) | {inbox: {}})
