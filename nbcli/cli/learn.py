from __future__ import annotations

import os
from typing import Any

import click

import nbcli
from nbcli.cli import options
from nbcli.cli.inputs import Report, is_typed, reader_for
from nbcli.settings import Settings


@click.command(
    "learn", epilog=options.examples("nb learn spam missed.eml", "nb learn ham < message")
)
@click.argument("verdict", metavar="LABEL", shell_complete=options.complete_class)
@options.sources()
@options.model
@click.option("--new-class", is_flag=True, help="Allow a LABEL that the model does not have yet.")
@options.reading
@options.jobs
@options.quiet
def command(verdict: str, sources: tuple[str, ...], new_class: bool, **given: Any) -> int:
    """Teach the model documents of one class, or correct it.

    A document that it knows is skipped, and one that it knows under another label is moved.
    Without a SOURCE, standard input is one document. A missing model is started.
    """
    from nbcli.render.models import changes_line

    _refuse_slips(verdict, sources)
    reader = reader_for(sources, given, None, one_message=True)
    reader.drain_pipes()
    report = Report(reader, given["quiet"], strict=True)
    with nbcli.editing(given["model_path"], create=Settings()) as model, report:
        changes = model.learn(
            verdict, reader, new_class=new_class, jobs=given["jobs"], watch=report
        )
    return report.conclude([changes_line(changes, model.state)])


def _refuse_slips(label: str, sources: tuple[str, ...]) -> None:
    from nbcli.readers.reader import split_source

    if is_typed(sources) and os.path.isfile(label):
        raise click.UsageError(f"{label} is a file; put its class first: nb learn LABEL {label}.")
    for source in sources:
        own, path = split_source(source)
        if own and own.strip().casefold() != label.strip().casefold():
            raise click.UsageError(
                f"{source} names another class than {label}; "
                f"give just {path}, or use nb train --update for several classes."
            )
