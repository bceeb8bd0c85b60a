from __future__ import annotations

import sys

import click

import nbcli
from nbcli.cli import options


@click.command(
    "filter", epilog=options.examples("nb filter -m ~/nb-model.json < message > stamped")
)
@options.model
@options.threshold
@options.quiet
def command(model_path: str, threshold: tuple[str, ...], quiet: bool) -> None:
    """Copy a message from standard input to standard output, with a verdict header.

    The header reads like "X-NB-Verdict: spam; probability=0.9987", and replaces any that the
    message brought. If anything goes wrong, the message comes out unchanged and the exit status
    is 75.
    """
    from nbcli.delivery.verdict_header import with_verdict, without_verdicts
    from nbcli.readers.limits import MAX_DOCUMENT_BYTES, too_large
    from nbcli.readers.streams import STDIN

    model = nbcli.load(model_path)
    message = sys.stdin.buffer.read()
    if len(message) > MAX_DOCUMENT_BYTES:
        raise too_large(STDIN)
    message = without_verdicts(message)
    sys.stdout.buffer.write(with_verdict(message, model.classify(message, threshold)))
