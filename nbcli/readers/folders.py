"""Walking folders, in an order that depends only on the names."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

from nbcli.readers import maildir
from nbcli.readers.streams import problem, regular_size

_CLUTTER_NAMES = frozenset(("Thumbs.db", "ehthumbs.db", "desktop.ini", "__MACOSX", "Icon\r"))
_CLUTTER_PREFIXES = (".", "~$", "dovecot.index", "dovecot-uid")
_CLUTTER_SUFFIXES = ("~", ".bak", ".swp", ".orig", ".msf", ".mozmsgs", ".emlxpart")
# Thunderbird and Apple Mail keep these beside their mail.
_CLUTTER_NAMES |= {"msgFilterRules.dat", "popstate.dat", "filterlog.html", "junklog.html"}
_CLUTTER_NAMES |= {"Info.plist", "table_of_contents"}


class FolderListing(NamedTuple):
    """What one folder holds, less clutter. A Maildir holds only its messages."""

    files: Sequence[os.DirEntry[str]] = ()
    folders: Sequence[os.DirEntry[str]] = ()
    # The reason for each entry that is neither.
    skipped: Sequence[str] = ()
    problems: Sequence[str] = ()
    is_maildir: bool = False


def list_folder(path: str) -> FolderListing:
    """One folder's entries, in order of name."""
    try:
        if maildir.message_folders(path):
            return FolderListing(maildir.messages(path), is_maildir=True)
        with os.scandir(path) as scan:
            entries = sorted(scan, key=attrgetter("name"))
    except OSError as error:
        return FolderListing(problems=[problem(path, error)])
    files, folders, skipped = [], [], []
    indexed = {entry.name[:-4] for entry in entries if entry.name.endswith(".msf")}
    for entry in entries:
        name = entry.name
        if (
            name.startswith(_CLUTTER_PREFIXES)
            or name.endswith(_CLUTTER_SUFFIXES)
            or name in _CLUTTER_NAMES
            or name[0] == name[-1] == "#"
            or (name in indexed and regular_size(entry.path) == 0)  # an empty Thunderbird folder
        ):
            continue
        try:
            if entry.is_file():
                files.append(entry)
            elif entry.is_dir():
                folders.append(entry)
            else:
                skipped.append("broken links" if not os.path.exists(entry) else "special files")
        except OSError:
            skipped.append("broken links")
    # Apple Mail keeps copies of attachments beside the messages.
    if any(entry.name == "Messages" for entry in folders) and ".mbox" in os.path.abspath(path):
        folders = [entry for entry in folders if entry.name != "Attachments"]
    return FolderListing(files, folders, skipped)


def walk(path: str, parent: str | None = None) -> Iterator[FolderListing]:
    """Each folder from `path` down, once, following links but never back into `parent`."""
    seen = {os.path.realpath(parent)} if parent else set()
    stack = [path]
    while stack:
        folder = stack.pop()
        real_path = os.path.realpath(folder)
        if real_path not in seen:
            seen.add(real_path)
            listing = list_folder(folder)
            yield listing
            stack.extend(entry.path for entry in reversed(listing.folders))


def estimate_size(path: str) -> int:
    """About how many bytes the files below a folder have, from a sample of each folder."""
    total = 0
    for listing in walk(path):
        if sample := listing.files[:: len(listing.files) // 200 + 1]:
            size = sum(regular_size(entry.path) or 0 for entry in sample)
            total += size * len(listing.files) // len(sample)
    return total
