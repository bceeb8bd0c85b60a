"""`nb train` on an account: work out every message's label, and bring the model into line."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nbcli import store
from nbcli.delivery.account import Account, learned_labels, unheard
from nbcli.delivery.calibrating import MOST_SAMPLED
from nbcli.delivery.log import MOST_LINES, log_line
from nbcli.delivery.rule import DOUBTED, FORGET, JUDGED, Lesson, Trust
from nbcli.delivery.stores import SEEN
from nbcli.documents import Batch, Parcel
from nbcli.documents.labels import class_numbers, label_key
from nbcli.documents.parsed import ParsedBatch, identities
from nbcli.model import Model
from nbcli.parallel import map_batches
from nbcli.readers import Reader, ReadOptions
from nbcli.readers.maildir import Role

_LIKELY = 0.7  # for ham, that mail which was merely read needs
_LEAST_BLATANT = 3  # So many messages that look worse than a quarter of Junk are no accident.


class FolderSummary(NamedTuple):
    name: str
    role: str
    messages: int
    unlearned: int


class MailReader(Reader):
    """Ordinary sources, and then the messages that accounts have to teach."""

    def __init__(self, sources: Sequence[str], options: ReadOptions) -> None:
        super().__init__(sources, options)
        self.mail: list[tuple[Account, Mapping[int, str | None]]] = []

    def parcels(self) -> Iterator[Parcel]:
        yield from super().parcels()
        for account, labels in self.mail:
            yield from account.parcels(labels)


class AccountUpdate:
    """What one account has to teach a model now: `lessons`, which differ from what it has."""

    def __init__(self, account: Account, model: Model, jobs: int | None) -> None:
        """`account` has been looked at."""
        self.account, self._jobs, self._is_first = account, jobs, not model.labels
        rows, learned, good = account.record.rows, account.learned, (account.ham, account.spam)
        self.lessons = lessons = {
            key: lesson
            for key, lesson in account.lessons.items()
            if lesson.label != (had := learned.get(key, FORGET))
            and label_key(lesson.label) != label_key(had)
            and (had in (FORGET, *good) or self._replaces_class(key, lesson))
        }
        self._guesses = [key for key, lesson in lessons.items() if not lesson.is_sure]
        if self._guesses:
            trust = Trust(rows, account.copies)
            filed = {rows[key].sender for key, label in learned.items() if label not in good}
            self._guesses = [
                key
                for key in self._guesses
                if rows[key].sender in filed or not trust.has_kept_another(rows[key])
            ]
        if not self._is_first:
            chances = self._ham_chances(
                model, [k for k in self._guesses if not rows[k].facts & DOUBTED]
            )
            account.note((key for key in chances if chances[key] < _LIKELY), DOUBTED)
            for key in self._guesses:
                if chances.get(key, 0) < _LIKELY:
                    del lessons[key]

    def labels(self) -> dict[int, str | None]:
        """Of the messages to learn, and None for those to forget."""
        return {key: lesson.label or None for key, lesson in self.lessons.items()}

    def begin(self, model: Model) -> None:
        """Once a new model has had its first lessons."""
        account, sizes = self.account, model.data.counts.documents.tolist()
        # Read mail that was there before nb is not for it to move.
        account.note((key for key, copy in account.copies.items() if SEEN in copy.flags), JUDGED)
        account.record.calibrated_at = min(sizes) if sizes[1:] else 0
        self._doubt_held_out(model)

    def prepare(self, model: Model, model_path: str) -> None:
        """Before the model is saved, so that a kill neither loses nor doubles a line of the log."""
        if self.lessons:
            stamp = [os.path.abspath(model_path), str(store.stamp(model_path))]
            self.account.record.lessons = [*stamp, *self._log_lines(model)]
            self.account.record.save()

    def conclude(self) -> None:
        """Once the model is saved."""
        for folder in self.account.folders:
            if folder.role is Role.IGNORED and not self.account.has_all_mail:
                self.account.record.keys.pop(folder.id, None)
        self.account.finish()
        self.account.store.keep_only(self.account.copies)

    def summary(self) -> list[FolderSummary]:
        """What each folder is taken for."""
        account, copies = self.account, self.account.copies
        sizes = Counter(copy.folder.id for copy in copies.values())
        unknown = copies.keys() - account.learned.keys() - self.lessons.keys()
        rest = Counter(copies[key].folder.id for key in unknown)
        usual = {Role.LEFT_OUT: "", Role.IGNORED: "", Role.TRASH: "trash"}
        return [
            FolderSummary(name, label or usual.get(role, account.ham), sizes[place], rest[place])
            for place, name, role, label, _ in account.folders
        ]

    def _replaces_class(self, key: int, lesson: Lesson) -> bool:
        """Ham replaces a class other than spam only in the inbox, or by the user's word."""
        folder, told = self.account.copies[key].folder, self.account.record.rows[key].told
        is_word = lesson.label in (folder.label, told)
        return lesson.label != self.account.ham or folder.role is Role.INBOX or is_word

    def _ham_chances(self, model: Model, keys: Sequence[int]) -> dict[int, float]:
        ham = class_numbers([self.account.ham], model.labels).item()
        if len(model.labels) < 2 or ham < 0:
            return dict.fromkeys(keys, 1)  # It has nothing to doubt with.

        def score(batch: Batch) -> list[tuple[int, float]]:
            chances = model.classify_batch(batch).probabilities[:, ham].tolist()
            return list(zip(identities(batch).tolist(), chances, strict=True))

        parts = map_batches(score, self.account.parcels(dict.fromkeys(keys)), self._jobs, unheard)
        return {key: chance for part in parts for key, chance in part}

    def _doubt_held_out(self, model: Model) -> None:
        """A first training had no model to doubt with, so it takes out what now looks like spam.

        Every model errs on a little good mail, so outside a folder that holds spam it takes out
        only the blatant.
        """
        from nbcli.evaluation import held_out_outcomes

        account, data = self.account, model.data
        if not (self._guesses and data.is_blended and data.fitted is None and model.labels[1:]):
            return
        junk = [key for key in sorted(self.lessons) if self.lessons[key].label == account.spam]
        labels = dict.fromkeys([*self._guesses, *junk[:MOST_SAMPLED]], account.ham)
        read = ParsedBatch.joined([*account.parsed(labels, self._jobs)])
        held_out = held_out_outcomes(data, read, self._jobs, lambda *_: None)
        odds = (held_out.probability * np.exp(-held_out.log_odds)).tolist()
        chances = dict(zip(read.digests().tolist(), odds, strict=True))
        of_junk = [chances.pop(key) for key in junk if key in chances] or [0]
        usual = min(float(np.quantile(of_junk, 0.75)), _LIKELY)
        blatant = Counter(account.copies[key].folder for key in chances if chances[key] < usual)
        limits = {folder: _LIKELY for folder, count in blatant.items() if count >= _LEAST_BLATANT}
        doubted = [k for k in chances if chances[k] < limits.get(account.copies[k].folder, usual)]
        if doubted:
            reader = MailReader([], ReadOptions())
            reader.mail = [(account, dict.fromkeys(doubted))]
            model.forget(reader, jobs=self._jobs, watch=unheard)
            account.note(doubted, DOUBTED)
            account.record.calibrated_at = 0
            self.lessons = {key: self.lessons[key] for key in self.lessons.keys() - doubted}

    def _log_lines(self, model: Model) -> Iterator[str]:
        """A lesson that the model did not take comes up again on the next run."""
        before, now = self.account.learned, learned_labels(model.data.counts, self.lessons)
        taken = {k: lesson for k, lesson in self.lessons.items() if now.get(k) != before.get(k)}
        is_many = self._is_first or len(taken) > MOST_LINES
        counted = Counter(lesson[:2] for lesson in taken.values() if is_many or not lesson.label)
        for (label, why), count in counted.items():
            yield log_line(f"learned {count:,} as {label}" if label else f"forgot {count:,}", why)
        for key, content in self.account.contents(k for k in taken if taken[k][:2] not in counted):
            yield log_line(f"learned as {taken[key].label}", taken[key].why, content)
