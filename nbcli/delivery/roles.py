"""What each folder is for, given the classes that the user has named for some."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from nbcli.delivery.stores import INBOX, Folder
from nbcli.readers.maildir import HAM, SPAM, Role, is_junk_name


def classes_of(roles: Mapping[str, str | None], classes: Sequence[str]) -> tuple[str, str]:
    """The names of good mail and of spam, given the folders' roles and the model's classes."""
    given = [label for label in roles.values() if label]
    known, others = {*given, *classes}, sorted({*classes} - {*given})
    of_junk = [label for place, label in roles.items() if label and is_junk_name(place)]
    names = [*filter(is_junk_name, of_junk), *known & {SPAM}, *filter(is_junk_name, others)]
    spam = next((label for label in [*names, *of_junk] if label != roles.get(INBOX)), SPAM)
    good = [label for label in others if label != spam]
    return roles.get(INBOX) or (good[0] if len(good) == 1 and HAM not in known else HAM), spam


def with_roles(
    folders: Sequence[Folder], roles: Mapping[str, str | None], ham: str, spam: str
) -> Iterator[Folder]:
    """A folder that is left out takes those inside it along."""
    outer = tuple(f"{folder.name}/" for folder in folders if roles.get(folder.id, "") is None)
    for folder in folders:
        label = roles.get(folder.id, None if folder.name.startswith(outer) else "")
        is_good_anyway = folder.role.label == HAM and folder.role is not Role.OWN
        if label is None:
            yield folder._replace(role=Role.IGNORED)
        elif label == spam or (not label and folder.role is Role.JUNK):
            yield folder._replace(role=Role.JUNK, label=spam)
        elif not label or (label == ham and is_good_anyway):
            yield folder
        else:
            yield folder._replace(role=Role.OWN, label=label)
