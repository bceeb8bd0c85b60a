"""What nb needs of the place where mail lives: to list it, to read it, and to move it."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from nbcli.documents import Parcel, Progress
from nbcli.readers.mail.info import MessageInfo
from nbcli.readers.maildir import Role

# A message's flags are a string of these.
SEEN, ANSWERED_OR_FLAGGED, JUNK, NOT_JUNK, NAMED_BY_NB = "SAJNM"
KEYWORDS = {b"$junk": JUNK, b"junk": JUNK, b"$notjunk": NOT_JUNK, b"nonjunk": NOT_JUNK}

# Whatever a store needs to make a move, or to finish it. It is saved as JSON.
Plan: TypeAlias = Sequence[Any]
Fail: TypeAlias = Callable[[str], None]  # hears of a problem that stops nothing
INBOX = "."  # its id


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
    ) -> Iterator[tuple[str, MessageInfo | str]]:
        """Each handle's info, or why it cannot be read. One that has gone is left out."""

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

    def close(self) -> None:
        """Let go of whatever it holds open."""
