"""What a person meant by what they did with their mail.

Each run compares where a message is, and how it is marked, with the run before. A change is an
act, and counts once and at once. A message that has not changed can never correct the model; if
the model does not know it, it may count late. A message that has gone teaches nothing.
"""

from __future__ import annotations

import os
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from heapq import nlargest
from typing import NamedTuple

from nbcli.delivery.account import ANSWERED, JUNK, NOT_JUNK, SEEN, Account, Folder, Message
from nbcli.readers.maildir import Role

# nb's own marks on a message: it moved it; it doubted that it is good; where it lies is no news.
MOVED, DOUBTED, SETTLED = "m?="
DAY = 24 * 60 * 60
_WAIT = 3 * DAY
_LEANS_TO_SPAM = 0.3
# Junk was emptied if this many of its messages, and this share of them, went to one folder.
_EMPTIED, _EMPTIED_SHARE = 5, 0.75
_LATEST = 500  # read messages are looked at, to tell how far the user has read
_FILTERED = rb"(?im)^X-(?:NB-Verdict: *(?:spam|junk)|Spam(?:-Flag|-Status)?: *yes)"


class Past(NamedTuple):
    """A message as the last run saw it."""

    places: tuple[str, ...] = ()
    marks: str = ""
    gone_since: int = 0  # a day

    def now(self, copies: Sequence[Message], marks: str) -> Past:
        """What to remember next, with these further marks."""
        if len(copies) == 1:
            return _present((copies[0].folder.place,), copies[0].marks + marks, self.marks)
        if not copies:
            return self._replace(marks=_present((), self.marks + marks, "").marks)
        places = tuple(sorted({copy.folder.place for copy in copies}))
        return _present(places, "".join(copy.marks for copy in copies) + marks, self.marks)


UNSEEN = Past()


@cache
def _present(places: tuple[str, ...], marks: str, earlier: str) -> Past:
    kept = {MOVED, DOUBTED, SETTLED}.intersection(earlier)
    return Past(places, "".join(sorted(kept.union(marks) - {SEEN})))


class Lesson(NamedTuple):
    message: Message
    label: str
    why: str


class Rules:
    """Finds the `lessons` of one run, and the folders that have proved to be `bins`."""

    def __init__(
        self,
        account: Account,
        found: Mapping[int, Sequence[Message]],
        pasts: Mapping[int, Past],
        learned: Mapping[int, str],
        last_run: float,
    ) -> None:
        self._account, self._found, self._pasts = account, found, pasts
        self._learned, self._last_run = learned, last_run
        self.lessons: dict[int, Lesson] = {}
        self.bins: list[Folder] = []
        self._marks: dict[int, str] = {}
        self._unchecked: set[int] = set()  # lessons that no act vouches for
        self._changed = [
            key
            for key, copies in found.items()
            if (past := pasts.get(key, UNSEEN)).now(copies, SETTLED * (key in learned)) != past
        ]

    def follow_acts(self, is_first_run: bool) -> None:
        """Rules 1 and 3: an act counts at once, unless it is a way of deleting."""
        moves = {key: move for key in self._changed if (move := self._move(key, is_first_run))}
        rescues = {key: move for key, move in moves.items() if self._is_rescue(key, move)}
        arrivals = Counter(move.folder for move in rescues.values())
        emptied = [folder for folder, count in arrivals.items() if self._is_emptying(count)]
        self.bins = [folder for folder in emptied if folder.role is Role.OWN]
        owns = {move.folder for move in moves.values() if move.folder.role is Role.OWN}
        unproven = [folder for folder in owns if not self._holds_good_mail(folder, moves, rescues)]
        for key in self._changed:
            move = moves.get(key)
            if move is None or move.folder.label is None:
                self._follow_marks(key)
                continue
            folder = move.folder
            is_put_back = folder.role is Role.INBOX and MOVED in self._past(key).marks
            is_thrown_out = key in rescues and folder in emptied + unproven and not is_put_back
            if is_thrown_out or folder in self.bins:
                self._marks[key] = DOUBTED + SETTLED
            elif folder.is_source or key in rescues or key not in self._learned:
                self.lessons[key] = Lesson(
                    move, move.folder.label, f"you moved it to {folder.name}"
                )
                if folder in unproven and key not in self._learned:
                    self._unchecked.add(key)

    def follow_stays(self, is_fresh: bool) -> None:
        """Rule 2: a message that merely stays counts late, and only if the user is reading mail.

        A Maildir that was just copied or converted may have lost its times or its flags. So for a
        class that would get nothing, a fresh training drops the wait, and then the need to be read.
        """
        has_junk = (
            any(copy.folder.role is Role.JUNK for copy in self._copies()) if is_fresh else False
        )
        taught: set[str] = set()
        for wait, unread in [(_WAIT, False), (0, False), (0, has_junk)][: 3 if is_fresh else 1]:
            stays = dict(self._stays(wait, unread, is_fresh))
            for key, lesson in stays.items():
                if lesson.label not in taught:
                    self.lessons[key] = lesson
                    if lesson.message.folder.role is not Role.JUNK:
                        self._unchecked.add(key)
            taught.update(lesson.label for lesson in stays.values())

    def check_doubts(self, spam_shares: Callable[[list[Message]], Mapping[str, float]]) -> None:
        """Rule 2: without an act, nothing becomes good mail while the model leans to spam."""
        shares = spam_shares([self.lessons[key].message for key in self._unchecked])
        for key in self._unchecked:
            if shares.get(self.lessons[key].message.path, 0) >= _LEANS_TO_SPAM:
                del self.lessons[key]
                self._marks[key] = DOUBTED

    def presents(self) -> Iterator[tuple[int, Past]]:
        """What to remember of the messages that have changed, once the lessons are learned."""
        for key in {*self._changed, *self._marks, *self.lessons}:
            past, marks = self._past(key), self._marks.get(key, "")
            if key in self.lessons:
                past = past._replace(marks=past.marks.replace(DOUBTED, ""))
            is_learned = key in self.lessons or key in self._learned
            yield key, past.now(self._found[key], marks + SETTLED * is_learned)

    def _stays(self, wait: float, unread: bool, is_present: bool) -> Iterator[tuple[int, Lesson]]:
        for key in self._found.keys() - self._learned.keys() - self.lessons.keys():
            marks = self._past(key).marks + self._marks.get(key, "")
            if SETTLED in marks or DOUBTED in marks:
                continue
            # A copy elsewhere says more than the one that delivery left in the inbox.
            stay = min(self._found[key], key=lambda copy: copy.folder.role is Role.INBOX)
            folder = stay.folder
            is_passed_over = folder.role is Role.INBOX and not (unread or SEEN in stay.marks)
            if not (folder.label and folder.is_source) or folder in self.bins or is_passed_over:
                continue
            # Whoever types the command is there, but may not have seen what nb has done.
            is_trusted, arrival = is_present and MOVED not in marks, _mtime(stay)
            is_old = 0 <= arrival <= time.time() - (wait if is_trusted else _WAIT)
            if is_old and (is_trusted or arrival <= self._latest_read + DAY):
                yield key, Lesson(stay, folder.label, f"it stayed in {folder.name}")

    def _copies(self) -> Iterator[Message]:
        return (copy for copies in self._found.values() for copy in copies)

    def _past(self, key: int) -> Past:
        return self._pasts.get(key, UNSEEN)

    def _move(self, key: int, is_first_run: bool) -> Message | None:
        """The copy that a person has put into a folder since the last run, if there is one."""
        copies, past = self._found[key], self._past(key)
        arrivals = [copy for copy in copies if copy.folder.place not in past.places]
        if past.places:
            places = {copy.folder.place for copy in copies}
            if past.gone_since or places.issuperset(past.places):
                # It left nowhere, so the same message may have been delivered again.
                arrivals = [copy for copy in arrivals if not self._is_just_delivered(copy)]
        elif is_first_run and key in self._learned:
            arrivals = [c for c in arrivals if c.folder.label != self._learned[key]]
            arrivals = [copy for copy in arrivals if _put_at(copy) > self._last_run]
        else:
            # nb never saw where it came from. In Junk, a person must at least have read it.
            arrivals = [
                copy
                for copy in arrivals
                if copy.folder.role is Role.JUNK
                and (SEEN in copy.marks or len(copies) > 1)
                and not _was_filtered(copy)
            ]
        return max(arrivals, key=_put_at, default=None)

    def _follow_marks(self, key: int) -> None:
        for mark, label, why in (
            (JUNK, self._account.spam, "you marked it $Junk"),
            (NOT_JUNK, self._account.ham, "you marked it $NotJunk"),
            (ANSWERED, self._account.ham, "you replied to it"),
        ):
            for copy in self._found[key]:
                if mark in copy.marks and mark not in self._past(key).marks:
                    if mark != JUNK and copy.folder.role is not Role.JUNK:
                        label = copy.folder.label or label  # It may be one of several good classes.
                    if label in self._account.classes:
                        self.lessons.setdefault(key, Lesson(copy, label, why))

    def _is_just_delivered(self, copy: Message) -> bool:
        return os.path.dirname(copy.path).endswith("new") and _mtime(copy) > self._last_run

    def _was_spam(self, key: int) -> bool:
        was_in_junk = self._account.is_junk(self._past(key).places)
        return was_in_junk or self._learned.get(key) == self._account.spam

    def _is_rescue(self, key: int, move: Message) -> bool:
        return move.folder.role is not Role.JUNK and self._was_spam(key)

    def _is_emptying(self, count: int) -> bool:
        if count < _EMPTIED:
            return False
        junk = (copy for copy in self._copies() if copy.folder.role is Role.JUNK)
        left = sum(not self._is_just_delivered(copy) for copy in junk)
        return count >= _EMPTIED_SHARE * (count + left)

    def _holds_good_mail(
        self, folder: Folder, moves: Mapping[int, Message], rescues: Mapping[int, Message]
    ) -> bool:
        """A trash folder may have any name, so one of the user's own is judged by what it holds."""
        good = bad = 0
        for key, copies in self._found.items():
            if any(copy.folder is folder for copy in copies):
                if key in rescues or DOUBTED in self._past(key).marks or self._was_spam(key):
                    bad += 1
                elif key not in moves:
                    good += 1
        return good >= max(bad, 1)

    @cached_property
    def _latest_read(self) -> float:
        """When the newest message that the user has read arrived. Filters mark spam as read."""
        read = (c for c in self._copies() if SEEN in c.marks and c.folder.role is not Role.JUNK)
        # Names begin with the time of arrival.
        latest = nlargest(_LATEST, read, key=lambda copy: copy.path.rpartition(os.sep)[2])
        return max(map(_mtime, latest), default=-DAY)


def _mtime(message: Message) -> float:
    try:
        return os.path.getmtime(message.path)
    except FileNotFoundError:
        return -1


def _put_at(message: Message) -> float:
    """A move sets the file's ctime and its folder's mtime. So do other things, but few do both."""
    try:
        return min(os.path.getctime(message.path), os.path.getmtime(os.path.dirname(message.path)))
    except FileNotFoundError:
        return -1


def _was_filtered(message: Message) -> bool:
    try:
        with open(message.path, "rb") as file:
            return bool(re.search(_FILTERED, re.split(rb"\n\r?\n", file.read(1 << 16))[0]))
    except OSError:
        return True
