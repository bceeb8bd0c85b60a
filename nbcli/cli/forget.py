from __future__ import annotations

from typing import Any

import click

import nbcli
from nbcli.cli import options
from nbcli.cli.inputs import Report, reader_for


@click.command("forget", epilog=options.examples("nb forget private.eml"))
@options.sources()
@options.model
@options.reading
@options.jobs
@options.quiet
def command(sources: tuple[str, ...], **given: Any) -> int:
    """Take documents out of the model, every copy of them.

    Without a SOURCE, standard input is one document.
    """
    from nbcli.render.models import changes_line

    reader = reader_for(sources, given, None, one_message=True)
    reader.drain_pipes()
    report = Report(reader, given["quiet"], strict=True)
    with nbcli.editing(given["model_path"]) as model, report:
        changes = model.forget(reader, jobs=given["jobs"], watch=report)
    return report.conclude([changes_line(changes, model.state, "unknown to the model")])
