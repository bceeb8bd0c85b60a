from __future__ import annotations

import io
import os
import signal
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from nbcli.cli import complain, describe, options
from nbcli.render.screen import Screen, stderr

if TYPE_CHECKING:
    from nbcli.results import Explanation

_LOOPBACK = "127.0.0.1"
_EVIDENCE_REPORTED = 8


@click.command(
    "serve",
    epilog=options.examples("nb serve --socket ~/nb.sock &", "spamc -U ~/nb.sock -c < message"),
)
@click.option("--socket", "path", type=click.Path(readable=False), help="Listen on a Unix socket.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="Listen on a TCP port.")
@click.option("--host", metavar="ADDRESS", help=f"With --port.  [default: {_LOOPBACK}]")
@click.option("--allow-learn", is_flag=True, help="Let clients teach the model, as spamc -L does.")
@click.option(
    "--spam",
    default="spam",
    metavar="LABEL",
    shell_complete=options.complete_class,
    help="The class that is spam.  [default: spam]",
)
@click.option(
    "--ham",
    metavar="LABEL",
    shell_complete=options.complete_class,
    help="The class that clients teach as ham.  [default: the other class, or ham]",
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
def command(path: str | None, port: int | None, host: str | None, **given: Any) -> None:
    """Keep the model loaded, and answer spamc and other spamd clients.

    A model that is retrained or taught meanwhile is picked up. A socket is private to its owner;
    a port is open to every user of the machine.
    """
    from nbcli.delivery.spamd import listening
    from nbcli.delivery.spamd.answering import Answerer, Policy
    from nbcli.delivery.spamd.server import Server

    if bool(path) == (port is not None) or (path and host):
        raise click.UsageError("Give either --socket PATH, or --port N and perhaps --host.")
    answerer = Answerer(Policy(*(given[name] for name in Policy._fields)), _report, complain)
    server = Server(answerer, given["timeout"], lambda error: complain(describe(error)))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        listening.on_path(os.path.expanduser(path))
        if path
        else listening.on_port(host or _LOOPBACK, port or 0) as listener,
    ):
        if not given["quiet"]:
            place = path or "{} port {}".format(*listener.getsockname())
            stderr().show([[f"Serving {given['model_path']} on {place}."]])
        server.serve(listener)


def _report(explanation: Explanation) -> bytes:
    from nbcli.render.explanations import explanation_lines

    screen = Screen(io.StringIO())
    return screen.render(explanation_lines(screen, explanation, _EVIDENCE_REPORTED))
