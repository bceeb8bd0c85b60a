"""The one rule that gives a message its label, and whom the user trusts. Nothing here does I/O."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Mapping
from typing import NamedTuple

from nbcli.delivery.stores import ANSWERED_OR_FLAGGED, JUNK, NOT_JUNK, SEEN, Folder
from nbcli.readers.maildir import Role

# The facts that are remembered of a message, a bit each.
PUT = 1  # nb put it where it is, or stamped it on its way there
TOLD = 2  # nb was told its label where it is
MOVED = 4  # nb has moved it, and never will again
WAS_IN_INBOX, WAS_IN_JUNK, WAS_FILED = 8, 16, 32
JUDGED = 64  # a sort has left it
DOUBTED = 128  # the model did not give it 70% for ham
ANSWERS = 256  # it answers a message in Sent

FORGET = ""  # in place of a label
RESCUED, MISSED = "you took it out of Junk", "you moved it to Junk"
_INBOXES = (Role.INBOX, Role.ALL)


class Row(NamedTuple):
    """What the record says of one message. Addresses and Message-IDs are hashed."""

    place: str = ""  # the folder where it was last seen
    facts: int = 0
    told: str | None = None
    sender: int = 0
    received: int = 0
    # When the user kept it (above 0) or junked it (below), counted in runs that saw such an act.
    act: int = 0
    contacts: list[int] | None = None  # of sent mail: its recipients, and its Message-ID


class Lesson(NamedTuple):
    label: str
    why: str
    is_sure: bool = True  # Otherwise the model, or the sender, must bear it out.


def lesson_of(row: Row, folder: Folder, flags: str, ham: str, spam: str) -> Lesson | None:
    """The rule. The first case that fits wins, and None is no news."""
    facts, role = row.facts, folder.role
    if facts & TOLD:
        return None if row.told is None else Lesson(row.told, "you said so")
    if role is Role.IGNORED:
        return Lesson(FORGET, f"you left out {folder.name}")
    if folder.label and not facts & PUT:
        is_missed = role is Role.JUNK and facts & WAS_IN_INBOX
        return Lesson(folder.label, MISSED if is_missed else f"it is in {folder.name}")
    if facts & PUT or SEEN not in flags or (role is Role.TRASH and not facts & WAS_IN_INBOX):
        return None
    if facts & WAS_IN_JUNK:
        return Lesson(ham, RESCUED) if role in (*_INBOXES, Role.ARCHIVE) else None
    if JUNK in flags and NOT_JUNK not in flags:
        return Lesson(spam, "you marked it as junk")
    if facts & WAS_FILED:
        return Lesson(ham, "you moved it back") if role is Role.INBOX else None
    if role in (Role.SENT, Role.ARCHIVE):
        return Lesson(ham, f"it is in {folder.name}")
    if ANSWERED_OR_FLAGGED in flags or NOT_JUNK in flags:
        return Lesson(ham, "you answered, flagged or marked it")
    return Lesson(ham, "you read it", is_sure=False)


def seen_in(row: Row, folder: Folder, labels: Mapping[str, str]) -> Row:
    """The row once the message has been found in this folder. `labels` has each folder's class."""
    facts, role = row.facts, folder.role
    if row.place not in ("", folder.id):
        # Its folder may only have been renamed, and perhaps made again by the server.
        is_gone = row.place not in labels and role is not Role.INBOX
        if not (is_gone or labels.get(row.place) == folder.label != ""):
            facts &= ~(PUT | TOLD)
    if folder.label:
        facts |= WAS_IN_JUNK if role is Role.JUNK else WAS_FILED
    elif role in _INBOXES:
        facts |= WAS_IN_INBOX
    return row if row[:2] == (folder.id, facts) else row._replace(place=folder.id, facts=facts)


def with_act(
    row: Row, folder: Folder, flags: str, lesson: Lesson | None, spam: str, run: int
) -> Row:
    """The row with what its lesson says of the sender, and since when."""
    if lesson and lesson.label == spam:
        # Unread mail that never was in the inbox may have been junked by the provider.
        sign = -(SEEN in flags or bool(row.facts & (WAS_IN_INBOX | TOLD)))
    else:
        is_good = lesson.label if lesson else row.facts & WAS_FILED
        is_kept = is_good and SEEN in flags and folder.role not in (Role.TRASH, Role.JUNK)
        sign = 1 if is_kept or row.contacts else -(row.act < 0)
    return row if sign == (row.act > 0) - (row.act < 0) else row._replace(act=sign * run)


class Trust:
    """The senders that the user knows. Of their acts on a sender, the latest wins."""

    def __init__(self, rows: Mapping[int, Row], present: Container[int]) -> None:
        """Only mail that is `present` counts as kept."""
        self._own = {0, *(row.sender for row in rows.values() if row.contacts)}
        self._kept: Counter[int] = Counter()
        self._latest: dict[int, tuple[int, int, bool]] = {}
        for key, row in rows.items():
            if row.contacts or row.act < 0 or (row.act and key in present):
                self._kept[row.sender] += row.act > 0
                act = abs(row.act), row.received, row.act >= 0
                for person in row.contacts or [row.sender]:
                    self._latest[person] = max(self._latest.get(person, act), act)

    def knows(self, sender: int) -> bool:
        """Whether the user last wrote to this sender or kept their mail, and did not junk it."""
        return sender not in self._own and self._latest.get(sender, (False,))[-1]

    def has_kept_another(self, row: Row) -> bool:
        """From the sender of this message."""
        return self.knows(row.sender) and self._kept[row.sender] > (row.act > 0)
