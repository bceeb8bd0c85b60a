"""What nb needs of the place where mail lives: to list it, to read it, and to move it."""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from xxhash import xxh3_64_intdigest

from nbcli.documents import Parcel, Progress
from nbcli.readers.maildir import Role

# A message's flags are a string of these.
SEEN, ANSWERED_OR_FLAGGED, JUNK, NOT_JUNK = "SAJN"
KEYWORDS = {b"$junk": JUNK, b"junk": JUNK, b"$notjunk": NOT_JUNK, b"nonjunk": NOT_JUNK}

# Whatever a store needs to make a move, or to finish it. It is saved as JSON.
Plan: TypeAlias = Sequence[Any]
Fail: TypeAlias = Callable[[str], None]  # hears of a problem that stops nothing
INBOX = "."  # its id

_FIELDS = re.compile(
    rb"(?i)\n(from|to|cc|bcc|message-id|delivered-to|x-original-to|authentication-results"
    rb"|x-nb-verdict|x-spam-status):(.*(?:\n[ \t].*)*)"
)
_ADDRESS = re.compile(rb"""[^\s<>()",;:@]{1,64}+@[^\s<>()",;:]{1,255}""")
_BLANK_LINE = re.compile(rb"\n\r?\n")
_LONGEST_HEADER = 100_000


class Folder(NamedTuple):
    id: str  # by which the store and the record know it
    name: str  # as a mail reader shows it
    role: Role
    label: str = ""  # the class of its own, if it has one
    is_special: bool = False  # The server says what it is for.


class Copy(NamedTuple):
    """A message in one folder. Its handle lasts while it stays there."""

    folder: Folder
    handle: str
    flags: str


class Envelope(NamedTuple):
    """What a message's header says of whom it is between."""

    key: int  # the identity by which a model knows it
    received: int
    sender: int  # 0 if it cannot be believed
    contacts: list[int]
    stamp: str  # the verdict that `nb filter` or `nb serve` gave it

    @staticmethod
    def of(key: int, received: float, data: bytes) -> Envelope:
        """`data` is the message, or its header."""
        fields: dict[bytes, bytes] = {}
        for name, value in _FIELDS.findall(_BLANK_LINE.split(b"\n" + data[:_LONGEST_HEADER], 1)[0]):
            fields[name.lower()] = fields.get(name.lower(), b"") + value + b" "

        def named(*names: bytes) -> list[int]:
            return addresses_in(b" ".join(fields.get(name, b"") for name in names))

        *_, sender = 0, *named(b"from")  # The name before the address may look like one.
        is_forged = b"dmarc=fail" in fields.get(b"authentication-results", b"").lower()
        if is_forged or sender in named(b"delivered-to", b"x-original-to"):
            sender = 0
        stamp = fields.get(b"x-nb-verdict", b"").partition(b";")[0].strip().decode(errors="replace")
        if b"tests=NB_SPAM" in fields.get(b"x-spam-status", b""):
            stamp = stamp or "spam"
        contacts = named(b"to", b"cc", b"bcc", b"message-id")
        return Envelope(key, int(received), sender, contacts, stamp)


def addresses_in(text: bytes) -> list[int]:
    """The hashes of the addresses, or of the Message-IDs, which are written alike."""
    return list(map(xxh3_64_intdigest, _ADDRESS.findall(text.lower())))


class MailStore(Protocol):
    """An account's mail. Nothing in it changes but by `move` and `settle`."""

    address: str  # its path or its URL
    home: str  # the folder for the record and the log

    def folders(self) -> list[Folder]:
        """The inbox first, each with the role that it has by itself."""

    def folder_id(self, name: str) -> str:
        """Of the folder that the user names so, whether or not it is there yet."""

    def listing(self, folder: Folder) -> dict[str, str]:
        """The handle and the flags of each message."""

    def identify(
        self, folder: Folder, handles: Sequence[str], jobs: int | None, progress: Progress
    ) -> Iterator[tuple[str, Envelope | str]]:
        """Each handle's envelope, or why it cannot be read. One that has gone is left out."""

    def parcels(self, labelled: Iterable[tuple[int, Copy, str | None]]) -> Iterator[Parcel]:
        """The messages of these keys and copies, under these labels."""

    def place_of(self, copy: Copy) -> str:
        """As a source on the command line."""

    def plan(self, key: int, copy: Copy, target: str) -> Plan:
        """Get ready to move a message to a folder, which is made and subscribed if need be."""

    def move(self, plans: Sequence[Plan], fail: Fail) -> list[bool]:
        """Says which were moved."""

    def settle(self, plans: Sequence[Plan]) -> list[bool]:
        """After an interrupted `move`, leave one copy of each. Says which were moved."""

    def keep_only(self, keys: Container[int]) -> None:
        """Drop whatever it has noted of other messages."""

    def close(self) -> None: ...
