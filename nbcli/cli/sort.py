from __future__ import annotations

import os
from typing import Any

import click

import nbcli
from nbcli.cli import options
from nbcli.cli.inputs import Report, reader_for
from nbcli.render.screen import percent, plural, stdout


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
        "nb sort ~/Maildir --to spam=~/Maildir/.Junk",
        "nb sort --dry-run inbox/ --to bills=bills/ --to letters=letters/",
    ),
)
@click.argument("folder", type=click.Path(readable=False))
@click.option(
    "--to",
    "destinations",
    multiple=True,
    required=True,
    metavar="LABEL=FOLDER",
    callback=_destinations,
    help="Where the documents of a class go. Repeatable.",
)
@click.option("-n", "--dry-run", is_flag=True, help="List the moves without making them.")
@options.model
@options.threshold
@options.jobs
@options.quiet
def command(
    folder: str, destinations: list[tuple[str, str]], dry_run: bool, quiet: bool, **given: Any
) -> int:
    """Move the mail or files that get a confident verdict.

    FOLDER is a Maildir or a folder of files; its subfolders are left alone. Nothing is overwritten
    or deleted. A document that has been moved before, or that the model has learned, stays.
    """
    from nbcli.delivery.sorting import Sorter

    model, folder = nbcli.load(given["model_path"]), os.path.expanduser(folder)
    sorter = Sorter(model, folder, destinations, given["threshold"], given["jobs"])
    with Report(reader_for([folder], {}, None), quiet) as report:
        moves = sorter.preview(report) if dry_run else sorter.sort(report)
    if not quiet:
        stdout().show(
            [f"{move.source} -> {move.folder} ({move.label}, {percent(move.probability)})"]
            for move in moves
        )
    done = "Would move" if dry_run else "Moved"
    return report.conclude([[f"{done} {len(moves):,} of {plural(report.documents, 'document')}."]])
