from __future__ import annotations

from typing import Any

import click

from nbcli.cli import options
from nbcli.cli.inputs import Report, asked_about, model_for
from nbcli.render.screen import stdout

_NONE_FOUND = 1


@click.command(
    "classify",
    epilog=options.examples(
        "nb classify message.txt",
        "nb classify --is spam -f source -0 inbox/ | xargs -0r mv -n -t junk/",
        "tail -f app.log | nb classify --lines --is alert",
    ),
)
@options.sources()
@options.model
@options.threshold
@options.output_format("text", "label", "source", "tsv", "csv", "json")
@click.option(
    "--is",
    "wanted",
    multiple=True,
    metavar="LABEL",
    shell_complete=options.complete_verdict,
    help="Keep only the documents with this verdict, and exit with 1 if there is none. "
    "Repeatable; takes unsure.",
)
@click.option("--top", type=click.IntRange(1), metavar="N", help="Show the N likeliest classes.")
@click.option(
    "--least-sure",
    type=click.IntRange(1),
    metavar="N",
    help="Keep only the N documents most worth labelling next, the least sure first.",
)
@click.option("-0", "--null", is_flag=True, help="With -f source, end each with NUL.")
@options.row
@options.reading
@options.scoring
@options.jobs
@options.quiet
def command(sources: tuple[str, ...], format_name: str, quiet: bool, **given: Any) -> int:
    """Give each document a verdict, with its probability.

    A SOURCE is a file, a folder, a mailbox or a table. Without one, read standard input.
    """
    from nbcli.render.classifying import Listing
    from nbcli.render.verdicts import Printer

    if given["null"] and format_name != "source":
        raise click.UsageError("-0 goes with -f source.")
    model, screen = model_for(given["model_path"], given), stdout()
    if given["lines"] and given["wanted"] and format_name == "text":
        format_name = "lines"
    printer = Printer(screen, format_name, given["top"], "\0" if given["null"] else "\n")
    listing = Listing(
        model, given["threshold"], given["wanted"], given["least_sure"], None if quiet else printer
    )
    source = asked_about(sources, given, model.state.schema)
    with Report(source, quiet, with_bar=not screen.is_terminal) as report:
        found = listing.show(source.parcels(), given["jobs"], report)
        return report.conclude() or (_NONE_FOUND if given["wanted"] and not found else 0)
