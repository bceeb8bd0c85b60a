"""The commands that stamp, move and serve mail."""

from __future__ import annotations

import io
import os
import signal
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

import click

import nbcli
from nbcli.cli import complain, describe, options
from nbcli.cli.inputs import Report
from nbcli.errors import InputError
from nbcli.render import percent, plural
from nbcli.render.screen import Screen, stderr, stdout

if TYPE_CHECKING:
    from nbcli.delivery.sorting import Decision
    from nbcli.readers.imap import Login
    from nbcli.results import Explanation


@click.command(
    "filter", epilog=options.examples("nb filter -m ~/nb-model.json < message > stamped")
)
@options.model
@options.threshold
@options.quiet
def filter_command(model_path: str, threshold: tuple[str, ...], quiet: bool) -> None:
    """Copy a message from standard input to standard output, with a verdict header.

    The header reads like "X-NB-Verdict: spam; probability=0.9987", and replaces any that the
    message brought. If anything goes wrong, the message comes out unchanged and the exit status
    is 75.
    """
    from nbcli.documents import MAX_DOCUMENT_BYTES, too_large
    from nbcli.readers.mail.stamp import with_verdict, without_verdicts
    from nbcli.readers.streams import STDIN

    model = nbcli.load(model_path)
    message = sys.stdin.buffer.read()
    if len(message) > MAX_DOCUMENT_BYTES:
        raise too_large(STDIN)
    message = without_verdicts(message)
    sys.stdout.buffer.write(with_verdict(message, model.classify(message, threshold)))


def _destinations(
    _context: click.Context, _parameter: click.Parameter, given: tuple[str, ...]
) -> list[tuple[str, str]]:
    parts = [destination.partition("=") for destination in given]
    if not all(label and folder for label, _, folder in parts):
        raise click.BadParameter("give LABEL=FOLDER, as in spam=~/Maildir/.Junk.")
    return [(label, os.path.expanduser(folder)) for label, _, folder in parts]


@click.command(
    "sort",
    epilog=options.examples(
        "nb sort ~/Maildir",
        "nb sort --file imaps://me@mail.example",
        "nb sort --dry-run inbox/ --to bills=bills/ --to letters=letters/",
    ),
)
@click.argument("folder", type=options.PATH)
@click.option(
    "--to",
    "destinations",
    multiple=True,
    metavar="LABEL=FOLDER",
    callback=_destinations,
    help="Where the documents of a class go. Repeatable.",
)
@click.option(
    "--file", "is_filing", is_flag=True, help="Also file into each folder that has a class."
)
@click.option(
    "-n", "--dry-run", is_flag=True, help="List the moves, and why suspected mail would stay."
)
@options.model
@options.threshold
@options.login
@options.jobs
@options.quiet
def sort_command(
    folder: str,
    destinations: list[tuple[str, str]],
    is_filing: bool,
    dry_run: bool,
    model_path: str,
    threshold: tuple[str, ...],
    login: Login,
    jobs: int | None,
    quiet: bool,
) -> int:
    """Move the mail or files that get a confident verdict.

    FOLDER is a Maildir, an IMAP account or a folder of files. An account's spam goes to Junk at
    95%, unless you know its sender. Nothing is overwritten or deleted, and whatever has been moved
    before, or learned, stays.
    """
    from nbcli.cli.accounts import account_of, mail_model
    from nbcli.delivery.account import opened
    from nbcli.delivery.filing import sort_files
    from nbcli.delivery.sorting import Sorter
    from nbcli.delivery.stores import INBOX
    from nbcli.readers.imap import is_url
    from nbcli.readers.maildir import maildir_of

    folder = os.path.expanduser(folder)
    if not (is_url(folder) or os.path.isdir(folder)):
        raise InputError(f"{folder}: not a folder; name a Maildir or a folder of files")
    address, model_path = account_of(folder), mail_model(model_path, [folder])
    if not address and (is_filing or not destinations):
        raise InputError(f"{folder}: not a Maildir, so say with --to where its files go")
    with Report(nbcli.read(folder), quiet) as report:
        if not address:
            model = nbcli.load(model_path)
            decisions = sort_files(
                folder, model, destinations, threshold, dry_run, jobs, report, report.fail
            )
            documents = report.documents
        else:
            with opened(address, model_path, login, report.fail, dry_run) as account:
                model = nbcli.load(model_path)
                account.look(model.data.counts, jobs, report.bar.update)
                named = folder if is_url(folder) else maildir_of(folder)
                place = account.require_folder(named) if named else INBOX
                sorter = Sorter(account, place, model, destinations, is_filing, threshold)
                # cron hears of it once, and a person whenever they ask.
                if sorter.why_not_junking and (not quiet or sorter.was_junking):
                    complain(f"nothing is junked, since {sorter.why_not_junking}")
                decisions = sorter.sort(model_path, dry_run, jobs, report)
            documents = sorter.documents
    moves = [decision for decision in decisions if not decision.stays]
    if not quiet:
        stdout().show([f"{move.source} -> {move.folder} {_verdict(move)}"] for move in moves)
    stays = [[f"{d.source} {_verdict(d)} would stay: {d.stays}."] for d in decisions if d.stays]
    done = f"{'Would move' if dry_run else 'Moved'} {len(moves):,}"
    return report.conclude([*stays, [f"{done} of {plural(documents, 'document')}."]])


def _verdict(decision: Decision) -> str:
    return f"({decision.result.label}, {percent(decision.result.probability)})"


_LOOPBACK = "127.0.0.1"
_EVIDENCE_REPORTED = 8


@click.command(
    "serve",
    epilog=options.examples("nb serve --socket ~/nb.sock &", "spamc -U ~/nb.sock -c < message"),
)
@click.option("--socket", "path", type=options.PATH, help="Listen on a Unix socket.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="Listen on a TCP port.")
@click.option("--host", metavar="ADDRESS", help=f"With --port.  [default: {_LOOPBACK}]")
@click.option("--allow-learn", is_flag=True, help="Let clients teach the model, as spamc -L does.")
@options.label("--spam", default="spam", help="The class that is spam.  [default: spam]")
@options.label(
    "--ham", help="The class that clients teach as ham.  [default: the other class, or ham]"
)
@click.option(
    "--timeout",
    type=click.FloatRange(0.01, 3600),
    default=30,
    metavar="SECONDS",
    help="How long a client may take to send a request, or to take the reply.  [default: 30]",
)
@options.model
@options.threshold
@options.quiet
def serve_command(
    path: str | None,
    port: int | None,
    host: str | None,
    allow_learn: bool,
    spam: str,
    ham: str | None,
    timeout: float,
    model_path: str,
    threshold: tuple[str, ...],
    quiet: bool,
) -> None:
    """Keep the model loaded, and answer spamc and other spamd clients.

    A model that is retrained or taught meanwhile is picked up. A socket is private to its owner;
    a port is open to every user of the machine.
    """
    from nbcli.delivery.spamd import Answerer, Policy
    from nbcli.delivery.spamd.server import Server, on_path, on_port

    if bool(path) == (port is not None) or (path and host):
        raise click.UsageError("Give either --socket PATH, or --port N and perhaps --host.")
    answerer = Answerer(Policy(model_path, threshold, spam, ham, allow_learn), _report, complain)
    server = Server(answerer, timeout, lambda error: complain(describe(error)))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        on_path(os.path.expanduser(path))
        if path
        else on_port(host or _LOOPBACK, port or 0) as listener,
    ):
        if not quiet:
            place = path or "{} port {}".format(*listener.getsockname())
            stderr().show([[f"Serving {model_path} on {place}."]])
        server.serve(listener)


def _report(explanation: Explanation) -> bytes:
    from nbcli.render.explanations import explanation_lines

    screen = Screen(io.StringIO())
    return screen.render(explanation_lines(screen, [explanation], _EVIDENCE_REPORTED))
