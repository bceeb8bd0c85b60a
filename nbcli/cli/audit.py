from __future__ import annotations

from typing import Any

import click

import nbcli
from nbcli.cli import options
from nbcli.cli.inputs import Report, reader_for
from nbcli.render.screen import stdout

_SHOWN_AS_TEXT = 15


@click.command(
    "audit",
    epilog=options.examples(
        "nb audit corpus/",
        "nb audit -f json tickets.csv | jq -r 'select(.kind == \"label\").source'",
    ),
)
@options.sources(required=True)
@options.output_format("text", "json")
@click.option(
    "--top",
    type=click.IntRange(1),
    metavar="N",
    help=f"Show the first N findings of each kind.  [default: {_SHOWN_AS_TEXT}; all in JSON]",
)
@options.labelled_reading
@options.jobs
@options.quiet
def command(
    sources: tuple[str, ...], format_name: str, top: int | None, quiet: bool, **given: Any
) -> int:
    """Find wrong labels, duplicates and label leaks.

    A SOURCE is as for nb train. Each label is judged by a model of the other documents, made for
    the purpose: no model is read or written.
    """
    from nbcli.render.audits import audit_lines, audit_objects
    from nbcli.render.jsonl import json_lines

    reader = reader_for(sources, given, None, labelled=True)
    with Report(reader, quiet, strict=True) as report:
        audit = nbcli.audit(reader, jobs=given["jobs"], watch=report, progress=report.bar.update)
    status, screen = report.conclude(), stdout()
    if quiet:
        return status
    if format_name == "json":
        screen.write(json_lines(audit_objects(audit, top)))
    else:
        screen.show(audit_lines(screen, audit, top or _SHOWN_AS_TEXT))
    return status
