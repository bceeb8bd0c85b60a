"""Carry over the files that releases up to 0.2.0 kept beside a Maildir and beside its model."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from nbcli.delivery.record import Record, read_json
from nbcli.delivery.rule import JUDGED, MOVED, PUT, TOLD, WAS_IN_INBOX, WAS_IN_JUNK, Row
from nbcli.delivery.stores import Folder
from nbcli.readers.mail.info import addresses_in
from nbcli.readers.maildir import Role

_POINTER, _JOURNAL, _INDEX = "nb-model-path.json", "nb-sorted.json", "nb-files.json"
_DAMAGE = (AttributeError, KeyError, TypeError, ValueError)
_ADDRESS_BOOK = 1  # the key of a row for the people whom the user has written to


def model_of(inbox: str) -> str:
    """The path of the account's model from its inbox, if that was noted."""
    return str((read_json(os.path.join(inbox, _POINTER)) or {}).get("model", ""))


def _carry_memory(record: Record, memory: Any, junk: set[str]) -> None:
    """What a model remembered: the folders' roles, and where each message was."""
    with suppress(*_DAMAGE):
        given = {place: label or None for place, label in memory["labels"].items()}
        record.roles = given | record.roles
        record.calibrated_at = int(memory.get("calibrated_at") or 0)
        junk |= {place for place, label in given.items() if label == "spam"}
        for places, marks, _, keys in memory["messages"]:
            place = str(
                min(places, key=lambda place: (place not in junk, place != "."), default="")
            )
            facts = WAS_IN_JUNK * (place in junk) | WAS_IN_INBOX * ("." in places)
            facts |= TOLD * ("=" in marks and "?" in marks)  # The user overruled its folder.
            record.rows = dict.fromkeys(map(int, keys), Row(place, facts)) | record.rows


def carry_over(
    record: Record, inbox: str, folders: list[Folder], memories: Iterable[Any]
) -> list[str]:
    """Add what the models remembered, what nb moved and whom the user wrote to.

    Returns the files that are no longer needed once the record is saved.
    """
    paths = [os.path.join(inbox, folder.id, _JOURNAL) for folder in folders]
    junk = {"", *(folder.id for folder in folders if folder.role is Role.JUNK)}
    for memory in memories:
        _carry_memory(record, memory, junk)
    for path, folder in zip(paths, folders, strict=True):
        with suppress(*_DAMAGE):
            journal = read_json(path) or {}
            for name in journal["moved"]:
                target = journal.get("targets", {}).get(name, "")
                target = target and os.path.normpath(os.path.join(folder.id, target))
                row = record.rows.get(int(name, 16), Row())
                facts = row.facts | MOVED | PUT | WAS_IN_INBOX | WAS_IN_JUNK * (target in junk)
                place = row.place if row.facts & TOLD else target or os.pardir
                record.rows[int(name, 16)] = row._replace(place=place, facts=facts)
            for key in map(int, journal.get("left", ())):
                row = record.rows.get(key, Row())
                record.rows[key] = row._replace(facts=row.facts | JUDGED)
            for key, source, target, *rest in journal["pending"]:
                box = os.path.relpath(os.path.dirname(os.path.dirname(target)), inbox)
                line, plan = "".join(rest[3:]).rstrip("\n"), [key, source, target, *rest[:3]]
                record.moves = [*record.moves, [key, box, WAS_IN_JUNK * (box in junk), line, plan]]
    with suppress(*_DAMAGE):
        index = read_json(os.path.join(inbox, _INDEX)) or {}
        people = " ".join(index["recipients"].keys() - index["own"].keys())
        record.rows[_ADDRESS_BOOK] = Row(contacts=addresses_in(people.encode(errors="replace")))
    record.model = record.model or model_of(inbox)
    return list(filter(os.path.exists, [*paths, f"{inbox}/{_INDEX}", f"{inbox}/{_POINTER}"]))
