"""An IMAP account as a `MailStore`, with a cache of what nb has read of each message."""

from __future__ import annotations

import json
import os
import sqlite3
import zlib
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
from xxhash import xxh3_64_hexdigest

from nbcli.delivery.stores import (
    ANSWERED_OR_FLAGGED,
    INBOX,
    KEYWORDS,
    SEEN,
    Copy,
    Fail,
    Folder,
    Plan,
)
from nbcli.documents import MAX_DOCUMENT_BYTES, Content, Parcel, Progress, silently
from nbcli.documents.parsed import ParsedBatch, identities
from nbcli.errors import InputError, NbError
from nbcli.readers.batches import batch_of, in_groups
from nbcli.readers.imap import Connection, Login, is_url, parse_url, state_folder
from nbcli.readers.mail.info import MessageInfo
from nbcli.readers.maildir import Role, role_of

_NEWEST = 5000  # of a folder that nb has not seen before
_AT_A_TIME = 500
# RFC 6154's. Starred and Important only show mail that lies elsewhere.
_SPECIAL_USES = {
    b"\\junk": Role.JUNK,
    b"\\sent": Role.SENT,
    b"\\archive": Role.ARCHIVE,
    b"\\trash": Role.TRASH,
    b"\\all": Role.ALL,
    b"\\drafts": Role.LEFT_OUT,
    b"\\flagged": Role.LEFT_OUT,
    b"\\important": Role.LEFT_OUT,
}
# A fingerprint knows a message by its header and size, wherever it has moved. Key 0 is unreadable.
_TABLES = """
pragma secure_delete = on;
create table if not exists messages (fingerprint text primary key, key text, content blob);
create index if not exists keys on messages (key);
create table if not exists oldest (folder text, validity int, uid int, primary key (folder));
"""


class ImapStore:
    """A folder's id is its name on the server. A handle is UIDVALIDITY:UID."""

    def __init__(self, address: str, login: Login) -> None:
        self.address, self.home = address, state_folder(address)
        self._server = Connection(parse_url(address), login)
        self._cache_path = os.path.join(self.home, "messages.sqlite")
        self._made: set[str] = set()  # folders that are known to be there

    def folders(self) -> list[Folder]:
        found = [Folder(INBOX, "Inbox", Role.INBOX)]
        for name, shown, attributes in sorted(self._server.folders()):
            self._made.add(name)
            use = next((role for use, role in _SPECIAL_USES.items() if use in attributes), None)
            if name.upper() != "INBOX":
                found.append(Folder(name, shown, use or role_of(shown), is_special=bool(use)))
        return found

    def folder_id(self, name: str) -> str:
        if is_url(name) and (url := parse_url(name)).account != self.address:
            raise InputError(f"{url.account}: mail moves only within {self.address}")
        name = self._server.name_of(parse_url(name).folder if is_url(name) else name)
        return INBOX if name.upper() == "INBOX" else name

    def listing(self, folder: Folder) -> dict[str, str]:
        """A search for each flag is many times quicker than fetching every message's flags."""
        with self._selected(folder.id) as (client, status), self._cached() as cache:
            size, validity = status[b"EXISTS"], status[b"UIDVALIDITY"]
            ask = "select uid from oldest where folder = ? and validity = ?"
            if not (oldest := cache.execute(ask, (folder.id, validity)).fetchone()):
                oldest = (size > _NEWEST and client.search([size - _NEWEST + 1])) or [1]
                cache.execute(
                    "replace into oldest values (?, ?, ?)", (folder.id, validity, *oldest)
                )

            def having(*criteria: str | bytes) -> list[int]:
                uids = client.search(["UID", f"{oldest[0]}:*", *criteria]) if size else []
                return [uid for uid in uids if uid >= oldest[0]]

            flags = dict.fromkeys(having("UNDELETED", "UNDRAFT"), SEEN)
            flags |= dict.fromkeys(flags.keys() & having("UNSEEN"), "")
            searches = [(ANSWERED_OR_FLAGGED, having("OR", "ANSWERED", "FLAGGED"))]
            for keyword in status.get(b"FLAGS", ()):
                if flag := KEYWORDS.get(keyword.lower()):
                    searches.append((flag, having("KEYWORD", keyword)))
        for flag, uids in searches:
            flags |= {uid: flags[uid] + flag for uid in uids if uid in flags}
        return {f"{validity}:{uid}": flag for uid, flag in flags.items()}

    def identify(
        self, folder: Folder, handles: Sequence[str], jobs: int | None, progress: Progress
    ) -> Iterator[tuple[str, MessageInfo | str]]:
        for start in range(0, len(handles), _AT_A_TIME):
            progress(f"downloading {folder.name}", start, len(handles))
            with self._selected(folder.id) as (_, status), self._cached() as cache:
                uids = _uids(handles[start : start + _AT_A_TIME], status)
                items = "RFC822.SIZE", "INTERNALDATE", "BODY.PEEK[HEADER]"
                heads = dict(self._server.fetch([*uids], *items))
                sizes = {uid: head[b"RFC822.SIZE"] for uid, head in heads.items()}
                prints = {u: xxh3_64_hexdigest(heads[u][b"BODY[HEADER]"], sizes[u]) for u in heads}
                ask = "select key from messages where fingerprint = ?"
                new = {p: u for u, p in prints.items() if not cache.execute(ask, [p]).fetchone()}
                for messages in self._server.download({uid: sizes[uid] for uid in new.values()}):
                    rows = ((prints[uid], *_parsed(data)) for uid, data in messages.items())
                    cache.executemany("replace into messages values (?, ?, ?)", rows)
                    cache.commit()  # so that a kill costs no second download
                keys = {uid: cache.execute(ask, [prints[uid]]).fetchone() for uid in heads}
            for uid, head in heads.items():
                if keys[uid] and (key := int(keys[uid][0])):
                    received = head[b"INTERNALDATE"].timestamp()
                    yield uids[uid], MessageInfo.of(key, received, head[b"BODY[HEADER]"])
                elif keys[uid] or sizes[uid] > MAX_DOCUMENT_BYTES:
                    source = self._server.source_of(_name(folder.id), uid)
                    yield uids[uid], f"{source}: too large, or not mail; nb leaves it alone"

    def parcels(self, labelled: Iterable[tuple[int, Copy, str | None]]) -> Iterator[Parcel]:
        def read(key: int, copy: Copy) -> Content | None:
            with self._cached() as cache:
                found = cache.execute("select content from messages where key = ?", [str(key)])
                if not (row := found.fetchone()):
                    return None
            text, fields = json.loads(zlib.decompress(row[0]))
            return Content(text, list(map(tuple, fields)))

        def each() -> Iterator[tuple[str, str | None, Content, int]]:
            for key, copy, label in labelled:
                if not (content := read(key, copy)):  # The cache has been removed.
                    list(self.identify(copy.folder, [copy.handle], 1, silently))
                if content := content or read(key, copy):
                    yield self.place_of(copy), label, content, key

        for group, _ in in_groups(
            each(), lambda read: len(read[2].text) + 50 * len(read[2].fields)
        ):
            sources, labels, contents, keys = zip(*group, strict=True)
            yield ParsedBatch(sources, labels, contents, np.array(keys, np.uint64), {}, {})

    def place_of(self, copy: Copy) -> str:
        return self._server.source_of(_name(copy.folder.id), copy.handle.partition(":")[2])

    def plan(self, key: int, copy: Copy, target: str) -> Plan:
        if target not in {INBOX, *self._made}:
            with self._server.talking(f"make the folder {target}") as client:
                client.create_folder(target)
                client.subscribe_folder(target)
            self._made.add(target)
        return [copy.folder.id, target, copy.handle, key]

    def move(self, plans: Sequence[Plan], fail: Fail) -> list[bool]:
        made: set[tuple[str, str]] = set()
        for (source, target), group in groupby(sorted(map(list, plans)), lambda plan: plan[:2]):
            handles = [handle for _, _, handle, _ in group]
            for start in range(0, len(handles), _AT_A_TIME):
                with self._selected(source, f"move mail to {_name(target)}") as (client, status):
                    if not (uids := _present(client, handles[start : start + _AT_A_TIME], status)):
                        continue
                    if client.has_capability("MOVE"):
                        client.move([*uids], _name(target))
                    else:
                        client.copy([*uids], _name(target))
                        _remove(client, [*uids])
                made |= {(source, handle) for handle in uids.values()}
        return [(source, handle) in made for source, _, handle, _ in plans]

    def settle(self, plans: Sequence[Plan]) -> list[bool]:
        """An original is removed only once its copy has been seen in the target."""
        arrived: set[tuple[str, int]] = set()
        for folder in (f for f in self.folders() if any(plan[1] == f.id for plan in plans)):
            found = self.identify(folder, [*self.listing(folder)], 1, silently)
            arrived |= {(folder.id, e.key) for _, e in found if isinstance(e, MessageInfo)}
        made = []
        for source, target, handle, key in plans:
            if source not in {INBOX, *self._made}:  # It has been deleted since.
                made.append((target, key) in arrived)
                continue
            with self._selected(source, "finish a move") as (client, status):
                uids = _uids([handle], status)
                made.append(
                    (target, key) in arrived
                    or (bool(uids) and not _present(client, [handle], status))
                )
                if uids and (target, key) in arrived:
                    _remove(client, [*uids])
        return made

    def keep_only(self, keys: Container[int]) -> None:
        with self._cached() as cache:
            held = cache.execute("select key from messages where key != '0'").fetchall()
            gone = (row for row in held if int(row[0]) not in keys)
            cache.executemany("delete from messages where key = ?", gone)

    def close(self) -> None:
        self._server.close()
        if "_cache" in vars(self):
            self._cache.close()

    @cached_property
    def _cache(self) -> sqlite3.Connection:
        os.close(os.open(self._cache_path, os.O_WRONLY | os.O_CREAT, 0o600))
        (cache := sqlite3.connect(self._cache_path)).executescript(_TABLES)
        return cache

    @contextmanager
    def _cached(self) -> Iterator[sqlite3.Connection]:
        """A transaction."""
        try:
            with self._cache:
                yield self._cache
        except sqlite3.Error as error:
            way_out = "free some space, or remove this cache, which is then made again"
            raise NbError(f"{self._cache_path}: {error}; {way_out}") from error

    @contextmanager
    def _selected(self, folder: str, change: str = "") -> Iterator[tuple[Any, dict[bytes, Any]]]:
        """The client and the folder's status. Without a `change` to make, it is read-only."""
        with self._server.talking(change or f"read {_name(folder)}") as client:
            yield client, client.select_folder(_name(folder), readonly=not change)


def _name(folder: str) -> str:
    return "INBOX" if folder == INBOX else folder


def _uids(handles: Iterable[str], status: dict[bytes, Any]) -> dict[int, str]:
    """After a change of UIDVALIDITY, an old UID may be another message's."""
    prefix = f"{status[b'UIDVALIDITY']}:"
    return {int(h.removeprefix(prefix)): h for h in handles if h.startswith(prefix)}


def _present(client: Any, handles: Iterable[str], status: dict[bytes, Any]) -> dict[int, str]:
    uids = _uids(handles, status)
    found = uids and client.search(["UID", ",".join(map(str, uids)), "UNDELETED"])
    return {uid: uids[uid] for uid in found}


def _remove(client: Any, uids: list[int]) -> None:
    """Without UIDPLUS they stay, flagged as deleted: EXPUNGE would take other messages too."""
    client.delete_messages(uids, silent=True)
    if client.has_capability("UIDPLUS"):
        client.uid_expunge(uids)


def _parsed(data: bytes) -> tuple[str, bytes]:
    """The key and the content: text and header fields, without attachments."""
    with suppress(InputError):
        batch = batch_of([data])
        content = json.dumps(batch.contents()[0]).encode()
        return str(identities(batch).item()), zlib.compress(content, 1)
    return "0", b""
