from __future__ import annotations

import click

import nbcli
from nbcli.cli import options
from nbcli.render.screen import stdout


@click.command("info", epilog=options.examples("nb info --top 20"))
@options.model
@options.output_format("text", "json")
@options.top("most telling words of each class", default=8)
@options.quiet
def command(model_path: str, format_name: str, top: int, quiet: bool) -> None:
    """Show what the model holds.

    It reads the whole file, so with -q it is a check for damage.
    """
    from nbcli.render.jsonl import json_lines
    from nbcli.render.models import overview_lines, overview_object

    model = nbcli.load(model_path)
    overview = model.info(top)
    if quiet:
        return
    if format_name == "json":
        stdout().write(json_lines([overview_object(overview)]))
    else:
        stdout().show(overview_lines(model.state, overview))
