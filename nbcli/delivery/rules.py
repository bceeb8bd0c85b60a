"""What a person meant by what they did with their mail.

Each run compares where a message is, and how it is marked, with the run before. A change is an
act, and counts once and at once. A message that has not changed can never correct the model; if
the model does not know it, it may count late. A message that has gone teaches nothing.

The rules are numbered as in docs/mail.md. The fifth is in `sorting`, and the log in `journal`.
"""

from __future__ import annotations

import os
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from functools import cache, cached_property
from heapq import nlargest
from typing import NamedTuple, TypeAlias

import numpy as np

from nbcli.counts import Counts
from nbcli.delivery.account import ANSWERED, JUNK, NOT_JUNK, SEEN, Account, Folder, Message
from nbcli.documents.labels import label_key
from nbcli.readers.maildir import Role

# nb's own marks on a message.
MOVED = "m"  # by `nb sort`
DOUBTED = "?"  # Its folder's label may not be its own.
SETTLED = "="  # Where it lies is no news.
DAY = 24 * 60 * 60
_WAIT = 3 * DAY
_LEANS_TO_SPAM = 0.3
# Junk was emptied if this many of its messages, and this share of them, went to one folder.
_EMPTIED, _EMPTIED_SHARE = 5, 0.75
_LATEST = 500  # read messages are looked at, to tell how far the user has read
_FILTERED = rb"(?im)^X-(?:NB-Verdict: *(?:spam|junk)|Spam(?:-Flag|-Status)?: *yes)"
_MARKINGS = {
    JUNK: "you marked it $Junk",
    NOT_JUNK: "you marked it $NotJunk",
    ANSWERED: "you replied to it",
}

# Gives the model's probability of spam for messages, by their paths.
Shares: TypeAlias = Callable[[list[Message]], Mapping[str, float]]


class Past(NamedTuple):
    """A message as the last run saw it."""

    places: tuple[str, ...] = ()
    marks: str = ""
    gone_since: int = 0  # a day

    def now(self, copies: Sequence[Message], marks: str) -> Past:
        """What to remember next, with these further marks."""
        if len(copies) == 1:  # as nearly all are, so this is kept quick
            return _present((copies[0].folder.place,), copies[0].marks + marks, self.marks)
        if not copies:
            return self._replace(marks=_present((), self.marks + marks, "").marks)
        places = tuple(sorted({copy.folder.place for copy in copies}))
        return _present(places, "".join(copy.marks for copy in copies) + marks, self.marks)

    def judged(self, copies: Sequence[Message], marks: str) -> Past:
        """Like `now`, but an earlier doubt is over."""
        return self._replace(marks=self.marks.replace(DOUBTED, "")).now(copies, marks)


UNSEEN = Past()


@cache
def _present(places: tuple[str, ...], marks: str, earlier: str) -> Past:
    kept = {MOVED, DOUBTED, SETTLED}.intersection(earlier)
    return Past(places, "".join(sorted(kept.union(marks) - {SEEN})))


class Lesson(NamedTuple):
    message: Message
    label: str
    why: str
    is_sure: bool = True  # Otherwise it is dropped if the model leans to spam.


class Rules:
    """What one run makes of the messages that it has `found`, by their identities."""

    def __init__(
        self,
        account: Account,
        found: Mapping[int, Sequence[Message]],
        pasts: Mapping[int, Past],
        learned: Mapping[int, str],
        last_run: float,
    ) -> None:
        """Without `pasts`, `last_run` is when the model was saved."""
        self._account, self._found, self._learned = account, found, learned
        self._pasts, self._last_run = pasts, last_run
        self.presents: dict[int, Past] = {}  # what to remember, once the lessons are learned
        self.bins: list[Folder] = []  # the user's own folders that Junk was emptied into

    def lessons(self, is_first_run: bool, is_fresh: bool, spam_shares: Shares) -> dict[int, Lesson]:
        found, learned = self._found, self._learned
        for key, copies in found.items():
            past = self._past(key)
            if (present := past.now(copies, SETTLED * (key in learned))) != past:
                self.presents[key] = present

        # Rule 1: an act counts at once.
        moves = {key: move for key in self.presents if (move := self._move(key, is_first_run))}
        lessons = {
            key: lesson
            for key in self.presents.keys() - moves.keys()
            if not (is_first_run and key in learned) and (lesson := self._marking(key))
        }

        # Rule 3: a move is no act if it is a way of deleting.
        emptied, unproven = self._emptied_into(moves), self._unproven(moves)
        self.bins = [folder for folder in emptied if folder.role is Role.OWN]
        for key, move in moves.items():
            folder, is_rescue = move.folder, self._is_rescue(key, move)
            is_put_back = folder.role is Role.INBOX and MOVED in self._past(key).marks
            is_deleted = is_rescue and folder in emptied | unproven and not is_put_back
            if is_deleted or folder in self.bins:
                self._remember(key, DOUBTED + SETTLED)
            elif is_rescue and self._account.may_be_trash(folder) and SEEN not in move.marks:
                del self.presents[key]  # Spam is deleted unread, so this waits until it is read.
            elif folder.is_source or is_rescue or key not in learned:
                is_sure = key in learned or folder not in unproven
                lessons[key] = Lesson(move, folder.label, f"you moved it to {folder.name}", is_sure)

        # Rule 2: a message that merely stays counts late, and not as good mail if it is doubtful.
        lessons |= self._stays(found.keys() - learned.keys() - lessons.keys(), is_fresh)
        shares = spam_shares([lesson.message for lesson in lessons.values() if not lesson.is_sure])
        for key, lesson in list(lessons.items()):
            is_doubted = shares.get(lesson.message.path, 0) >= _LEANS_TO_SPAM
            self._remember(key, DOUBTED if is_doubted else SETTLED)
            if is_doubted:
                del lessons[key]
        return lessons

    def _past(self, key: int) -> Past:
        return self._pasts.get(key, UNSEEN)

    def _remember(self, key: int, marks: str) -> None:
        self.presents[key] = self._past(key).judged(self._found[key], marks)

    def _copies(self) -> Iterator[Message]:
        return (copy for copies in self._found.values() for copy in copies)

    def _move(self, key: int, is_first_run: bool) -> Message | None:
        """The copy that a person has put into a folder since the last run, if there is one."""
        copies, past = self._found[key], self._past(key)
        is_marked_junk = JUNK in self.presents[key].marks and JUNK not in past.marks
        if is_marked_junk and not is_first_run and not self._was_spam(key):
            return None  # The marking is the act. A mail reader may file such mail anywhere.
        has_left = not past.gone_since and set(past.places) - {c.folder.place for c in copies}

        def was_put(copy: Message) -> bool:
            if past.places:
                # If it has left no folder, the same message may have been delivered again.
                return bool(has_left) or not self._is_just_delivered(copy)
            if is_first_run and key in self._learned:
                return _put_at(copy) > self._last_run
            # nb never saw where it came from, and mail is also delivered straight to folders.
            is_filed = copy.folder.role is Role.ARCHIVE and SEEN in copy.marks and not is_first_run
            is_junked = copy.folder.role is Role.JUNK and (SEEN in copy.marks or len(copies) > 1)
            return (is_filed or is_junked) and not _was_filtered(copy)

        arrivals = (copy for copy in copies if copy.folder.place not in past.places)
        return max(filter(was_put, arrivals), key=_put_at, default=None)

    def _is_just_delivered(self, copy: Message) -> bool:
        return os.path.dirname(copy.path).endswith("new") and _mtime(copy) > self._last_run

    def _marking(self, key: int) -> Lesson | None:
        account = self._account
        for mark, why in _MARKINGS.items():
            for copy in self._found[key]:
                if mark in copy.marks and mark not in self._past(key).marks:
                    good = account.ham if copy.folder.role is Role.JUNK else copy.folder.label
                    label = account.spam if mark == JUNK else good
                    return Lesson(copy, label, why) if label in account.classes else None
        return None

    def _was_spam(self, key: int) -> bool:
        was_in_junk = self._account.is_junk(self._past(key).places)
        return was_in_junk or self._learned.get(key) == self._account.spam

    def _is_rescue(self, key: int, move: Message) -> bool:
        return move.folder.role is not Role.JUNK and self._was_spam(key)

    def _emptied_into(self, moves: Mapping[int, Message]) -> set[Folder]:
        rescues = Counter(move.folder for key, move in moves.items() if self._is_rescue(key, move))
        if not (many := {folder: count for folder, count in rescues.items() if count >= _EMPTIED}):
            return set()
        junk = (copy for copy in self._copies() if copy.folder.role is Role.JUNK)
        left = sum(not self._is_just_delivered(copy) for copy in junk)
        return {
            folder for folder, count in many.items() if count / (count + left) >= _EMPTIED_SHARE
        }

    def _unproven(self, moves: Mapping[int, Message]) -> set[Folder]:
        """A trash folder may have any name, so one of the user's own is judged by what it holds."""
        owns = {move.folder for move in moves.values() if move.folder.role is Role.OWN}
        good, bad = Counter[Folder](), Counter[Folder]()
        for key, copies in self._found.items() if owns else ():
            for folder in owns.intersection(copy.folder for copy in copies):
                if self._was_spam(key) or DOUBTED in self._past(key).marks:
                    bad[folder] += 1
                elif key not in moves:
                    good[folder] += 1
        for folder in filter(self._account.may_be_trash, owns):  # Trash is purged now and then.
            bad[folder] += sum(
                folder.place in p.places for p in self._pasts.values() if p.gone_since
            )
        return {folder for folder in owns if good[folder] < max(bad[folder], 1)}

    def _stays(self, keys: Set[int], is_fresh: bool) -> dict[int, Lesson]:
        """A Maildir that was just copied or converted may have lost its times or its flags. So for
        a class that would get nothing, a fresh training drops the wait, then the need to be read.
        """
        tries = [(_WAIT, False)]
        if is_fresh:
            tries += [(0, False), (0, any(c.folder.role is Role.JUNK for c in self._copies()))]
        stays: dict[int, Lesson] = {}
        for wait, may_be_unread in tries:
            taught = {lesson.label for lesson in stays.values()}
            for key in keys - stays.keys():
                stay = self._stay(key, wait, may_be_unread, is_fresh)
                if stay and stay.label not in taught:
                    stays[key] = stay
        return stays

    def _stay(self, key: int, wait: float, may_be_unread: bool, is_fresh: bool) -> Lesson | None:
        marks = (self.presents.get(key) or self._past(key)).marks
        # A copy elsewhere says more than the one that delivery left in the inbox.
        copy = min(self._found[key], key=lambda copy: copy.folder.role is Role.INBOX)
        folder = copy.folder
        if SETTLED in marks or DOUBTED in marks or not folder.is_source or folder in self.bins:
            return None
        if folder.role is Role.INBOX and SEEN not in copy.marks and not may_be_unread:
            return None
        # Whoever trains afresh is there, but may not have seen what nb has done.
        is_present, arrival = is_fresh and MOVED not in marks, _mtime(copy)
        is_old = 0 <= arrival <= time.time() - (wait if is_present else _WAIT)
        if not (is_old and (is_present or arrival <= self._latest_read + DAY)):
            return None
        return Lesson(copy, folder.label, f"it stayed in {folder.name}", folder.role is Role.JUNK)

    @cached_property
    def _latest_read(self) -> float:
        """When the newest message that the user has read arrived. Filters mark spam as read."""
        read = (c for c in self._copies() if SEEN in c.marks and c.folder.role is not Role.JUNK)
        # Names begin with the time of arrival.
        latest = nlargest(_LATEST, read, key=lambda copy: copy.path.rpartition(os.sep)[2])
        return max(map(_mtime, latest), default=-DAY)


def sparing_classes(lessons: Mapping[int, Lesson], counts: Counts) -> list[Lesson]:
    """Rule 4: the lessons that would leave a class empty have to wait."""
    keys = np.array(sorted(lessons), np.uint64)
    gaining = {label_key(lesson.label) for lesson in lessons.values()}
    waiting: set[int] = set()
    for number, label in enumerate(counts.labels if lessons else ()):
        copies = counts.ledger.copies(keys, np.full(len(keys), number))
        if copies.sum() >= counts.documents[number] and label_key(label) not in gaining:
            waiting.update(keys[copies > 0].tolist())
    return [lesson for key, lesson in lessons.items() if key not in waiting]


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
