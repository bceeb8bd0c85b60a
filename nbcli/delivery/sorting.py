"""`nb sort`: decide what leaves a folder, write that down, then move it."""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from nbcli import store
from nbcli.decision import Results, thresholds
from nbcli.delivery.account import Account, store_at
from nbcli.delivery.log import Log, log_line
from nbcli.delivery.moving import going_on
from nbcli.delivery.record import Record
from nbcli.delivery.roles import classes_of
from nbcli.delivery.rule import (
    ANSWERS,
    JUDGED,
    MISSED,
    MOVED,
    PUT,
    RESCUED,
    TOLD,
    WAS_FILED,
    WAS_IN_JUNK,
    Trust,
)
from nbcli.delivery.stores import ANSWERED_OR_FLAGGED, NOT_JUNK, SEEN
from nbcli.documents import Batch, Content, Watcher
from nbcli.documents.labels import find_class
from nbcli.documents.parsed import ParsedBatch, identities
from nbcli.errors import InputError
from nbcli.model import Model
from nbcli.parallel import map_batches
from nbcli.readers.imap import Login
from nbcli.readers.maildir import is_junk_name, shown_name
from nbcli.results import Doubt, Result

_JUNK_THRESHOLD = "95%"
# A model is trusted with this much good mail. With less, it needs half as much as it has spam, and
# as much as it has moved, which bounds the harm that it can do while no one is looking.
_ENOUGH_GOOD, _LEAST_GOOD = 50, 10
_WEEK = 7 * 24 * 60 * 60
_JUDGED_AGAIN = 200  # unread messages, the newest, when the model has changed


class Decision(NamedTuple):
    """A document whose likeliest class has a folder."""

    source: str
    key: int
    result: Result
    folder: str  # as the user knows it
    stays: str = ""  # why, if it does


def by_class(destinations: Sequence[tuple[str, str]], labels: Sequence[str]) -> dict[str, str]:
    """The folders of `--to`, under the model's spelling of each class."""
    folders: dict[str, str] = {}
    for given, folder in destinations:
        if (label := labels[find_class(given, labels)]) in folders:
            raise InputError(f"--to names '{label}' twice; give each class one folder")
        folders[label] = folder
    return folders


def why_not_junking(model: Model, record: Record, spam: str) -> str:
    """Empty if the model may junk."""
    counts = model.data.counts
    bad = counts.documents.item(counts.labels.index(spam)) if spam in counts.labels else 0
    good, moved = counts.size - bad, (row.facts & MOVED > 0 for row in record.rows.values())
    if good < _ENOUGH_GOOD and good < (
        needed := min(max(bad // 2, sum(moved), _LEAST_GOOD), _ENOUGH_GOOD)
    ):
        return f"the model needs {needed} good messages and has {good}; it learns as you read mail"
    return "" if bad else "the model has learned no spam yet; move some to Junk"


class Sorter:
    """Sorts one folder of an account."""

    def __init__(
        self,
        account: Account,
        place: str,
        model: Model,
        destinations: Sequence[tuple[str, str]],
        is_filing: bool,
        threshold: Sequence[str],
    ) -> None:
        """`account` has been looked at, and `place` is the folder's id."""
        self._account, self._place, self._model = account, place, model
        labels = list(dict.fromkeys([*model.data.counts.labels, account.spam]))
        names = by_class(destinations, labels)
        self._junk = {account.spam, *(label for label in names if is_junk_name(names[label]))}
        if all("=" in level for level in threshold):
            threshold = [*(f"{label}={_JUNK_THRESHOLD}" for label in self._junk), *threshold]
        levels = dict(zip(labels, thresholds(threshold, labels).tolist(), strict=True))
        self._levels = {label: levels[label] for label in model.data.counts.labels}
        # Of several folders for a class, the one with the newest mail. Junk may be yet to make.
        rows, newest = account.record.rows, dict[str, int]()
        for key, (folder, *_) in account.copies.items():
            if folder.label:
                newest[folder.id] = max(newest.get(folder.id, 0), rows[key].received)
        folders = sorted(
            account.folders, key=lambda f: (f.is_special, is_junk_name(f.id), newest.get(f.id, 0))
        )
        wanted = {*labels} - {account.ham} if is_filing else {account.spam}
        targets = {account.spam: (account.folder_id("Junk"), "Junk")}
        targets |= {f.label: (f.id, f.name) for f in folders if f.label in wanted}
        targets |= {label: (account.folder_id(name), name) for label, name in names.items()}
        self._targets = {label: target for label, target in targets.items() if target[0] != place}
        self.why_not_junking = why_not_junking(model, account.record, account.spam)
        self.was_junking, self.documents = account.record.sorted_by[2], 0

    def sort(
        self, model_path: str, is_dry: bool, jobs: int | None, watch: Watcher
    ) -> list[Decision]:
        """Returns what was moved; or if it `is_dry`, every suspected message, and moves none."""
        account, record = self._account, self._account.record
        by = [str([self._levels, self._targets]), str(store.stamp(model_path))]
        # A message with a copy in a folder that says more is not here to be sorted.
        here = [key for key, copy in account.copies.items() if copy.folder.id == self._place]
        self.documents, unlearned = len(here), [k for k in here if k not in account.learned]
        if is_dry:
            return [d for d, _ in self._judged(unlearned, jobs, watch) if d.folder]
        free = [key for key in unlearned if not self._dealt_with(key)]
        again = [key for key in free if record.rows[key].facts & JUDGED]
        if by[0] == record.sorted_by[0]:
            again.sort(key=lambda key: record.rows[key].received)
            again = again[-_JUDGED_AGAIN:] if by[1] != record.sorted_by[1] else []
        keys = [key for key in free if not record.rows[key].facts & JUDGED] + again
        handles, planned = {key: list[str]() for key in keys}, []
        for handle, key in record.keys[self._place].items():
            handles.get(key, []).append(handle)
        names = {folder.id: folder.name for folder in account.folders}
        for decision, content in self._judged(keys, jobs, watch):
            key, (target, _) = decision.key, self._targets.get(decision.result.label, ("", ""))
            row, label = record.rows[key], decision.result.label
            record.rows[key] = row._replace(
                facts=row.facts & ~JUDGED | JUDGED * bool(decision.stays)
            )
            for handle in () if decision.stays else handles[key]:
                copy = account.copies[key]._replace(handle=handle)
                why = f"{label} at {min(decision.result.probability, 0.999):.1%}"
                name = names.get(target) or shown_name(os.path.basename(target))
                line = log_line(f"moved to {name}", why, content)
                with going_on(source := account.store.place_of(copy), account.fail):
                    facts = WAS_IN_JUNK if label in self._junk else WAS_FILED
                    move = [key, target, facts, line, account.store.plan(key, copy, target)]
                    planned.append((decision._replace(source=source), move))
        made_now = {f.id for f in (account.store.folders() if planned else ())} - names.keys()
        for label, (target, _) in self._targets.items():
            if target in made_now and label != account.ham and not is_junk_name(target):
                record.roles[target] = label  # so that dragging mail there corrects the model
        record.sorted_by = [*by, not self.why_not_junking]
        record.moves = [move for _, move in planned]
        record.save()
        made = account.store.move([move[-1] for move in record.moves], account.fail)
        account.finish(made)
        return [decision for decision, _ in compress(planned, made)]

    def _dealt_with(self, key: int) -> str:
        """Why a message stays, whatever its verdict."""
        facts, (folder, _, flags) = self._account.record.rows[key].facts, self._account.copies[key]
        if facts & MOVED or (facts & (WAS_IN_JUNK | WAS_FILED) and not folder.label):
            return "it was moved back"
        if facts & TOLD:
            return "you gave it to nb learn or nb forget"
        if ANSWERED_OR_FLAGGED in flags or (NOT_JUNK in flags and SEEN in flags):
            return "you answered, flagged or marked it"
        return "you read it and kept it" if facts & (JUDGED | PUT) and SEEN in flags else ""

    def _judged(
        self, keys: Sequence[int], jobs: int | None, watch: Watcher
    ) -> Iterator[tuple[Decision, Content | None]]:
        """Only messages that could be read. One that is not suspected has no folder."""
        account, rows, targets = self._account, self._account.record.rows, self._targets
        if not (keys and self._model.labels):
            return

        def judge(batch: Batch) -> list[tuple[int, Result, Content | None]]:
            parsed = ParsedBatch.of(batch)
            results = self._model.classify_batch(parsed, self._levels)
            # Padding makes spam look good, so it is no reason to doubt that a message is spam.
            is_junk = np.array([label in self._junk for label in results.labels])[results.best]
            results.doubts[is_junk & (results.doubts == Doubt.OPENING_ONLY)] = Doubt.NONE
            results = Results(results.sources, results.scores, results.levels)
            heads = (Content("", fields) for _, fields in parsed.contents())
            judged = zip(identities(parsed).tolist(), results, heads, strict=True)
            return [(key, r, head if r.label in targets else None) for key, r, head in judged]

        # Mail that has yet to be sorted is not kept, even if it has been read.
        waiting = {key for key in keys if not self._dealt_with(key)}
        trust = Trust(rows, account.copies.keys() - waiting)
        for part in map_batches(judge, account.parcels(dict.fromkeys(keys)), jobs, watch):
            for key, result, head in (found for found in part if found[0] in rows):
                stays = self._dealt_with(key) or result.reason or ""
                if head and result.label in self._junk:
                    stays = self._trusted(trust, key) or self.why_not_junking or stays
                source = account.store.place_of(account.copies[key])
                folder = targets[result.label][1] if head else ""
                yield Decision(source, key, result, folder, stays if head else "it belongs"), head

    def _trusted(self, trust: Trust, key: int) -> str:
        if (row := self._account.record.rows[key]).facts & ANSWERS:
            return "it answers a message of yours"
        return "you know its sender" if trust.knows(row.sender) else ""


def status_of(address: str, model: Model) -> dict[str, Any]:
    """The last run, whether junking is on, and the week's log in figures. It asks no server."""
    home = store_at(address, Login()).home
    record, week = Record(home), Log(home).since(time.time() - _WEEK)
    why_not = why_not_junking(model, record, classes_of(record.roles, model.labels)[1])
    reasons = Counter(columns[2] for columns in week if columns[2:])
    return {
        "account": address,
        "last_run": record.last_run(),
        "junking": not why_not,
        "why_not_junking": why_not or None,
        "moves": sum(columns[1].startswith("moved to") for columns in week if columns[1:]),
        "rescues": reasons[RESCUED],
        "misses": reasons[MISSED],
    }
