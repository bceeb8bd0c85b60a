"""`nb sort` on a plain folder of files, which has no rule and no log."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from itertools import compress

from nbcli.decision import thresholds
from nbcli.delivery import moving
from nbcli.delivery.record import read_json, write_json
from nbcli.delivery.sorting import Decision, by_class
from nbcli.delivery.stores import Fail
from nbcli.documents import Batch, Receipt, Watcher
from nbcli.documents.parsed import identities
from nbcli.errors import InputError
from nbcli.model import Model
from nbcli.parallel import map_batches
from nbcli.readers.batches import IN_FOLDER, File, file_parcels
from nbcli.readers.folders import list_folder
from nbcli.readers.streams import table_suffix
from nbcli.store import files

_JOURNAL = ".nb-sorted.json"
_SEVERAL = "files of several documents"


def sort_files(
    folder: str,
    model: Model,
    destinations: Sequence[tuple[str, str]],
    threshold: Sequence[str],
    is_dry: bool,
    jobs: int | None,
    watch: Watcher,
    fail: Fail,
) -> list[Decision]:
    """Returns what was moved, or would be. What has been moved before, or learned, stays."""
    labels, path = model.scorer.data.counts.labels, os.path.join(folder, _JOURNAL)
    thresholds(threshold, labels)  # refused before anything changes
    targets = by_class(destinations, labels)
    for label, target in list(targets.items()):
        if os.path.lexists(target) and not os.path.isdir(target):
            raise InputError(f"{target}: not a folder; give --to a Maildir or a folder")
        if os.path.realpath(target) == os.path.realpath(folder):
            del targets[label]
    with nullcontext() if is_dry else files.locked(path):
        moved, pending = _read_journal(folder)
        if not is_dry:
            moved |= {move.key for move in compress(pending, moving.settled(pending))}
        # A destination that is sorted too must not get back what it sent here.
        staying = moved.union(*(_read_journal(target)[0] for target in targets.values()))
        chosen = [
            d
            for d in _chosen(folder, model, targets, threshold, jobs, watch)
            if d.key not in staying
        ]
        if is_dry or not (chosen or pending):
            return chosen
        planned: dict[str, tuple[moving.Move, Decision]] = {}
        for decision in chosen:
            with moving.going_on(decision.source, fail):
                move = moving.planned(decision.key, decision.source, decision.folder, planned)
                planned[move.target] = move, decision
        pending = [move for move, _ in planned.values()]
        write_json(path, {"moved": [f"{key:x}" for key in moved], "pending": pending})
        made = [d for _, d in compress(planned.values(), moving.carry_out(pending, fail))]
        moved |= {decision.key for decision in made}
        write_json(path, {"moved": [f"{key:x}" for key in moved], "pending": []})
    return made


def _read_journal(folder: str) -> tuple[set[int], list[moving.Move]]:
    stored = read_json(path := os.path.join(folder, _JOURNAL))
    with suppress(KeyError, TypeError, ValueError):
        if stored is not None:
            moved = {int(key, 16) for key in stored.get("moved", ())}
            return moved, [moving.Move(*move[:6]) for move in stored.get("pending", ())]
    way_out = "restore it, or remove it, after which files that you put back may be moved again"
    raise InputError(f"{path}: this record is damaged; {way_out}")


def _chosen(
    folder: str,
    model: Model,
    targets: Mapping[str, str],
    threshold: Sequence[str],
    jobs: int | None,
    watch: Watcher,
) -> list[Decision]:
    listing = list_folder(folder)
    skipped = Counter([*listing.skipped, *["subfolders"] * len(listing.folders)])
    paths = []
    for entry in listing.files:
        if entry.is_symlink():
            skipped["symbolic links"] += 1  # One that is relative would break.
        elif table_suffix(entry.name):
            skipped[_SEVERAL] += 1
        else:
            paths.append(entry.path)
    watch(Receipt(0, 0, list(listing.problems), skipped))
    whole = set(paths)

    def judge(batch: Batch) -> list[Decision]:
        mboxes = {source.rpartition(":")[0] for source in batch.sources if source not in whole}
        batch.skipped += Counter([_SEVERAL] * len(mboxes))
        keys = identities(batch)
        is_learned = model.data.counts.ledger.knows(keys)
        judged = zip(keys.tolist(), model.classify_batch(batch, threshold), is_learned, strict=True)
        return [
            Decision(result.source, key, result, targets[result.verdict])
            for key, result, is_known in judged
            if result.verdict in targets and result.source in whole and not is_known
        ]

    parcels = file_parcels(File.at(path, None, IN_FOLDER) for path in paths)
    return [decision for part in map_batches(judge, parcels, jobs, watch) for decision in part]
