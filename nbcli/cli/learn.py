from __future__ import annotations

from typing import Any

import click

import nbcli
from nbcli.cli import options
from nbcli.cli.inputs import Report, reader_for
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
    from nbcli.cli.waiting import take_in_stdin
    from nbcli.render.models import changes_line

    take_in_stdin(sources, one_document=not given["lines"])
    with nbcli.editing(given["model_path"], create=Settings()) as model:
        reader = reader_for(sources, given, model.schema, one_message=True)
        with Report(reader, given["quiet"], strict=True) as report:
            changes = model.learn(
                verdict, reader, new_class=new_class, jobs=given["jobs"], watch=report
            )
    return report.conclude([changes_line(changes, model.state)])
