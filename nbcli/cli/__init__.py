"""The command line: each command is a thin call into the library, loaded when it is wanted."""

from __future__ import annotations

import errno
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import TextIO

import click

from nbcli import __version__
from nbcli.cli.options import examples
from nbcli.errors import NbError, SettingWarning

# Each command, and the module that has it.
COMMANDS = {
    "train": "teaching",
    "classify": "asking",
    "explain": "asking",
    "info": "asking",
    "eval": "measuring",
    "audit": "measuring",
    "label": "labelling",
    "learn": "teaching",
    "forget": "teaching",
    "rename": "teaching",
    "merge": "teaching",
    "prune": "teaching",
    "filter": "filtering",
    "sort": "filtering",
    "serve": "filtering",
}
ERROR = 2
_INTERRUPTED = 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"nbcli.cli.{COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, f"{cmd_name}_command")
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            return 0  # click would make it 1, which here means that --is found nothing


@click.group(
    cls=_Commands,
    commands=dict.fromkeys(COMMANDS),  # click suggests these names for a mistyped one
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=examples("nb train corpus/", "nb classify message.txt"),
)
@click.version_option(__version__, message="nb %(version)s")
def nb() -> None:
    """Sort mail, text and table rows into classes with naive Bayes."""


def run(arguments: Sequence[str]) -> int:
    """Run a command line, flush its output, and return the exit status."""
    # A stream that was closed matters only if results must go to it, and then writing fails.
    sys.stdout = sys.stdout or _nowhere(os.O_RDONLY)
    sys.stderr = sys.stderr or _nowhere(os.O_WRONLY)
    warnings.simplefilter("ignore", SettingWarning)  # The commands say it in their notes.
    try:
        status = nb.main(arguments, "nb", standalone_mode=False)
        sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return ERROR
    except (click.Abort, KeyboardInterrupt):
        return _INTERRUPTED
    except Exception as error:
        if os.environ.get("NB_DEBUG"):
            raise
        complain(describe(error))
        return ERROR
    return int(status or 0)


def _nowhere(access: int) -> TextIO:
    return open(os.open(os.devnull, access), "w")


def describe(error: BaseException) -> str:
    """An error as one line for the user."""
    match error:
        case NbError():
            return str(error)
        case click.UsageError(ctx=context):
            command = context.command_path if context else "nb"
            return f"{' '.join(error.format_message().split())} See {command} --help."
        case OSError(errno=errno.ENOSPC | errno.EDQUOT, filename=name, strerror=cause):
            from tempfile import gettempdir

            # Whatever writes to a file of the user's names it, so this one was temporary.
            return f"{name or gettempdir()}: {cause}; free some space"
        case OSError(filename=name, strerror=cause):
            return f"{name}: {cause}" if name else str(cause or error)
        case MemoryError():
            return "out of memory; try --jobs 1, or less input at a time"
    return f"a fault in nb itself, {error!r}; run it with NB_DEBUG=1 for details to report"


def complain(message: str) -> None:
    """Print a problem on standard error, even under --quiet."""
    from nbcli.render.screen import BAD, Styled, stderr

    with suppress(OSError, AttributeError):  # Standard error may be closed.
        stderr().show([[Styled("nb: ", BAD), message]])
