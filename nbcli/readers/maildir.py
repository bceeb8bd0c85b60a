"""The Maildir layout: a message a file in `new/` or `cur/`, with its flags in its name."""

from __future__ import annotations

import os

SEEN = "S"
TRASHED = "T"
# Messages move from new/ to cur/, so listing in this order misses none.
_MESSAGE_FOLDERS = ("new", "cur")


def is_maildir(path: str) -> bool:
    return all(os.path.isdir(os.path.join(path, name)) for name in _MESSAGE_FOLDERS)


def message_folders(path: str) -> list[str]:
    """The `new/` and `cur/` of a Maildir, or `path` if it is one of them; otherwise nothing."""
    if is_maildir(path):
        return [os.path.join(path, name) for name in _MESSAGE_FOLDERS]
    parent, name = os.path.split(os.path.abspath(path))
    return [path] if name in _MESSAGE_FOLDERS and is_maildir(parent) else []


def messages(path: str) -> list[os.DirEntry[str]]:
    """The messages of a Maildir, sorted by path, less those flagged as trashed."""
    found: list[os.DirEntry[str]] = []
    for folder in message_folders(path):
        with os.scandir(folder) as entries:
            found.extend(
                entry
                for entry in entries
                if not entry.name.startswith(".")
                and TRASHED not in flags(entry.name)
                and entry.is_file()
            )
    return sorted(found, key=lambda entry: entry.path)


def flags(name: str) -> str:
    """The flags in a message's file name: capitals are standard, small letters are keywords."""
    # Sync tools write ";" or "!" on file systems that forbid ":".
    unique, _, letters = name.rpartition("2,")
    return letters.partition(",")[0] if unique.endswith((":", ";", "!")) else ""
