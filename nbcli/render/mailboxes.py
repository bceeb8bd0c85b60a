"""What nb makes of a mail account."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

from nbcli.render.screen import QUIET, STRONG, Line, Styled, table


def folder_lines(folders: Sequence[tuple[str, str, int, int]]) -> list[Line]:
    """What each folder is taken for. One that is left out has no role."""
    rows = [
        [name, *([role, f"{size:,}", f"{rest:,}"] if role else ["left out", "", ""])]
        for name, role, size, rest in folders
    ]
    return [*table(["folder", "role", "messages", "not learned"], rows, "<<>>"), []] if rows else []


def status_lines(status: dict[str, Any]) -> list[Line]:
    """How the filter is doing, for `nb info`."""
    last_run = status["last_run"] and time.strftime(
        "%Y-%m-%d %H:%M", time.localtime(status["last_run"])
    )
    facts = {
        "last run": last_run or "never",
        "junking": "on" if status["junking"] else f"off: {status['why_not_junking']}",
        "this week": "{moves:,} moved, {rescues:,} rescued from Junk, {misses:,} missed".format(
            **status
        ),
    }
    rows: list[Line] = [[Styled(name, QUIET), fact] for name, fact in facts.items()]
    return [[], [Styled(status["account"], STRONG)], *table([], rows, "<<")]
