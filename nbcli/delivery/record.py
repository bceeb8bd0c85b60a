"""The one record that nb keeps of an account, with a row a message."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from typing import Any

from nbcli.delivery.moving import write_like_folder
from nbcli.delivery.rule import Row

RECORD = "nb-account.json"
_UNSAVED = ("path", "is_damaged", "_saved")
_ROW_TYPES = [int, str, int, str | None, int, int, int, list | None]


def read_json(path: str) -> dict[str, Any] | None:
    """Empty if the file is missing, and None if it is no JSON object."""
    with suppress(ValueError):
        try:
            with open(path, "rb") as file:
                return found if isinstance(found := json.load(file), dict) else None
        except FileNotFoundError:
            return {}
    return None


def write_json(path: str, members: dict[str, Any]) -> None:
    """With the standard json, which can spell a file name that is not UTF-8."""
    write_like_folder(path, json.dumps(members, separators=(",", ":")).encode() + b"\n")


def _all(values: Any, kind: Any) -> bool:
    return all(issubclass(found, kind) for found in set(map(type, values)))


def _have_types(rows: list[Any], kinds: list[Any]) -> bool:
    columns = zip(zip(*rows, strict=True), kinds, strict=True)
    return not rows or all(_all(column, kind) for column, kind in columns)


class Record:
    """A member of the wrong shape starts empty again, and the others are kept."""

    def __init__(self, folder: str) -> None:
        self.path = os.path.join(folder, RECORD)
        stored = read_json(self.path)
        self.is_damaged = stored is None

        def member(name: str, empty: Any, is_sound: Any = lambda _: True) -> Any:
            value = (stored or {}).get(name, empty)
            with suppress(TypeError, ValueError, AttributeError):
                if type(value) is type(empty) and is_sound(value):
                    return value
            self.is_damaged = True
            return empty

        self.model: str = member("model", "")  # its path from the record's folder
        # The class that the user gave a folder, or None to leave it out.
        self.roles: dict[str, str | None] = member(
            "roles", {}, lambda roles: _all(roles.values(), str | None)
        )
        rows = member("rows", [], lambda rows: _have_types(rows, _ROW_TYPES))
        self.rows = {row[0]: Row(*row[1:]) for row in rows}
        # By folder, the key of each handle, so that nothing is read twice. 0 is unreadable.
        self.keys: dict[str, dict[str, int]] = member(
            "keys", {}, lambda keys: all(_all(known.values(), int) for known in keys.values())
        )
        self.calibrated_at: int = member("calibrated_at", 0)  # the smallest class's size then
        # The last sort's options and model, and whether it could junk.
        self.sorted_by: list[Any] = member("sorted_by", ["", "", True], lambda by: len(by) == 3)
        # What a run was about to do. A move is a key, a target, new facts, a log line and a plan.
        self.moves: list[Any] = member(
            "moves", [], lambda moves: _have_types(moves, [int, str, int, str, list])
        )
        # The model's path, its file's stamp, and the lines to log once that has changed.
        self.lessons: list[str] = member("lessons", [], lambda lessons: _all(lessons, str))
        self._saved = None if self.is_damaged or not stored else self._members()

    def save(self, is_run: bool = True) -> None:
        """The file's time is that of the last training or sort, even if nothing has changed."""
        last_run = None if is_run else self.last_run()
        if (members := self._members()) != self._saved:
            rows = [(key, *row) for key, row in self.rows.items()]
            write_json(self.path, {"version": 1, **members, "rows": rows})
            self._saved = members
        os.utime(self.path, None if last_run is None else (last_run, last_run))

    def last_run(self) -> float | None:
        """When `nb train` or `nb sort` last came to its end."""
        return os.path.getmtime(self.path) if os.path.exists(self.path) else None

    def _members(self) -> dict[str, Any]:
        """Copies, as deep as they are ever changed in place."""
        held = (item for item in vars(self).items() if item[0] not in _UNSAVED)
        return {name: value.copy() if isinstance(value, dict) else value for name, value in held}
