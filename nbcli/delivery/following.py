"""A model that follows mail folders: what it remembers of them, and what it learns from them."""

from __future__ import annotations

import math
import os
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from typing import Any

import numpy as np

from nbcli import store
from nbcli.delivery.account import Account, Fail, Message, accounts_among, inbox_named, parcels_of
from nbcli.delivery.journal import Journal, if_writable, log, log_line, read_record, write_record
from nbcli.delivery.rules import (
    DAY,
    DOUBTED,
    MOVED,
    SETTLED,
    UNSEEN,
    Lesson,
    Past,
    Rules,
    sparing_classes,
)
from nbcli.documents import Batch, Content, Parcel, silently
from nbcli.documents.labels import class_numbers, label_key
from nbcli.documents.parsed import ParsedBatch, identities
from nbcli.errors import InputError, NbError
from nbcli.model import Model
from nbcli.parallel import map_batches
from nbcli.readers import Reader, ReadOptions, split_source
from nbcli.readers.maildir import Role, message_folders

_POINTER = "nb-model-path.json"
_REMEMBERED_DAYS = 30  # for a deleted message, which may be brought back
_LOGGED = 1000  # lessons of one run, one by one
_REGROWTH = 2  # of the smallest class, after which the model is calibrated again
_LEAST_SAMPLED, _MOST_SAMPLED = 50, 1000  # messages of a class, to calibrate on
_LEAST_ARRIVALS, _MOST_ARRIVALS = 50, 2000  # to tell the share of spam from
_MOST_TILT = 3  # times the odds, so that even at 80% it never overturns the text's evidence
_LEAST_TILT = 0.2  # a change in log odds that is worth saving the model for
_BIN = ""  # in place of the label of a folder that Junk was emptied into


class Memory:
    """What a model has seen of an account. It lies beside the model, with those of any others."""

    def __init__(self, model_path: str, inbox: str) -> None:
        self.model_path, self.inbox, self._path = model_path, inbox, _memory_path(model_path)
        self._name = os.path.relpath(inbox, os.path.dirname(self._path))
        self._all = _memories(self._path)
        stored = self._all.get(self._name, {})
        self.labels: dict[str, str | None] = dict(stored.get("labels", {}))
        self.last_run: float = stored.get("last_run", 0)
        self.calibrated_at: int | None = stored.get("calibrated_at")  # its smallest class's size
        # How many messages have arrived lately, and how many have gone to Junk.
        self.arrived, self.junked = stored.get("traffic", (0, 0))
        self.pasts: dict[int, Past] = {}
        for places, marks, gone_since, keys in stored.get("messages", ()):
            self.pasts |= dict.fromkeys(keys, Past(tuple(places), marks, gone_since))

    def start_afresh(self) -> None:
        """For a new model. What the user overruled or deleted still does not count by staying."""
        overruled = {DOUBTED, SETTLED}
        self.pasts = {key: past for key, past in self.pasts.items() if overruled <= set(past.marks)}
        self.last_run, self.calibrated_at, self.arrived, self.junked = 0, None, 0, 0

    def settle(self, keys: Iterable[int], label: str | None) -> None:
        """Save where these messages lay when the user gave them this label, or took theirs away."""
        account = Account(self.inbox, self.labels)
        found = account.messages(account.in_use, 1, _ignore, remember=False)
        moved = {key for folder in account.folders for key in Journal(folder.path).read().moved}
        for key in keys:
            copies = found.get(key, ())
            agrees = {label_key(copy.folder.label) for copy in copies} == {label_key(label or "")}
            marks = SETTLED + MOVED * (key in moved) + DOUBTED * (not agrees)
            self.pasts[key] = self.pasts.get(key, UNSEEN).judged(copies, marks)
        self.save()

    def save(self) -> None:
        alike = defaultdict(list)
        for key, past in self.pasts.items():
            alike[past].append(key)
        messages = [[list(places), *rest, keys] for (places, *rest), keys in alike.items()]
        stored: dict[str, Any] = {
            "labels": self.labels,
            "calibrated_at": self.calibrated_at,
            "traffic": [self.arrived, self.junked],
            "messages": messages,
        }
        if any(self._all.get(self._name, {}).get(name) != stored[name] for name in stored):
            ours = {self._name: stored | {"last_run": self.last_run}}
            write_record(self._path, _memories(self._path) | ours)


def _memory_path(model_path: str) -> str:
    folder, name = os.path.split(os.path.realpath(model_path))
    return os.path.join(folder, f".{name}.mail")


def _memories(path: str) -> dict[str, Any]:
    with suppress(PermissionError):  # The model is someone else's.
        return read_record(path, "after which nb takes the folders as it finds them")
    return {}


def model_for(sources: Iterable[str], default: str) -> str:
    """The model to use without -m: `default`, or else the one last trained on the sources' account.

    cron starts in the home folder, which need not be where the user trained.
    """
    is_home = os.getcwd() == os.path.realpath(os.path.expanduser("~"))
    if os.path.exists(default) and (not is_home or os.path.exists(_memory_path(default))):
        return default
    paths = (split_source(source)[1] for source in sources)
    folders = dict.fromkeys(os.path.dirname(p) if os.path.isfile(p) else p for p in paths)
    inboxes = filter(None, map(inbox_named, folders))
    return next(filter(None, map(_pointed_to, inboxes)), default)


def _pointed_to(inbox: str) -> str | None:
    pointer = read_record(os.path.join(inbox, _POINTER), "and run nb train again")
    path = os.path.normpath(os.path.join(inbox, pointer.get("model", "")))
    return path if os.path.isfile(path) else None


class _Run:
    """The lessons that an account has for a model now."""

    def __init__(
        self,
        account: Account,
        memory: Memory,
        model: Model,
        is_fresh: bool,
        jobs: int | None,
        fail: Fail | None,
    ) -> None:
        """Without `fail`, it is a trial, which writes nothing."""
        self.account, self._memory, self._jobs = account, memory, jobs
        self._started = time.time()
        self.found = account.messages(account.in_use, jobs, fail or _ignore, remember=bool(fail))
        self._traffic = self._count_traffic()
        self._allow_for_sorting()
        self.learned = _labels_in(model, list(self.found))
        since = memory.last_run or (os.path.getmtime(memory.model_path) if model.labels else 0)
        self._rules = rules = Rules(account, self.found, memory.pasts, self.learned, since)
        lessons = rules.lessons(not memory.last_run, is_fresh, partial(self._spam_shares, model))
        self.lessons = _untaught(lessons, self.learned)

    def recalibrate(self, model: Model) -> None:
        """Mail is learned class by class and mistakes first, which an update cannot fit on."""
        memory, data, sizes = self._memory, model.data, model.data.counts.documents.tolist()
        if len(sizes) < 2 or not data.is_blended or data.pruned or not self.lessons:
            return
        if memory.calibrated_at is None and data.blend.fitted_at:
            memory.calibrated_at = min(sizes)
        if min(sizes) < (memory.calibrated_at or 0) * _REGROWTH:
            return
        learned = sorted(_labels_in(model, list(self.found)).items())  # which shuffles them
        files: list[tuple[str, str]] = []
        for label, size in zip(model.labels, sizes, strict=True):
            own = [(self.found[key][0].path, label) for key, held in learned if held == label]
            if len(own) < min(size / 4, _LEAST_SAMPLED):
                return
            files += own[:_MOST_SAMPLED]
        from nbcli.training.finishing import finish

        parts = map_batches(ParsedBatch.of, parcels_of(files), self._jobs, _ignore)
        model.data = finish(data, ParsedBatch.joined(list(parts)), None, self._jobs, silently).data
        memory.calibrated_at = min(sizes)

    def allow_for_traffic(self, model: Model) -> None:
        """Good mail is kept and spam is deleted, so more spam arrives than the classes suggest."""
        memory, data = self._memory, model.data
        arrived, junked = self._traffic
        memory.arrived, memory.junked = memory.arrived + arrived, max(memory.junked + junked, 0)
        spam, size = class_size(model, self.account.spam), data.counts.size
        if memory.arrived >= _LEAST_ARRIVALS and 0 < spam < size:
            odds = min(memory.junked / max(memory.arrived - memory.junked, 1), 1)
            tilt = math.log(min(max(odds / (spam / (size - spam)), 1), _MOST_TILT))
            if abs(tilt - data.blend.tilts.get(self.account.spam, 0)) >= _LEAST_TILT:
                blend = data.blend._replace(tilts={self.account.spam: round(tilt, 2)})
                model.data = data._replace(blend=blend)
        if memory.arrived > _MOST_ARRIVALS:
            memory.arrived, memory.junked = memory.arrived // 2, memory.junked // 2

    def conclude(self, model: Model) -> None:
        """Once the model is saved. A lesson that it did not take comes up again on the next run."""
        memory, today = self._memory, int(self._started // DAY)
        missed = _untaught(self.lessons, _labels_in(model, list(self.lessons)))
        memory.pasts |= {key: now for key, now in self._rules.presents.items() if key not in missed}
        for key in memory.pasts.keys() - self.found.keys() - self._in_transit:
            past = memory.pasts[key]
            if not past.gone_since:
                memory.pasts[key] = past._replace(gone_since=today)
            elif past.gone_since < today - _REMEMBERED_DAYS:
                del memory.pasts[key]
        memory.labels |= {folder.place: _BIN for folder in self._rules.bins}
        memory.last_run = self._started
        memory.save()
        taught = [lesson for key, lesson in self.lessons.items() if key not in missed]
        log(self.account.inbox, self._log_lines(taught))

    def _count_traffic(self) -> tuple[int, int]:
        """How many messages have arrived since the last run, and how many more are in Junk."""
        pasts, arrived, junked = self._memory.pasts, 0, 0
        for key, copies in self.found.items() if self._memory.last_run else ():
            places, folder = pasts.get(key, UNSEEN).places, copies[0].folder
            if folder.place not in places and folder.role is not Role.SENT:
                arrived += not places
                junked += folder.role is Role.JUNK
                junked -= folder.role is not Role.OWN and self.account.is_junk(places)
        return arrived, junked

    def _allow_for_sorting(self) -> None:
        """nb's own move is no act: it only changes where the message was last."""
        pasts, account = self._memory.pasts, self.account
        self._in_transit: set[int] = set()
        for folder in account.folders:
            journal = Journal(folder.path).read()
            self._in_transit.update(move.key for move in journal.pending)
            for key in journal.moved.keys() & self.found.keys():
                past, copies = pasts.get(key, UNSEEN), self.found[key]
                if MOVED in past.marks:
                    continue
                if not all(os.path.exists(copy.path) for copy in copies):
                    self._in_transit.add(key)  # It was moved while the folders were being listed.
                    continue
                targets = set(account.junk_places)
                if target := journal.moved[key]:
                    targets = {account.place_of(os.path.join(folder.path, target))}
                # Copies that were delivered to other folders, such as All Mail, lie where they did.
                now = {copy.folder.place for copy in copies}
                others = set(past.places or (now if now & targets else ())) - {folder.place}
                pasts[key] = Past(tuple(sorted(targets | others)), past.marks + MOVED)
        for key in self._in_transit:
            self.found.pop(key, None)

    def _spam_shares(self, model: Model, messages: Sequence[Message]) -> dict[str, float]:
        spam = class_numbers([self.account.spam], model.labels).item()
        if len(model.labels) < 2 or spam < 0:
            return {}

        def score(batch: Batch) -> list[tuple[str, float]]:
            shares = model.classify_batch(batch).probabilities[:, spam].tolist()
            return list(zip(batch.sources, shares, strict=True))

        parcels = parcels_of((message.path, None) for message in messages)
        parts = map_batches(score, parcels, self._jobs, _ignore)
        return {path: share for part in parts for path, share in part}

    def _log_lines(self, lessons: Sequence[Lesson]) -> Iterator[str]:
        for folder in self._rules.bins:
            yield log_line(f"left out {folder.name}", "you emptied Junk into it")
        for (label, why), count in Counter((n.label, n.why) for n in lessons[:-_LOGGED]).items():
            yield log_line(f"learned {count:,} as {label}", why)
        contents: dict[str, Content] = {}
        for parcel in parcels_of((lesson.message.path, None) for lesson in lessons[-_LOGGED:]):
            batch = parcel.open()
            contents |= zip(batch.sources, batch.contents(), strict=True)
        for message, label, why, _ in lessons[-_LOGGED:]:
            yield log_line(f"learned as {label}", why, contents.get(message.path))


class MailReader(Reader):
    """The sources of `nb train`. Of an account's mail, it reads only what the rules let count."""

    def __init__(
        self, sources: Sequence[str], options: ReadOptions, model_path: str, is_fresh: bool
    ) -> None:
        self._model_path, self._is_fresh = model_path, is_fresh
        self._named, self._others, ignore = accounts_among(sources, options, is_fresh)
        self._runs: list[_Run] = []
        self.lessons: list[Lesson] = []
        self.known = 0  # messages that were learned before, and so are not read
        super().__init__(self._others, options._replace(ignore=ignore))

    @contextmanager
    def following(self) -> Iterator[None]:
        """To be held from before the model's lock until after `conclude`."""
        with store.locked(_memory_path(self._model_path)) if self._named else nullcontext():
            yield

    def is_model_lost(self, is_named: bool) -> bool:
        """Whether the model is missing, although an account has been followed before."""
        traces = [os.path.join(account.inbox, _POINTER) for account in self._named if not is_named]
        is_followed = any(map(os.path.exists, [*traces, _memory_path(self._model_path)]))
        return bool(self._named) and is_followed and not os.path.exists(self._model_path)

    def look(self, model: Model, jobs: int | None, fail: Fail) -> None:
        for inbox, labels, is_whole in self._named:
            memory = Memory(self._model_path, inbox)
            if not model.labels:
                memory.start_afresh()
            bins = {place: label for place, label in memory.labels.items() if label == _BIN}
            memory.labels = {**(bins if self._is_fresh else memory.labels), **labels}
            account = Account(inbox, memory.labels, model.labels, None if is_whole else labels)
            self._runs.append(_Run(account, memory, model, self._is_fresh, jobs, fail))
        self.known = sum(len(run.learned.keys() - run.lessons.keys()) for run in self._runs)
        lessons = {key: lesson for run in self._runs for key, lesson in run.lessons.items()}
        self.lessons = sorted(
            sparing_classes(lessons, model.data.counts), key=lambda n: n.message.path
        )

    def folders(self) -> list[tuple[str, str, int, int]]:
        """Each one's name and label, its messages, and how many of them are not learned."""
        rows = []
        for run in self._runs:
            sizes = Counter(copies[0].folder.place for copies in run.found.values())
            unknown = run.found.keys() - run.learned.keys() - run.lessons.keys()
            rest = Counter(run.found[key][0].folder.place for key in unknown)
            shown = (folder for folder in run.account.folders if folder.is_source)
            rows += [(f.name, f.label, sizes[f.place], rest[f.place]) for f in shown]
        return rows

    def is_day_one(self) -> bool:
        """Whether there is only mail of one class, as when Junk is still empty."""
        if not (self._others or self.lessons):
            raise InputError(f"{self._runs[0].account.inbox}: no read mail to learn from yet")
        return not self._others and len({lesson.label for lesson in self.lessons}) == 1

    def parcels(self) -> Iterator[Parcel]:
        yield from super().parcels()
        yield from parcels_of((lesson.message.path, lesson.label) for lesson in self.lessons)

    def tune(self, model: Model) -> None:
        """After an update."""
        for run in self._runs:
            run.recalibrate(model)
            run.allow_for_traffic(model)

    def conclude(self, model: Model, is_named: bool) -> None:
        """Once the model is saved. Unless it `is_named` by -m, the accounts point to it."""
        if self._is_fresh and not self._runs:
            with suppress(FileNotFoundError):
                os.unlink(_memory_path(self._model_path))
        for run in self._runs:
            run.conclude(model)
            inbox = run.account.inbox
            if not is_named and model.labels and (self._is_fresh or not _pointed_to(inbox)):
                path = os.path.relpath(os.path.realpath(self._model_path), inbox)
                with if_writable():
                    write_record(os.path.join(inbox, _POINTER), {"model": path})


def anticipate(model: Model, memory: Memory, jobs: int | None) -> None:
    """If Junk has changed since the last update, teach the loaded model the acts that are waiting.

    Otherwise a sort that runs before the update would repeat the mistakes just corrected.
    """
    account = Account(memory.inbox, memory.labels, model.labels, only=())
    parts = (part for p in account.junk_places for part in message_folders(account.path_of(p)))
    changed = max(map(os.path.getmtime, parts), default=0)
    if model.data.fitted is None and 0 < memory.last_run < changed:
        run = _Run(account, memory, model, is_fresh=False, jobs=jobs, fail=None)
        reader = MailReader([], ReadOptions(), "", is_fresh=False)
        reader.lessons = sparing_classes(run.lessons, model.data.counts)
        model.update(reader, jobs=jobs, watch=_ignore)


class KeepingReader(Reader):
    kept: list[Parcel] | None = None  # since a pipe cannot be read again

    def parcels(self) -> Iterator[Parcel]:
        for parcel in super().parcels():
            if self.kept is not None:
                self.kept.append(parcel)
            yield parcel


@contextmanager
def telling(model_path: str, label: str | None, why: str) -> Iterator[list[Parcel] | None]:
    """Around `learn` and `forget`. If the model follows mail, gives a list for their parcels.

    At its end it notes where those messages are, so that only a later act can overrule this one.
    """
    path, what = _memory_path(model_path), f"learned as {label}" if label else "forgotten"
    if not os.path.exists(path):
        yield None
        return
    with store.locked(path):
        parcels: list[Parcel] = []
        yield parcels
        keys: list[int] = []
        lines: list[str] = []
        for batch in (parcel.open() for parcel in parcels):
            keys += identities(batch).tolist()
            shown = batch.take(range(min(len(batch), _LOGGED - len(lines))))
            lines += [log_line(what, why, content) for content in shown.contents()]
        if len(keys) > len(lines):
            lines.append(log_line(f"{len(keys) - len(lines):,} more {what}", why))
        for name in _memories(path):
            memory = Memory(model_path, os.path.normpath(os.path.join(os.path.dirname(path), name)))
            with suppress(OSError, NbError):  # The lesson stands, even with the mail out of reach.
                memory.settle(keys, label)
                log(memory.inbox, lines)


def class_size(model: Model, label: str) -> int:
    counts = model.data.counts
    return counts.documents.item(counts.labels.index(label)) if label in counts.labels else 0


def _ignore(_problem: object) -> None:
    """An unreadable file is reported by the run that first lists it."""


def _untaught(lessons: Mapping[int, Lesson], learned: Mapping[int, str]) -> dict[int, Lesson]:
    return {k: n for k, n in lessons.items() if label_key(n.label) != label_key(learned.get(k, ""))}


def _labels_in(model: Model, keys: Sequence[int]) -> dict[int, str]:
    """The label of each of these messages that the model has learned."""
    wanted, ledger = np.sort(np.array(keys, np.uint64)), model.data.counts.ledger
    labels: dict[int, str] = {}
    for number, label in enumerate(model.labels if keys else ()):
        is_held = ledger.copies(wanted, np.full(len(wanted), number)) > 0
        labels |= dict.fromkeys(wanted[is_held].tolist(), label)
    return labels
